//! Kafka Connect in distributed mode, with the replication factor of 3 that it asks for by default.

use std::fs;

use serde_json::json;

use crate::jvm_turn;
use crate::support::{Broker, Kafka, Port, Process, kafka};
use crate::worker::{create_connector, pass_lines, worker_properties};

#[test]
#[ignore = "needs Java"]
fn a_file_moves_in_and_out_and_resumes_after_a_restart() {
    let _turn = jvm_turn();
    let (kafka, mut broker, rest) = (
        Kafka::version(kafka::WITH_CONNECT),
        Broker::start(),
        Port::reserve(),
    );
    let [properties, input, output] =
        ["worker.properties", "in.txt", "out.txt"].map(|name| broker.scratch().join(name));
    fs::write(&properties, worker_properties(&broker.address(), &rest)).unwrap();
    fs::write(&input, "").unwrap();
    let start = || Process::spawn(kafka.tool("connect-distributed").arg(&properties));

    let mut worker = start();
    let source = json!({"connector.class": "FileStreamSource", "file": input, "topic": "lines"});
    create_connector(&mut worker, &rest, "source", &source);
    let sink = json!({"connector.class": "FileStreamSink", "file": output, "topics": "lines"});
    create_connector(&mut worker, &rest, "sink", &sink);
    pass_lines(&mut worker, 0..100, &input, &output);
    assert!(broker.client().read_batches("lines", 0)[0].transactional);
    worker.terminate();

    // The connectors and their positions now exist only in compacted topics and group offsets.
    for topic in ["connect-configs", "connect-offsets", "connect-status"] {
        broker.cli(&["compact", topic]).success();
    }
    broker.restart();
    pass_lines(&mut start(), 100..200, &input, &output);
}
