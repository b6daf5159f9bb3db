//! What a repair adds to the transactions' log. What is left of it may be older than the partitions,
//! which have seen later epochs, and may have later transactions open.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{LOG_NAME, Phase, record};
use crate::store::StorageError;
use crate::store::offline::{Amendments, Offline};

/// Adds the coordinator's part to a repair, and to what the check found.
pub fn plan(
    offline: &mut Offline,
    wall_ms: i64,
    plan: &mut Amendments,
) -> Result<(), StorageError> {
    if offline.records_lost_of(LOG_NAME).unwrap_or(0) == 0 {
        return Ok(());
    }
    let entries = offline.records_of(LOG_NAME)?;
    let decoded = entries
        .iter()
        .filter_map(|it| record::decode(&it.key, it.value.as_deref()).ok());
    let mut last = BTreeMap::new();
    last.extend(decoded);
    let current = offline.records_after_losses_of(LOG_NAME)?;
    let current: HashSet<_> = current.iter().map(|it| &it.key[..]).collect();
    let dirs: HashMap<_, _> = (offline.partitions())
        .map(|(dir, id)| ((id.topic_id, id.index), dir))
        .collect();
    let mut records = Vec::new();
    for (id, transaction) in last {
        let Some(mut it) = transaction else { continue };
        let may_be_stale = !current.contains(id.as_bytes()) && !it.is_retired();
        if matches!(it.phase, Phase::Decided { .. }) && may_be_stale {
            // It may have been finished, and a second marker would give its outcome to the next.
            let (producer_id, decided_ms) = (it.producer.id, it.updated_ms);
            let is_owed = |dir: &&_| offline.lacks_marker_since(dir, producer_id, decided_ms);
            it.partitions
                .retain(|key| dirs.get(key).is_some_and(is_owed));
            it.has_offsets &= !it.partitions.is_empty();
        }
        records.push(record::encode(id, Some(&it.retire(wall_ms))));
    }
    if !records.is_empty() {
        plan.records.insert(LOG_NAME, records);
        offline.found.consequences.push(
            "Every transactional producer is fenced, and its open transaction is not committed. \
             Start each again."
                .to_owned(),
        );
    }
    Ok(())
}
