//! DescribeUserScramCredentials, 0. It lists the users that `kafka-configs` added, and not those
//! of the configuration.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use kafka_protocol::messages::{
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
};

use super::mechanism_number;
use crate::api::{Context, text};
use crate::auth::Hash;

pub(super) async fn handle(
    context: &Context,
    request: DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    let stored = context.broker.credentials.describe();
    let mut mentions = BTreeMap::<&str, usize>::new();
    for user in request.users.iter().flatten() {
        *mentions.entry(&user.name).or_default() += 1;
    }
    if mentions.is_empty() {
        mentions.extend(stored.keys().map(|user| (user.as_str(), 1)));
    }
    let describe = |(user, count): (&str, usize)| {
        let result = DescribeUserScramCredentialsResult::default().with_user(text(user));
        let (error, message) = match stored.get(user) {
            _ if count > 1 => (
                ResponseError::DuplicateResource,
                "Cannot describe SCRAM credentials for the same user twice in a single request",
            ),
            None => (
                ResponseError::ResourceNotFound,
                "Attempt to describe a user credential that does not exist",
            ),
            Some(credentials) => {
                return result.with_credential_infos(credentials.iter().map(info).collect());
            }
        };
        result
            .with_error_code(error.code())
            .with_error_message(Some(format!("{message}: {user}").into()))
    };
    DescribeUserScramCredentialsResponse::default()
        .with_results(mentions.into_iter().map(describe).collect())
}

fn info(&(hash, iterations): &(Hash, u32)) -> CredentialInfo {
    CredentialInfo::default()
        .with_mechanism(mechanism_number(hash))
        .with_iterations(iterations.cast_signed())
}
