//! What a repair adds to the groups' log, so that lost offsets release no tombstone in silence.

use super::LOG_NAME;
use super::record::{Committed, Item, TopicPartition, Value, entry};
use crate::store::offline::{Amendments, Offline};

/// Stands for the groups whose offsets are lost. No one knows where they were, so it has read as
/// little as a group that has begun can have.
pub const LOST_GROUPS: &str = "lost-in-repair";

/// Adds the groups' part to a repair, and to what the check found.
pub fn plan(offline: &mut Offline, wall_ms: i64, plan: &mut Amendments) {
    if offline
        .records_lost_of(LOG_NAME)
        .is_none_or(|lost| lost == 0)
    {
        return;
    }
    let (group, position) = (
        LOST_GROUPS.into(),
        Value::Offset(Committed {
            offset: 1,
            leader_epoch: -1,
            metadata: String::new(),
            committed_ms: wall_ms,
            expires_ms: None,
        }),
    );
    let records = offline.partitions().map(|(_, id)| {
        let item = Item::ExpiredOffset(TopicPartition::new(id.topic_id, id.index));
        entry(&item.of(&group), Some(&position))
    });
    plan.records.insert(LOG_NAME, records.collect());
    offline.found.consequences.push(format!(
        "The group {LOST_GROUPS} stands in for the lost offsets: it is listed if a tombstone goes, and \
         holds them where tombstone.hold.max.ms is set. Delete it once your consumers have caught up."
    ));
}
