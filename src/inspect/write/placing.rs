//! Which partitions a key is written to. Clients disagree on that, so where it lives comes first.

use std::sync::Arc;

use crate::catalog::Topic;
use crate::store::{Browsing, Presence, StorageError};

/// The partitions that know some keys.
#[derive(Default)]
pub struct Homes {
    /// In order.
    keys: Arc<[Vec<u8>]>,
    found: Vec<Vec<(i32, Presence)>>,
}

impl Homes {
    pub async fn find(
        topic: &Topic,
        keys: impl IntoIterator<Item = &[u8]>,
    ) -> Result<Self, StorageError> {
        let mut keys = Vec::from_iter(keys.into_iter().map(<[u8]>::to_vec));
        keys.sort_unstable();
        keys.dedup();
        let (mut found, keys) = (vec![Vec::new(); keys.len()], Arc::<[_]>::from(keys));
        for partition in &topic.partitions {
            for (place, presence) in Browsing(partition).presence(keys.clone()).await? {
                found[place].push((partition.id().index, presence));
            }
        }
        Ok(Self { keys, found })
    }

    pub fn of(&self, key: &[u8]) -> &[(i32, Presence)] {
        let place = self.keys.binary_search_by(|it| it[..].cmp(key));
        place.map_or(&[], |place| &self.found[place])
    }

    /// Wherever the key is live. Else after its newest tombstone, since its writers go there.
    pub fn choose(&self, key: Option<&[u8]>, partitions: i32, now_ms: i64) -> Vec<i32> {
        let Some(key) = key else {
            return vec![now_ms.rem_euclid(partitions.into()) as i32];
        };
        let (known, java) = (self.of(key), as_java(key, partitions));
        let live = Vec::from_iter(known.iter().filter(|it| it.1.is_live).map(|it| it.0));
        if !live.is_empty() {
            return live;
        }
        // Among several, such as those of a `delete`, Java's is the one that others can work out.
        let deleted = known.iter().max_by_key(|it| (it.0 == java, it.1.timestamp));
        vec![deleted.map_or(java, |it| it.0)]
    }
}

fn as_java(key: &[u8], partitions: i32) -> i32 {
    (murmur2::murmur2(key, murmur2::KAFKA_SEED).cast_signed() & i32::MAX) % partitions
}
