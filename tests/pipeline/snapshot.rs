//! What a consumer reads of every topic, to compare before and after `forget`.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::{DescribeConfigsRequest, MetadataRequest};
use serde_json::Value;

use crate::support::{Broker, Client, Record, rd, text};

/// Whether a record of this topic is the person's.
pub type Theirs<'a> = &'a dyn Fn(&str, &Record) -> bool;

pub struct Snapshot(BTreeMap<(String, i32), Log>);

struct Log {
    compacted: bool,
    records: Vec<Record>,
}

impl Snapshot {
    pub fn take(broker: &Broker) -> Snapshot {
        let mut client = broker.client();
        let metadata = client.call(9, &MetadataRequest::default().with_topics(None));
        let mut logs = BTreeMap::new();
        for topic in metadata.topics.into_iter().filter(|it| !it.is_internal) {
            let name = topic.name.unwrap().to_string();
            let compacted = is_compacted(&mut client, &name);
            for partition in 0..topic.partitions.len() as i32 {
                let settings = [("isolation.level", "read_uncommitted")];
                let records = rd::read_all(&broker.address(), &name, partition, &settings);
                logs.insert((name.clone(), partition), Log { compacted, records });
            }
        }
        Snapshot(logs)
    }

    /// Each record, with its topic and partition.
    pub fn records(&self) -> impl Iterator<Item = (&str, i32, &Record)> {
        self.0.iter().flat_map(|((topic, partition), log)| {
            let records = log.records.iter();
            records.map(|record| (topic.as_str(), *partition, record))
        })
    }

    /// The users' records that no cleaner may remove.
    pub fn live(&self) -> Vec<(&str, i32, &Record)> {
        let is_live = |(topic, partition, record): &(&str, i32, &Record)| {
            let log = &self.0[&(topic.to_string(), *partition)];
            let stays = !log.compacted || (log.is_current(record) && record.value.is_some());
            stays && !is_trimmed(topic) && !is_connects(topic)
        };
        self.records().filter(is_live).collect()
    }

    /// Asserts that `find` lists the person's records and no others.
    #[track_caller]
    pub fn assert_found(&self, broker: &Broker, selectors: &[&str], theirs: Theirs) {
        let printed = broker.cli(&[&["find", "--json"], selectors].concat());
        let answer: Value = serde_json::from_str(&printed.success()).unwrap();
        let found = answer["matches"].as_array().unwrap().iter().map(|it| {
            let number = |name: &str| it[name].as_i64().unwrap();
            let topic = it["topic"].as_str().unwrap();
            (topic, number("partition") as i32, number("offset"))
        });
        let expected = self
            .records()
            .filter(|(topic, _, record)| theirs(topic, record))
            .map(|(topic, partition, record)| (topic, partition, record.offset));
        // `find` also sees records before a log's start, which no consumer does.
        let readable = |(topic, _, _): &(&str, i32, i64)| !is_trimmed(topic);
        assert_eq!(
            found.filter(readable).collect::<BTreeSet<_>>(),
            expected.filter(readable).collect()
        );
    }

    /// Asserts that `after` differs from this by the person's being forgotten, and by nothing else.
    pub fn assert_forgotten_in(&self, after: &Snapshot, theirs: Theirs) {
        assert!(self.0.keys().eq(after.0.keys()), "the topics changed");
        for ((topic, partition), log) in &self.0 {
            let records = &after.0[&(topic.clone(), *partition)].records;
            log.assert_forgotten_in(records, topic, &|record| theirs(topic, record));
        }
    }
}

impl Log {
    /// Whether this is its key's last record in a compacted log.
    fn is_current(&self, record: &Record) -> bool {
        let last = self.records.iter().rfind(|other| other.key == record.key);
        self.compacted && last == Some(record)
    }

    fn assert_forgotten_in(&self, after: &[Record], topic: &str, theirs: &dyn Fn(&Record) -> bool) {
        let to_delete: BTreeSet<_> = (self.records.iter())
            .filter(|record| self.is_current(record) && record.value.is_some() && theirs(record))
            .map(|record| &record.key)
            .collect();

        for record in &self.records {
            let now = after.iter().find(|other| other.offset == record.offset);
            let is_tombstone = self.compacted && record.value.is_none();
            // The cleaner is free to drop anyone's superseded value.
            let may_go = is_trimmed(topic) || (self.compacted && !self.is_current(record));
            if to_delete.contains(&record.key) || (theirs(record) && !is_tombstone) {
                assert!(now.is_none(), "{topic} still has {record}");
            } else if now.is_some() || !may_go {
                assert!(now == Some(record), "{topic} lost or changed {record}");
            }
        }

        let is_new = |record: &&Record| self.records.iter().all(|old| old.offset != record.offset);
        if !is_connects(topic) {
            let mut added: Vec<_> = (after.iter().filter(is_new))
                .map(|record| (&record.key, record.value.as_ref()))
                .collect();
            added.sort();
            let tombstones: Vec<_> = to_delete.into_iter().map(|key| (key, None)).collect();
            assert_eq!(added, tombstones, "what was added to {topic}");
        }
    }
}

/// Streams deletes these topics' records once it has read them.
fn is_trimmed(topic: &str) -> bool {
    topic.ends_with("-repartition")
}

/// Connect writes to its own topics whenever it likes.
fn is_connects(topic: &str) -> bool {
    topic.starts_with("connect-")
}

fn is_compacted(client: &mut Client, topic: &str) -> bool {
    const TOPIC_RESOURCE: i8 = 2;
    let resource = DescribeConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(text(topic))
        .with_configuration_keys(Some(vec![text("cleanup.policy")]));
    let request = DescribeConfigsRequest::default().with_resources(vec![resource]);
    let policy = client.call(4, &request).results.remove(0).configs.remove(0);
    policy.value.unwrap().contains("compact")
}
