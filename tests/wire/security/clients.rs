//! Java, librdkafka and franz-go connect by each method, and fail as they would against Kafka.
//!
//! Each case is a line of `NAME=VALUE` words. A client program reads the cases, writes a record in
//! each, and prints `outcome: ok` or `outcome: ` and its error.

use std::collections::HashMap;
use std::process::Command;

use super::certificates::{Authority, STORE_PASSWORD};
use super::{PASSWORD, USER, login};
use crate::support::{Broker, Client, Kafka, Port, kafka, run, run_with_input, toolchain};

const PROTOCOLS: [(&str, &str); 4] = [
    ("TLS", "SSL"),
    ("MUTUAL", "SSL"),
    ("SASL", "SASL_PLAINTEXT"),
    ("BOTH", "SASL_SSL"),
];

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Written,
    WrongPassword,
    UnknownAuthority,
}

struct Scene {
    _broker: Broker,
    ports: [Port; 4],
    ours: Authority,
    theirs: Authority,
}

impl Scene {
    fn start() -> Self {
        let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
        let ports = [(); 4].map(|()| Port::reserve());
        let listeners = PROTOCOLS
            .iter()
            .zip(&ports)
            .map(|((name, _), port)| format!("{name}://{}", port.address()));
        let map = PROTOCOLS.map(|(name, protocol)| format!("{name}:{protocol}"));
        let broker = Broker::builder()
            .set("listeners", listeners.collect::<Vec<_>>().join(","))
            .set("listener.security.protocol.map", map.join(","))
            .set("ssl.keystore.location", ours.path("broker.p12"))
            .set("ssl.keystore.password", STORE_PASSWORD)
            .set("ssl.truststore.location", ours.path("ca.pem"))
            .set("listener.name.mutual.ssl.client.auth", "required")
            .set(&format!("sasl.users.{USER}"), PASSWORD)
            .start();
        let scene = Self {
            _broker: broker,
            ports,
            ours,
            theirs,
        };
        scene.client().create_topic("t", 1, &[]);
        scene
    }

    fn client(&self) -> Client {
        let mut client = Client::connect(&self.ports[2].address());
        assert_eq!(login::plain(&mut client, USER, PASSWORD).error_code, 0);
        client
    }

    fn cases(&self) -> Vec<(String, Outcome)> {
        let [tls, mutual, sasl, both] = [0, 1, 2, 3].map(|index| {
            format!(
                "address={} protocol={}",
                self.ports[index].address(),
                PROTOCOLS[index].1
            )
        });
        let (ours, theirs) = (self.ours.path("ca.pem"), self.theirs.path("ca.pem"));
        let mut cases = vec![
            (format!("{tls} authority={ours}"), Outcome::Written),
            (
                format!("{tls} authority={theirs}"),
                Outcome::UnknownAuthority,
            ),
            (
                format!(
                    "{mutual} authority={ours} identity={}",
                    self.ours.path("client.pem")
                ),
                Outcome::Written,
            ),
        ];
        for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
            let login = format!("mechanism={mechanism} user={USER}");
            cases.extend([
                (
                    format!("{sasl} {login} password={PASSWORD}"),
                    Outcome::Written,
                ),
                (
                    format!("{both} {login} password={PASSWORD} authority={ours}"),
                    Outcome::Written,
                ),
                (
                    format!("{sasl} {login} password=wrong"),
                    Outcome::WrongPassword,
                ),
            ]);
        }
        cases
    }

    /// `play` turns the cases into outcomes. The errors are parts of the client's own texts.
    fn check(
        &self,
        password_error: &str,
        authority_error: &str,
        play: impl FnOnce(&[String]) -> Vec<String>,
    ) {
        let (cases, expected): (Vec<_>, Vec<_>) = self.cases().into_iter().unzip();
        let outcomes = play(&cases);
        assert_eq!(outcomes.len(), cases.len(), "{outcomes:#?}");
        for ((case, outcome), expected) in cases.iter().zip(outcomes).zip(&expected) {
            let is_expected = match expected {
                Outcome::Written => outcome == "ok",
                Outcome::WrongPassword => {
                    outcome.contains(password_error) && outcome.contains("Authentication failed")
                }
                Outcome::UnknownAuthority => outcome.contains(authority_error),
            };
            assert!(is_expected, "{case}: {outcome}");
        }
        let written = expected
            .iter()
            .filter(|&&outcome| outcome == Outcome::Written)
            .count();
        assert_eq!(self.client().end_offset("t", 0), written as i64);
    }
}

