//! What a connection may do before, during and after its login.

use std::io::Write;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError::{
    IllegalSaslState, SaslAuthenticationFailed, UnsupportedSaslMechanism,
};
use kafka_protocol::messages::ApiKey;

use super::login::{handshake, plain, scram};
use super::{PASSWORD, Secured, USER};
use crate::samples::{Filling, advertised};
use crate::support::{Broker, BrokerBuilder, Client, lastword, run, text, wait_until};
use crate::{answers, metadata};

fn start(builder: BrokerBuilder) -> Secured {
    Secured::start("SASL_PLAINTEXT", builder)
}

fn is_served(client: &mut Client) -> bool {
    client.try_call(1, &metadata::request(&[])).is_ok()
}

#[test]
fn no_api_answers_before_authentication_but_for_the_handshake() {
    let secured = start(Broker::builder().set("connection.failed.authentication.delay.ms", 0));
    let open = [ApiKey::ApiVersions as i16, ApiKey::SaslHandshake as i16];
    for (kind, version) in advertised(&mut secured.client()) {
        let frame = (kind.sample)(
            version,
            Filling {
                letter: b't',
                choice: 2,
            },
        )
        .frame;
        let mut fresh = secured.client();
        fresh.write_frame(&frame).unwrap();
        assert_eq!(
            !fresh.is_closed_by_broker(),
            open.contains(&kind.key),
            "API {} v{version}",
            kind.key
        );

        let mut halfway = secured.client();
        halfway.call(1, &handshake("PLAIN"));
        halfway.write_frame(&frame).unwrap();
        let may_answer = kind.key == ApiKey::SaslAuthenticate as i16;
        assert_eq!(
            !halfway.is_closed_by_broker(),
            may_answer,
            "API {} v{version}",
            kind.key
        );
    }
    let mut client = secured.client();
    assert_eq!(plain(&mut client, USER, PASSWORD).error_code, 0);
    assert!(
        client.call(0, &metadata::request(&[])).topics.is_empty(),
        "a refused request took effect"
    );
}

#[test]
fn an_unknown_user_fails_like_a_wrong_password_and_slowly() {
    let mut secured = start(Broker::builder());
    let mut client = secured.client();
    let started = Instant::now();
    let wrong = plain(&mut client, USER, "wrong-guess");
    assert!(started.elapsed() >= Duration::from_millis(100));
    assert_eq!(wrong.error_code, SaslAuthenticationFailed.code());
    assert!(!is_served(&mut client));
    assert_eq!(plain(&mut secured.client(), "nobody", PASSWORD), wrong);

    let (wrong, salt) = scram(&mut secured.client(), USER, "wrong-guess");
    let (unknown, decoy) = scram(&mut secured.client(), "nobody", PASSWORD);
    assert_eq!(wrong.error_code, SaslAuthenticationFailed.code());
    assert_eq!((unknown, decoy.len()), (wrong, salt.len()));
    assert_eq!(scram(&mut secured.client(), "nobody", PASSWORD).1, decoy);

    let mut client = secured.client();
    assert_eq!(scram(&mut client, USER, PASSWORD).0.error_code, 0);
    assert!(is_served(&mut client));
    secured.broker.stop();
    let log = secured.broker.log();
    assert!(
        log.contains("Authentication failed")
            && !log.contains(PASSWORD)
            && !log.contains("wrong-guess")
    );
}

#[test]
fn a_stranger_gets_small_frames_and_little_time() {
    let mut secured = start(Broker::builder().set("connections.max.authentication.ms", 1000));
    let mut large = secured.client();
    large.stream().write_all(&10_000_u32.to_be_bytes()).unwrap();
    assert!(large.is_closed_by_broker());
    secured.broker.wait_for_log("sasl.server.max.receive.size");

    let mut chatty = secured.client();
    wait_until("the broker to lose patience", || !answers(&mut chatty));
    secured
        .broker
        .wait_for_log("connections.max.authentication.ms");
}

#[test]
fn only_enabled_mechanisms_are_served() {
    let secured = start(Broker::builder().set("sasl.enabled.mechanisms", "SCRAM-SHA-512"));
    let mut client = secured.client();
    let response = client.call(1, &handshake("PLAIN"));
    assert_eq!(response.error_code, UnsupportedSaslMechanism.code());
    assert_eq!(response.mechanisms, [text("SCRAM-SHA-512")]);
    assert!(client.is_closed_by_broker());

    let open = Broker::start();
    assert_eq!(
        open.client().call(1, &handshake("PLAIN")).error_code,
        IllegalSaslState.code()
    );
}

#[test]
fn after_the_old_handshake_messages_travel_bare() {
    let secured = start(Broker::builder());
    for password in [PASSWORD, "wrong"] {
        let mut client = secured.client();
        assert_eq!(client.call(0, &handshake("PLAIN")).error_code, 0);
        client
            .write_frame(format!("\0{USER}\0{password}").as_bytes())
            .unwrap();
        let is_admitted =
            client.read_frame().is_ok_and(|frame| frame.is_empty()) && is_served(&mut client);
        assert_eq!(is_admitted, password == PASSWORD);
    }
}

