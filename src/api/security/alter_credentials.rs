//! AlterUserScramCredentials, 0. The client salts the password, so it never reaches us. As in
//! Kafka, one request may change each user once.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
};

use super::mechanism_number;
use crate::api::{Context, storage_error, text};
use crate::auth::{Change, Credential, Hash, Mechanism};

/// Every credential stays in memory, so names and salts are bounded.
const NAME_OR_SALT_BYTES_MAX: usize = 1024;

type Failure = (ResponseError, &'static str);

pub(super) async fn handle(
    context: &Context,
    request: AlterUserScramCredentialsRequest,
) -> AlterUserScramCredentialsResponse {
    let deletions = request
        .deletions
        .iter()
        .map(|asked| (&asked.name, deletion(context, asked)));
    let upsertions = request
        .upsertions
        .iter()
        .map(|asked| (&asked.name, upsertion(asked)));
    let mut by_user = BTreeMap::new();
    for (user, change) in deletions.chain(upsertions) {
        let twice = "A user credential cannot be altered twice in the same request";
        by_user
            .entry(user)
            .and_modify(|first| *first = Err((ResponseError::DuplicateResource, twice)))
            .or_insert(change);
    }
    let changes = Vec::from_iter(by_user.values().flatten().cloned());
    let stored = context.broker.credentials.alter(changes).await;
    let stored = stored.map_err(|error| (storage_error(&error), "The change could not be stored"));

    let mut response = AlterUserScramCredentialsResponse::default();
    for (user, checked) in by_user {
        if let (Ok(change), Ok(())) = (&checked, stored) {
            let verb = change.credential.as_ref().map_or("deleted", |_| "set");
            let (mechanism, user) = (Mechanism::Scram(change.hash), &change.user);
            (context.caller).audit(format_args!("{verb} the {mechanism} password of {user:?}"));
            if context.broker.config.security.users.contains_key(user) {
                tracing::warn!(
                    "{user:?} can still log in with its password in sasl.users: change that too"
                );
            }
        }
        let failure = checked.and(stored).err();
        response.results.push(
            AlterUserScramCredentialsResult::default()
                .with_user(user.clone())
                .with_error_code(failure.map_or(0, |(error, _)| error.code()))
                .with_error_message(failure.map(|(_, message)| text(message))),
        );
    }
    response
}

fn deletion(context: &Context, asked: &ScramCredentialDeletion) -> Result<Change, Failure> {
    let change = subject(&asked.name, asked.mechanism)?;
    match context.broker.credentials.get(&change.user, change.hash) {
        Some(_) => Ok(change),
        None => Err((
            ResponseError::ResourceNotFound,
            "Attempt to delete a user credential that does not exist",
        )),
    }
}

fn upsertion(asked: &ScramCredentialUpsertion) -> Result<Change, Failure> {
    let mut change = subject(&asked.name, asked.mechanism)?;
    let iterations = u32::try_from(asked.iterations).unwrap_or(0);
    let fault = if iterations < *Credential::ITERATIONS.start() {
        "Too few iterations"
    } else if iterations > *Credential::ITERATIONS.end() {
        "Too many iterations"
    } else if asked.salted_password.is_empty() {
        "The salted password must not be empty"
    } else if asked.salt.len().max(asked.name.len()) > NAME_OR_SALT_BYTES_MAX {
        "The name or the salt is too long"
    } else {
        let (salted, salt) = (&asked.salted_password, &asked.salt);
        change.credential = Some(Credential::from_salted_password(
            change.hash,
            salted,
            salt,
            iterations,
        ));
        return Ok(change);
    };
    Err((ResponseError::UnacceptableCredential, fault))
}

/// A change that deletes the named credential.
fn subject(user: &str, mechanism: i8) -> Result<Change, Failure> {
    if user.is_empty() {
        return Err((
            ResponseError::UnacceptableCredential,
            "Username must not be empty",
        ));
    }
    let hash = [Hash::Sha256, Hash::Sha512]
        .into_iter()
        .find(|&hash| mechanism_number(hash) == mechanism);
    Ok(Change {
        user: user.to_owned(),
        hash: hash.ok_or((
            ResponseError::UnsupportedSaslMechanism,
            "Unknown SCRAM mechanism",
        ))?,
        credential: None,
    })
}
