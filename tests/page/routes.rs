//! The page's files and its own routes, without a browser.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::access::{PASSWORD, acl, settings, start_with_sasl};
use crate::support::{Broker, Port, repository};

/// The head and the body of the answer to the user `ann`.
fn get(broker: &Broker, path: &str) -> (String, String) {
    let login = BASE64_STANDARD.encode(format!("ann:{PASSWORD}"));
    let mut stream = TcpStream::connect(broker.http_address()).unwrap();
    let head = format!("Host: localhost\r\nAuthorization: Basic {login}\r\nConnection: close");
    write!(stream, "GET {path} HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head.to_owned(), body.to_owned())
}

#[test]
fn every_file_is_built_in_and_names_no_other_site() {
    let broker = Broker::start();
    let mut served = 0;
    for entry in fs::read_dir(repository("src/http/page")).unwrap() {
        let file = entry.unwrap().path();
        let path = match file.extension().unwrap().to_str().unwrap() {
            "html" => "/".to_owned(),
            "js" | "css" => format!("/{}", file.file_name().unwrap().display()),
            _ => continue,
        };
        let (head, body) = get(&broker, &path);
        assert_eq!(body, fs::read_to_string(file).unwrap(), "{path}");
        assert!(head.contains("default-src 'none'"), "{head}");
        assert!(!body.replace("\"https://\"", "").contains("://"), "{path}");
        served += 1;
    }
    assert!(served > 3);
}

#[test]
fn the_routes_of_the_page_obey_acls() {
    let sasl = Port::reserve();
    let broker = start_with_sasl(&sasl, &settings(&["ann"]));
    let mut client = broker.client();
    for topic in ["hidden", "listed", "open"] {
        client.create_topic(topic, 1, &[]);
        client.put(topic, "k", "v");
    }
    let rules = ["Allow Describe Topic listed", "Allow Read Topic open"];
    client.create_acls(rules.map(|rule| acl("ann", rule)));

    let (_, outline) = get(&broker, "/api/outline");
    assert!(!outline.contains("hidden"), "{outline}");
    let outline: Value = serde_json::from_str(&outline).unwrap();
    let topics = outline["topics"].as_array().unwrap().iter();
    let rights = topics.map(|it| json!([it["topic"], it["may_read"], it["may_delete"]]));
    assert_eq!(
        Value::from_iter(rights),
        json!([["listed", false, false], ["open", true, false]])
    );

    for (topic, partition, offset, code) in [
        ("open", "0", "0", "200"),
        ("open", "0", "1", "404"),
        ("open", "0", "-1", "404"),
        ("open", "0", "9223372036854775807", "404"),
        ("open", "-1", "0", "404"),
        ("open", "0", "x", "400"),
        ("listed", "0", "0", "403"),
        ("hidden", "0", "0", "403"),
        ("absent", "0", "0", "403"),
    ] {
        let path = format!("/api/record?topic={topic}&partition={partition}&offset={offset}");
        let (head, body) = get(&broker, &path);
        assert_eq!(&head[9..12], code, "{path}: {body}");
        assert_eq!(body.contains(r#""value":"v""#), code == "200", "{body}");
    }
}
