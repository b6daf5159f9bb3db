//! Setting up a Kafka Connect worker, and passing lines through its file connectors.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use serde_json::Value;

use crate::support::{Port, Process, wait_until};

const STRINGS: &str = "org.apache.kafka.connect.storage.StringConverter";

pub fn worker_properties(address: &str, rest: &Port) -> String {
    format!(
        "bootstrap.servers={address}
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
        rest.address()
    )
}

pub fn create_connector(worker: &mut Process, rest: &Port, name: &str, settings: &Value) {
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
pub fn pass_lines(worker: &mut Process, numbers: Range<u32>, input: &Path, output: &Path) {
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
