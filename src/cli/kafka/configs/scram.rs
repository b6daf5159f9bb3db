//! `kafka-configs` for the passwords of SCRAM users.

use std::num::NonZeroU32;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest,
};

use super::Changes;
use super::entity::Entity;
use crate::auth::{Credential, Hash, Mechanism};
use crate::cli::kafka::Failure;
use crate::cli::kafka::client::Client;
use crate::client::{check, text};

/// Each with its number in the protocol.
const HASHES: [(Hash, i8); 2] = [(Hash::Sha256, 1), (Hash::Sha512, 2)];

fn hash_named(name: &str) -> Option<(Hash, i8)> {
    let is_named =
        |(hash, _): &(Hash, i8)| Mechanism::Scram(*hash).name().eq_ignore_ascii_case(name);
    HASHES.into_iter().find(is_named)
}

/// The entity, if it is one user or all of them.
fn users(entities: &[Entity]) -> Option<&Entity> {
    let is_users = |it: &&Entity| it.kind.name == "user" && it.name.as_deref() != Some("");
    (entities.first().filter(is_users)).filter(|_| entities.len() == 1)
}

pub fn is_meant(changes: &Changes) -> bool {
    changes.iter().any(|(name, _)| hash_named(name).is_some())
}

pub fn describe(client: &mut Client, entities: &[Entity]) -> Result<String, Failure> {
    let mut printed = String::new();
    let Some(Entity { name, .. }) = users(entities) else {
        return Ok(printed);
    };
    let named = (name.as_deref()).map(|it| vec![UserName::default().with_name(text(it))]);
    let answer = client.call(
        0,
        &DescribeUserScramCredentialsRequest::default().with_users(named),
    )?;
    check(answer.error_code, &answer.error_message)?;
    for result in answer.results {
        if result.error_code == ResponseError::ResourceNotFound.code() {
            continue;
        }
        check(result.error_code, &result.error_message)?;
        let credentials = result.credential_infos.iter().filter_map(|info| {
            let (hash, _) = HASHES.into_iter().find(|it| it.1 == info.mechanism)?;
            Some(format!(
                "{}=iterations={}",
                Mechanism::Scram(hash),
                info.iterations
            ))
        });
        let (user, credentials) = (&result.user, Vec::from_iter(credentials).join(", "));
        printed +=
            &format!("SCRAM credential configs for user-principal '{user}' are {credentials}\n");
    }
    Ok(printed)
}

pub fn alter(client: &mut Client, entities: &[Entity], changes: Changes) -> Result<(), Failure> {
    let user = users(entities).and_then(|it| it.name.as_deref());
    let user = text(user.ok_or("a SCRAM password is for one user, named with --entity-name")?);
    // The broker takes one change to a user in a request.
    let mut requests = Vec::new();
    for (name, value) in changes {
        let (hash, mechanism) =
            hash_named(&name).ok_or("quotas and SCRAM passwords cannot be changed together")?;
        let request = AlterUserScramCredentialsRequest::default();
        requests.push(match value {
            Some(value) => {
                let upsertion = upsertion(hash, &value)?.with_name(user.clone());
                request.with_upsertions(vec![upsertion.with_mechanism(mechanism)])
            }
            None => {
                let deletion = ScramCredentialDeletion::default().with_name(user.clone());
                request.with_deletions(vec![deletion.with_mechanism(mechanism)])
            }
        });
    }
    for request in requests {
        for result in client.call(0, &request)?.results {
            check(result.error_code, &result.error_message)?;
        }
    }
    Ok(())
}

/// Reads `[iterations=N,]password=P`.
fn upsertion(hash: Hash, value: &str) -> Result<ScramCredentialUpsertion, Failure> {
    let (min, max) = Credential::ITERATIONS.into_inner();
    let counted = value
        .strip_prefix("iterations=")
        .and_then(|it| it.split_once(','));
    let (iterations, rest) =
        counted.map_or((Some(min), value), |(it, rest)| (it.parse().ok(), rest));
    let iterations = iterations.filter(|it| Credential::ITERATIONS.contains(it));
    let iterations = (iterations.and_then(NonZeroU32::new))
        .ok_or_else(|| format!("iterations must be from {min} to {max}"))?;
    let password = rest.strip_prefix("password=").filter(|it| !it.is_empty());
    let password = password.ok_or("a SCRAM password is written [iterations=N,password=P]")?;
    let salt = uuid::Uuid::new_v4().simple().to_string().into_bytes();
    Ok(ScramCredentialUpsertion::default()
        .with_iterations(iterations.get().cast_signed())
        .with_salted_password(hash.salt_password(password, &salt, iterations).into())
        .with_salt(salt.into()))
}
