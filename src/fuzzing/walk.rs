//! Walks the API table, with the fuzzer's sample of every version of every request.

use std::collections::BTreeSet;
use std::sync::Arc;

use kafka_protocol::messages::{ApiKey, ApiVersionsResponse};
use kafka_protocol::protocol::Decodable;

use super::logs::disk_with;
use super::requests::{replace, with_fixtures_ids};
use super::samples::{self, Frame};
use super::sandbox::{FIXTURE, Sandbox, runtime};
use crate::api::Refusal;
use crate::auth::quota::{Entity, Name, Quota, QuotaChange};
use crate::fs::sim::SimFs;

const AUTHORIZER: (&str, &str) = (
    "authorizer.class.name",
    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
);

/// These refuse nobody: they tell nothing of the data, or list only what the user may see.
const NEVER_DENIED: [ApiKey; 6] = [
    ApiKey::ListGroups,
    ApiKey::SaslHandshake,
    ApiKey::ApiVersions,
    ApiKey::SaslAuthenticate,
    ApiKey::DescribeCluster,
    ApiKey::ListTransactions,
];

fn frames() -> Vec<Frame> {
    [samples::conversations().concat(), samples::singles()].concat()
}

fn key_and_version(frame: &[u8]) -> (i16, i16) {
    let field = |at: usize| i16::from_be_bytes([frame[at], frame[at + 1]]);
    (field(0), field(2))
}

/// `None` for a version that is not served.
async fn answer(sandbox: &mut Sandbox, frame: Frame) -> Option<Vec<u8>> {
    match sandbox.answer(frame.into()).await {
        Err(Refusal::Unsupported { .. }) => None,
        answer => Some(answer.unwrap()),
    }
}

async fn advertised(sandbox: &mut Sandbox) -> BTreeSet<(i16, i16)> {
    let frame = vec![0, ApiKey::ApiVersions as u8, 0, 0, 0, 0, 0, 0, 0, 0];
    let answer = answer(sandbox, frame).await.unwrap();
    let table = ApiVersionsResponse::decode(&mut &answer[8..], 0).unwrap();
    let versions = table
        .api_keys
        .iter()
        .flat_map(|api| (api.min_version..=api.max_version).map(|version| (api.api_key, version)));
    // Produce is advertised from 0, and served from 3.
    versions
        .filter(|&(key, version)| key != 0 || version >= 3)
        .collect()
}

/// Whether any file changed, and the APIs that some request was denied in.
async fn changes_and_denials(settings: &[(&str, &str)]) -> (bool, BTreeSet<i16>) {
    let disk = disk_with(&FIXTURE.files);
    let mut sandbox = Sandbox::with(&disk, settings).await.unwrap();
    let (before, mut unseen) = (disk.contents(), advertised(&mut sandbox).await);
    let (mut denied, traffic) = (BTreeSet::new(), sandbox.broker.traffic.clone());
    for frame in frames().into_iter().map(with_fixtures_ids) {
        let ((key, version), denials) = (key_and_version(&frame), traffic.denials());
        answer(&mut sandbox, frame).await;
        unseen.remove(&(key, version));
        denied.extend((traffic.denials() > denials).then_some(key));
    }
    assert_eq!(unseen, BTreeSet::new(), "these have no sample");
    (disk.contents() != before, denied)
}

#[test]
fn a_user_with_no_rights_is_denied_by_every_api_and_changes_no_file() {
    let _made_outside_the_runtime = &*FIXTURE;
    runtime().block_on(async {
        let mut sandbox = Sandbox::start(&SimFs::new(1)).await.unwrap();
        let keys = advertised(&mut sandbox)
            .await
            .into_iter()
            .map(|(key, _)| key);
        let guarded = keys.filter(|&key| !NEVER_DENIED.iter().any(|it| *it as i16 == key));
        let outcome = changes_and_denials(&[AUTHORIZER]).await;
        assert_eq!(outcome, (false, guarded.collect()));

        let outcome = changes_and_denials(&[AUTHORIZER, ("super.users", "User:ANONYMOUS")]).await;
        assert_eq!(outcome, (true, BTreeSet::new()));
    });
}

/// The APIs in which some answer shows whether the broker has the fixture's data or none at all.
async fn telling(settings: &[(&str, &str)]) -> BTreeSet<i16> {
    let mut answers = Vec::new();
    for disk in [disk_with(&FIXTURE.files), SimFs::new(1)] {
        let mut sandbox = Sandbox::with(&disk, settings).await.unwrap();
        let cluster_id = sandbox.broker.store.cluster_id().as_bytes().to_vec();
        let mut of_broker = Vec::new();
        for frame in frames() {
            let (key, version) = key_and_version(&frame);
            let mut answer = answer(&mut sandbox, frame).await.unwrap_or_default();
            // A session's id is random. Only whether there is one could tell anything.
            if key == ApiKey::Fetch as i16
                && version >= 12
                && let Some(id) = answer.get_mut(15..19)
            {
                let has_session = *id != [0; 4];
                id.fill(has_session.into());
            }
            replace(&mut answer, &cluster_id, &vec![0; cluster_id.len()]);
            of_broker.push((key, answer));
        }
        answers.push(of_broker);
    }
    let pairs = answers[0].iter().zip(&answers[1]);
    pairs
        .filter(|(one, other)| one != other)
        .map(|((key, _), _)| *key)
        .collect()
}

#[test]
fn a_user_with_no_rights_cannot_tell_a_broker_with_data_from_an_empty_one() {
    let _made_outside_the_runtime = &*FIXTURE;
    runtime().block_on(async {
        assert_eq!(telling(&[AUTHORIZER]).await, BTreeSet::new());
        let without_acls = telling(&[]).await;
        for api in [ApiKey::Fetch, ApiKey::Metadata, ApiKey::ListGroups] {
            assert!(without_acls.contains(&(api as i16)), "{api:?}");
        }
    });
}

#[test]
fn every_request_counts_against_a_quota_and_every_answer_can_say_so() {
    runtime().block_on(async {
        let mut sandbox = Sandbox::start(&SimFs::new(1)).await.unwrap();
        let broker = Arc::clone(&sandbox.broker);
        let change = QuotaChange {
            entity: Entity {
                user: Name::Default,
                client_id: Name::Absent,
            },
            quota: Quota::Request,
            limit: Some(1e-9),
        };
        broker.quotas.alter(vec![change]).await.unwrap();
        advertised(&mut sandbox).await;
        let throttled = || {
            broker
                .traffic
                .throttling()
                .map(|it| it.requests)
                .sum::<u64>()
        };
        for frame in samples::singles() {
            let (api, before) = (key_and_version(&frame), throttled());
            // A request that stays parked has no answer.
            if answer(&mut sandbox, frame)
                .await
                .is_some_and(|it| !it.is_empty())
            {
                assert_eq!(throttled(), before + 1, "{api:?}");
            }
        }
    });
}
