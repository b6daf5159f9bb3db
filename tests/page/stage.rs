//! Runs a scene, and does to the broker what the scene asks: a line of JSON for each step.

use std::any::Any;
use std::collections::BTreeMap;

use rustix::process::Signal;
use serde::Deserialize;

use crate::support::access::acl;
use crate::support::toolchain::node;
use crate::support::{BatchBuilder, Broker, Process, rd, wait_for};

type Settings = BTreeMap<String, String>;
/// A key, a value and headers.
type Record = (
    Option<Vec<u8>>,
    Option<Vec<u8>>,
    Vec<(String, Option<Vec<u8>>)>,
);

/// `browser.js` has a function for each.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Step {
    Create(String, i32, Settings),
    Alter(String, Settings),
    Remove([String; 1]),
    Write(String, i32, Vec<Record>),
    /// A group, a topic, a partition, and an offset in digits.
    Commit(String, String, i32, String),
    /// A group that reads one record of a topic, and stays.
    Join(String, String),
    Allow(String, String),
    Signal([String; 1]),
    /// With these settings.
    Restart([Settings; 1]),
    DropProp(),
}

pub struct Stage {
    /// Something that lasts until the scene drops it, or else goes just before the broker.
    pub prop: Option<Box<dyn Any>>,
    broker: Broker,
    pub url: String,
    /// For the `lastword` commands that the scene runs.
    pub environment: Vec<(&'static str, String)>,
}

fn pairs(settings: &Settings) -> Vec<(&str, &str)> {
    settings.iter().map(|(a, b)| (&**a, &**b)).collect()
}

impl Stage {
    pub fn new(broker: Broker) -> Self {
        Self {
            url: format!("http://{}/", broker.http_address()),
            broker,
            environment: Vec::new(),
            prop: None,
        }
    }

    pub fn play(mut self, script: &str, scene: &str) {
        let setting = serde_json::json!({
            "scene": scene,
            "url": self.url,
            "kafka": self.broker.address(),
            "binary": env!("CARGO_BIN_EXE_lastword"),
            "scratch": self.broker.scratch(),
            "environment": BTreeMap::from_iter(self.environment.clone()),
        });
        let mut command = node(&format!("tests/page/{script}.js"));
        let mut browser = Process::spawn(command.arg(setting.to_string()));
        let mut read = 0;
        while let Some(line) = wait_for("the scene's next step", || {
            let is_running = browser.is_running();
            match browser.stdout()[read..].split_once('\n') {
                Some((line, _)) => Some(Some(line.to_owned())),
                None => (!is_running).then_some(None),
            }
        }) {
            read += line.len() + 1;
            self.take(serde_json::from_str(&line).unwrap());
            browser.write("\n");
        }
        let finished = browser.wait();
        // The reason is in its output, which is shown when it is dropped.
        assert!(finished.status.success(), "the scene failed");
    }

    fn take(&mut self, step: Step) {
        let broker = &mut self.broker;
        match step {
            Step::Create(topic, partitions, settings) => {
                (broker.client()).create_topic(&topic, partitions, &pairs(&settings));
            }
            Step::Alter(topic, settings) => broker.client().alter_topic(&topic, &pairs(&settings)),
            Step::Remove([topic]) => assert_eq!(broker.client().delete_topic(&topic), 0),
            Step::Write(topic, partition, records) => {
                let mut batch = BatchBuilder::new();
                for (key, value, headers) in records {
                    batch = batch.record(key.as_deref(), value.as_deref());
                    for (name, value) in headers {
                        batch = batch.header(&name, value.as_deref());
                    }
                }
                broker.client().produce(&topic, partition, batch.build());
            }
            Step::Commit(group, topic, partition, offset) => {
                (broker.client()).commit(&group, &topic, partition, offset.parse().unwrap());
            }
            Step::Join(group, topic) => {
                let settings = [("client.id", "the-member")];
                let consumer = rd::subscribe(&broker.address(), &group, &topic, &settings);
                rd::take(&consumer, 1);
                self.prop = Some(Box::new(consumer));
            }
            Step::Allow(user, rule) => {
                (broker.client()).create_acls([acl(&user, &format!("Allow {rule}"))]);
            }
            Step::Signal([name]) => broker.process().signal(match &*name {
                "STOP" => Signal::STOP,
                "CONT" => Signal::CONT,
                _ => panic!("no such signal: {name}"),
            }),
            Step::Restart([settings]) => {
                (settings.iter()).for_each(|(name, value)| broker.set(name, value));
                broker.restart();
            }
            Step::DropProp() => self.prop = None,
        }
    }
}
