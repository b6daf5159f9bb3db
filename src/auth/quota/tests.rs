//! Precedence, sharing and pacing, on a clock that the test moves.

use std::sync::Arc;
use std::time::Duration;

use super::Quota::{Fetch, Produce, Request};
use super::*;
use crate::broker::Broker;
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::sim::SimFs;

async fn start(disk: &SimFs) -> Arc<Broker> {
    let config = Config::with(&[("log.dirs", "/data"), ("log.disk.reserve.bytes", "0")]);
    let started = Broker::start(config, Arc::new(disk.clone()), Clock::manual(0));
    started.await.unwrap()
}

/// An entity is written as two names, with `*` for the default and `-` for none.
async fn set(broker: &Broker, entity: (&str, &str), quota: Quota, limit: Option<f64>) {
    let [user, client_id] = [entity.0, entity.1].map(|name| match name {
        "*" => Name::Default,
        "-" => Name::Absent,
        name => Name::Given(name.to_owned()),
    });
    let change = QuotaChange {
        entity: Entity { user, client_id },
        quota,
        limit,
    };
    broker.quotas.alter(vec![change]).await.unwrap();
}

fn connect(broker: &Broker, user: &str, client_id: &str) -> Throttle {
    let mut throttle = Throttle::new(Arc::clone(&broker.quotas));
    throttle.refresh(user, client_id);
    throttle
}

#[tokio::test]
async fn the_most_specific_limit_applies_in_kafkas_order_even_after_a_restart() {
    let levels = [
        ("al", "app"),
        ("al", "*"),
        ("al", "-"),
        ("*", "app"),
        ("*", "*"),
        ("*", "-"),
        ("-", "app"),
        ("-", "*"),
    ];
    let disk = SimFs::new(1);
    let broker = start(&disk).await;
    for (limit, entity) in (1..).zip(levels) {
        set(&broker, entity, Produce, Some(f64::from(1000 * limit))).await;
    }
    broker.shutdown().await;
    let broker = start(&disk).await;
    let mut throttle = connect(&broker, "al", "app");
    for (limit, entity) in (1..).zip(levels) {
        assert_eq!(throttle.burst(Produce), Some(1000 * limit), "{entity:?}");
        assert_eq!(throttle.burst(Fetch), None);
        set(&broker, entity, Produce, None).await;
        throttle.refresh("al", "app");
    }
    assert_eq!(throttle.burst(Produce), None);
}

#[tokio::test]
async fn clients_share_a_limit_as_far_as_its_entity_does_not_tell_them_apart() {
    for (entity, sharing) in [
        (("*", "*"), [true, false, false]),
        (("*", "-"), [true, true, false]),
        (("-", "*"), [true, false, true]),
    ] {
        let broker = start(&SimFs::new(1)).await;
        set(&broker, entity, Produce, Some(1000.0)).await;
        assert_eq!(connect(&broker, "al", "app").charge(Produce, 5000), 4000);
        // The debt outlasts its connection, and a sweep.
        broker.clock.advance(Duration::from_secs(2));
        let others = [("al", "app"), ("al", "other"), ("bo", "app")];
        let waits = others.map(|(user, id)| connect(&broker, user, id).charge(Produce, 0));
        assert_eq!(waits, sharing.map(|it| 2000 * i32::from(it)), "{entity:?}");
    }
}

#[tokio::test]
async fn a_client_that_waits_as_it_is_told_gets_its_rate_and_one_burst() {
    let broker = start(&SimFs::new(1)).await;
    set(&broker, ("al", "-"), Fetch, Some(100_000.0)).await;
    let throttle = connect(&broker, "al", "");
    broker.clock.advance(Duration::from_hours(1));
    let (began_ms, mut bytes) = (broker.clock.liveness_ms(), 0);
    for size in [1, 70, 3000, 250_000].into_iter().cycle().take(400) {
        let wait_ms = throttle.charge(Fetch, size).unsigned_abs();
        broker.clock.advance(Duration::from_millis(wait_ms.into()));
        bytes += size as i64;
    }
    let due = 100 * (broker.clock.liveness_ms() - began_ms) + 100_000;
    assert!((due..due + 100).contains(&bytes), "{bytes} of {due}");
}

#[tokio::test]
async fn one_slow_request_costs_a_window_at_most_and_a_raised_limit_shortens_a_debt() {
    let broker = start(&SimFs::new(1)).await;
    set(&broker, ("al", "-"), Request, Some(1.0)).await;
    set(&broker, ("al", "-"), Produce, Some(1.0)).await;
    let mut throttle = connect(&broker, "al", "");
    assert_eq!(throttle.charge(Request, 15_000), 500);
    assert_eq!(throttle.charge(Request, 60_000_000), 1000);
    assert_eq!(throttle.charge(Produce, 3000), 2_999_000);
    set(&broker, ("al", "-"), Produce, Some(1000.0)).await;
    throttle.refresh("al", "");
    assert_eq!(throttle.charge(Produce, 0), 2000);
}
