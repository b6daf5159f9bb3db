//! `erase`: delete a key wherever it is, clean, and then look for it again.
//!
//! The verdict rests on the second search alone, which reads every batch and trusts no filter.
//! Whatever cannot be searched counts against it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use tokio::time::{Instant, sleep};

use super::removal::{Forecast, Removal};
use super::report::{Key, Receipt, Searched, Tombstone, Unread};
use super::text::{Encoding, count, time};
use super::{InspectError, Inspector, in_partition};
use crate::batch::{Checked, Entry};
use crate::catalog::Topic;
use crate::store::{AppendError, KeySearch, Obstacle, Partition, Search, Standing, StorageError};

/// A reader that holds a replaced file is cut off well within this. A backup may take longer.
const RETIRED_WAIT_MAX: Duration = Duration::from_secs(10);
const RETIRED_POLL: Duration = Duration::from_millis(20);

const SIMILAR_KEYS_MAX: usize = 10;

const OUT_OF_REACH: [&str; 3] = [
    "backups and snapshots of the data directory",
    "copies that consumers keep, other topics among them",
    "blocks that the file system has freed but not yet overwritten",
];

/// What was done to one partition.
#[derive(Default)]
struct Deletion {
    values_before: u64,
    tombstone_offset: Option<i64>,
    /// What kept it from being done in full.
    hindrance: Option<String>,
}

impl Inspector {
    pub async fn erase(&self, topic: &str, key: &[u8]) -> Result<Receipt, InspectError> {
        let topic = self.topic(topic)?;
        let mut receipt = self.blank_receipt(&topic.name, key);
        let mut deletions = Vec::new();
        if topic.config.compact {
            // Every tombstone is written before any slow pass, so that the key is deleted at once.
            for partition in &topic.partitions {
                deletions.push(self.delete(partition, key).await);
            }
        } else {
            receipt.reasons.push(format!(
                "{}, so no tombstone was written",
                self.describe(&Obstacle::NotCompacted)
            ));
        }
        deletions.resize_with(topic.partitions.len(), Deletion::default);
        for (partition, deletion) in topic.partitions.iter().zip(&mut deletions) {
            if deletion.values_before > 0 && deletion.hindrance.is_none() {
                deletion.hindrance = match partition.erase_now().await {
                    Ok(pass) => pass.obstacle.map(|obstacle| self.describe(&obstacle)),
                    Err(error) => Some(error.to_string()),
                };
            }
        }
        let give_up_at = Instant::now() + RETIRED_WAIT_MAX;
        let mut removals = Vec::new();
        for (partition, deletion) in topic.partitions.iter().zip(&deletions) {
            if let Err(error) = self
                .check(partition, key, deletion, give_up_at, &mut receipt)
                .await
            {
                receipt.reasons.push(in_partition(
                    partition,
                    format_args!("it could not be searched: {error}"),
                ));
            }
            if let Some(offset) = deletion.tombstone_offset {
                self.note_tombstone(partition, offset, &mut receipt);
                if let (Ok(status), Ok(estimate)) =
                    (partition.status().await, partition.estimate(offset).await)
                {
                    let forecast = Forecast {
                        inspector: self,
                        partition,
                        config: &topic.config,
                        status,
                    };
                    removals.push(forecast.tombstone(offset, estimate));
                }
            }
        }
        for (dir, _) in
            (self.broker.store.logs.unclaimed().iter()).filter(|(_, id)| id.is_of(&topic.name))
        {
            receipt.reasons.push(format!(
                "{dir:?} belongs to no topic and was not searched: see `lastword verify`"
            ));
        }
        // A lone tombstone may be an earlier try with the same wrong key.
        if receipt.values_removed + receipt.values_left == 0 && !key.is_empty() {
            receipt.similar_keys = similar_keys(&topic, key, !receipt.found).await;
            receipt.more_similar_keys = receipt.similar_keys.len() > SIMILAR_KEYS_MAX;
            receipt.similar_keys.truncate(SIMILAR_KEYS_MAX);
        }
        Ok(self.conclude(receipt, removals))
    }

    fn blank_receipt(&self, topic: &str, key: &[u8]) -> Receipt {
        Receipt {
            broker: self.identity(),
            topic: topic.to_owned(),
            key_sha256: hex::encode(digest(&SHA256, key)),
            found: false,
            similar_keys: Vec::new(),
            more_similar_keys: false,
            erased: false,
            reasons: Vec::new(),
            at_ms: 0,
            time: String::new(),
            tombstones: Vec::new(),
            values_removed: 0,
            values_left: 0,
            searched: Searched::default(),
            groups_yet_to_read: Vec::new(),
            key_goes_at_ms: None,
            key_fate: String::new(),
            cannot_reach: OUT_OF_REACH.map(String::from).into(),
        }
    }

