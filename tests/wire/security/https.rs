//! TLS on the HTTP port, and how the commands prove who they are.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::{env, fs};

use super::certificates::{Authority, STORE_PASSWORD, dated};
use super::tools::Files;
use crate::support::{Broker, Finished, Process, lastword, repository, run, wait_until};

const KEY_STORE: &str = "http.ssl.keystore.location";

fn https(broker: &Broker, arguments: &[&str]) -> Finished {
    let address = format!("https://{}", broker.http_address());
    run(lastword().args(arguments).args(["--http", &address]))
}

#[test]
fn the_commands_reach_an_https_port_that_they_trust() {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    let broker = Broker::builder()
        .set(KEY_STORE, ours.path("broker.p12"))
        .set("http.ssl.keystore.password", STORE_PASSWORD)
        .start();
    broker
        .client()
        .create_topic("users", 1, &[("cleanup.policy", "compact")]);
    // One handshake never starts and one never ends.
    let mut stalled = [(); 2].map(|()| TcpStream::connect(broker.http_address()).unwrap());
    stalled[0].write_all(&[0x16, 3, 1]).unwrap();

    let ca = ours.path("ca.pem");
    assert!(
        https(&broker, &["status", "--ca-file", &ca])
            .success()
            .contains("users")
    );
    for socket in &stalled {
        socket.set_nonblocking(true).unwrap();
        assert!(
            socket.peek(&mut [0]).is_err(),
            "it waited for a stalled handshake"
        );
    }
    https(&broker, &["compact", "users", "--ca-file", &ca]).success();
    broker.cli(&["health", "--ca-file", &ca]).success();
    https(&broker, &["health", "--insecure"]).success();
    let mut by_the_machine = lastword();
    by_the_machine.env("SSL_CERT_FILE", &ca).arg("health");
    run(by_the_machine.env(
        "LASTWORD_HTTP",
        format!("https://{}", broker.http_address()),
    ))
    .success();

    let plain = Broker::start();
    for (refused, expected) in [
        (
            https(&broker, &["status"]),
            "nor signed by a trusted authority",
        ),
        (
            https(&broker, &["health", "--ca-file", &theirs.path("ca.pem")]),
            "--ca-file",
        ),
        (
            https(&broker, &["status", "--ca-file", &ours.path("none.pem")]),
            "none.pem",
        ),
        (broker.cli(&["status"]), "put https:// before its address"),
        (https(&plain, &["status", "--ca-file", &ca]), KEY_STORE),
    ] {
        assert_eq!(refused.status.code(), Some(2), "{refused:?}");
        assert!(refused.stderr.contains(expected), "{refused:?}");
    }
}

#[test]
fn the_http_ports_certificate_expires_and_is_reloaded() {
    let ours = Authority::new("ours");
    fs::write(ours.path("served.pem"), dated(-20, -10)).unwrap();
    let broker = Broker::builder()
        .set("http.ssl.certificate.location", ours.path("served.pem"))
        .set("http.ssl.key.location", ours.path("served.pem"))
        .start();
    let health = https(&broker, &["health", "--insecure"]).failure();
    assert!(health.contains("key store of http expired"), "{health}");
    fs::copy(ours.path("broker.pem"), ours.path("served.pem")).unwrap();
    let is_ready = || {
        https(&broker, &["health", "--ca-file", &ours.path("ca.pem")])
            .status
            .success()
    };
    wait_until("the new certificate", is_ready);
}

#[test]
fn an_http_port_that_cannot_be_secured_stops_the_start() {
    let ours = Authority::new("ours");
    for (name, value, expected) in [
        (
            KEY_STORE,
            ours.path("broker.p12"),
            "http.ssl.keystore.password",
        ),
        (KEY_STORE, String::new(), "HTTPS needs a file"),
        (
            "http.ssl.key.password",
            "secret".into(),
            "HTTPS needs a file",
        ),
        (
            "http.ssl.client.auth",
            "required".into(),
            "is not supported",
        ),
    ] {
        let broker = Broker::builder().set(name, &value).build();
        let checked = run(lastword().args(["config", "--override", &format!("{name}={value}")]));
        for refusal in [
            run(&mut broker.serve_command()).failure(),
            checked.failure(),
        ] {
            assert!(refusal.contains(expected), "{refusal}");
        }
        assert!(!broker.data_dir().exists());
    }
}