#[test]
fn a_session_ends_unless_the_same_user_renews_it() {
    let secured = start(
        Broker::builder()
            .set("connections.max.reauth.ms", 1000)
            .set("sasl.users.bob", "b"),
    );
    let [mut renewing, mut changing, mut lapsing] = [(); 3].map(|()| {
        let mut client = secured.client();
        assert_eq!(plain(&mut client, USER, PASSWORD).session_lifetime_ms, 1000);
        client
    });
    wait_until("the session to end", || !is_served(&mut lapsing));
    assert_eq!(
        plain(&mut changing, "bob", "b").error_code,
        SaslAuthenticationFailed.code()
    );
    assert_eq!(plain(&mut renewing, USER, PASSWORD).error_code, 0);
    assert!(is_served(&mut renewing));
}

#[test]
fn users_come_from_a_jaas_file_named_as_for_kafka() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let jaas = r#"KafkaServer {
        org.apache.kafka.common.security.plain.PlainLoginModule required
        username="broker" password="unused" user_carol="from-the-file";
    };"#;
    std::fs::write(&file, jaas).unwrap();
    let option = format!(
        "-Djava.security.auth.login.config={}",
        file.path().display()
    );
    let secured = start(Broker::builder().env("KAFKA_OPTS", &option));
    assert_eq!(
        plain(&mut secured.client(), "carol", "from-the-file").error_code,
        0
    );
    assert_ne!(
        plain(&mut secured.client(), "broker", "unused").error_code,
        0
    );
}

#[test]
fn a_placeholder_in_a_jaas_file_is_filled_in_or_stops_the_start() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let jaas =
        r#"KafkaServer { a.PlainLoginModule required user_ann="${ann.password}-${year}"; };"#;
    std::fs::write(&file, jaas).unwrap();
    let options = format!(
        "-Djava.security.auth.login.config={} -Dyear=2030",
        file.path().display()
    );
    let secured =
        start(Broker::builder().env("KAFKA_OPTS", &format!("-Dann.password=a=b {options}")));
    let logs_in = |password| plain(&mut secured.client(), "ann", password).error_code == 0;
    assert_eq!(
        ["a=b-2030", "${ann.password}-${year}"].map(logs_in),
        [true, false]
    );

    let mut serve = lastword();
    serve
        .env("KAFKA_OPTS", options)
        .current_dir(secured.broker.scratch());
    let refusal = run(serve.args([
        "serve",
        "--override",
        "listeners=SASL_PLAINTEXT://127.0.0.1:0",
    ]))
    .failure();
    assert!(
        refusal.contains("user_ann") && refusal.contains("KAFKA_OPTS"),
        "{refusal}"
    );
}

#[test]
fn a_placeholder_that_nothing_fills_in_elsewhere_gets_a_warning() {
    let jaas = r#"a.PlainLoginModule required user_ann="${ANN}";"#;
    let log = start(Broker::builder().set("sasl.jaas.config", jaas))
        .broker
        .log();
    assert!(
        log.contains("looks like a placeholder") && !log.contains("ANN"),
        "{log}"
    );
}

#[test]
fn a_mechanism_may_have_its_own_session_time() {
    let setting = "listener.name.sasl_plaintext.scram-sha-256.connections.max.reauth.ms";
    let secured = start(
        Broker::builder()
            .set(setting, 500)
            .set("connections.max.reauth.ms", 900_000),
    );
    let (mut lasting, mut lapsing) = (secured.client(), secured.client());
    assert_eq!(
        plain(&mut lasting, USER, PASSWORD).session_lifetime_ms,
        900_000
    );
    assert_eq!(
        scram(&mut lapsing, USER, PASSWORD).0.session_lifetime_ms,
        500
    );
    wait_until("the session to end", || !is_served(&mut lapsing));
    assert!(is_served(&mut lasting));
}

#[test]
fn a_jaas_setting_for_no_mechanism_leaves_the_files_users_in() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let jaas = r#"KafkaServer { a.PlainLoginModule required user_ann="file"; };"#;
    std::fs::write(&file, jaas).unwrap();
    let setting = r#"a.PlainLoginModule required user_ann="setting" user_bo="setting";"#;
    for name in [
        "sasl.jaas.config",
        "listener.name.sasl_plaintext.sasl.jaas.config",
    ] {
        let builder =
            Broker::builder().set("java.security.auth.login.config", file.path().display());
        let secured = start(builder.set(name, setting));
        let logs_in =
            |(user, password)| plain(&mut secured.client(), user, password).error_code == 0;
        let logins = [("ann", "file"), ("bo", "setting"), ("ann", "setting")];
        assert_eq!(logins.map(logs_in), [true, true, false], "{name}");
    }
}
