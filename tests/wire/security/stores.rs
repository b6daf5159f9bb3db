//! Key stores and trust stores as openssl and keytool make them.

use super::certificates::{Authority, STORE_PASSWORD, client_config, connect};
use super::tools::{Files, listeners};
use crate::answers;
use crate::support::{Broker, BrokerBuilder, lastword, run, wait_until};

const VERSIONS: [&str; 2] = ["TLSv1.3", "TLSv1.2"];

/// A broker that has the key of `ours`, and wants a certificate from each client.
pub(super) fn mutual(ours: &Authority) -> BrokerBuilder {
    Broker::builder()
        .set("ssl.keystore.location", ours.path("broker.pem"))
        .set("ssl.client.auth", "required")
}

#[test]
#[ignore = "needs openssl, keytool and Kafka's libraries"]
fn java_connects_whatever_the_brokers_key_and_store() {
    let files = Files::make(
        r#"root ca rsa:2048
        for kind in rsa:2048 P-256 P-384 P-521 ed25519; do issue "$kind" "$kind" ca; done
        openssl x509 -in P-256.crt -text | grep -q 'Version: 1'
        openssl ec -in P-521.key | cat - P-521.crt >sec1.pem
        openssl ec -in P-256.key -no_public | cat - P-256.crt >bare.pem
        openssl pkcs8 -topk8 -v2 des3 -in P-256.key -passout "pass:$PASSWORD" | cat - P-256.crt >des.pem
        pair 256.p12 PKCS12 -keyalg EC -groupname secp256r1
        pair 384.jks JKS -keyalg EC -groupname secp384r1
        pair 521.p12 PKCS12 -keyalg EC -groupname secp521r1
        pair ed.jks JKS -keyalg Ed25519
        KEY_PASSWORD=its-own pair signed.jks JKS -keyalg RSA -keysize 2048
        store signed.jks JKS -certreq -keypass its-own | openssl x509 -req -CA ca.crt -CAkey ca.key >reply
        store signed.jks JKS -importcert -alias ca -file ca.crt
        store signed.jks JKS -importcert -keypass its-own -file reply
        cat ca.crt ./*.p12.crt 384.jks.crt ed.jks.crt >all.crt"#,
    );
    let stores = "rsa:2048.pem P-256.pem P-384.pem P-521.pem ed25519.pem sec1.pem bare.pem des.pem \
                  256.p12 384.jks 521.p12 ed.jks signed.jks";
    let each = Vec::from_iter(stores.split(' ').map(|store| {
        let key_password = match store {
            "signed.jks" => "its-own",
            "des.pem" => STORE_PASSWORD,
            _ => "",
        };
        vec![
            ("ssl.keystore.location", files.path(store)),
            ("ssl.key.password", key_password.into()),
        ]
    }));
    let builder = Broker::builder().set("ssl.keystore.password", STORE_PASSWORD);
    let (_broker, ports) = listeners(builder, &each);
    let questions = (ports.iter())
        .flat_map(|port| VERSIONS.map(|it| format!("connect\t{}\t{it}\tall.crt", port.number())));
    for (answers, store) in files.ask_java(questions).chunks(2).zip(stores.split(' ')) {
        assert_eq!(answers, ["ok"; 2], "{store}");
    }
}

#[test]
#[ignore = "needs openssl, keytool and Kafka's libraries"]
fn java_gets_in_whatever_its_own_key_and_the_trust_store() {
    let ours = Authority::new("ours");
    let files = Files::make(
        "root ca P-521
        for kind in rsa:2048 P-256 P-521 ed25519; do issue $kind $kind ca; p12 $kind; done
        pair own.jks JKS -keyalg EC -groupname secp521r1
        for type in JKS PKCS12; do
          store trusted.$type $type -importcert -alias ca -file ca.crt
          store trusted.$type $type -importcert -alias own -file own.jks.crt
        done",
    );
    let each = [
        ("JKS", STORE_PASSWORD),
        ("JKS", ""),
        ("PKCS12", STORE_PASSWORD),
    ]
    .map(|(kind, password)| {
        let store = files.path(&format!("trusted.{kind}"));
        vec![
            ("ssl.truststore.location", store),
            ("ssl.truststore.password", password.into()),
        ]
    });
    let (_broker, ports) = listeners(mutual(&ours), &each);
    std::fs::copy(ours.path("ca.pem"), files.path("broker.crt")).unwrap();
    let mut questions = Vec::new();
    for keys in [
        "rsa:2048.p12",
        "P-256.p12",
        "P-521.p12",
        "ed25519.p12",
        "own.jks",
    ] {
        for (port, version) in ports.iter().zip(VERSIONS.iter().cycle()) {
            questions.push(format!(
                "connect\t{}\t{version}\tbroker.crt\t{keys}",
                port.number()
            ));
        }
    }
    for (answer, question) in files.ask_java(questions.clone()).iter().zip(questions) {
        assert_eq!(answer, "ok", "{question}");
    }
}

#[test]
#[ignore = "needs openssl, keytool and Kafka's libraries"]
fn a_trust_store_lets_in_whom_java_would() {
    let ours = Authority::new("ours");
    let files = Files::make(
        r#"root ca P-256
        issue v1 P-256 ca
        issue v3 P-256 ca basicConstraints=CA:FALSE
        issue server P-256 ca extendedKeyUsage=serverAuth
        DAYS=0 issue expired P-256 ca basicConstraints=CA:FALSE
        issue middle P-256 ca basicConstraints=CA:TRUE
        issue unsigning P-256 ca $'basicConstraints=CA:TRUE\nkeyUsage=digitalSignature'
        issue old P-256 old
        root own P-256
        for issuer in v1 v3 middle unsigning old own; do issue "by-$issuer" P-256 $issuer; done
        cat v1.crt >>by-v1.pem
        mkdir twins; (cd twins; root ca P-256; issue v1 P-256 ca; root own P-256)
        cat v3.key v1.crt >stolen.pem
        cat ca.crt >>v3.pem; p12 v3
        store v3.jks JKS -importkeystore -srckeystore v3.p12 -srcstorepass "$PASSWORD""#,
    );
    let cases = [
        (
            "ca.crt",
            "v1 v3 by-middle",
            "server expired by-v1 by-v3 twins/v1 own",
        ),
        ("v3.crt", "v3", "by-v3 v1"),
        ("own.crt", "own by-own", "twins/own"),
        ("unsigning.crt", "unsigning", "by-unsigning"),
        ("old.crt", "old by-old", "v1"),
        ("expired.crt", "expired", "v1"),
        ("v3.p12", "v3", "v1 by-v3"),
        ("v3.jks", "v3", "v1 by-v3"),
    ];
    let each = cases.map(|(store, ..)| vec![("ssl.truststore.location", files.path(store))]);
    let builder = mutual(&ours).set("ssl.truststore.password", STORE_PASSWORD);
    let (mut broker, ports) = listeners(builder, &each);
    let admits = |address: &str, client: &str| {
        let config = client_config(
            &ours.path("ca.pem"),
            Some(&files.path(&format!("{client}.pem"))),
        );
        answers(&mut connect(address, &config))
    };
    wait_until("its one second to pass", || {
        !admits(&ports[0].address(), "expired")
    });
    let mut verdicts = Vec::new();
    for ((store, admitted, refused), port) in cases.iter().zip(&ports) {
        for (clients, is_admitted) in [(admitted, true), (refused, false)] {
            for client in clients.split(' ') {
                assert_eq!(
                    admits(&port.address(), client),
                    is_admitted,
                    "{client} by {store}"
                );
                verdicts.push((format!("trust\t{store}\t{client}.pem"), is_admitted));
            }
        }
    }
    assert!(!admits(&ports[0].address(), "stolen"));
    broker.wait_for_log("the certificate of \"CN=expired\" has expired");
    let javas = files.ask_java(verdicts.iter().map(|it| it.0.clone()));
    for (answer, (question, is_admitted)) in javas.iter().zip(verdicts) {
        assert_eq!(answer == "ok", is_admitted, "{question}: {answer}");
    }
}

#[test]
#[ignore = "needs openssl and keytool"]
fn a_store_that_cannot_be_served_is_refused_with_the_cause_and_the_cure() {
    let files = Files::make(
        r#"root small rsa:1024; root a rsa:2048; root b rsa:2048; root c P-521; root d P-521
        cat a.key b.crt >rsa.pem; cat c.key d.crt >ec.pem; cat a.pem b.crt | head -n -3 >short.pem
        openssl rsa -in a.key -traditional -aes256 -passout "pass:$PASSWORD" | cat - a.crt >old.pem
        pair dsa.jks JKS -keyalg DSA
        pair a.jceks JCEKS -keyalg EC
        KEY_PASSWORD=its-own pair own.jks JKS -keyalg EC
        PASSWORD=another pair other.jks JKS -keyalg EC
        store trust.jks JKS -importcert -file a.crt"#,
    );
    for (store, expected) in [
        ("small.pem", "RSA of 2048 to 4096 bits"),
        ("dsa.jks", "keytool -genkeypair -keyalg RSA"),
        ("rsa.pem", "does not belong"),
        ("ec.pem", "does not belong"),
        ("short.pem", "cut short"),
        ("old.pem", "openssl pkcs8 -topk8"),
        ("a.jceks", "keytool -importkeystore"),
        ("own.jks", "ssl.key.password"),
        ("other.jks", "ssl.keystore.password does not open it"),
        ("trust.jks", "no private key"),
    ] {
        let mut check = lastword();
        check.env("KAFKA_LISTENERS", "SSL://127.0.0.1:0");
        check.env("KAFKA_SSL_KEYSTORE_LOCATION", files.path(store));
        let refusal = run(check
            .env("KAFKA_SSL_KEYSTORE_PASSWORD", STORE_PASSWORD)
            .arg("config"))
        .failure();
        assert!(
            refusal.contains(expected) && refusal.contains(store),
            "{refusal}"
        );
    }
}

#[test]
#[ignore = "needs openssl and keytool"]
fn the_last_client_can_be_deleted_from_a_trust_store() {
    let ours = Authority::new("ours");
    let files = Files::make(
        "root ann P-256
        for type in JKS PKCS12; do
          store one.$type $type -importcert -alias ann -file ann.crt
          cp one.$type none.$type
          store none.$type $type -delete -alias ann
        done",
    );
    let kinds = ["JKS", "PKCS12"];
    let file = |name, kind| files.path(&format!("{name}.{kind}"));
    let each = kinds.map(|kind| vec![("ssl.truststore.location", file("one", kind))]);
    let (_broker, ports) = listeners(
        mutual(&ours).set("ssl.truststore.password", STORE_PASSWORD),
        &each,
    );
    let ann = client_config(&ours.path("ca.pem"), Some(&files.path("ann.pem")));
    for (kind, port) in kinds.into_iter().zip(&ports) {
        assert!(answers(&mut connect(&port.address(), &ann)));
        std::fs::rename(file("none", kind), file("one", kind)).unwrap();
        wait_until("the refusal", || {
            !answers(&mut connect(&port.address(), &ann))
        });
    }
}
