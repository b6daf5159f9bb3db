//! OffsetDelete, for topics that the group does not read.

use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use super::{error_code, result_code};
use crate::api::Context;

pub(super) async fn handle(
    context: &Context,
    request: OffsetDeleteRequest,
) -> OffsetDeleteResponse {
    let mut partitions = Vec::new();
    for topic in &request.topics {
        partitions.extend(
            topic
                .partitions
                .iter()
                .map(|it| (topic.name.as_str(), it.partition_index)),
        );
    }
    let mut results = match context
        .broker
        .groups
        .delete_offsets(&request.group_id, &partitions)
        .await
    {
        Ok(results) => {
            let (group, deleted) = (request.group_id.as_str(), results.iter().flatten().count());
            if deleted > 0 {
                (context.caller)
                    .audit(format_args!("deleted {deleted} offsets of group {group:?}"));
            }
            results.into_iter()
        }
        Err(error) => return OffsetDeleteResponse::default().with_error_code(error_code(&error)),
    };
    let topics = request
        .topics
        .into_iter()
        .filter(|topic| !topic.partitions.is_empty());
    let topics = topics.map(|topic| {
        let partitions = topic
            .partitions
            .iter()
            .zip(&mut results)
            .map(|(partition, result)| {
                OffsetDeleteResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(result_code(&result))
            });
        OffsetDeleteResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    OffsetDeleteResponse::default().with_topics(topics.collect())
}
