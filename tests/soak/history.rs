//! What each writer was told had been committed: the truth that the broker is held to.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::support::Record;

/// The header that numbers a writer's changes, since a tombstone has no value to carry it.
pub const NUMBER: &str = "number";

/// One record. Keys begin with the name of their writer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub number: u64,
    pub key: String,
    pub value: Option<String>,
}

impl From<&Record> for Change {
    fn from(record: &Record) -> Change {
        let text =
            |bytes: &Option<Vec<u8>>| bytes.clone().map(|bytes| String::from_utf8(bytes).unwrap());
        Change {
            number: text(&record.headers[0].1).unwrap().parse().unwrap(),
            key: text(&record.key).unwrap(),
            value: text(&record.value),
        }
    }
}

pub struct History {
    pub writer: String,
    pub partition: i32,
    /// In the order of their numbers, of which aborted changes have used some up.
    pub committed: Mutex<Vec<Change>>,
}

impl History {
    /// This writer's share of `changes`.
    pub fn own(&self, changes: &[Change]) -> Vec<Change> {
        changes
            .iter()
            .filter(|change| change.key.starts_with(&self.writer))
            .cloned()
            .collect()
    }
}

/// What a cache holds after applying `changes`.
pub fn live_keys(changes: &[Change]) -> BTreeMap<&str, &Change> {
    let mut latest = BTreeMap::new();
    latest.extend(changes.iter().map(|change| (change.key.as_str(), change)));
    latest.retain(|_, change| change.value.is_some());
    latest
}
