//! How topics come and go.

use crate::config::setting::{boolean, int, section};
use crate::config::{Origin, Overrides};

section! {
    /// The rules for creating and deleting topics.
    pub struct TopicsConfig {
        /// Whether asking for a topic that does not exist creates it.
        auto_create: bool = boolean("auto.create.topics.enable").default("true"),
        /// The partitions of a topic created without a count.
        default_partitions: i32 = int("num.partitions").default("1").at_least(1),
        /// Whether topics can be deleted.
        delete_enabled: bool = boolean("delete.topic.enable").default("true"),
        /// The most partitions that all topics may have together.
        partitions_max: usize = int("max.partitions").default("100000").at_least(1).ours(),
        /// The most partitions in one answer to DescribeTopicPartitions.
        describe_partitions_max: i32 = int("max.request.partition.size.limit").default("2000").at_least(1),
    }
    rows {
        /// There is one copy of each partition.
        _ = int("default.replication.factor").always_one(),
    }
}

/// A topic that the configuration asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredTopic {
    pub name: String,
    /// `None` for `num.partitions`.
    pub partitions: Option<i32>,
    pub overrides: Overrides,
    pub origin: Origin,
}
