//! One-line questions to the broker and to its data directory.

use std::fs;
use std::path::{Path, PathBuf};

use kafka_protocol::messages::describe_configs_response::DescribeConfigsResourceResult;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::*;

use crate::message::message;
use crate::requests::{Resource, describe_configs, edit_configs};
use crate::support::{Batch, Broker, Client};

const EARLIEST: i64 = -2;

impl Client {
    /// Each topic as `name:partitions`.
    pub fn topics(&mut self) -> Vec<String> {
        let response = self.call(12, &message!(MetadataRequest { topics: None }));
        let topics = response.topics.into_iter();
        Vec::from_iter(topics.map(|it| format!("{}:{}", it.name.unwrap().0, it.partitions.len())))
    }

    pub fn setting(&mut self, resource: Resource, name: &str) -> DescribeConfigsResourceResult {
        let request = describe_configs(resource, &[name]).with_include_synonyms(true);
        self.call(4, &request).results.remove(0).configs.remove(0)
    }

    /// Returns the error code and message.
    pub fn edit(&mut self, resource: Resource, edits: &[(i8, &str, &str)]) -> (i16, String) {
        let result = self
            .call(1, &edit_configs(resource, edits))
            .responses
            .remove(0);
        (
            result.error_code,
            result.error_message.unwrap_or_default().to_string(),
        )
    }

    /// The first offset of partition 0.
    pub fn start_offset(&mut self, topic: &str) -> i64 {
        let partition = message!(ListOffsetsPartition {
            timestamp: EARLIEST
        });
        let topic = message!(ListOffsetsTopic {
            name: topic,
            partitions: [partition]
        });
        let request = message!(ListOffsetsRequest {
            replica_id: -1,
            topics: [topic]
        });
        self.call(7, &request).topics[0].partitions[0].offset
    }

    /// What a consumer sees of a short partition 0 whose start has moved.
    pub fn contents_from_start(&mut self, topic: &str) -> Vec<String> {
        let start = self.start_offset(topic);
        let mut seen = Vec::new();
        let mut offset = start;
        while let Some(records) = self
            .fetch(topic, 0, offset)
            .records
            .filter(|it| !it.is_empty())
        {
            for batch in Batch::parse_all(&records) {
                offset = batch.last_offset + 1;
                let records = batch.records.iter().filter(|it| it.offset >= start);
                seen.extend(records.map(ToString::to_string));
            }
        }
        seen
    }
}

impl Broker {
    /// Everything in the data directory, directories included.
    pub fn paths(&self) -> Vec<PathBuf> {
        fn walk(directory: &Path, paths: &mut Vec<PathBuf>) {
            // The broker may remove a file or a directory at any moment.
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                paths.push(entry.path());
                walk(&entry.path(), paths);
            }
        }
        let mut paths = Vec::new();
        walk(self.data_dir(), &mut paths);
        paths
    }

    /// Whether `text` is in the name or the bytes of any file.
    pub fn stores(&self, text: &str) -> bool {
        self.paths().iter().any(|path| {
            let bytes = fs::read(path).unwrap_or_default();
            let name = path.file_name().unwrap().to_string_lossy();
            name.contains(text) || bytes.windows(text.len()).any(|it| it == text.as_bytes())
        })
    }
}
