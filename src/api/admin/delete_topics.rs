//! DeleteTopics, 1 to 6. Version 3 has a code for a broker that does not delete, 5 adds messages,
//! and 6 names a topic by either its name or its id.
//!
//! By the time of the answer the topic's files are gone.

use std::collections::HashSet;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse};
use uuid::Uuid;

use super::distinct;
use super::failure::Failure;
use crate::api::{Context, text, topics};
use crate::catalog::{CatalogError, Topic};

pub(super) async fn handle(
    context: &Context,
    request: DeleteTopicsRequest,
) -> DeleteTopicsResponse {
    let by_name = |name| DeleteTopicState::default().with_name(Some(name));
    let mut targets = request.topics;
    targets.extend(request.topic_names.into_iter().map(by_name));
    let by_id = targets.iter().filter(|target| target.name.is_none());
    let ids: HashSet<Uuid> = by_id.map(|target| target.topic_id).collect();

    // Every target is looked up before any is deleted, so that their order changes no answer.
    let mut found = Vec::new();
    for (target, is_repeated) in distinct(&targets, |target| (&target.name, target.topic_id)) {
        found.push((target, find(context, target, is_repeated)));
    }
    let named_twice: HashSet<Uuid> = found
        .iter()
        .filter(|(target, _)| target.name.is_some())
        .filter_map(|(_, topic)| Some(topic.as_ref().ok()?.id))
        .filter(|id| ids.contains(id))
        .collect();

    let admin = context.broker.admin(&context.caller);
    let mut responses = Vec::with_capacity(found.len());
    for (target, topic) in found {
        responses.push(match topic {
            Err(failure) => answer(target.clone(), failure),
            Ok(topic) if !named_twice.contains(&topic.id) => {
                let deleted = admin.delete_topic(&topic).await;
                let failure = deleted.err().map_or(Failure::NONE, Failure::from);
                answer(both_names(&topic), failure)
            }
            Ok(_) if target.name.is_none() => continue,
            Ok(topic) => {
                let message = "The provided topic name maps to an ID that was already supplied.";
                answer(both_names(&topic), Failure::invalid_request(message))
            }
        });
    }
    DeleteTopicsResponse::default().with_responses(responses)
}

fn find(
    context: &Context,
    target: &DeleteTopicState,
    is_repeated: bool,
) -> Result<Arc<Topic>, Failure> {
    if !context.broker.config.topics.delete_enabled {
        return Err(match context.version {
            ..3 => ResponseError::InvalidRequest.into(),
            _ => CatalogError::DeletionDisabled.into(),
        });
    }
    let invalid = |message| Err(Failure::invalid_request(message));
    match (&target.name, target.topic_id.is_nil()) {
        (None, true) => invalid("Neither topic name nor id were specified."),
        (Some(_), false) => invalid("You may not specify both topic name and topic id."),
        (Some(_), true) if is_repeated => invalid("Duplicate topic name."),
        (None, false) if is_repeated => invalid("Duplicate topic id."),
        (Some(name), true) => {
            Failure::if_read_only(name)?;
            Ok(topics::by_name(context, name)?)
        }
        (None, false) => Ok(topics::by_id(context, target.topic_id)?),
    }
}

fn both_names(topic: &Topic) -> DeleteTopicState {
    DeleteTopicState::default()
        .with_name(Some(text(&topic.name).into()))
        .with_topic_id(topic.id)
}

fn answer(target: DeleteTopicState, failure: Failure) -> DeletableTopicResult {
    DeletableTopicResult::default()
        .with_name(target.name)
        .with_topic_id(target.topic_id)
        .with_error_code(failure.code)
        .with_error_message(failure.message)
}
