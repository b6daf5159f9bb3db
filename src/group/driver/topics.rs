//! The catalog and `__consumer_offsets`, as the state machines see it.

use std::sync::Arc;

use uuid::Uuid;

use super::OffsetsTopic;
use crate::catalog::{Catalog, Topic};
use crate::group::step::{TopicShape, Topics};

fn shape(topic: Arc<Topic>) -> TopicShape {
    TopicShape {
        id: topic.id,
        name: Arc::clone(&topic.name),
        partitions: topic.partition_count(),
        is_compacted: topic.config.compact,
    }
}

/// No tombstone there is held for a group, so to groups it is not compacted.
fn offsets_topic() -> TopicShape {
    TopicShape {
        id: OffsetsTopic::ID,
        name: OffsetsTopic::NAME.into(),
        partitions: 1,
        is_compacted: false,
    }
}

impl Topics for Catalog {
    fn by_name(&self, name: &str) -> Option<TopicShape> {
        (self.topic(name).map(shape)).or_else(|| (name == OffsetsTopic::NAME).then(offsets_topic))
    }

    fn by_id(&self, id: Uuid) -> Option<TopicShape> {
        (self.topic_by_id(id).map(shape)).or_else(|| (id == OffsetsTopic::ID).then(offsets_topic))
    }

    fn is_deleted(&self, id: Uuid) -> bool {
        id != OffsetsTopic::ID && Catalog::is_deleted(self, id)
    }

    fn all(&self) -> Vec<TopicShape> {
        let stored = self.topics().into_iter().map(shape);
        stored.chain([offsets_topic()]).collect()
    }

    fn version(&self) -> u64 {
        Catalog::version(self)
    }
}
