//! TLS listeners, their stores and client certificates.

use std::fs;

use kafka_protocol::messages::ApiVersionsRequest;
use pkcs8::pkcs5::pbes2::Parameters;
use pkcs8::{LineEnding, PrivateKeyInfoRef};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use super::certificates::{Authority, STORE_PASSWORD};
use super::{Secured, login};
use crate::answers;
use crate::support::{BatchBuilder, Broker, Port, lastword, repository, run};

pub(super) fn with_settings(settings: &[(&str, &str)]) -> Secured {
    let builder = settings
        .iter()
        .fold(Broker::builder(), |builder, (name, value)| {
            builder.set(name, value)
        });
    Secured::start("SSL", builder)
}

#[test]
fn large_batches_cross_tls_and_other_clients_are_turned_away() {
    let authority = Authority::new("ours");
    let mut secured = with_settings(&[("ssl.keystore.location", &authority.path("broker.pem"))]);
    let address = secured.port.address();
    let mut client = authority.connect(&address, None);
    client.create_topic("t", 1, &[]);
    for letter in 0..6 {
        client.produce(
            "t",
            0,
            BatchBuilder::new().put("k", vec![letter; 900_000]).build(),
        );
    }
    let values = client
        .read_all("t", 0)
        .into_iter()
        .map(|record| record.value.unwrap());
    assert!(values.eq((0..6).map(|letter| vec![letter; 900_000])));

    assert!(!answers(&mut secured.client()));
    assert!(!answers(
        &mut Authority::new("theirs").connect(&address, None)
    ));
    secured.broker.wait_for_log("its TLS handshake failed");
}

#[test]
fn client_certificates_are_checked_against_the_trust_store() {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    for (mode, trust_store, admits_anonymous) in
        [("required", "ca.p12", false), ("requested", "ca.pem", true)]
    {
        let secured = with_settings(&[
            ("ssl.keystore.location", &ours.path("broker.p12")),
            ("ssl.keystore.password", STORE_PASSWORD),
            ("ssl.truststore.location", &ours.path(trust_store)),
            ("ssl.truststore.password", STORE_PASSWORD),
            ("ssl.client.auth", mode),
        ]);
        let admits = |signer| answers(&mut ours.connect(&secured.port.address(), signer));
        assert_eq!(
            [admits(Some(&ours)), admits(Some(&theirs)), admits(None)],
            [true, false, admits_anonymous]
        );
    }
}

#[test]
fn an_encrypted_key_may_be_given_on_one_line() {
    let authority = Authority::new("ours");
    let file = authority.path("broker.pem");
    let key = PrivatePkcs8KeyDer::from_pem_file(&file).unwrap();
    let cipher = Parameters::generate_pbkdf2_sha256_aes256cbc(16, b"saltsalt", [0; 16]).unwrap();
    let key = PrivateKeyInfoRef::try_from(key.secret_pkcs8_der()).unwrap();
    let encrypted = key.encrypt_with_params(cipher, STORE_PASSWORD).unwrap();
    let encrypted = encrypted
        .to_pem("ENCRYPTED PRIVATE KEY", LineEnding::LF)
        .unwrap();
    let secured = with_settings(&[
        ("ssl.keystore.key", &encrypted.replace('\n', " ")),
        ("ssl.key.password", STORE_PASSWORD),
        (
            "ssl.keystore.certificate.chain",
            &fs::read_to_string(&file).unwrap().replace('\n', " "),
        ),
    ]);
    assert!(answers(
        &mut authority.connect(&secured.port.address(), None)
    ));
}

