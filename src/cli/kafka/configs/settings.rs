//! `kafka-configs` for topics and the broker.

use kafka_protocol::messages::IncrementalAlterConfigsRequest;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};

use super::Changes;
use super::entity::{BROKER_RESOURCE, Entity};
use crate::cli::kafka::Failure;
use crate::cli::kafka::client::Client;
use crate::client::{TOPIC_RESOURCE, check, text};
use crate::config::Source;

const SET: i8 = 0;
const DELETE: i8 = 1;

pub fn describe(
    client: &mut Client,
    resource: i8,
    entity: &Entity,
    all: bool,
) -> Result<String, Failure> {
    let mut names = match (&entity.name, resource) {
        (Some(name), _) => vec![name.clone()],
        (None, TOPIC_RESOURCE) => (client.metadata()?.topics.into_iter())
            .filter_map(|it| Some(it.name?.to_string()))
            .collect(),
        (None, BROKER_RESOURCE) => vec![client.cluster()?.controller_id.to_string(), String::new()],
        (None, _) => Vec::new(),
    };
    names.sort_by_key(|it| (it.is_empty(), it.clone()));
    let mut printed = String::new();
    for name in names {
        let own = match (resource, name.is_empty()) {
            (TOPIC_RESOURCE, _) => Source::Topic,
            (_, false) => Source::DynamicBroker,
            (_, true) => Source::DynamicClusterDefault,
        };
        let settings = client.settings(resource, &name, |source| all || source == own as i8)?;
        let (kind, which) = (entity.kind.name, if all { "All" } else { "Dynamic" });
        printed += &match name.is_empty() {
            true => format!("Default configs for {kind}s in the cluster are:\n"),
            false => format!("{which} configs for {kind} {name} are:\n"),
        };
        printed.extend(settings.iter().map(|setting| format!("  {setting}\n")));
    }
    Ok(printed)
}

pub fn alter(
    client: &mut Client,
    resource: i8,
    entity: &Entity,
    changes: Changes,
) -> Result<(), Failure> {
    let changes = changes.into_iter().map(|(name, value)| {
        AlterableConfig::default()
            .with_config_operation(if value.is_some() { SET } else { DELETE })
            .with_name(text(&name))
            .with_value(Some(text(&value.unwrap_or_default())))
    });
    let resource = AlterConfigsResource::default()
        .with_resource_type(resource)
        .with_resource_name(text(entity.name.as_deref().unwrap_or_default()))
        .with_configs(changes.collect());
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
    let results = client.call(1, &request)?.responses;
    results
        .iter()
        .try_for_each(|it| check(it.error_code, &it.error_message))
}
