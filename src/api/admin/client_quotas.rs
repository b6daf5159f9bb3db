//! DescribeClientQuotas and AlterClientQuotas, 0 and 1. The versions differ only in their encoding.
//!
//! Kafka also has quotas for addresses and for changes to topics. Nothing here would enforce those,
//! so none can be set.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_client_quotas_request::{EntryData, OpData};
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, DescribeClientQuotasRequest,
    DescribeClientQuotasResponse, alter_client_quotas_response as altered,
    describe_client_quotas_response as described,
};

use super::distinct;
use super::failure::Failure;
use crate::api::{Context, storage_error, text};
use crate::auth::quota::{Entity, Name, Quota, QuotaChange, QuotaError};

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";
const IP: &str = "ip";

const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const SPECIFIED: i8 = 2;

/// Every limit stays in memory.
const NAME_BYTES_MAX: usize = 1024;

pub(super) async fn describe(
    context: &Context,
    request: DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    let response = DescribeClientQuotasResponse::default();
    if let Err(Failure { code, message }) = check_filter(&request.components) {
        let response = response.with_error_code(code).with_error_message(message);
        return response.with_entries(None);
    }
    let is_wanted = |entity: &Entity| {
        let mut parts = [(IP, &Name::Absent)].into_iter().chain(parts(entity));
        parts.all(|(kind, name)| {
            let component = request
                .components
                .iter()
                .find(|it| *it.entity_type == *kind);
            match (component, name) {
                (None, _) => !request.strict || *name == Name::Absent,
                (Some(_), Name::Absent) => false,
                (Some(it), Name::Default) => it.match_type != EXACT,
                (Some(it), Name::Given(name)) => {
                    it.match_type == SPECIFIED || it._match.as_deref() == Some(name)
                }
            }
        })
    };
    let listed = context.broker.quotas.list(is_wanted);
    response.with_entries(Some(listed.iter().map(description).collect()))
}

fn check_filter(components: &[ComponentData]) -> Result<(), Failure> {
    for (component, is_repeated) in distinct(components, |it| &it.entity_type) {
        let kind = component.entity_type.as_str();
        let fault = match (component.match_type, &component._match) {
            _ if kind.is_empty() => "has no entity type",
            _ if is_repeated => "is given twice",
            _ if ![USER, CLIENT_ID, IP].contains(&kind) => {
                let message = format!("Custom entity type {kind:?} not supported");
                return Err(Failure::new(ResponseError::UnsupportedVersion, message));
            }
            (EXACT, Some(_)) | (DEFAULT | SPECIFIED, None) if kind != IP => continue,
            (EXACT, Some(_)) | (DEFAULT | SPECIFIED, None) if components.len() == 1 => continue,
            (EXACT, Some(_)) | (DEFAULT | SPECIFIED, None) => "cannot be combined with another",
            _ => "has a name that does not suit its match type",
        };
        let message = format!("The filter's component {kind:?} {fault}.");
        return Err(Failure::invalid_request(message));
    }
    Ok(())
}

