//! AlterConfigs, 0 to 2, which replaces all that is set on a resource, and IncrementalAlterConfigs,
//! 0 and 1, which edits single settings. The versions differ only in their encoding.

use std::collections::HashSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    AlterConfigsRequest, AlterConfigsResponse, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse, alter_configs_response, incremental_alter_configs_response,
};
use kafka_protocol::protocol::StrBytes;

use super::failure::Failure;
use super::resource::{TOPIC, Target};
use super::{distinct, mode};
use crate::api::Context;
use crate::broker::admin::SettingsChange;
use crate::catalog::{CatalogError, Mode};
use crate::config::{BrokerOverrides, Change, InvalidConfig, Overrides, Resource};

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

/// Each edit is parsed and kept in memory, and no resource has nearly this many settings.
const EDITS_MAX: usize = 1000;

/// What either API asks of one resource.
struct Alteration {
    resource_type: i8,
    name: StrBytes,
    /// Whether the settings that `edits` does not name go back to their defaults.
    replaces: bool,
    /// The name, operation and value of each.
    edits: Vec<(StrBytes, i8, Option<StrBytes>)>,
}

pub(super) async fn replace(
    context: &Context,
    request: AlterConfigsRequest,
) -> AlterConfigsResponse {
    let alterations = Vec::from_iter(request.resources.into_iter().map(|resource| {
        Alteration {
            resource_type: resource.resource_type,
            name: resource.resource_name,
            replaces: true,
            edits: Vec::from_iter(
                resource
                    .configs
                    .into_iter()
                    .map(|it| (it.name, SET, it.value)),
            ),
        }
    }));
    let results = alter_all(context, &alterations, mode(request.validate_only)).await;
    let responses = results.into_iter().map(|(alteration, failure)| {
        alter_configs_response::AlterConfigsResourceResponse::default()
            .with_resource_type(alteration.resource_type)
            .with_resource_name(alteration.name.clone())
            .with_error_code(failure.code)
            .with_error_message(failure.message)
    });
    AlterConfigsResponse::default().with_responses(responses.collect())
}

pub(super) async fn edit(
    context: &Context,
    request: IncrementalAlterConfigsRequest,
) -> IncrementalAlterConfigsResponse {
    let alterations = Vec::from_iter(request.resources.into_iter().map(|resource| {
        let edits = resource.configs.into_iter();
        Alteration {
            resource_type: resource.resource_type,
            name: resource.resource_name,
            replaces: false,
            edits: Vec::from_iter(edits.map(|it| (it.name, it.config_operation, it.value))),
        }
    }));
    let results = alter_all(context, &alterations, mode(request.validate_only)).await;
    let responses = results.into_iter().map(|(alteration, failure)| {
        incremental_alter_configs_response::AlterConfigsResourceResponse::default()
            .with_resource_type(alteration.resource_type)
            .with_resource_name(alteration.name.clone())
            .with_error_code(failure.code)
            .with_error_message(failure.message)
    });
    IncrementalAlterConfigsResponse::default().with_responses(responses.collect())
}

async fn alter_all<'a>(
    context: &Context,
    alterations: &'a [Alteration],
    mode: Mode,
) -> Vec<(&'a Alteration, Failure)> {
    let mut results = Vec::new();
    for (alteration, is_repeated) in distinct(alterations, |it| (it.resource_type, &it.name)) {
        let failure = if is_repeated {
            Failure::invalid_request("Each resource must appear at most once.")
        } else {
            Failure::of(alter(context, alteration, mode).await)
        };
        results.push((alteration, failure));
    }
    results
}

async fn alter(context: &Context, alteration: &Alteration, mode: Mode) -> Result<(), Failure> {
    let change = SettingsChange {
        resource: match alteration.resource_type {
            TOPIC => Resource::Topic,
            _ => Resource::Broker,
        },
        name: &alteration.name,
        replaces: alteration.replaces,
        changes: alteration.changes()?,
    };
    let catalog = &context.broker.catalog;
    match Target::parse(context, alteration.resource_type, &alteration.name)? {
        Target::Topic(name) => {
            Failure::if_read_only(name)?;
            let edit = |overrides: &mut Overrides| change.apply(overrides);
            match catalog.alter_topic(name, mode, edit).await {
                Err(CatalogError::UnknownTopic) => Err(Failure::new(
                    ResponseError::UnknownTopicOrPartition,
                    format!("The topic '{name}' does not exist."),
                )),
                result => Ok(result?),
            }
        }
        Target::ThisBroker => {
            let edit = |all: &mut BrokerOverrides| change.apply(&mut all.this_broker);
            catalog.alter_broker(mode, edit).await.map_err(of_broker)
        }
        Target::ClusterDefault => {
            let edit = |all: &mut BrokerOverrides| change.apply(&mut all.cluster_default);
            catalog.alter_broker(mode, edit).await.map_err(of_broker)
        }
        Target::Logger => Err(Failure::invalid_request(
            "lastword has one log level, logging.level, and reads it at start.",
        )),
        Target::ClientMetrics => Err(Failure::invalid_request(
            "lastword does not collect client metrics.",
        )),
        Target::Group => Err(Failure::invalid_request(
            "lastword has no settings for single groups. Use the broker's group.* settings.",
        )),
    }?;
    if mode == Mode::Apply {
        context.caller.audit(format_args!("{change}"));
        if (alteration.edits.iter()).any(|(name, ..)| name.as_str() == "advertised.listeners") {
            // Testcontainers for Rust makes this change, and then waits for these words of Kafka's.
            tracing::info!(
                "advertised.listeners has changed for new connections (Checking need to trigger \
                 auto leader balancing)"
            );
        }
    }
    Ok(())
}

/// Kafka calls a bad setting of a broker an invalid request.
fn of_broker(error: CatalogError) -> Failure {
    match error {
        CatalogError::InvalidConfig(InvalidConfig(message)) => Failure::invalid_request(message),
        other => other.into(),
    }
}

impl Alteration {
    fn changes(&self) -> Result<Vec<(&str, Change)>, Failure> {
        if self.edits.len() > EDITS_MAX {
            let message = format!("At most {EDITS_MAX} settings can be changed at once.");
            return Err(Failure::invalid_request(message));
        }
        let mut names = HashSet::new();
        let mut changes = Vec::with_capacity(self.edits.len());
        for (name, operation, value) in &self.edits {
            if !names.insert(name) {
                return Err(Failure::invalid_request(
                    "Error due to duplicate config keys",
                ));
            }
            let change = match (*operation, value.as_deref().map(str::to_owned)) {
                (DELETE, _) => Ok(Change::Delete),
                (_, None) => Err(format!("Null value not supported for : {name}")),
                (SET, Some(value)) => Ok(Change::Set(value)),
                (APPEND, Some(value)) => Ok(Change::Append(value)),
                (SUBTRACT, Some(value)) => Ok(Change::Subtract(value)),
                (other, _) => Err(format!("Unknown operation {other} for : {name}")),
            };
            changes.push((name.as_str(), change.map_err(Failure::invalid_request)?));
        }
        Ok(changes)
    }
}
