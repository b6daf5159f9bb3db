//! The HTTP port lets no one in by accident.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{Broker, PATIENCE, Port, lastword, run};
use crate::tools::{assert_mentions, table};

const JSON: &str = "Content-Type: application/json";
const THE_KEY: &str = r#"{"topic": "t", "key": "k"}"#;
const TOKEN: &str = "correct-horse";
const PRIVATE: [&str; 11] = [
    "GET /",
    "GET /page.js",
    "GET /api/status",
    "GET /api/clients",
    "GET /api/progress?topic=t",
    "GET /api/tail?topic=t&partition=0",
    "POST /api/get",
    "POST /api/explain",
    "POST /api/compact",
    "POST /api/erase",
    "POST /api/backup",
];

#[track_caller]
fn assert_only_health_and_metrics(broker: &Broker, headers: &[&str], refusal: u16) {
    for line in PRIVATE {
        assert_eq!(broker.http(line, headers, "").code, refusal, "{line}");
    }
    for line in ["GET /health", "GET /health/ready", "GET /metrics"] {
        assert_eq!(broker.http(line, headers, "").code, 200, "{line}");
    }
}

fn on_every_interface(broker: &mut Broker) {
    broker.set(
        "http.listen",
        broker.http_address().replace("127.0.0.1", "0.0.0.0"),
    );
    broker.restart();
}

#[test]
fn a_web_page_cannot_call_the_port() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    client.put("t", "k", "v");

    for header in [
        "Host: rebound.test",
        "Origin: http://other.test",
        "Origin: null",
    ] {
        for line in PRIVATE
            .into_iter()
            .chain(["GET /metrics", "OPTIONS /api/erase"])
        {
            let reply = broker.http(line, &[header, JSON], THE_KEY);
            assert_eq!(reply.code, 403, "{line} with {header}");
            assert!(!reply.head.contains("access-control"));
        }
    }
    for change in ["erase", "compact", "backup"] {
        assert_eq!(
            broker
                .http(&format!("GET /api/{change}?topic=t&key=k"), &[], "")
                .code,
            405
        );
    }
    // What a form can send.
    assert_eq!(
        broker
            .http("POST /api/erase", &["Content-Type: text/plain"], THE_KEY)
            .code,
        415
    );
    assert_eq!(client.contents("t"), ["k=v"]);

    let own_origin = format!("Origin: http://{}", broker.http_address());
    let reply = broker.http("POST /api/get", &[&own_origin, JSON], THE_KEY);
    assert_eq!(reply.code, 200);
    assert_mentions(
        reply.head,
        &[
            "cache-control: no-store",
            "frame-ancestors 'none'",
            "nosniff",
        ],
    );
}

#[test]
fn beyond_loopback_the_token_is_the_only_way_in() {
    let mut broker = Broker::start();
    on_every_interface(&mut broker);
    assert_only_health_and_metrics(&broker, &["Host: broker.test"], 403);
    assert_mentions(broker.cli(&["status"]).exits(2), &["http.token"]);

    broker.set("http.token", TOKEN);
    broker.restart();
    assert_only_health_and_metrics(&broker, &[], 401);
    assert_only_health_and_metrics(&broker, &["Authorization: Bearer correct-hors"], 401);
    assert_mentions(
        broker.http("GET /", &[], "").head,
        &["www-authenticate: basic"],
    );
    assert_mentions(broker.cli(&["status"]).exits(2), &["LASTWORD_HTTP_TOKEN"]);
    broker.cli(&["status", "--token", TOKEN]).exits(0);
    let environment = [
        ("LASTWORD_HTTP_TOKEN", TOKEN),
        ("LASTWORD_HTTP", &broker.http_address()),
    ];
    let status = run(lastword().args(["status", "--json"]).envs(environment)).exits(0);
    for text in [
        status,
        broker.log(),
        broker.http("GET /metrics", &[], "").body,
    ] {
        assert!(!text.contains(TOKEN));
    }
}

#[test]
fn authentication_on_a_kafka_listener_closes_the_port_on_loopback_too() {
    let (open, secured) = (Port::reserve(), Port::reserve());
    let listeners = format!(
        "PLAINTEXT://{},SASL_PLAINTEXT://{}",
        open.address(),
        secured.address()
    );
    let mut broker = Broker::builder()
        .set("listeners", listeners)
        .set("sasl.users.ada", "secret")
        .start();
    assert_only_health_and_metrics(&broker, &[], 403);

    broker.set("http.token", TOKEN);
    broker.restart();
    assert_only_health_and_metrics(&broker, &[], 401);
    broker.cli(&["status", "--token", TOKEN]).exits(0);
}

#[test]
fn the_port_can_be_off_but_a_bad_choice_stops_the_start() {
    let mut broker = Broker::with(&["http.listen=off"]);
    assert!(TcpStream::connect(broker.http_address()).is_err());
    broker.stop();

    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = holder.local_addr().unwrap().to_string();
    broker.set("http.listen", &taken);
    assert_mentions(
        run(&mut broker.serve_command()).failure(),
        &["http.listen", &taken],
    );
    broker.set("http.token", "");
    assert_mentions(
        run(&mut broker.serve_command()).failure(),
        &["http.token", "empty"],
    );
}

#[test]
fn bad_requests_get_an_error_and_a_stalled_one_does_not_delay_the_stop() {
    let mut broker = Broker::start();
    table(&broker, "t", 1, &[]);
    let post = |body| broker.http("POST /api/erase", &[JSON], body);
    assert_eq!(post("{").code, 400);
    // Ignoring the misspelling would erase another key than the one that was meant.
    assert_mentions(
        post(r#"{"topic": "t", "key": "00", "encoding": "hex"}"#).body,
        &["unknown field"],
    );
    assert_eq!(
        broker
            .http("GET /api/tail?topic=t&partition=-1", &[], "")
            .code,
        404
    );
    assert_eq!(broker.http("GET /nothing", &[], "").code, 404);

    let mut stalled = TcpStream::connect(broker.http_address()).unwrap();
    stalled.write_all(b"GET /health HTTP/1.1\r\nHo").unwrap();
    broker.cli(&["health"]).exits(0);
    assert!(broker.stop().success());
    stalled.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(stalled.read(&mut [0]).unwrap_or(0), 0);
}
