//! How permissions apply to this family's requests.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::describe_user_scram_credentials_response::DescribeUserScramCredentialsResult;
use kafka_protocol::messages::*;

use crate::api::permission::Refuse;

impl Refuse for DescribeUserScramCredentialsRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> DescribeUserScramCredentialsResponse {
        let refused = DescribeUserScramCredentialsResult::default().with_error_code(error.code());
        DescribeUserScramCredentialsResponse::default()
            .with_error_code(error.code())
            .with_results(vec![refused; self.users.as_ref().map_or(0, Vec::len)])
    }
}

impl Refuse for AlterUserScramCredentialsRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> AlterUserScramCredentialsResponse {
        let deleted = self.deletions.iter().map(|it| &it.name);
        let users = BTreeSet::from_iter(deleted.chain(self.upsertions.iter().map(|it| &it.name)));
        let results = users.into_iter().map(|user| {
            AlterUserScramCredentialsResult::default()
                .with_user(user.clone())
                .with_error_code(error.code())
        });
        AlterUserScramCredentialsResponse::default().with_results(results.collect())
    }
}
