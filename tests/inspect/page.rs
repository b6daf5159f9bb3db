//! The page, in a real browser.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Broker, repository, run};
use crate::tools::{HOSTILE, assert_mentions, table};

#[test]
#[ignore = "needs Node and Chromium"]
fn the_page_draws_the_log_explains_a_key_and_keeps_hostile_names_as_text() {
    let broker = Broker::with(&["http.token=open-sesame"]);
    let mut client = table(&broker, "users", 1, &[]);
    client.create_topic("events", 1, &[]);
    client.put("users", "ada", "London");
    client.put("users", "ada", "Turin");
    broker
        .cli(&["compact", "users", "--token", "open-sesame"])
        .exits(0);
    client.alter_topic("users", &[("internal.segment.bytes", "130")]);
    client.put("users", "<img src=x>", "<script>alert(1)</script>");
    client.delete("users", "<img src=x>");
    client.commit(HOSTILE, "users", 0, 2);

    let url = format!("http://anyone:open-sesame@{}/", broker.http_address());
    let looked = run(Command::new("node")
        .arg(repository("tests/inspect/page.js"))
        .args([&url, "<img src=x>"]));
    let seen: Value = serde_json::from_str(&looked.success()).unwrap();

    assert_eq!(json!([seen["problems"], seen["injected"]]), json!([[], []]));
    for request in seen["requests"].as_array().unwrap() {
        let request = request.as_str().unwrap();
        assert!(
            request.contains(&broker.http_address()) || request.starts_with("data:"),
            "{request}"
        );
    }
    assert_eq!(seen["topics"], json!(["events", "users"]));
    assert_eq!(seen["segments"], json!(["clean1", "dirty2", "active3† 1"]));
    assert_mentions(
        &seen["markers"][0],
        &["<img src=x onerror=alert(1)>", "at 2, 2 behind"],
    );
    // A quick browser sees the whole day.
    if seen["countdowns"][0] != "in 1 d" {
        assert_mentions(&seen["countdowns"][0], &["in 23 h 5"]);
    }
    assert_mentions(&seen["records"], &["<script>alert(1)</script>"]);
    assert_mentions(
        &seen["explanation"][0],
        &["offset 2", "<script>alert(1)</script>"],
    );
    assert_eq!(
        seen["recordsAfterPass"],
        json!(["0gone", "1adaTurin", "2gone", "3<img src=x>† null"])
    );
}

#[test]
fn the_page_names_no_other_site() {
    let broker = Broker::start();
    for file in ["/", "/page.js", "/page.css"] {
        let reply = broker.http(&format!("GET {file}"), &[], "");
        assert_eq!(reply.code, 200);
        assert!(
            !reply.body.contains("://") && !reply.body.contains("innerHTML"),
            "{file}"
        );
        assert_mentions(reply.head, &["default-src 'none'"]);
    }
}
