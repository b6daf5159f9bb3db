//! `erase`: `forget` for one exact key of one topic, with an answer about that key.

use std::collections::BTreeSet;

use ring::digest::{SHA256, digest};

use super::forget::out_of_reach;
use super::report::{Erased, Key, Searched, Tombstone, Unread};
use super::text::{Encoding, time};
use super::{InspectError, Inspector, in_partition};
use crate::auth::acl::Operation;
use crate::catalog::Topic;

const SIMILAR_KEYS_MAX: usize = 10;

impl Inspector {
    pub async fn erase(&self, topic: &str, key: &[u8]) -> Result<Erased, InspectError> {
        let topic = self.topic(topic, Operation::Delete)?;
        let order = self.order_of_key(&topic, key).await?;
        let (outcome, receipt) = self.run_erase(&order).await?;
        let (at_ms, is_complete) = (self.now_ms(), receipt["complete"] == true);
        let mut erased = Erased {
            id: receipt["id"].as_str().and_then(|id| id.parse().ok()),
            broker: self.identity(),
            topic: topic.name.to_string(),
            key_sha256: hex::encode(digest(&SHA256, key)),
            found: false,
            similar_keys: Vec::new(),
            more_similar_keys: false,
            erased: is_complete,
            reasons: outcome.reasons,
            at_ms,
            time: time(at_ms),
            tombstones: Vec::new(),
            values_removed: 0,
            values_left: 0,
            searched: Searched::default(),
            groups_yet_to_read: Vec::new(),
            key_goes_at_ms: outcome.key_removal.as_ref().and_then(|it| it.goes_at_ms),
            key_fate: match outcome.key_removal {
                Some(removal) => format!("It is still in its tombstone. {}", removal.sentence),
                None if is_complete => "No record of it is stored.".into(),
                None => "It stays.".into(),
            },
            cannot_reach: out_of_reach(&self.broker.config.bucket)
                .map(String::from)
                .collect(),
        };
        for (partition, cleared) in &outcome.partitions {
            let index = partition.id().index;
            erased.found |= cleared.before.records + cleared.after.records > 0;
            erased.values_removed += cleared.before.values.saturating_sub(cleared.after.values);
            erased.values_left += cleared.after.values;
            cleared.searched.inspect(|&it| erased.searched.add(it));
            (erased.reasons).extend(cleared.reasons.iter().map(|it| in_partition(partition, it)));
            if let Some(offset) = cleared.last_tombstone {
                erased.tombstones.push(Tombstone {
                    partition: index,
                    offset,
                });
                let groups = self.groups_before(partition, offset).into_iter();
                erased
                    .groups_yet_to_read
                    .extend(groups.map(|(group, offset)| Unread {
                        group: group.to_string(),
                        partition: index,
                        offset,
                    }));
            }
        }
        // A lone tombstone may be an earlier try with the same wrong key.
        let may_read = self.may(Operation::Read, &topic.name);
        if erased.values_removed + erased.values_left == 0 && !key.is_empty() && may_read {
            erased.similar_keys = similar_keys(&topic, key, !erased.found).await;
            erased.more_similar_keys = erased.similar_keys.len() > SIMILAR_KEYS_MAX;
            erased.similar_keys.truncate(SIMILAR_KEYS_MAX);
        }
        Ok(erased)
    }
}

/// A key as real software writes it often only contains what a person would call the key.
async fn similar_keys(topic: &Topic, text: &[u8], within_words: bool) -> Vec<Key> {
    let mut all = BTreeSet::new();
    for partition in &topic.partitions {
        // The receipt names a partition that cannot be read.
        let keys = partition.keys_containing(text, SIMILAR_KEYS_MAX + 1).await;
        all.extend(keys.unwrap_or_default());
        all = all.into_iter().take(SIMILAR_KEYS_MAX + 1).collect();
    }
    all.retain(|similar| within_words || !similar.is_within_word);
    let spelled = all.iter().map(|similar| Encoding::spell(&similar.key));
    spelled
        .map(|(key, key_encoding)| Key { key, key_encoding })
        .collect()
}
