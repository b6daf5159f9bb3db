//! Which scenarios run, and running them on both brokers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, thread};

use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};

use crate::session::{Answer, Session};
use crate::support::Broker;

/// Whoever has not logged in.
const ANONYMOUS: &str = "ANONYMOUS";

/// One scenario at one version, for one user.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub api: ApiKey,
    pub version: i16,
    pub user: &'static str,
}

/// The answers of a run, or `None` if it broke off. Its panic has then been printed.
pub type Outcome = Option<Vec<Answer>>;

impl Run {
    pub fn play(&self, address: &str, scenario: impl FnOnce(&mut Session)) -> Outcome {
        let Run { api, version, user } = self;
        // Users' rights are for names that begin with `open`.
        let mut session =
            Session::new(address, *version, format!("open-{api:?}-{version}-{user}."));
        catch_unwind(AssertUnwindSafe(|| scenario(&mut session))).ok()?;
        Some(session.answers)
    }
}

/// Every API and version that lastword offers.
pub fn advertised(lastword: &Broker) -> Vec<Run> {
    let response = lastword.client().call(0, &ApiVersionsRequest::default());
    let runs = response.api_keys.iter().flat_map(|row| {
        (row.min_version..=row.max_version).map(|version| Run {
            api: ApiKey::try_from(row.api_key).unwrap(),
            version,
            user: ANONYMOUS,
        })
    });
    runs.collect()
}

/// The APIs that the developer has asked for, if not all.
pub fn only() -> Option<String> {
    env::var("DIFFERENTIAL_APIS").ok()
}

pub fn chosen(lastword: &Broker) -> Vec<Run> {
    let mut plan = advertised(lastword);
    if let Some(only) = only() {
        plan.retain(|run| only.split(',').any(|it| it == format!("{:?}", run.api)));
    }
    assert!(!plan.is_empty(), "no such API is advertised");
    plan
}

/// Plays on Kafka and on lastword at the same time.
pub fn on_both<B: Send, T: Send>(kafka: B, lastword: B, play: impl Fn(B) -> T + Sync) -> [T; 2] {
    thread::scope(|scope| {
        let theirs = scope.spawn(|| play(kafka));
        let ours = play(lastword);
        [theirs.join().unwrap(), ours]
    })
}
