//! The directory that a test imports into, and the broker that then serves it.

use std::process::Command;

use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use serde_json::Value;

use crate::support::{Broker, Client, Finished, lastword, rd, run, text};

const TOPIC_RESOURCE: i8 = 2;
const SET_ON_THE_TOPIC: i8 = 1;

pub struct Target {
    pub broker: Broker,
    source: String,
}

impl Target {
    pub fn of(source: &str) -> Target {
        Target {
            // So that what it serves is what was copied.
            broker: Broker::builder().set("log.cleaner.enable", false).build(),
            source: source.to_owned(),
        }
    }

    pub fn command(&self, more: &[&str]) -> Command {
        let mut command = lastword();
        command.args(["import", "--from", &self.source, "--data-dir"]);
        command.arg(self.broker.data_dir()).args(more);
        command
    }

    pub fn try_import(&mut self, more: &[&str]) -> Finished {
        self.broker.kill();
        run(&mut self.command(more))
    }

    /// Asserts that nothing is refused, and that the files are sound. Gives the report.
    #[track_caller]
    pub fn import(&mut self, more: &[&str]) -> Value {
        let report = self.try_import(&[more, &["--json"]].concat()).success();
        run(lastword().arg("verify").arg(self.broker.data_dir())).success();
        serde_json::from_str(&report).unwrap()
    }

    /// Asserts that this topic alone is refused, for a reason with these words.
    #[track_caller]
    pub fn assert_refuses(&mut self, topic: &str, words: &str) {
        let Finished {
            status,
            stdout,
            stderr,
            ..
        } = self.try_import(&[]);
        let refusals = Vec::from_iter(stdout.lines().filter(|it| it.starts_with("Refused")));
        assert_eq!(
            (status.code(), refusals.len()),
            (Some(1), 1),
            "{stdout}{stderr}"
        );
        assert!(
            refusals[0].contains(topic) && refusals[0].contains(words),
            "{stdout}"
        );
    }

    #[track_caller]
    pub fn assert_cannot_serve(&self, topic: &str) {
        let error = run(&mut self.broker.serve_command()).failure();
        assert!(
            error.contains(topic) && error.contains("is unfinished"),
            "{error}"
        );
    }

    #[track_caller]
    pub fn serve(&mut self) -> Client {
        self.broker.restart();
        self.broker.client()
    }

    /// Asserts that librdkafka reads the same from both sides, at each isolation level.
    #[track_caller]
    pub fn assert_same(&self, topic: &str, partitions: i32) {
        for partition in 0..partitions {
            for level in ["read_committed", "read_uncommitted"] {
                let read = |address: &str| {
                    rd::read_all(address, topic, partition, &[("isolation.level", level)])
                };
                let (ours, theirs) = (read(&self.broker.address()), read(&self.source));
                let first = (0..=ours.len()).find(|&it| ours.get(it) != theirs.get(it));
                let first = first.map(|it| (ours.get(it), theirs.get(it)));
                assert_eq!(first, None, "{topic}-{partition}, {level}");
            }
        }
    }
}

/// What was set on the topic itself, as sorted `name=value`.
pub fn own_settings(client: &mut Client, topic: &str) -> Vec<String> {
    let resource = DescribeConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(text(topic))
        .with_configuration_keys(None);
    let request = DescribeConfigsRequest::default().with_resources(vec![resource]);
    let all = client
        .call(4, &request)
        .results
        .remove(0)
        .configs
        .into_iter();
    let own = all.filter(|it| it.config_source == SET_ON_THE_TOPIC);
    let mut own = Vec::from_iter(own.map(|it| format!("{}={}", it.name, it.value.unwrap())));
    own.sort();
    own
}
