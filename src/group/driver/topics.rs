//! The catalog, as the state machines see it.

use std::sync::Arc;

use uuid::Uuid;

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

impl Topics for Catalog {
    fn by_name(&self, name: &str) -> Option<TopicShape> {
        self.topic(name).map(shape)
    }

    fn by_id(&self, id: Uuid) -> Option<TopicShape> {
        self.topic_by_id(id).map(shape)
    }

    fn is_deleted(&self, id: Uuid) -> bool {
        Catalog::is_deleted(self, id)
    }

    fn all(&self) -> Vec<TopicShape> {
        self.topics().into_iter().map(shape).collect()
    }

    fn version(&self) -> u64 {
        Catalog::version(self)
    }
}
