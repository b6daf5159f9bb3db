//! Kafka Connect in distributed mode, with the replication factor of 3 that it asks for by default.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use serde_json::{Value, json};

use crate::jvm_turn;
use crate::support::{Broker, Kafka, Port, Process, kafka, wait_until};

const STRINGS: &str = "org.apache.kafka.connect.storage.StringConverter";

fn worker_properties(broker: &Broker, rest: &Port) -> String {
    format!(
        "bootstrap.servers={}
listeners=http://{}
group.id=connect
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
key.converter={STRINGS}
value.converter={STRINGS}
exactly.once.source.support=enabled
plugin.discovery=service_load
scheduled.rebalance.max.delay.ms=0
",
        broker.address(),
        rest.address()
    )
}

fn create_connector(worker: &mut Process, rest: &Port, name: &str, settings: &Value) {
    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent();
    let url = format!("http://{}/connectors/{name}/config", rest.address());
    wait_until(&format!("Connect to accept {name}"), || {
        assert!(worker.is_running(), "the worker died");
        agent
            .put(&url)
            .content_type("application/json")
            .send(settings.to_string())
            .is_ok()
    });
}

/// Adds lines to `input`, and waits until `output` has every line of it, each once.
fn pass_lines(worker: &mut Process, numbers: Range<u32>, input: &Path, output: &Path) {
    let lines: String = numbers.map(|number| format!("line {number}\n")).collect();
    let mut file = OpenOptions::new().append(true).open(input).unwrap();
    file.write_all(lines.as_bytes()).unwrap();
    let (sent, arrived) = (fs::read_to_string(input).unwrap(), || {
        fs::read_to_string(output).unwrap_or_default()
    });
    wait_until("the lines to arrive", || {
        assert!(worker.is_running(), "the worker died");
        arrived().len() >= sent.len()
    });
    assert_eq!(arrived(), sent);
}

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
    fs::write(&properties, worker_properties(&broker, &rest)).unwrap();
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
