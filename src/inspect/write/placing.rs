//! Which partitions a key is written to. Clients disagree on that, so where it lives comes first.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::catalog::Topic;
use crate::store::{Browsing, Presence, StorageError};

/// The partitions that know some keys.
#[derive(Default)]
pub struct Homes(HashMap<Vec<u8>, BTreeMap<i32, Presence>>);

impl Homes {
    pub async fn find(
        topic: &Topic,
        keys: impl IntoIterator<Item = &[u8]>,
    ) -> Result<Self, StorageError> {
        let mut homes = HashMap::<_, BTreeMap<_, _>>::new();
        homes.extend(keys.into_iter().map(|key| (key.to_vec(), BTreeMap::new())));
        let keys = Arc::<[_]>::from_iter(homes.keys().cloned());
        for partition in &topic.partitions {
            for (key, presence) in Browsing(partition).presence(keys.clone()).await? {
                (homes.entry(key).or_default()).insert(partition.id().index, presence);
            }
        }
        Ok(Self(homes))
    }

    /// Counts a value that is about to be written, if its key is one that was looked for.
    pub fn add(&mut self, key: &[u8], partition: i32) {
        if let Some(known) = self.0.get_mut(key) {
            known.entry(partition).or_default().may_be_live = true;
        }
    }

    /// Where the key is live, or may become so.
    pub fn live(&self, key: &[u8]) -> impl Iterator<Item = (i32, &Presence)> {
        self.known(key).filter(|it| it.1.may_be_live)
    }

    fn known(&self, key: &[u8]) -> impl Iterator<Item = (i32, &Presence)> {
        let known = self.0.get(key).into_iter().flatten();
        known.map(|(&index, presence)| (index, presence))
    }

    /// Wherever the key is live. Else after its newest tombstone, since its writers go there.
    pub fn choose(&self, key: Option<&[u8]>, partitions: i32, now_ms: i64) -> Vec<i32> {
        let Some(key) = key else {
            return vec![now_ms.rem_euclid(partitions.into()) as i32];
        };
        let live = Vec::from_iter(self.live(key).map(|it| it.0));
        if !live.is_empty() {
            return live;
        }
        // Among several, such as those of a `delete`, Java's is the one that others can work out.
        let java = as_java(key, partitions);
        let deleted = (self.known(key)).max_by_key(|it| (it.0 == java, it.1.timestamp));
        vec![deleted.map_or(java, |it| it.0)]
    }
}

fn as_java(key: &[u8], partitions: i32) -> i32 {
    (murmur2::murmur2(key, murmur2::KAFKA_SEED).cast_signed() & i32::MAX) % partitions
}
