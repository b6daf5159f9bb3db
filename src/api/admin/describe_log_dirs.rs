//! DescribeLogDirs, 1 to 4: the size of each partition. Version 4 adds the size of the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};

use crate::api::{Context, text, topics};
use crate::catalog::Topic;

pub(super) async fn handle(
    context: &Context,
    request: DescribeLogDirsRequest,
) -> DescribeLogDirsResponse {
    let store = &context.broker.store;
    let mut topics = Vec::new();
    for (topic, indexes) in select(context, request.topics.as_deref()) {
        let partitions = describe(&topic, indexes).await;
        if !partitions.is_empty() {
            topics.push(
                DescribeLogDirsTopic::default()
                    .with_name(text(&topic.name).into())
                    .with_partitions(partitions),
            );
        }
    }
    let mut result = DescribeLogDirsResult::default()
        .with_log_dir(text(store.data_dir().to_string_lossy()))
        .with_topics(topics);
    // The protocol's default, -1, says that the sizes are unknown.
    if let Some(space) = store.disk_usage().await.space {
        result.total_bytes = signed(space.total_bytes);
        result.usable_bytes = signed(space.available_bytes);
    }
    DescribeLogDirsResponse::default().with_results(vec![result])
}

/// The topics that exist among those asked for, each once. `None` asks for everything.
fn select(
    context: &Context,
    asked: Option<&[DescribableLogDirTopic]>,
) -> Vec<(Arc<Topic>, BTreeSet<i32>)> {
    let Some(asked) = asked else {
        let whole = |topic: Arc<Topic>| {
            let indexes = (0..topic.partition_count()).collect();
            (topic, indexes)
        };
        return topics::all(context).into_iter().map(whole).collect();
    };
    let mut by_name = BTreeMap::<&str, BTreeSet<i32>>::new();
    for topic in asked {
        let indexes = by_name.entry(&topic.topic).or_default();
        indexes.extend(&topic.partitions);
    }
    let known = |(name, indexes)| Some((topics::by_name(context, name).ok()?, indexes));
    by_name.into_iter().filter_map(known).collect()
}

/// A partition has no error code here, so one that cannot be opened is left out, like one that
/// Kafka has taken offline.
async fn describe(topic: &Topic, indexes: BTreeSet<i32>) -> Vec<DescribeLogDirsPartition> {
    let mut partitions = Vec::new();
    for index in indexes {
        if let Some(partition) = topic.partition(index)
            && let Ok(status) = partition.status().await
        {
            partitions.push(
                DescribeLogDirsPartition::default()
                    .with_partition_index(index)
                    .with_partition_size(signed(status.size_bytes)),
            );
        }
    }
    partitions
}

fn signed(bytes: u64) -> i64 {
    i64::try_from(bytes).unwrap_or(i64::MAX)
}
