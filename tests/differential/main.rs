//! Sends the same requests to Apache Kafka and to lastword, and compares the answers field by field.
//!
//! Each API that lastword advertises has a scenario, which runs once for each advertised version.
//! A difference fails the test unless `allowed.rs` lists it, and that list is kept in step with
//! `docs/compatibility.md`.
//!
//! `DIFFERENTIAL_APIS=Fetch,JoinGroup` runs only those scenarios. With `--nocapture`, the allowed
//! differences are printed too.

mod allowed;
#[path = "../admin/message.rs"]
mod message;
#[path = "../admin/requests.rs"]
mod requests;
mod scenarios;
mod session;
mod setup;
#[path = "../support/mod.rs"]
mod support;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, thread};

use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};

use allowed::Allowances;
use session::{Answer, Session};
use support::{Broker, Kafka, kafka};

/// Kafka would otherwise compute assignments in the background, at a moment that no test can know.
const KAFKA_SETTINGS: [&str; 2] = [
    "group.consumer.assignment.interval.ms=0",
    "group.consumer.assignor.offload.enable=false",
];

/// Each difference as `API (case) path: Kafka X, lastword Y`, with the versions that show it.
type Findings = BTreeMap<String, BTreeSet<i16>>;

#[test]
#[ignore = "needs Java"]
fn every_advertised_api_answers_as_kafka_does() {
    let only = env::var("DIFFERENTIAL_APIS").ok();
    let is_chosen = |api: &ApiKey| {
        let name = format!("{api:?}");
        (only.as_deref()).is_none_or(|only| only.split(',').any(|it| it == name))
    };
    // Kafka has to be given these, and reports that it was.
    let mut lastword = Broker::with(&["node.id=1"]);
    lastword.set(
        "advertised.listeners",
        format!("PLAINTEXT://{}", lastword.address()),
    );
    lastword.restart();
    let kafka = Kafka::version(kafka::CURRENT).start_broker(&KAFKA_SETTINGS);
    let mut plan = advertised(&lastword);
    plan.retain(|(api, _)| is_chosen(api));
    assert!(!plan.is_empty(), "no such API is advertised");

    let (theirs, ours) = thread::scope(|scope| {
        let address = kafka.address();
        let theirs = scope.spawn(|| play(&{ address }, &plan));
        let ours = play(&lastword.address(), &plan);
        (theirs.join().unwrap(), ours)
    });
    // Their logs would bury the report.
    drop((kafka, lastword));

    let mut findings = Findings::new();
    let mut compared = 0;
    for ((&(api, version), theirs), ours) in plan.iter().zip(theirs).zip(ours) {
        compared += ours.as_ref().map_or(0, Vec::len);
        compare(api, version, theirs, ours, &mut findings);
    }
    println!(
        "compared {compared} answers, for {} versions of APIs",
        plan.len()
    );

    let mut allowances = Allowances::new();
    let mut faults = Vec::new();
    for (finding, versions) in findings {
        match allowances.row_for(&finding) {
            Some(row) => println!("allowed ({row}): {finding:.400} {versions:?}"),
            None => faults.push(format!("{finding:.700} {versions:?}")),
        }
    }
    if only.is_none() {
        let unused = allowances.unused();
        faults.extend(unused.map(|pattern| format!("allowed, but not seen: {pattern}")));
    }
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

#[test]
fn every_advertised_api_has_a_scenario() {
    let mut missing = advertised(&Broker::start());
    missing.retain(|(api, _)| scenarios::of(*api).is_none());
    assert_eq!(missing, []);
}

/// Every API and version that lastword offers.
fn advertised(lastword: &Broker) -> Vec<(ApiKey, i16)> {
    let response = lastword.client().call(0, &ApiVersionsRequest::default());
    let versions = response.api_keys.iter().flat_map(|row| {
        let api = ApiKey::try_from(row.api_key).unwrap();
        (row.min_version..=row.max_version).map(move |version| (api, version))
    });
    versions.collect()
}

/// The answers of each scenario, or `None` if it broke off. Its panic has then been printed.
fn play(address: &str, plan: &[(ApiKey, i16)]) -> Vec<Option<Vec<Answer>>> {
    setup::warm_up(address, plan);
    let play_one = |&(api, version): &(ApiKey, i16)| {
        let mut session = Session::new(address, api, version);
        let scenario = scenarios::of(api)?;
        catch_unwind(AssertUnwindSafe(|| scenario(&mut session))).ok()?;
        Some(session.answers)
    };
    plan.iter().map(play_one).collect()
}

fn compare(
    api: ApiKey,
    version: i16,
    theirs: Option<Vec<Answer>>,
    ours: Option<Vec<Answer>>,
    findings: &mut Findings,
) {
    let mut find = |finding: String, version| findings.entry(finding).or_default().insert(version);
    let (Some(theirs), Some(ours)) = (&theirs, &ours) else {
        let broker = if ours.is_none() { "lastword" } else { "Kafka" };
        find(
            format!("{api:?}: no scenario ran to its end on {broker}"),
            version,
        );
        return;
    };
    if !ours.iter().any(|it| (it.api, it.version) == (api, version)) {
        find(format!("{api:?}: advertised, but not exercised"), version);
    }
    if !theirs
        .iter()
        .map(|it| &it.case)
        .eq(ours.iter().map(|it| &it.case))
    {
        find(
            format!("{api:?}: the scenario took different paths"),
            version,
        );
        return;
    }
    for (theirs, ours) in theirs.iter().zip(ours) {
        for difference in tree::differences("", Some(&theirs.tree), Some(&ours.tree)) {
            let tree::Difference {
                path,
                kafka,
                lastword,
            } = difference;
            let (api, case) = (ours.api, &ours.case);
            let finding = format!("{api:?} ({case}) {path}: Kafka {kafka}, lastword {lastword}");
            find(finding, ours.version);
        }
    }
}
