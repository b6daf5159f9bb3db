//! Programs that run with only the rights that Kafka's documentation names for them.

use std::fs;

use kafka_protocol::ResponseError;
use serde_json::json;

use crate::guarded::{Guarded, login};
use crate::support::kafka::{self, jvm_turn};
use crate::support::{Kafka, Port, Process, rd, run, wait_until};
use crate::worker::{create_connector, pass_lines, worker_properties};

/// Has these topics, and has been seen to hold each user to their rights.
fn start(users: &[(&str, &[&str])], topics: &[(&str, i32)]) -> Guarded {
    let guarded = Guarded::start(users);
    for &(topic, partitions) in topics {
        guarded.broker.client().create_topic(topic, partitions, &[]);
    }
    for (user, _) in users {
        let code = guarded.client(user).delete_topic(topics[0].0);
        assert_eq!(code, ResponseError::TopicAuthorizationFailed.code());
    }
    guarded
}

#[test]
#[ignore = "needs Java"]
fn a_transactional_producer_copies_a_topic() {
    let _turn = jvm_turn();
    let rights = [
        "Allow Read Topic in",
        "Allow Read Group copier",
        "Allow Write Topic out",
        "Allow Write Txn copier-1",
        // The program ends by printing this topic.
        "Allow Read Topic out",
    ];
    let guarded = start(&[("copier", &rights)], &[("in", 1), ("out", 3)]);
    let mut admin = guarded.broker.client();
    admin.put("in", "a", "1");
    admin.put("in", "b", "2");

    let mut java = Kafka::version(kafka::CURRENT).java("tests/transactions/Copier.java");
    let output = run(java.arg(guarded.address()).args(login("copier"))).success();
    assert_eq!(output, "a=1\nb=2\nsuccessor=3\n");
    assert_eq!(admin.committed("copier", "in", 0), Some(2));
}

#[test]
#[ignore = "needs Java"]
fn streams_counts_exactly_once() {
    let _turn = jvm_turn();
    let rights = [
        "Allow Read Topic clicks",
        "Allow Read Topic users",
        "Allow Write Topic click-counts",
        "Allow Write Topic town-counts",
        "Allow All Topic counter*",
        "Allow All Group counter*",
        "Allow Write Txn counter*",
    ];
    let topics = ["clicks", "users", "click-counts", "town-counts"].map(|it| (it, 1));
    let guarded = start(&[("counter", &rights)], &topics);
    let mut admin = guarded.broker.client();
    admin.put("clicks", "home", "");
    admin.put("clicks", "home", "");
    admin.put("users", "ada", "Lyon");

    let home = guarded.broker.scratch();
    let mut java = Kafka::version(kafka::CURRENT).java("tests/transactions/Counter.java");
    java.env("ROCKSDB_SHAREDLIB_DIR", home);
    let mut application =
        Process::spawn(java.arg(guarded.address()).arg(home).args(login("counter")));
    let committed = |topic| {
        let settings = [("isolation.level", "read_committed")];
        let records = rd::read_all(&guarded.broker.address(), topic, 0, &settings);
        Vec::from_iter(records.iter().map(ToString::to_string))
    };
    wait_until("the counts", || {
        assert!(application.is_running(), "the application died");
        committed("click-counts") == ["home=1", "home=2"] && committed("town-counts") == ["Lyon=1"]
    });
    assert_eq!(application.wait().success(), "user ada=Lyon\n");
}

#[test]
#[ignore = "needs Java"]
fn connect_moves_a_file_in_and_out() {
    let _turn = jvm_turn();
    let for_worker = [
        "Allow Read Group connect",
        "Allow Create Topic connect-*",
        "Allow Read Topic connect-*",
        "Allow Write Topic connect-*",
        "Allow Write Txn connect-cluster-connect",
    ];
    let for_connectors = [
        "Allow Write Topic lines",
        "Allow Write Txn connect-source*",
        "Allow Read Topic connect-offsets",
        "Allow Write Topic connect-offsets",
        "Allow Read Topic lines",
        "Allow Read Group connect-sink",
    ];
    let users = [("worker", &for_worker[..]), ("connectors", &for_connectors)];
    let (guarded, rest) = (start(&users, &[("lines", 1)]), Port::reserve());

    let mut settings = vec![worker_properties(&guarded.address(), &rest)];
    settings.extend(login("worker"));
    for client in ["producer", "consumer", "admin"] {
        settings.extend(login("connectors").map(|it| format!("{client}.{it}")));
    }
    let [properties, input, output] =
        ["connect.properties", "in.txt", "out.txt"].map(|name| guarded.broker.scratch().join(name));
    fs::write(&properties, settings.join("\n")).unwrap();
    fs::write(&input, "").unwrap();

    let kafka = Kafka::version(kafka::WITH_CONNECT);
    let mut worker = Process::spawn(kafka.tool("connect-distributed").arg(&properties));
    let source = json!({"connector.class": "FileStreamSource", "file": input, "topic": "lines"});
    create_connector(&mut worker, &rest, "source", &source);
    let sink = json!({"connector.class": "FileStreamSink", "file": output, "topics": "lines"});
    create_connector(&mut worker, &rest, "sink", &sink);
    pass_lines(&mut worker, 0..100, &input, &output);
    assert!(guarded.broker.client().read_batches("lines", 0)[0].transactional);
}
