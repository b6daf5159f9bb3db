//! Kafka's own producers and consumers, which `Clients.java` runs.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;

use fastrand::Rng;

use crate::crew::Crew;
use crate::history::{Change, History};
use crate::readers::{Group, Member};
use crate::support::{Kafka, Port, Process};
use crate::writers::{KINDS, Writer, commits, employ, transactional_id};
use crate::{EVENTS, STATE};

/// Stands for a tombstone's value. No writer has a value like it.
const NULL: &str = "null";

/// One JVM, with the clients of one release.
pub struct Java {
    version: &'static str,
    settings: Vec<(&'static str, String)>,
    port: Port,
    _process: Process,
}

impl Java {
    /// Every client gets `settings`.
    pub fn start(version: &'static str, settings: &[(&'static str, &str)]) -> Java {
        let port = Port::reserve();
        let mut command = Kafka::version(version).java("tests/soak/Clients.java");
        let mut process = Process::spawn(command.arg(port.number().to_string()));
        process.wait_for_output("listening");
        Java {
            version,
            settings: settings.iter().map(|it| (it.0, it.1.into())).collect(),
            port,
            _process: process,
        }
    }

    pub fn start_writers(&self, crew: &mut Crew, random: &mut Rng) -> Vec<Arc<History>> {
        let start = |(partition, kind)| {
            let name = format!("java{}-{kind}", self.version);
            let mut client = self.client();
            let id = transactional_id(&name);
            if let Some(id) = id {
                client.call(&["set", "transactional.id", id]);
                client.call(&["set", "transaction.timeout.ms", "600000"]);
            }
            client.call(&["produce"]);
            if id.is_some() {
                client.call(&["init"]);
            }
            let writer = Box::new(Producer {
                client,
                is_transactional: id.is_some(),
            });
            employ(crew, name, partition, writer, random.fork())
        };
        (0..).zip(KINDS.into_iter().rev()).map(start).collect()
    }

    pub fn start_group(&self, crew: &mut Crew, protocol: &str) -> Arc<Group> {
        let name = format!("java{}-{protocol}", self.version);
        let mut client = self.client();
        client.call(&["set", "group.id", &name]);
        client.call(&["set", "group.protocol", protocol]);
        client.call(&["set", "isolation.level", "read_committed"]);
        client.call(&["set", "auto.offset.reset", "earliest"]);
        client.call(&["set", "enable.auto.commit", "false"]);
        client.call(&["subscribe", EVENTS]);
        Group::start(crew, &name, [client])
    }

    fn client(&self) -> Client {
        let stream = TcpStream::connect(self.port.address()).unwrap();
        let mut client = Client(BufReader::new(stream));
        for (name, value) in &self.settings {
            client.call(&["set", name, value]);
        }
        client
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    #[track_caller]
    fn call(&mut self, words: &[&str]) -> String {
        let (call, mut answer) = (words.join("\t") + "\n", String::new());
        self.0.get_mut().write_all(call.as_bytes()).unwrap();
        self.0.read_line(&mut answer).unwrap();
        assert_eq!(answer.pop(), Some('\n'), "Java ended during {words:?}");
        answer
    }
}

struct Producer {
    client: Client,
    is_transactional: bool,
}

impl Writer for Producer {
    fn write(&mut self, partition: i32, changes: &[Change], random: &mut Rng) -> bool {
        let (client, partition) = (&mut self.client, partition.to_string());
        if self.is_transactional {
            client.call(&["begin"]);
        }
        for topic in [EVENTS, STATE] {
            for Change { number, key, value } in changes {
                let value = value.as_deref().unwrap_or(NULL);
                client.call(&["send", topic, &partition, &number.to_string(), key, value]);
            }
        }
        client.call(&["flush"]);
        if !self.is_transactional {
            return true;
        }
        let commit = commits(random);
        client.call(&[if commit { "commit" } else { "abort" }]);
        commit
    }
}

impl Member for Client {
    fn next(&mut self) -> Option<(i32, i64, Change)> {
        let answer = Some(self.call(&["next"])).filter(|it| !it.is_empty())?;
        let words: Vec<&str> = answer.split('\t').collect();
        let change = Change {
            number: words[2].parse().unwrap(),
            key: words[3].into(),
            value: (words[4] != NULL).then(|| words[4].into()),
        };
        Some((words[0].parse().unwrap(), words[1].parse().unwrap(), change))
    }

    fn commit(&mut self, partition: i32, offset: i64) -> bool {
        let (partition, offset) = (partition.to_string(), offset.to_string());
        (self.call(&["commit-offset", EVENTS, &partition, &offset])).is_empty()
    }
}
