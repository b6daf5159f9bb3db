//! `put`, `delete` and `get --raw`.

use serde_json::{Value, json};

use crate::shell::pairs;
use crate::support::{BatchBuilder, Broker, Kafka, kafka, rd, run_with_input};
use crate::tools::{Transaction, assert_mentions, table};

/// The partitions that the command wrote to.
#[track_caller]
fn wrote(broker: &Broker, line: &str) -> Vec<i64> {
    let answer = broker.json(&Vec::from_iter(line.split(' ')), 0);
    let written = answer["written"].as_array().unwrap().iter();
    written
        .map(|it| it["partition"].as_i64().unwrap())
        .collect()
}

fn homes(broker: &Broker, topic: &str) -> Vec<(Value, Value)> {
    let records = broker.lines(&format!("export {topic}")).into_iter();
    records
        .map(|it| (it["key"].clone(), it["partition"].clone()))
        .collect()
}

/// Of every length around the hash's four-byte steps, and with bytes that are negative in Java.
fn keys() -> Vec<String> {
    Vec::from_iter((1..=12).flat_map(|length| ["k", "é"].map(|it| it.repeat(length))))
}

fn put_all(broker: &Broker, topic: &str) {
    for key in keys() {
        broker.cli(&["put", topic, &key, "v"]).success();
    }
}

#[test]
#[ignore = "needs Java and Kafka's tools"]
fn a_new_key_goes_where_javas_producer_puts_it() {
    let (_turn, broker) = (kafka::jvm_turn(), Broker::start());
    table(&broker, "java", 7, &[]);
    table(&broker, "ours", 7, &[]);
    let mut producer = Kafka::version("4.4.0").tool("kafka-console-producer");
    producer.args(["--bootstrap-server", &broker.address(), "--topic", "java"]);
    producer.args(["--property", "parse.key=true"]);
    let typed = String::from_iter(keys().iter().map(|key| format!("{key}\tv\n")));
    run_with_input(&mut producer, &typed).success();
    put_all(&broker, "ours");
    assert_eq!(homes(&broker, "java").len(), keys().len());
    assert_eq!(homes(&broker, "ours"), homes(&broker, "java"));
}

#[test]
fn a_key_is_written_where_librdkafka_put_it() {
    let broker = Broker::start();
    table(&broker, "t", 7, &[]);
    table(&broker, "new", 7, &[]);
    let producer = rd::Producer::new(&broker.address(), &[]);
    keys()
        .iter()
        .for_each(|key| producer.send("t", key, Some("old")));
    producer.flush();
    let before = homes(&broker, "t");
    put_all(&broker, "t");
    put_all(&broker, "new");
    assert_eq!(homes(&broker, "t"), before);
    assert_ne!(homes(&broker, "new"), before);
    assert!(broker.lines("export t").iter().all(|it| it["value"] == "v"));
}

#[test]
fn a_key_in_two_partitions_is_written_and_deleted_in_both() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 5, &[]);
    assert_eq!(wrote(&broker, "put t k first --partition 1"), [1]);
    let quix = BatchBuilder::new()
        .put("k", "second")
        .header("__column_family__", Some(b"default"));
    client.produce("t", 3, quix.build());
    assert_eq!(wrote(&broker, "delete t k"), [1, 3]);
    assert_eq!(
        client.read_all("t", 3)[1].headers,
        [("__column_family__".into(), Some(b"default".to_vec()))]
    );
    assert_mentions(broker.run("delete t k").exits(1), &["nothing was written"]);
    assert_eq!(
        broker.json(&["delete", "t", "never"], 1)["written"],
        json!([])
    );
    assert_eq!(client.end_offset("t", 1), 2);

    // Its writers use the partitions that have its tombstones.
    assert!(matches!(wrote(&broker, "put t k third")[..], [1 | 3]));
    for partition in [1, 3] {
        client.produce(
            "t",
            partition,
            BatchBuilder::new().put("k", "fourth").build(),
        );
    }
    assert_eq!(wrote(&broker, "put t k fifth"), [1, 3]);
    assert_eq!(pairs(&broker.lines("export t")), ["k=fifth", "k=fifth"]);
}