#[test]
fn a_listener_that_cannot_be_secured_stops_the_start() {
    let authority = Authority::new("ours");
    fs::write(
        authority.path("old.jks"),
        [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2],
    )
    .unwrap();
    let store = |file| format!("ssl.keystore.location={}", authority.path(file));
    let good = store("broker.pem");
    let own = format!("listener.name.sasl_ssl.{}", store("missing.pem"));
    let cases: [(&[&str], &str); 16] = [
        (&[], "TLS needs ssl.keystore.location"),
        (&[&store("missing.pem")], "missing.pem"),
        (&[&store("old.jks")], "JKS, but damaged"),
        (&[&store("ca.pem")], "no well-formed PEM private key"),
        (
            &[&store("broker.p12"), "ssl.keystore.password=wrong-guess"],
            "ssl.keystore.password",
        ),
        (
            &[&good, "ssl.client.auth=required"],
            "ssl.truststore.location",
        ),
        (
            &[&good, "ssl.enabled.protocols=TLSv1"],
            "ssl.enabled.protocols",
        ),
        (&[&good, "sasl.enabled.mechanisms=GSSAPI"], "GSSAPI"),
        (&[&good, "ssl.key.location=a.key"], "need each other"),
        (
            &["ssl.certificate.location=a", "ssl.key.location=b", &own],
            "missing.pem",
        ),
        (
            &[&good, "http.ssl.keystore.locaton=a"],
            "the nearest is http.ssl.keystore.location",
        ),
        (
            &[
                &good,
                "listeners=SSL://127.0.0.1:0",
                "ssl.principal.mapping.rules=RULE:a",
            ],
            "ssl.principal.mapping.rules, at `RULE:a`",
        ),
        (
            &[&good, "ssl.provider=BCJSSE"],
            "ssl.provider is not supported",
        ),
        (
            &[&good, "security.providers=a.Fips"],
            "security.providers is not supported",
        ),
        (
            &[&good, "ssl.trustmanager.algorithm=Spiffe"],
            "ssl.trustmanager.algorithm cannot be",
        ),
        (
            &[
                &good,
                "ssl.client.auth=required",
                "java.options=-Dcom.sun.net.ssl.checkRevocation=true",
            ],
            "a revoked certificate",
        ),
    ];
    for (settings, expected) in cases {
        let mut serve = lastword();
        serve.args(["serve", "--data-dir", &authority.path("data")]);
        for setting in ["listeners=SASL_SSL://127.0.0.1:0", "http.listen=off"]
            .iter()
            .chain(settings)
        {
            serve.args(["--override", setting]);
        }
        let output = run(&mut serve).failure();
        assert!(
            output.contains(expected) && !output.contains("wrong-guess"),
            "{output}"
        );
    }
}

#[test]
fn the_secured_example_serves_the_user_that_is_filled_in() {
    let (authority, port) = (Authority::new("ours"), Port::reserve());
    let example = fs::read_to_string(repository("config/secured.toml")).unwrap();
    let filled_in = example
        .replace("/etc/lastword/broker.pem", &authority.path("broker.pem"))
        .replace(
            "# alice = \"replace with a long random password\"",
            "alice = \"chosen\"",
        );
    fs::write(authority.path("secured.toml"), filled_in).unwrap();
    let _broker = Broker::builder()
        .file(authority.path("secured.toml"))
        .set("listeners", format!("SASL_SSL://{}", port.address()))
        .start();
    let mut client = authority.connect(&port.address(), None);
    assert_eq!(login::plain(&mut client, "alice", "chosen").error_code, 0);
    client.create_topic("t", 1, &[]);
}

#[test]
fn with_bitnamis_variables_clients_need_a_certificate_unless_one_says_otherwise() {
    let authority = Authority::new("ours");
    for (protocol, variables, admits_anonymous) in [
        ("SSL", &[][..], false),
        ("SSL", &[("KAFKA_TLS_CLIENT_AUTH", "none")], true),
        ("SSL", &[("KAFKA_TLS_SSL_CLIENT_AUTH", "none")], true),
        (
            "SSL",
            &[
                ("KAFKA_TLS_CLIENT_AUTH", "required"),
                ("KAFKA_CFG_SSL_CLIENT_AUTH", "none"),
            ],
            false,
        ),
        // There a password proves who the client is.
        ("SASL_SSL", &[], true),
        (
            "SASL_SSL",
            &[("KAFKA_TLS_SASL_SSL_CLIENT_AUTH", "required")],
            false,
        ),
    ] {
        let builder = Broker::builder()
            .env("KAFKA_TLS_TYPE", "PEM")
            .env("KAFKA_TLS_TRUSTSTORE_FILE", &authority.path("ca.pem"))
            .env(
                "KAFKA_CFG_SSL_KEYSTORE_LOCATION",
                &authority.path("broker.pem"),
            );
        let builder = variables
            .iter()
            .fold(builder, |it, (name, value)| it.env(name, value));
        let secured = Secured::start(protocol, builder);
        let admits = |signer| {
            let mut client = authority.connect(&secured.port.address(), signer);
            client.try_call(3, &ApiVersionsRequest::default()).is_ok()
        };
        assert_eq!(
            [admits(Some(&authority)), admits(None)],
            [true, admits_anonymous],
            "{protocol} {variables:?}"
        );
        assert!(
            !secured.broker.log().contains("nearest"),
            "{}",
            secured.broker.log()
        );
    }
}
