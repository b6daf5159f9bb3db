//! CreatePartitions, 0 to 3. The versions differ only in their encoding.

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use super::failure::Failure;
use super::replicas::{self, invalid_assignment};
use super::{distinct, mode};
use crate::api::{Context, topics};
use crate::catalog::{CatalogError, Mode};

pub(super) async fn handle(
    context: &Context,
    request: CreatePartitionsRequest,
) -> CreatePartitionsResponse {
    let mut results = Vec::new();
    for (topic, is_repeated) in distinct(&request.topics, |topic| &topic.name) {
        let failure = if is_repeated {
            Failure::invalid_request("Duplicate topic name.")
        } else {
            Failure::of(grow(context, topic, mode(request.validate_only)).await)
        };
        results.push(
            CreatePartitionsTopicResult::default()
                .with_name(topic.name.clone())
                .with_error_code(failure.code)
                .with_error_message(failure.message),
        );
    }
    CreatePartitionsResponse::default().with_results(results)
}

async fn grow(context: &Context, asked: &CreatePartitionsTopic, mode: Mode) -> Result<(), Failure> {
    let (name, count) = (asked.name.as_str(), asked.count);
    Failure::if_read_only(name)?;
    if let Some(assignments) = &asked.assignments {
        let topic = topics::by_name(context, name).map_err(|_| CatalogError::UnknownTopic)?;
        let (added, assigned) = (topic.partitions_to_add(count)?, assignments.len());
        if added != assigned {
            return Err(invalid_assignment(format!(
                "Attempted to add {added} additional partition(s), but only {assigned} \
                 assignment(s) were specified."
            )));
        }
        for assignment in assignments {
            replicas::check(context, &assignment.broker_ids)?;
        }
    }
    let admin = context.broker.admin(&context.caller);
    Ok(admin.grow_topic(name, count, mode).await?)
}
