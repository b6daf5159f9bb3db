//! Ways to ask the broker, and to look at its files without trusting it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::{AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest};
use serde_json::Value;

use crate::support::{Batch, BatchBuilder, Broker, Client, Finished, PATIENCE, text, topic_name};

/// A name that would do harm in a terminal, a log, a metric or a page that took it literally.
pub const HOSTILE: &str = "<img src=x onerror=alert(1)>\"} 1\nforged_line\u{1b}[2J\u{9b}\u{202e}";

pub const ANN: &str = "ann@example.com";

/// Makes a compacted topic that is cleaned only for a deadline or on request.
#[track_caller]
pub fn table(broker: &Broker, topic: &str, partitions: i32, settings: &[(&str, &str)]) -> Client {
    let mut all = vec![
        ("cleanup.policy", "compact"),
        ("min.cleanable.dirty.ratio", "1"),
    ];
    all.retain(|(name, _)| settings.iter().all(|(given, _)| given != name));
    all.extend(settings);
    let mut client = broker.client();
    client.create_topic(topic, partitions, &all);
    client
}

impl Finished {
    /// Asserts the exit status, and returns all that was printed.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        self.stdout + &self.stderr
    }
}

impl Broker {
    /// Runs a command with `--json` and asserts its exit status.
    #[track_caller]
    pub fn json(&self, arguments: &[&str], code: i32) -> Value {
        let finished = self.cli(&[arguments, &["--json"]].concat());
        assert_eq!(finished.status.code(), Some(code), "{finished:#?}");
        serde_json::from_str(&finished.stdout).unwrap()
    }

    /// Sends `"METHOD /path"`. A Host is added unless one is given.
    pub fn http(&self, line: &str, headers: &[&str], body: &str) -> Reply {
        let mut request = format!("{line} HTTP/1.1\r\nConnection: close\r\n");
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            request += &format!("Host: {}\r\n", self.http_address());
        }
        request.extend(headers.iter().map(|header| format!("{header}\r\n")));
        request += &format!("Content-Length: {}\r\n\r\n{body}", body.len());
        let mut stream = TcpStream::connect(self.http_address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply {
            code: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.to_owned(),
        }
    }

    /// The value of the sample with exactly this name and these labels.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let scrape = self.http("GET /metrics", &[], "").body;
        scrape
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

#[track_caller]
pub fn assert_mentions(output: impl ToString, phrases: &[&str]) {
    let output = output.to_string();
    for phrase in phrases {
        assert!(output.contains(phrase), "no {phrase:?} in:\n{output}");
    }
}

/// Asserts that [`HOSTILE`] is there, and harmless.
#[track_caller]
pub fn assert_defused(output: &str) {
    assert_mentions(output, &["forged_line"]);
    assert!(
        !output.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
        "{output:?}"
    );
    assert!(!output.contains("\nforged_line"), "{output:?}");
}

/// Every file under `directory`, in order.
pub fn files(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let below = |path: PathBuf| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        }
    };
    let mut found: Vec<_> = entries.flat_map(|entry| below(entry.path())).collect();
    found.sort();
    found
}

/// Those files with their bytes.
pub fn snapshot(directory: &Path) -> Vec<(Vec<u8>, PathBuf)> {
    files(directory)
        .into_iter()
        .map(|path| (fs::read(&path).unwrap(), path))
        .collect()
}

fn is_segment(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "log")
}

/// The segment files of a topic.
pub fn segments(data_dir: &Path, topic: &str) -> Vec<PathBuf> {
    let of_topic = |path: &Path| {
        let directory = path.parent().and_then(Path::file_name).unwrap();
        directory
            .to_string_lossy()
            .starts_with(&format!("{topic}-"))
    };
    let mut found = files(data_dir);
    found.retain(|path| is_segment(path) && of_topic(path));
    found
}

/// Whether any file holds `needle`, as it is or inside a compressed batch.
pub fn on_disk(data_dir: &Path, needle: &str) -> bool {
    let holds = |bytes: &[u8]| {
        bytes
            .windows(needle.len())
            .any(|window| window == needle.as_bytes())
    };
    files(data_dir).iter().any(|path| {
        let bytes = fs::read(path).unwrap_or_default();
        let batches = if is_segment(path) {
            Batch::parse_all(&bytes)
        } else {
            Vec::new()
        };
        let mut records = batches.iter().flat_map(|batch| &batch.records);
        holds(&bytes) || records.any(|record| record.value.as_deref().is_some_and(holds))
    })
}

/// An open transaction on partition 0 of one topic.
pub struct Transaction {
    client: Client,
    name: String,
    producer: (i64, i16),
}

impl Transaction {
    /// Begins one, with `records` as its only batch.
    #[track_caller]
    pub fn begin(broker: &Broker, name: &str, topic: &str, records: BatchBuilder) -> Self {
        let mut client = broker.client();
        let init = InitProducerIdRequest::default()
            .with_transactional_id(Some(text(name).into()))
            .with_transaction_timeout_ms(600_000);
        let granted = client.call(4, &init);
        assert_eq!(granted.error_code, 0);
        let (id, epoch) = (granted.producer_id.0, granted.producer_epoch);
        let partition = AddPartitionsToTxnTopic::default()
            .with_name(topic_name(topic))
            .with_partitions(vec![0]);
        let add = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(text(name).into())
            .with_v3_and_below_producer_id(id.into())
            .with_v3_and_below_producer_epoch(epoch)
            .with_v3_and_below_topics(vec![partition]);
        client.call(3, &add);
        let batch = records.producer(id, epoch, 0).transactional().build();
        let produce =
            Client::produce_request(topic, 0, batch).with_transactional_id(Some(text(name).into()));
        assert_eq!(
            client.call(9, &produce).responses[0].partition_responses[0].error_code,
            0
        );
        Self {
            client,
            name: name.to_owned(),
            producer: (id, epoch),
        }
    }

    /// Ends it, and waits for its marker.
    #[track_caller]
    pub fn end(mut self, topic: &str, commit: bool) {
        let end = EndTxnRequest::default()
            .with_transactional_id(text(&self.name).into())
            .with_producer_id(self.producer.0.into())
            .with_producer_epoch(self.producer.1)
            .with_committed(commit);
        assert_eq!(self.client.call(3, &end).error_code, 0);
        crate::support::wait_until("the marker", || {
            let data = self.client.fetch(topic, 0, 0);
            data.last_stable_offset == data.high_watermark
        });
    }
}
