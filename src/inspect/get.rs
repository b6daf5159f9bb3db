//! `get`: a key's last committed word.

use super::report::{Elsewhere, HeaderList, HeaderReport, KeyState, Lookup};
use super::text::Encoding;
use super::{InspectError, Inspector};
use crate::auth::acl::Operation;
use crate::store::{KeyVersion, Search};

/// A key's newest committed record in one partition.
#[derive(Clone, Copy)]
pub(super) struct LastWord<'a> {
    pub partition: i32,
    pub version: &'a KeyVersion,
}

impl<'a> LastWord<'a> {
    /// One for each partition that knows the key.
    pub fn each(newest: &'a [(i32, KeyVersion)]) -> Vec<Self> {
        let word = |(partition, version): &'a (i32, KeyVersion)| Self {
            partition: *partition,
            version,
        };
        newest.iter().map(word).collect()
    }

    pub fn state(self) -> KeyState {
        match self.version.value {
            Some(_) => KeyState::Live,
            None => KeyState::Deleted,
        }
    }

    /// The one that speaks for the topic. A value beats a tombstone, which deletes nothing outside
    /// its own partition. Offsets do not compare across partitions, so timestamps decide the rest.
    pub fn foremost(words: &[Self]) -> Option<Self> {
        let rank = |word: &Self| (word.version.value.is_some(), word.version.timestamp);
        words.iter().copied().max_by_key(rank)
    }
}

impl HeaderList {
    pub(super) fn of(version: &KeyVersion, spell: fn(&[u8]) -> (String, Encoding)) -> Self {
        let headers = version.headers.listed.iter().map(|header| {
            let (name, name_encoding) = Encoding::spell(&header.name);
            let (value, value_encoding) = header.value.as_deref().map(spell).unzip();
            HeaderReport {
                name,
                name_encoding,
                value_bytes: value.as_ref().map(|_| header.value_bytes),
                value,
                value_encoding,
            }
        });
        Self {
            headers: headers.collect(),
            headers_omitted: version.headers.omitted,
        }
    }
}

impl Inspector {
    pub async fn get(&self, topic: &str, key: &[u8]) -> Result<Lookup, InspectError> {
        let mut found = Vec::new();
        for partition in &self.topic(topic, Operation::Read)?.partitions {
            let newest = partition
                .find_key(key, Search::Latest)
                .await?
                .versions
                .pop();
            found.extend(newest.map(|version| (partition.id().index, version)));
        }
        let words = LastWord::each(&found);
        let word = LastWord::foremost(&words);
        let partition = word.map(|word| word.partition);
        let value = word.and_then(|word| word.version.value.as_deref());
        let (value, value_encoding) = value.map(Encoding::spell).unzip();
        let others = words
            .iter()
            .filter(|other| Some(other.partition) != partition);
        let elsewhere = others.map(|other| Elsewhere {
            state: other.state(),
            partition: other.partition,
            offset: other.version.offset,
        });
        let headers = word.map(|word| HeaderList::of(word.version, Encoding::spell));
        Ok(Lookup {
            state: word.map_or(KeyState::Absent, LastWord::state),
            value,
            value_encoding,
            partition,
            offset: word.map(|word| word.version.offset),
            timestamp_ms: word.map(|word| word.version.timestamp),
            headers: headers.unwrap_or_default(),
            elsewhere: elsewhere.collect(),
        })
    }
}
