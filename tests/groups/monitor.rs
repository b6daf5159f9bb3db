//! Follows `__consumer_offsets` as a lag monitor does, and puts each record into words.

use bytes::Buf;
use kafka_protocol::messages::FetchRequest;

use crate::support::batch::now_ms;
use crate::support::{Batch, Client, Record};

pub const OFFSETS: &str = "__consumer_offsets";

#[derive(Default)]
pub struct Monitor {
    pub offset: i64,
}

impl Monitor {
    /// Reads to the end of the topic.
    #[track_caller]
    pub fn poll(&mut self, client: &mut Client) -> Vec<String> {
        let request = Client::fetch_request(OFFSETS, 0, 0);
        Vec::from_iter(self.records(client, 12, request).iter().filter_map(words))
    }

    /// Sends `request` from one offset after another, up to the end of the topic.
    #[track_caller]
    pub fn records(
        &mut self,
        client: &mut Client,
        version: i16,
        mut request: FetchRequest,
    ) -> Vec<Record> {
        let mut records = Vec::new();
        loop {
            request.topics[0].partitions[0].fetch_offset = self.offset;
            let response = client.call(version, &request);
            let data = &response.responses[0].partitions[0];
            assert_eq!(data.error_code, 0, "{data:?}");
            if self.offset == data.high_watermark {
                return records;
            }
            let batches = Batch::parse_all(data.records.as_deref().unwrap_or_default());
            assert!(!batches.is_empty(), "nothing at {}", self.offset);
            for batch in batches {
                for record in batch.records.into_iter().filter(|_| !batch.control) {
                    assert!((self.offset..=batch.last_offset).contains(&record.offset));
                    self.offset = record.offset + 1;
                    records.push(record);
                }
                assert!(batch.last_offset + 1 >= self.offset);
                self.offset = batch.last_offset + 1;
            }
        }
    }
}

/// `None` for the kinds of record that Burrow does not know.
pub fn words(record: &Record) -> Option<String> {
    let key = &mut record.key.as_deref().unwrap();
    let (kind, group) = (key.get_i16(), string(key));
    let subject = match kind {
        1 => format!("{group} {}-{}", string(key), key.get_i32()),
        2 => group,
        _ => return None,
    };
    assert!(key.is_empty());
    let Some(value) = &mut record.value.as_deref() else {
        return Some(format!("{subject} deleted"));
    };
    let state = match kind {
        1 => offset(value),
        _ => membership(value),
    };
    assert!(value.is_empty(), "{subject} {state} and {value:?}");
    Some(format!("{subject} {state}"))
}

fn offset(value: &mut &[u8]) -> String {
    let (version, offset) = (value.get_i16(), value.get_i64());
    if version == 1 {
        let (metadata, committed_ms) = (string(value), time(value));
        let retention_ms = value.get_i64() - committed_ms;
        return format!("at {offset} {metadata:?} for {retention_ms} ms");
    }
    let epoch = value.get_i32();
    let metadata = match version {
        3 => string(value),
        // Only Kafka writes this one. The tests' metadata is short, and the tagged fields come last.
        4 => {
            let length = value.get_u8() - 1;
            let metadata = take(value, length.into());
            *value = &value[..8];
            metadata
        }
        _ => panic!("an offset of version {version}"),
    };
    time(value);
    format!("at {offset} {metadata:?} in epoch {epoch}")
}

fn membership(value: &mut &[u8]) -> String {
    assert_eq!(value.get_i16(), 3);
    let (kind, generation) = (string(value), value.get_i32());
    let (protocol, leader) = (string(value), string(value));
    time(value);
    let mut words = format!("of {kind} in generation {generation} by {protocol}");
    let count = value.get_i32();
    assert_eq!(count == 0, leader == "null");
    for _ in 0..count {
        let role = ["member", "leader"][usize::from(string(value) == leader)];
        let (instance, client, host) = (string(value), string(value), string(value));
        let timeouts = (value.get_i32(), value.get_i32());
        let (subscription, assignment) = (bytes(value), bytes(value));
        words += &format!(
            ": {role} {instance} {client} {host} {timeouts:?} wants {subscription:?} has {assignment:?}"
        );
    }
    words
}

fn time(value: &mut &[u8]) -> i64 {
    let time_ms = value.get_i64();
    assert!((time_ms - now_ms()).abs() < 3_600_000, "{time_ms}");
    time_ms
}

fn string(value: &mut &[u8]) -> String {
    match value.get_i16() {
        -1 => "null".to_owned(),
        length => take(value, length as usize),
    }
}

fn bytes(value: &mut &[u8]) -> String {
    let length = value.get_i32();
    take(value, length as usize)
}

fn take(value: &mut &[u8], length: usize) -> String {
    String::from_utf8_lossy(&value.copy_to_bytes(length)).into_owned()
}