fn parts(entity: &Entity) -> [(&'static str, &Name); 2] {
    [(CLIENT_ID, &entity.client_id), (USER, &entity.user)]
}

fn description((entity, limits): (&Entity, &Vec<(Quota, f64)>)) -> described::EntryData {
    let entity = parts(entity).into_iter().filter_map(|(kind, name)| {
        let name = match name {
            Name::Absent => return None,
            Name::Default => None,
            Name::Given(name) => Some(text(name)),
        };
        let part = described::EntityData::default().with_entity_type(text(kind));
        Some(part.with_entity_name(name))
    });
    let values = limits.iter().map(|&(quota, limit)| {
        let value = described::ValueData::default().with_key(text(quota.key()));
        value.with_value(limit)
    });
    described::EntryData::default()
        .with_entity(entity.collect())
        .with_values(values.collect())
}

pub(super) async fn alter(
    context: &Context,
    request: AlterClientQuotasRequest,
) -> AlterClientQuotasResponse {
    let entries = distinct(&request.entries, |entry| {
        let parts = entry.entity.iter();
        std::collections::BTreeSet::from_iter(parts.map(|it| (&it.entity_type, &it.entity_name)))
    });
    let parsed = Vec::from_iter(
        entries
            .iter()
            .map(|&(entry, is_repeated)| match is_repeated {
                true => Err(Failure::invalid_request("The entity is given twice.")),
                false => changes(entry),
            }),
    );
    let mut stored = Ok(());
    if !request.validate_only {
        let changes = Vec::from_iter(parsed.iter().flatten().flatten().cloned());
        stored = context.broker.quotas.alter(changes.clone()).await;
        let done = changes.iter().filter(|_| stored.is_ok());
        done.for_each(|change| context.caller.audit(format_args!("{change}")));
    }
    let stored = stored.map_err(Failure::from);
    let results = entries.iter().zip(parsed).map(|((entry, _), parsed)| {
        result(entry, Failure::of(parsed.and_then(|_| stored.clone())))
    });
    AlterClientQuotasResponse::default().with_entries(results.collect())
}

pub(super) fn result(entry: &EntryData, failure: Failure) -> altered::EntryData {
    let parts = distinct(&entry.entity, |it| &it.entity_type);
    let entity = parts.into_iter().map(|(part, _)| {
        altered::EntityData::default()
            .with_entity_type(part.entity_type.clone())
            .with_entity_name(part.entity_name.clone())
    });
    altered::EntryData::default()
        .with_entity(entity.collect())
        .with_error_code(failure.code)
        .with_error_message(failure.message)
}

fn changes(entry: &EntryData) -> Result<Vec<QuotaChange>, Failure> {
    let entity = entity(entry).map_err(Failure::invalid_request)?;
    let named = |key: &str| Quota::EACH.into_iter().find(|it| it.key() == key);
    let change = |(asked, is_repeated): (&OpData, bool)| {
        let (key, limit) = (asked.key.as_str(), (!asked.remove).then_some(asked.value));
        let fault = match (named(key), limit) {
            _ if is_repeated => "is given twice",
            (None, _) => {
                "is not enforced: use producer_byte_rate, consumer_byte_rate or request_percentage"
            }
            (_, Some(limit)) if !(limit.is_finite() && limit > 0.0) => "must be greater than 0",
            (Some(Quota::Produce | Quota::Fetch), Some(limit))
                if limit.fract() != 0.0 || limit > i64::MAX as f64 =>
            {
                "must be a whole number of bytes that fits a long"
            }
            (Some(quota), limit) => {
                let entity = entity.clone();
                return Ok(QuotaChange {
                    entity,
                    quota,
                    limit,
                });
            }
        };
        Err(Failure::invalid_request(format!("Quota {key:?} {fault}.")))
    };
    let ops = distinct(&entry.ops, |it| &it.key);
    // What cannot be set is as good as removed.
    let ops = ops
        .into_iter()
        .filter(|(it, _)| !it.remove || named(&it.key).is_some());
    ops.map(change).collect()
}

fn entity(entry: &EntryData) -> Result<Entity, String> {
    let (mut user, mut client_id) = (Name::Absent, Name::Absent);
    for part in &entry.entity {
        let place = match part.entity_type.as_str() {
            USER => &mut user,
            CLIENT_ID => &mut client_id,
            other => {
                return Err(format!(
                    "Quotas are for users and client ids, not {other:?}."
                ));
            }
        };
        *place = match part.entity_name.as_deref() {
            None => Name::Default,
            Some(name) if (1..=NAME_BYTES_MAX).contains(&name.len()) => Name::Given(name.into()),
            Some(_) => return Err(format!("A name must have 1 to {NAME_BYTES_MAX} bytes.")),
        };
    }
    match entry.entity.is_empty() {
        true => Err("The entity is empty.".to_owned()),
        false => Ok(Entity { user, client_id }),
    }
}

impl From<QuotaError> for Failure {
    fn from(error: QuotaError) -> Self {
        let code = match &error {
            QuotaError::TooMany => ResponseError::PolicyViolation,
            QuotaError::Storage(cause) => storage_error(cause),
        };
        Self::new(code, error.to_string())
    }
}