#[test]
#[ignore = "needs openssl and curl"]
fn a_self_signed_certificate_is_trusted_as_itself_and_another_must_name_the_host() {
    let files = Files::make(
        "root own rsa:2048 -addext subjectAltName=IP:127.0.0.1
         issue other rsa:2048 own subjectAltName=DNS:example.com",
    );
    let ca_file = files.path("own.crt");
    let status = |broker: &Broker| https(broker, &["status", "--ca-file", &ca_file]);
    let own = Broker::builder()
        .set(KEY_STORE, files.path("own.pem"))
        .start();
    status(&own).success();
    let mut curl = std::process::Command::new("curl");
    curl.args(["-sSf", "--noproxy", "*", "--cacert", &ca_file]);
    let metrics = run(curl.arg(format!("https://{}/metrics", own.http_address()))).success();
    assert!(metrics.contains("lastword_"));

    let other = Broker::builder()
        .set(KEY_STORE, files.path("other.pem"))
        .start();
    assert!(status(&other).failure().contains("subjectAltName"));
}

#[test]
fn the_images_health_check_follows_the_port_into_tls() {
    let ours = Authority::new("ours");
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_lastword"));
    let path = format!(
        "{}:{}",
        binary.parent().unwrap().display(),
        env::var("PATH").unwrap()
    );
    let (store, pem) = (
        "KAFKA_HTTP_SSL_KEYSTORE_LOCATION",
        &*ours.path("broker.pem"),
    );
    let pair = [
        ("KAFKA_HTTP_SSL_CERTIFICATE_LOCATION", pem),
        ("KAFKA_HTTP_SSL_KEY_LOCATION", pem),
    ];
    for variables in [&[(store, "")][..], &[(store, pem)], &pair] {
        let mut builder = Broker::builder();
        for (name, value) in variables {
            builder = builder.env(name, value);
        }
        let mut broker = builder.start();
        let address = broker.http_address();
        let check = || {
            let mut check = std::process::Command::new(repository("docker/image/healthcheck"));
            check
                .env_clear()
                .env("PATH", &path)
                .envs(variables.iter().copied());
            run(check.env("KAFKA_HTTP_LISTEN", &address))
        };
        check().success();
        broker.stop();
        check().failure();
    }
}

#[test]
fn a_user_and_password_are_sent_as_basic() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = |arguments: &[&str], variables: &[(&str, &str)]| {
        let mut command = lastword();
        command.args(arguments).envs(variables.iter().copied());
        command.env("LASTWORD_HTTP", server.local_addr().unwrap().to_string());
        command
    };
    let header = |arguments, variables| {
        let _asking = Process::spawn(&mut command(arguments, variables));
        let lines = BufReader::new(server.accept().unwrap().0).lines();
        let mut head = lines
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty());
        head.find_map(|line| Some(line.strip_prefix("authorization: ")?.to_owned()))
    };
    let (user, token) = (("LASTWORD_HTTP_USER", "ann"), ("LASTWORD_HTTP_TOKEN", "t"));
    let all = [token, ("LASTWORD_HTTP_PASSWORD", "p:w"), user];
    let basic = Some("Basic YW5uOnA6dw==".to_owned());
    assert_eq!(header(&["status", "--user", "ann"], &all[..2]), basic);
    assert_eq!(header(&["erase", "t", "k"], &all), basic);
    assert_eq!(header(&["status"], &all[..2]).unwrap(), "Bearer t");
    assert_eq!(header(&["health", "--insecure"], &all), None);

    let refusal = run(&mut command(&["status"], &[user])).failure();
    assert!(refusal.contains("LASTWORD_HTTP_PASSWORD"), "{refusal}");
    let refusal = run(&mut command(&["status", "--user", "ann:secret"], &all)).failure();
    assert!(
        refusal.contains("no colon") && !refusal.contains("secret"),
        "{refusal}"
    );
}