    /// Makes a tombstone the key's last word here, if the partition holds the key. A second
    /// tombstone would only make the key stay longer.
    async fn delete(&self, partition: &Arc<Partition>, key: &[u8]) -> Deletion {
        let mut deletion = Deletion::default();
        match partition.find_key(key, Search::Filtered).await {
            Ok(KeySearch {
                versions, values, ..
            }) => {
                deletion.values_before = values;
                match versions.last() {
                    None => return deletion,
                    Some(last) if last.value.is_none() && last.standing == Standing::Committed => {
                        deletion.tombstone_offset = Some(last.offset);
                        return deletion;
                    }
                    Some(_) => {}
                }
            }
            // It may hold the key, so it gets a tombstone all the same.
            Err(error) => deletion.hindrance = Some(error.to_string()),
        }
        match self.write_tombstone(partition, key).await {
            Ok(offset) => deletion.tombstone_offset = Some(offset),
            Err(error) => {
                deletion.hindrance = Some(format!("the tombstone could not be written: {error}"))
            }
        }
        deletion
    }

    async fn write_tombstone(
        &self,
        partition: &Arc<Partition>,
        key: &[u8],
    ) -> Result<i64, AppendError> {
        let tombstone = Entry {
            key: key.to_vec(),
            value: None,
        };
        let appended = partition
            .append(Checked::from_entries(&[tombstone], self.now_ms()))
            .await?;
        Ok(appended.base_offset)
    }

    /// Searches one partition's files, and adds to the receipt every reason to doubt.
    async fn check(
        &self,
        partition: &Arc<Partition>,
        key: &[u8],
        deletion: &Deletion,
        give_up_at: Instant,
        receipt: &mut Receipt,
    ) -> Result<(), StorageError> {
        let found = partition.find_key(key, Search::Exhaustive).await?;
        let searched = &mut receipt.searched;
        searched.partitions += 1;
        searched.files += found.searched.files;
        searched.bytes += found.searched.bytes;
        searched.records += found.searched.records;
        searched.compressed_batches += found.searched.compressed_batches;
        receipt.found |= deletion.values_before + found.values + found.tombstones > 0;
        receipt.values_left += found.values;
        receipt.values_removed += deletion.values_before.saturating_sub(found.values);

        let mut doubts = Vec::new();
        if found.values > 0 && partition.config().compact {
            doubts.push(format!(
                "{} left, because {}",
                count(found.values, "value"),
                why_left(&found, deletion)
            ));
        }
        // The search does not see replaced files, so these are counted after it.
        loop {
            let retired = partition.retired_files().await?;
            if retired.is_empty() || Instant::now() >= give_up_at {
                doubts.extend(retired.iter().map(|it| self.describe(it)));
                break;
            }
            sleep(RETIRED_POLL).await;
        }
        for path in partition.damaged_files().await? {
            doubts.push(format!(
                "{} was set aside as damaged, and may hold the key. Removing it also destroys \
                 whatever else could be recovered from it",
                path.display()
            ));
        }
        receipt
            .reasons
            .extend(doubts.iter().map(|doubt| in_partition(partition, doubt)));
        Ok(())
    }

    fn note_tombstone(&self, partition: &Partition, offset: i64, receipt: &mut Receipt) {
        let index = partition.id().index;
        receipt.tombstones.push(Tombstone {
            partition: index,
            offset,
        });
        let groups = self.groups_before(partition, offset).into_iter();
        receipt
            .groups_yet_to_read
            .extend(groups.map(|(group, offset)| Unread {
                group: group.to_string(),
                partition: index,
                offset,
            }));
    }

    fn conclude(&self, mut receipt: Receipt, removals: Vec<Removal>) -> Receipt {
        receipt.erased = receipt.reasons.is_empty() && receipt.values_left == 0;
        receipt.at_ms = self.now_ms();
        receipt.time = time(receipt.at_ms);
        let last = removals
            .into_iter()
            .max_by_key(|removal| removal.goes_at_ms.unwrap_or(i64::MAX));
        receipt.key_goes_at_ms = last.as_ref().and_then(|removal| removal.goes_at_ms);
        receipt.key_fate = match last {
            Some(removal) => format!("It is still in its tombstone. {}", removal.sentence),
            None if receipt.erased => "No record of it is stored.".into(),
            None => "It stays.".into(),
        };
        // Not even the key's digest is logged: a short key can be guessed from it.
        tracing::info!(
            "erase in topic {}: {} removed, {} left, {}",
            receipt.topic,
            count(receipt.values_removed, "value"),
            receipt.values_left,
            match (receipt.erased, receipt.found) {
                (true, true) => "done",
                (true, false) => "no such key",
                (false, _) => "not done",
            }
        );
        receipt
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

fn why_left(found: &KeySearch, deletion: &Deletion) -> String {
    let newest = found
        .versions
        .iter()
        .rfind(|version| version.value.is_some());
    let is_new = |offset| {
        deletion
            .tombstone_offset
            .is_none_or(|tombstone| offset > tombstone)
    };
    match (&deletion.hindrance, newest) {
        (Some(hindrance), _) => hindrance.clone(),
        (None, Some(version)) if is_new(version.offset) => {
            format!(
                "a producer wrote the key again meanwhile, at offset {}",
                version.offset
            )
        }
        _ => "the pass did not remove it: see `lastword explain`".into(),
    }
}