fn play_with(mut program: Command, cases: &[String]) -> Vec<String> {
    let output = run(program.args(cases)).success();
    let outcomes = output
        .lines()
        .filter_map(|line| line.strip_prefix("outcome: "));
    outcomes.map(str::to_owned).collect()
}

fn play_with_kcat(case: &str) -> String {
    let fields: HashMap<_, _> = case
        .split(' ')
        .filter_map(|word| word.split_once('='))
        .collect();
    let settings = [
        ("security.protocol", "protocol"),
        ("ssl.ca.location", "authority"),
        ("ssl.certificate.location", "identity"),
        ("ssl.key.location", "identity"),
        ("sasl.mechanism", "mechanism"),
        ("sasl.username", "user"),
        ("sasl.password", "password"),
    ];
    let mut kcat = Command::new("kcat");
    kcat.args(["-P", "-t", "t", "-b", fields["address"]]);
    for (setting, field) in settings {
        if let Some(value) = fields.get(field) {
            kcat.args(["-X", &format!("{setting}={value}")]);
        }
    }
    let finished = run_with_input(&mut kcat, "value\n");
    match finished.status.success() {
        true => "ok".to_owned(),
        false => finished.stderr,
    }
}

#[test]
#[ignore = "needs Java"]
fn java_connects_by_each_method() {
    let program = Kafka::version(kafka::CURRENT).java("tests/wire/security/Logins.java");
    Scene::start().check(
        "SaslAuthenticationException",
        "SslAuthenticationException",
        |cases| play_with(program, cases),
    );
}

#[test]
#[ignore = "needs kcat"]
fn librdkafka_connects_by_each_method() {
    Scene::start().check(
        "SASL authentication error",
        "certificate verify failed",
        |cases| cases.iter().map(|case| play_with_kcat(case)).collect(),
    );
}

#[test]
#[ignore = "needs Go"]
fn franz_go_connects_by_each_method() {
    let program = toolchain::go("tests/wire/security/franz");
    Scene::start().check("SASL_AUTHENTICATION_FAILED", "unknown authority", |cases| {
        play_with(program, cases)
    });
}

#[test]
#[ignore = "needs Java"]
fn kafka_configs_adds_a_user_who_can_then_log_in() {
    let scene = Scene::start();
    let properties = scene.ours.path("client.properties");
    let trust_store = scene.ours.path("ca.pem");
    let settings = format!(
        "security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location={trust_store}\n"
    );
    std::fs::write(&properties, settings).unwrap();
    let configs = |action: &[&str]| {
        let mut tool = Kafka::version(kafka::CURRENT).tool("kafka-configs");
        tool.args([
            "--bootstrap-server",
            &scene.ports[0].address(),
            "--command-config",
            &properties,
        ]);
        run(tool
            .args(["--entity-type", "users", "--entity-name", "bob"])
            .args(action))
        .success()
    };
    configs(&[
        "--alter",
        "--add-config",
        "SCRAM-SHA-256=[iterations=8192,password=bobs]",
    ]);
    assert!(configs(&["--describe"]).contains("SCRAM-SHA-256=iterations=8192"));
    let mut client = Client::connect(&scene.ports[2].address());
    assert_eq!(login::scram(&mut client, "bob", "bobs").0.error_code, 0);
}