#[test]
fn a_key_lives_in_an_open_transaction_and_not_in_an_aborted_one() {
    let broker = Broker::start();
    table(&broker, "t", 50, &[]);
    table(&broker, "plain", 50, &[]);
    let java = wrote(&broker, "put plain aborted v");
    assert_ne!(java, [0]);
    Transaction::begin(&broker, "x", "t", BatchBuilder::new().put("aborted", "v")).end("t", false);
    broker.run("delete t aborted").exits(1);
    assert_eq!(wrote(&broker, "put t aborted v"), java);

    let open = Transaction::begin(
        &broker,
        "x",
        "t",
        BatchBuilder::new().put("a", "1").put("b", "1"),
    );
    assert_eq!(wrote(&broker, "put t a 2"), [0]);
    assert_eq!(wrote(&broker, "delete t b"), [0]);
    assert_eq!(pairs(&broker.lines("export t")), ["a=2", "aborted=v"]);
    open.end("t", true);
    assert_eq!(pairs(&broker.lines("export t")), ["a=2", "aborted=v"]);
}

#[test]
fn any_bytes_go_in_and_come_out_raw() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    let bytes = Vec::from_iter((0..=255).chain([b'\n']));
    std::fs::write(broker.scratch().join("bytes"), &bytes).unwrap();
    let script = "set -e
        lastword put t 00ff --hex - -H a=1=2 -H a -H b= < bytes
        lastword get t AP8= --base64 --raw | cmp - bytes
        base64 bytes | lastword put t wrapped - --value-base64
        lastword get t wrapped --raw | cmp - bytes
        lastword put t -1 0x1b00 --value-hex";
    broker.sh(script).success();
    let records = client.read_all("t", 0);
    assert_eq!(
        (&records[0].key, &records[0].value),
        (&Some(vec![0, 255]), &Some(bytes))
    );
    let headers = [("a", Some("1=2")), ("a", None), ("b", Some(""))];
    assert_eq!(
        records[0].headers,
        headers.map(|(name, it)| (name.into(), it.map(Vec::from)))
    );
    assert_eq!(broker.run("get t -1 --raw").success(), "\x1b\0");
    assert_mentions(
        broker.run("put t k xyz --value-hex").exits(2),
        &["the value is not hex"],
    );

    let absent = broker.run("get t nobody --raw");
    assert_eq!(absent.stdout, "");
    assert_mentions(absent.exits(1), &["absent"]);
}

#[test]
fn what_deletes_nothing_is_stored_and_pointed_out() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    for (key, value) in [("a", ""), ("b", "null")] {
        assert_mentions(
            broker.cli(&["put", "t", key, value]).stderr,
            &["deletes nothing"],
        );
        assert_eq!(broker.cli(&["get", "t", key, "--raw"]).success(), value);
    }
    client.create_topic("events", 1, &[]);
    broker.run("put events k v").success();
    assert_mentions(
        broker.run("delete events k").exits(0),
        &["not compacted", "erase"],
    );
    assert_eq!(client.contents("events"), ["k=v", "k deleted"]);
}

#[test]
fn what_a_producer_could_not_write_is_refused() {
    let mut broker = Broker::start();
    table(&broker, "users", 1, &[("max.message.bytes", "1000")]);
    for (script, phrase) in [
        ("lastword put user k v", "did you mean users?"),
        ("lastword put users k v --partition 1", "no partition 1"),
        (
            "head -c 1000 /dev/zero | lastword put users k -",
            "max.message.bytes is 1000",
        ),
        ("lastword put users k - < /dev/zero", "too large"),
    ] {
        assert_mentions(broker.sh(script).exits(2), &[phrase]);
    }
    broker.run("put users k v").success();

    // Values are refused, and tombstones may use half of the reserve.
    let disk = rustix::fs::statvfs(broker.data_dir()).unwrap();
    broker.set(
        "log.disk.reserve.bytes",
        disk.f_bavail * disk.f_frsize / 2 * 3,
    );
    broker.restart();
    assert_mentions(broker.run("put users k w").exits(2), &["disk is full"]);
    let load = broker.sh(r#"echo '{"key":"k","value":"w"}' | lastword load users -"#);
    assert_mentions(load.exits(2), &["disk is full", "NOT complete"]);
    assert_eq!(pairs(&broker.lines("export users")), ["k=v"]);
    broker.run("delete users k").success();
    assert_eq!(broker.run("export users").success(), "");
}
