//! What a repair adds to the transactions' log. What is left of it may be older than the partitions,
//! which have seen later epochs, and may have later transactions open.

use std::collections::{BTreeMap, HashMap};

use super::{LOG_NAME, Phase, record};
use crate::store::StorageError;
use crate::store::offline::{Amendments, Loss, Offline};

/// Adds the coordinator's part to a repair, and to what the check found.
pub fn plan(
    offline: &mut Offline,
    wall_ms: i64,
    plan: &mut Amendments,
) -> Result<(), StorageError> {
    let mut losses = offline.found.problems.iter().map(|it| &it.loss);
    if offline.records_lost_of(LOG_NAME).unwrap_or(0) == 0
        && !losses.any(|it| *it == Loss::RecentWrites)
    {
        return Ok(());
    }
    let entries = offline.records_of(LOG_NAME)?;
    let decoded = entries
        .iter()
        .filter_map(|it| record::decode(&it.key, it.value.as_deref()).ok());
    let mut last = BTreeMap::new();
    last.extend(decoded);
    let dirs: HashMap<_, _> = (offline.partitions())
        .map(|(dir, id)| ((id.topic_id, id.index), dir))
        .collect();
    let mut records = Vec::new();
    for (id, transaction) in last {
        let Some(mut it) = transaction else { continue };
        if let Phase::Decided { .. } = it.phase {
            // A second marker would give this outcome to the producer's next transaction.
            let marked_ms = |key| offline.last_marker_ms(dirs.get(key)?, it.producer.id);
            let owed = it
                .partitions
                .iter()
                .filter(|key| marked_ms(key) < Some(it.updated_ms));
            it.partitions = owed.copied().collect();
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
