//! SCRAM users that are added while the broker runs.

use kafka_protocol::ResponseError::{
    DuplicateResource, ResourceNotFound, UnacceptableCredential, UnsupportedSaslMechanism,
};
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest,
};

use super::login::{plain, salted, scram};
use super::{PASSWORD, Secured, USER};
use crate::metadata;
use crate::support::{Broker, Client, text};

fn upsertion(user: &str, password: &str) -> ScramCredentialUpsertion {
    ScramCredentialUpsertion::default()
        .with_name(text(user))
        .with_mechanism(1)
        .with_iterations(4096)
        .with_salt("salt".into())
        .with_salted_password(salted(password, b"salt", 4096).to_vec().into())
}

fn administrator(secured: &Secured) -> Client {
    let mut client = secured.client();
    assert_eq!(plain(&mut client, USER, PASSWORD).error_code, 0);
    client
}

fn alter(
    secured: &Secured,
    deletions: &[&str],
    upsertions: Vec<ScramCredentialUpsertion>,
) -> Vec<i16> {
    let deletion = |user: &&str| {
        ScramCredentialDeletion::default()
            .with_name(text(user))
            .with_mechanism(1)
    };
    let request = AlterUserScramCredentialsRequest::default()
        .with_deletions(deletions.iter().map(deletion).collect())
        .with_upsertions(upsertions);
    let results = administrator(secured).call(0, &request).results;
    results.iter().map(|result| result.error_code).collect()
}

fn described(secured: &Secured) -> Vec<String> {
    let results = administrator(secured)
        .call(0, &DescribeUserScramCredentialsRequest::default())
        .results;
    results
        .iter()
        .map(|result| result.user.to_string())
        .collect()
}

#[test]
fn an_added_user_and_a_deletion_both_outlast_a_crash() {
    let mut secured = Secured::start("SASL_PLAINTEXT", Broker::builder());
    assert_eq!(
        alter(
            &secured,
            &[],
            vec![upsertion("bob", "b"), upsertion("cy", "c")]
        ),
        [0, 0]
    );
    assert_eq!(alter(&secured, &["cy"], Vec::new()), [0]);
    secured.broker.restart();
    assert_eq!(described(&secured), ["bob"]);
    assert_eq!(scram(&mut secured.client(), "bob", "b").0.error_code, 0);
    assert_ne!(scram(&mut secured.client(), "cy", "c").0.error_code, 0);

    let mut client = administrator(&secured);
    assert!(
        client.call(0, &metadata::request(&[])).topics.is_empty(),
        "an internal log is listed"
    );
    assert_ne!(client.fetch("credentials", 0, 0).error_code, 0);
}

#[test]
fn a_bad_change_is_refused_and_the_others_are_made() {
    let secured = Secured::start("SASL_PLAINTEXT", Broker::builder());
    let upsertions = vec![
        upsertion("b", "x").with_iterations(4095),
        upsertion("c", "x").with_mechanism(9),
        upsertion("d", "x"),
        upsertion("d", "y"),
        upsertion("e", "x"),
    ];
    let refusals = [
        ResourceNotFound,
        UnacceptableCredential,
        UnsupportedSaslMechanism,
        DuplicateResource,
    ];
    assert_eq!(
        alter(&secured, &["a"], upsertions)[..4],
        refusals.map(|error| error.code())
    );
    assert_eq!(described(&secured), ["e"]);
}
