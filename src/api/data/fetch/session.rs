//! One fetch session (KIP-227): the partitions that a client follows, and which of them are due.
//!
//! A partition rings when its log changes. A fetch reads only those that have rung, that the client
//! has named, or that were not finished with last time. So its cost does not depend on the others.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{FetchRequest, TopicName};
use parking_lot::Mutex;
use tokio::sync::Notify;
use uuid::Uuid;

use super::pass::Answer;
use crate::api::data::{Found, partition_of, topic_by_name_or_id};
use crate::api::{Context, text};
use crate::store::{Offsets, WatchGuard, Watcher};

/// Nothing rings when a right is taken away, so every partition is due this often.
const RESCAN_MS: i64 = 5000;
/// About what a partition takes, without its topic's name.
const ENTRY_BYTES: usize = 400;

/// A request has either names or ids, and leaves the other empty.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    name: TopicName,
    topic_id: Uuid,
    index: i32,
}

#[derive(Default)]
pub(super) struct Session {
    entries: HashMap<Key, Entry>,
    /// In the order in which they are served.
    due: Vec<Key>,
    rung: Arc<Mutex<Vec<Key>>>,
    pub grown: Arc<Notify>,
    isolation_level: i8,
    rescanned_ms: i64,
    pub bytes: usize,
}

struct Entry {
    asked: FetchPartition,
    /// What the client last heard.
    told: Option<Offsets>,
    is_due: bool,
    bell: Arc<Bell>,
    /// With the id of its topic. It holds no partition, which would keep a deleted one's files.
    watch: Option<(Uuid, WatchGuard)>,
}

struct Bell {
    key: Key,
    is_rung: AtomicBool,
    rung: Arc<Mutex<Vec<Key>>>,
    grown: Arc<Notify>,
}

impl Watcher for Bell {
    fn wake(&self) {
        if !self.is_rung.swap(true, SeqCst) {
            self.rung.lock().push(self.key.clone());
            self.grown.notify_one();
        }
    }
}

impl Key {
    fn new(name: &TopicName, topic_id: Uuid, index: i32) -> Self {
        let name = name.clone();
        Self {
            name,
            topic_id,
            index,
        }
    }

    fn bytes(&self) -> usize {
        ENTRY_BYTES + self.name.len()
    }
}

impl Session {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The most that a request can add to [`Session::bytes`].
    pub fn growth(&self, request: &FetchRequest) -> usize {
        let keys = request.topics.iter().flat_map(|topic| {
            (topic.partitions.iter()).map(|it| Key::new(&topic.topic, topic.topic_id, it.partition))
        });
        let new = keys.filter(|key| !self.entries.contains_key(key));
        new.map(|key| key.bytes()).sum()
    }

