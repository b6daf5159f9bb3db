//! Metadata, 0 to 13. In version 0 an empty list means every topic. Version 4 lets the client
//! forbid auto-creation, 8 adds authorized operations, and 12 looks topics up by id.
//!
//! Kafka answers the request that creates a topic with an error to retry on. We answer with the
//! topic.

use std::collections::{HashMap, HashSet};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use uuid::Uuid;

use crate::api::{Context, admin, text, topics};
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::{CatalogError, Mode, NewTopic, Topic, check_topic_name};

const LOOKUP_BY_ID_VERSION: i16 = 12;

pub(super) async fn handle(context: &Context, request: MetadataRequest) -> MetadataResponse {
    let broker = &context.broker;
    let asked = request
        .topics
        .filter(|asked| context.version > 0 || !asked.is_empty());
    let mut topics = match asked {
        None => topics::all(context)
            .iter()
            .map(|topic| describe(context, topic))
            .collect(),
        Some(asked) => describe_asked(context, asked, request.allow_auto_topic_creation).await,
    };
    if request.include_topic_authorized_operations {
        let denied = ResponseError::TopicAuthorizationFailed.code();
        for topic in topics.iter_mut().filter(|it| it.error_code != denied) {
            if let Some(name) = &topic.name {
                topic.topic_authorized_operations =
                    context.caller.operations(ResourceType::Topic, name);
            }
        }
    }
    let listener = &context.listener;
    let node = MetadataResponseBroker::default()
        .with_node_id(listener.node_id)
        .with_host(listener.host.clone())
        .with_port(listener.port)
        .with_rack(broker.config.node.rack.as_ref().map(text));
    let mut response = MetadataResponse::default()
        .with_brokers(vec![node])
        .with_cluster_id(Some(text(broker.store.cluster_id())))
        .with_controller_id(listener.node_id)
        .with_topics(topics);
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = admin::cluster_operations(context);
    }
    response
}

async fn describe_asked(
    context: &Context,
    asked: Vec<MetadataRequestTopic>,
    may_create: bool,
) -> Vec<MetadataResponseTopic> {
    let is_unnamed =
        |topic: &MetadataRequestTopic| topic.name.is_none() || !topic.topic_id.is_nil();
    if context.version < LOOKUP_BY_ID_VERSION && asked.iter().any(is_unnamed) {
        let refuse = |topic: MetadataRequestTopic| {
            let name = topic.name.unwrap_or_default();
            failed(Some(name), ResponseError::InvalidRequest).with_topic_id(topic.topic_id)
        };
        return asked.into_iter().map(refuse).collect();
    }
    // As in Kafka, one id makes it a lookup by id, and names are then ignored.
    let ids = distinct(
        asked
            .iter()
            .map(|topic| topic.topic_id)
            .filter(|id| !id.is_nil()),
    );
    if !ids.is_empty() {
        return ids
            .into_iter()
            .map(|id| describe_by_id(context, id))
            .collect();
    }
    let names = distinct(asked.into_iter().filter_map(|topic| topic.name));
    let mut refused = HashMap::new();
    if may_create && context.broker.config.topics.auto_create {
        refused = create_missing(context, &names).await;
    }
    let describe_named = |name: TopicName| match topics::by_name(context, &name) {
        Ok(topic) => describe(context, &topic),
        Err(denied @ ResponseError::TopicAuthorizationFailed) => failed(Some(name), denied),
        Err(_) if let Some(&error) = refused.get(name.as_str()) => failed(Some(name), error),
        Err(_) if check_topic_name(&name).is_err_and(|error| is_invalid_name(&error)) => {
            failed(Some(name), ResponseError::InvalidTopicException)
        }
        Err(unknown) => failed(Some(name), unknown),
    };
    names.into_iter().map(describe_named).collect()
}

fn is_invalid_name(error: &CatalogError) -> bool {
    matches!(error, CatalogError::InvalidName(_))
}

/// Returns the errors that a client should hear, rather than that the topic is unknown.
async fn create_missing(context: &Context, names: &[TopicName]) -> HashMap<String, ResponseError> {
    let caller = &context.caller;
    let is_missing =
        |name: &&TopicName| caller.sees(name) && topics::by_name(context, name).is_err();
    let (mut missing, denied): (Vec<_>, Vec<_>) = (names.iter().filter(is_missing))
        .map(|name| NewTopic::named(name.as_str()))
        .partition(|topic| {
            caller.may_cluster(Operation::Create)
                || caller.check(Operation::Create, ResourceType::Topic, &topic.name)
        });
    missing.retain(|topic| check_topic_name(&topic.name).is_ok());
    let denied = denied.into_iter();
    let denied = denied.map(|topic| (topic.name, ResponseError::TopicAuthorizationFailed));
    if missing.is_empty() {
        return denied.collect();
    }
    let results = topics::create(context, &missing, Mode::Apply).await;
    let refusal = |(topic, result): (NewTopic, Result<_, _>)| match result {
        Ok(_) | Err(CatalogError::AlreadyExists(_) | CatalogError::ReservedName(_)) => None,
        // Clients give up on any code that they do not expect here, and this fault may pass.
        Err(CatalogError::Storage(_)) => Some((topic.name, ResponseError::LeaderNotAvailable)),
        Err(error) => Some((topic.name, admin::error_code(&error))),
    };
    missing
        .into_iter()
        .zip(results)
        .filter_map(refusal)
        .chain(denied)
        .collect()
}

/// A topic that is named twice is answered once, so a small request cannot ask for a vast answer.
fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

fn describe_by_id(context: &Context, id: Uuid) -> MetadataResponseTopic {
    match topics::by_id(context, id) {
        Ok(topic) => describe(context, &topic),
        Err(error) => failed(None, error).with_topic_id(id),
    }
}

fn describe(context: &Context, topic: &Topic) -> MetadataResponseTopic {
    let node = context.listener.node_id;
    let partition = |index| {
        MetadataResponsePartition::default()
            .with_partition_index(index)
            .with_leader_id(node)
            .with_leader_epoch(context.broker.store.leader_epoch())
            .with_replica_nodes(vec![node])
            .with_isr_nodes(vec![node])
    };
    MetadataResponseTopic::default()
        .with_name(Some(text(&topic.name).into()))
        .with_topic_id(topic.id)
        .with_is_internal(topics::is_internal(topic))
        .with_partitions((0..topic.partition_count()).map(partition).collect())
}

fn failed(name: Option<TopicName>, error: ResponseError) -> MetadataResponseTopic {
    MetadataResponseTopic::default()
        .with_name(name)
        .with_error_code(error.code())
}
