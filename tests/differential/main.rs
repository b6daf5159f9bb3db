//! Sends the same requests to Apache Kafka and to lastword, and compares the answers field by field.
//!
//! Each API that lastword advertises has a scenario, which runs once for each advertised version,
//! and another in `scenarios/rights`, which runs for several users as well. A difference fails the
//! test unless `allowed.rs` lists it, and that list is kept in step with `docs/compatibility.md`.
//!
//! `DIFFERENTIAL_APIS=Fetch,JoinGroup` runs only those scenarios. With `--nocapture`, the allowed
//! differences are printed too.

mod allowed;
mod guarded;
#[path = "../admin/message.rs"]
mod message;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../groups/monitor.rs"]
mod monitor;
mod plan;
mod report;
#[path = "../admin/requests.rs"]
mod requests;
mod scenarios;
mod session;
mod setup;
#[path = "../support/mod.rs"]
mod support;
mod tree;
mod users;

use plan::{advertised, on_both};
use support::{Broker, Kafka, kafka};

/// Kafka would otherwise compute assignments in the background, at a moment that no test can know.
const KAFKA_SETTINGS: [&str; 2] = [
    "group.consumer.assignment.interval.ms=0",
    "group.consumer.assignor.offload.enable=false",
];

#[test]
#[ignore = "needs Java"]
fn every_advertised_api_answers_as_kafka_does() {
    // Kafka has to be given these, and reports that it was.
    let mut lastword = Broker::with(&["node.id=1"]);
    lastword.set(
        "advertised.listeners",
        format!("PLAINTEXT://{}", lastword.address()),
    );
    lastword.restart();
    let kafka = Kafka::version(kafka::CURRENT).start_broker(&KAFKA_SETTINGS);
    let plan = plan::chosen(&lastword);

    let outcomes = on_both(kafka.address(), lastword.address(), |address| {
        setup::warm_up(&address);
        Vec::from_iter(plan.iter().map(|run| {
            let scenario = scenarios::of(run.api)?;
            run.play(&address, |session| {
                scenario(session);
                scenarios::offsets_topic::ask(run.api, session);
            })
        }))
    });
    // Their logs would bury the report.
    drop((kafka, lastword));
    report::assert_alike(&plan, outcomes, allowed::ALWAYS);
}

#[test]
fn every_advertised_api_has_a_scenario_with_and_without_acls() {
    let mut missing = advertised(&Broker::start());
    missing.retain(|run| {
        scenarios::of(run.api).is_none() || scenarios::rights::of(run.api, run.version).is_none()
    });
    assert!(missing.is_empty(), "{missing:?}");
}