    /// Takes in the partitions that the request adds, moves and forgets.
    pub fn update(&mut self, request: &FetchRequest, now_ms: i64) {
        for topic in &request.topics {
            // A slice would keep the whole frame.
            let name = text(topic.topic.as_str()).into();
            for asked in &topic.partitions {
                self.ask(Key::new(&name, topic.topic_id, asked.partition), asked);
            }
        }
        for topic in &request.forgotten_topics_data {
            for &index in &topic.partitions {
                let key = Key::new(&topic.topic, topic.topic_id, index);
                self.bytes -= self.entries.remove(&key).map_or(0, |_| key.bytes());
            }
        }
        self.due.retain(|key| self.entries.contains_key(key));
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries.shrink_to_fit();
            self.due.shrink_to_fit();
        }
        if self.isolation_level != request.isolation_level
            || now_ms - self.rescanned_ms >= RESCAN_MS
        {
            (self.isolation_level, self.rescanned_ms) = (request.isolation_level, now_ms);
            (self.entries.values_mut()).for_each(|entry| entry.make_due(&mut self.due));
        }
    }

    fn ask(&mut self, key: Key, asked: &FetchPartition) {
        let entry = self.entries.entry(key.clone()).or_insert_with(|| {
            self.bytes += key.bytes();
            Entry {
                asked: FetchPartition::default(),
                told: None,
                is_due: false,
                bell: Arc::new(Bell {
                    key: key.clone(),
                    is_rung: AtomicBool::new(false),
                    rung: self.rung.clone(),
                    grown: self.grown.clone(),
                }),
                watch: None,
            }
        });
        entry.asked = asked.clone().with_unknown_tagged_fields(Default::default());
        entry.make_due(&mut self.due);
    }

    /// Appends to `asked` the due partitions that it lacks, and to `topics` their topics.
    pub fn list_due(
        &mut self,
        context: &Context,
        asked: &mut Vec<FetchTopic>,
        topics: &mut Vec<Found>,
    ) {
        for key in std::mem::take(&mut *self.rung.lock()) {
            if let Some(entry) = self.entries.get_mut(&key) {
                entry.bell.is_rung.store(false, SeqCst);
                entry.make_due(&mut self.due);
            }
        }
        let listed = asked.iter().map(|topic| topic.partitions.len()).sum();
        for key in &self.due[listed..] {
            let last_topic = asked.last().map(|it| (&it.topic, it.topic_id));
            if last_topic != Some((&key.name, key.topic_id)) {
                let topic = FetchTopic::default().with_topic(key.name.clone());
                asked.push(topic.with_topic_id(key.topic_id));
                topics.push(topic_by_name_or_id(context, &key.name, key.topic_id));
            }
            let (last, entry) = (
                asked.len() - 1,
                self.entries.get_mut(key).expect("it is due"),
            );
            asked[last].partitions.push(entry.asked.clone());
            if let Ok(partition) = partition_of(&topics[last], key.index) {
                let topic_id = partition.id().topic_id;
                if entry.watch.as_ref().is_none_or(|it| it.0 != topic_id) {
                    entry.watch = Some((topic_id, partition.watch(&entry.bell)));
                }
            }
        }
    }

    /// Takes out of `asked` and its answers what the client already knows. A partition that has
    /// been given records goes to the end of the line.
    pub fn settle(&mut self, asked: &mut [FetchTopic], answers: &mut Vec<Answer>) {
        let (mut is_news, mut served) = (Vec::new(), Vec::new());
        for (key, answer) in std::mem::take(&mut self.due).into_iter().zip(&*answers) {
            let entry = self.entries.get_mut(&key).expect("it is due");
            let fetched = answer.as_ref().ok();
            let told = std::mem::replace(&mut entry.told, fetched.map(|it| it.offsets));
            let has_records = fetched.is_some_and(|it| it.records.len() > 0);
            is_news.push(has_records || fetched.is_none() || told != entry.told);
            match fetched {
                _ if has_records => served.push(key),
                Some(it) if !it.more && !it.is_pending => entry.is_due = false,
                _ => self.due.push(key),
            }
        }
        self.due.extend(served);
        let mut keep = is_news.iter().chain(&is_news);
        answers.retain(|_| keep.next() == Some(&true));
        for topic in asked {
            topic.partitions.retain(|_| keep.next() == Some(&true));
        }
    }
}

impl Entry {
    fn make_due(&mut self, due: &mut Vec<Key>) {
        if !std::mem::replace(&mut self.is_due, true) {
            due.push(self.bell.key.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::fetch_request::ForgottenTopic;

    use super::*;

    #[test]
    fn forgotten_partitions_leave_no_memory_behind() {
        let asked = (0..1000).map(|index| FetchPartition::default().with_partition(index));
        let asked = FetchTopic::default().with_partitions(asked.collect());
        let forgotten = ForgottenTopic::default().with_partitions((1..1000).collect());
        let request = FetchRequest::default().with_topics(vec![asked]);
        let mut session = Session::default();
        session.update(&request.with_forgotten_topics_data(vec![forgotten]), 0);
        assert_eq!(session.bytes, ENTRY_BYTES);
        assert!(session.entries.capacity() + session.due.capacity() < 10);
    }
}
