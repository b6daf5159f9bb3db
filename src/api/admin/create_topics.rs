//! CreateTopics, 2 to 7. Version 4 lets -1 ask for a default, 5 answers with the topic's settings
//! and 7 with its id.
//!
//! Any positive replication factor is accepted and one copy is kept, because Connect and
//! MirrorMaker 2 ask for three unless they are told otherwise.

use std::collections::HashMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{
    CreatableTopicConfigs, CreatableTopicResult,
};
use kafka_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse, TopicName};

use super::failure::Failure;
use super::replicas::{self, invalid_assignment};
use super::{distinct, mode};
use crate::api::{Context, text, topics};
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::{CatalogError, Created, NewTopic};
use crate::config::Overrides;
use crate::group::OffsetsTopic;

/// Each topic adds some 4 KiB of settings to the answer. Kafka takes no more in one request either.
const TOPICS_MAX: usize = 10_000;

const UNSET: i32 = -1;

pub(super) async fn handle(
    context: &Context,
    request: CreateTopicsRequest,
) -> CreateTopicsResponse {
    let mut refused = Vec::new();
    let (mut names, mut topics) = (Vec::new(), Vec::new());
    for (topic, is_repeated) in distinct(&request.topics, |topic| &topic.name) {
        let parsed = if request.topics.len() > TOPICS_MAX {
            let message = "Excessively large number of partitions per request.";
            Err(Failure::new(ResponseError::PolicyViolation, message))
        } else if is_repeated {
            Err(Failure::invalid_request("Duplicate topic name."))
        } else {
            parse(context, topic)
        };
        match parsed {
            Ok(new) => {
                names.push(&topic.name);
                topics.push(new);
            }
            Err(failure) => refused.push(failed(&topic.name, failure)),
        }
    }

    let results = topics::create(context, &topics, mode(request.validate_only)).await;
    let mut described = HashMap::new();
    let mut answers = Vec::with_capacity(request.topics.len());
    for ((name, new), result) in names.into_iter().zip(&topics).zip(results) {
        answers.push(match result {
            Ok(topic) if !may_see_settings(context, name) => failed(name, Failure::NONE)
                .with_topic_id(topic.id)
                .with_topic_config_error_code(ResponseError::TopicAuthorizationFailed.code()),
            Ok(topic) => {
                let entry = described.entry(&new.overrides);
                let settings = entry.or_insert_with(|| describe(context, &new.overrides));
                created(context.version, name, topic, settings)
            }
            Err(error) => failed(name, error.into()),
        });
    }
    answers.append(&mut refused);
    CreateTopicsResponse::default().with_topics(answers)
}

fn parse(context: &Context, topic: &CreatableTopic) -> Result<NewTopic, Failure> {
    if topic.name.as_str() == OffsetsTopic::NAME {
        return Err(CatalogError::AlreadyExists(OffsetsTopic::NAME.to_owned()).into());
    }
    let mut overrides = Overrides::new();
    for setting in &topic.configs {
        let Some(value) = &setting.value else {
            let message = format!(
                "Null value not supported for topic configs: {}",
                setting.name
            );
            return Err(Failure::new(ResponseError::InvalidConfig, message));
        };
        overrides.insert(setting.name.to_string(), value.to_string());
    }
    let partitions = if !topic.assignments.is_empty() {
        Some(count_assignments(context, topic)?)
    } else if matches!(topic.replication_factor, -1 | 1..) {
        Some(topic.num_partitions).filter(|count| *count != UNSET)
    } else {
        return Err(Failure::new(
            ResponseError::InvalidReplicationFactor,
            "Replication factor must be larger than 0, or -1 to use the default value.",
        ));
    };
    Ok(NewTopic {
        name: topic.name.to_string(),
        partitions,
        overrides,
    })
}

/// The partition count of a topic that lists the replicas of each partition.
fn count_assignments(context: &Context, topic: &CreatableTopic) -> Result<i32, Failure> {
    for (field, value) in [
        ("replication factor", i32::from(topic.replication_factor)),
        ("numPartitions", topic.num_partitions),
    ] {
        if value != UNSET {
            return Err(Failure::invalid_request(format!(
                "A manual partition assignment was specified, but {field} was not set to -1."
            )));
        }
    }
    let mut indexes = Vec::with_capacity(topic.assignments.len());
    for (assignment, is_repeated) in distinct(&topic.assignments, |it| it.partition_index) {
        let index = assignment.partition_index;
        if is_repeated {
            return Err(invalid_assignment(format!(
                "Found multiple manual partition assignments for partition {index}"
            )));
        }
        replicas::check(context, &assignment.broker_ids)?;
        indexes.push(index);
    }
    let count = i32::try_from(indexes.len()).unwrap_or(i32::MAX);
    if !indexes.iter().all(|index| (0..count).contains(index)) {
        return Err(invalid_assignment(
            "partitions should be a consecutive 0-based integer sequence",
        ));
    }
    Ok(count)
}

fn may_see_settings(context: &Context, name: &str) -> bool {
    (context.caller).may(Operation::DescribeConfigs, ResourceType::Topic, name)
}

fn describe(context: &Context, overrides: &Overrides) -> Vec<CreatableTopicConfigs> {
    let broker = context.broker.catalog.broker_overrides();
    let settings = context.broker.config.describe_topic(&broker, overrides);
    let entries = settings.into_iter().map(|setting| {
        CreatableTopicConfigs::default()
            .with_name(text(setting.name))
            .with_value(setting.value.map(text))
            .with_read_only(setting.read_only)
            .with_config_source(setting.source as i8)
            .with_is_sensitive(setting.sensitive)
    });
    entries.collect()
}

fn created(
    version: i16,
    name: &TopicName,
    topic: Created,
    settings: &[CreatableTopicConfigs],
) -> CreatableTopicResult {
    let result = failed(name, Failure::NONE).with_topic_id(topic.id);
    if version < 5 {
        return result;
    }
    result
        .with_num_partitions(topic.partitions)
        .with_replication_factor(1)
        .with_configs(Some(settings.to_vec()))
}

fn failed(name: &TopicName, failure: Failure) -> CreatableTopicResult {
    CreatableTopicResult::default()
        .with_name(name.clone())
        .with_error_code(failure.code)
        .with_error_message(failure.message)
}
