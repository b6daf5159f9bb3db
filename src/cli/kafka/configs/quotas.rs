//! `kafka-configs` for the quotas of users and clients.

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::{AlterClientQuotasRequest, DescribeClientQuotasRequest};
use kafka_protocol::protocol::StrBytes;

use super::Changes;
use super::entity::Entity;
use crate::cli::kafka::Failure;
use crate::cli::kafka::client::Client;
use crate::client::{check, text};

const MATCH_NAME: i8 = 0;
const MATCH_DEFAULT: i8 = 1;
const MATCH_ANY: i8 = 2;

fn type_and_name(entity: &Entity) -> (StrBytes, Option<StrBytes>) {
    let name = entity.name.as_deref().filter(|it| !it.is_empty());
    let kind = entity.kind.name.replace("client", "client-id");
    (text(&kind), name.map(text))
}

pub fn describe(client: &mut Client, entities: &[Entity]) -> Result<String, Failure> {
    let components = entities.iter().map(|entity| {
        let (kind, name) = type_and_name(entity);
        let match_type = match entity.name.as_deref() {
            None => MATCH_ANY,
            Some("") => MATCH_DEFAULT,
            Some(_) => MATCH_NAME,
        };
        (ComponentData::default().with_entity_type(kind))
            .with_match_type(match_type)
            .with_match(name)
    });
    let request = DescribeClientQuotasRequest::default()
        .with_components(components.collect())
        .with_strict(true);
    let answer = client.call(1, &request)?;
    check(answer.error_code, &answer.error_message)?;
    let mut printed = String::new();
    for mut entry in answer.entries.unwrap_or_default() {
        // The user comes before the client.
        (entry.entity).sort_by(|a, b| b.entity_type.cmp(&a.entity_type));
        let owners = entry.entity.iter().map(|it| {
            let kind = it.entity_type.replace("user", "user-principal");
            match &it.entity_name {
                Some(name) => format!("{kind} '{name}'"),
                None => format!("the default {kind}"),
            }
        });
        let values = (entry.values.iter()).map(|it| format!("{}={:?}", it.key, it.value));
        let (owners, values) = (Vec::from_iter(owners), Vec::from_iter(values));
        printed += &format!(
            "Quota configs for {} are {}\n",
            owners.join(", "),
            values.join(", ")
        );
    }
    Ok(printed)
}

pub fn alter(client: &mut Client, entities: &[Entity], changes: Changes) -> Result<(), Failure> {
    let entity = entities
        .iter()
        .map(type_and_name)
        .map(|(kind, name)| (EntityData::default().with_entity_type(kind)).with_entity_name(name));
    let mut entry = EntryData::default().with_entity(entity.collect());
    for (name, value) in changes {
        let op = OpData::default().with_key(text(&name));
        entry.ops.push(match value.map(|it| it.parse()) {
            None => op.with_remove(true),
            Some(Ok(value)) => op.with_value(value),
            Some(Err(_)) => return Err(format!("the quota {name} must be a number")),
        });
    }
    let request = AlterClientQuotasRequest::default().with_entries(vec![entry]);
    let results = client.call(1, &request)?.entries;
    results
        .iter()
        .try_for_each(|it| check(it.error_code, &it.error_message))
}
