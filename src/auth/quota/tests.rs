//! Precedence, sharing and pacing, on a clock that the test moves.

use std::sync::Arc;
use std::time::Duration;

use super::Quota::{Fetch, Produce, Request};
use super::*;
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::sim::SimFs;
use crate::store::Store;

/// The quotas of a broker, and their store.
struct Rig {
    quotas: Arc<Quotas>,
    store: Arc<Store>,
    clock: Clock,
}

fn start(disk: &SimFs) -> Rig {
    let config = Config::with(&[("log.dirs", "/data"), ("log.disk.reserve.bytes", "0")]);
    let clock = Clock::manual(0);
    let store = Store::open(Arc::new(disk.clone()), clock.clone(), &config.storage).unwrap();
    let quotas = Quotas::open(&store, &config.access).unwrap();
    Rig {
        quotas,
        store,
        clock,
    }
}

/// An entity is written as two names, with `*` for the default and `-` for none.
async fn set(rig: &Rig, entity: (&str, &str), quota: Quota, limit: Option<f64>) {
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
    rig.quotas.alter(vec![change]).await.unwrap();
}

fn connect(rig: &Rig, user: &str, client_id: &str) -> Throttle {
    let mut throttle = Throttle::new(Arc::clone(&rig.quotas));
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
    let rig = start(&disk);
    for (limit, entity) in (1..).zip(levels) {
        set(&rig, entity, Produce, Some(f64::from(1000 * limit))).await;
    }
    rig.store.shutdown().await;
    let rig = start(&disk);
    let mut throttle = connect(&rig, "al", "app");
    for (limit, entity) in (1..).zip(levels) {
        assert_eq!(throttle.ration(Produce), Some(1000 * limit), "{entity:?}");
        assert_eq!(throttle.ration(Fetch), None);
        set(&rig, entity, Produce, None).await;
        throttle.refresh("al", "app");
    }
    assert_eq!(throttle.ration(Produce), None);
}

#[tokio::test]
async fn clients_share_a_limit_as_far_as_its_entity_does_not_tell_them_apart() {
    for (entity, sharing) in [
        (("*", "*"), [true, false, false]),
        (("*", "-"), [true, true, false]),
        (("-", "*"), [true, false, true]),
    ] {
        let rig = start(&SimFs::new(1));
        set(&rig, entity, Produce, Some(1000.0)).await;
        assert_eq!(connect(&rig, "al", "app").charge(Produce, 5000), 4000);
        // The debt outlasts its connection, and a sweep.
        rig.clock.advance(Duration::from_secs(2));
        let others = [("al", "app"), ("al", "other"), ("bo", "app")];
        let waits = others.map(|(user, id)| connect(&rig, user, id).charge(Produce, 0));
        assert_eq!(waits, sharing.map(|it| 2000 * i32::from(it)), "{entity:?}");
    }
}

#[tokio::test]
async fn a_client_that_waits_as_it_is_told_gets_its_rate_and_one_burst() {
    let rig = start(&SimFs::new(1));
    set(&rig, ("al", "-"), Fetch, Some(100_000.0)).await;
    let throttle = connect(&rig, "al", "");
    rig.clock.advance(Duration::from_hours(1));
    let (began_ms, mut bytes) = (rig.clock.liveness_ms(), 0);
    for size in [1, 70, 3000, 250_000].into_iter().cycle().take(400) {
        let wait_ms = throttle.charge(Fetch, size).unsigned_abs();
        rig.clock.advance(Duration::from_millis(wait_ms.into()));
        bytes += size as i64;
    }
    let due = 100 * (rig.clock.liveness_ms() - began_ms) + 100_000;
    assert!((due..due + 100).contains(&bytes), "{bytes} of {due}");
}

#[tokio::test]
async fn fifty_consumers_on_one_account_wait_seconds_and_not_fifty() {
    let rig = start(&SimFs::new(1));
    set(&rig, ("al", "-"), Fetch, Some(1e6)).await;
    let fetch = |it: Throttle| it.charge(Fetch, it.ration(Fetch).unwrap());
    let waits = (0..50).map(|_| fetch(connect(&rig, "al", "")));
    assert!((1000..6000).contains(&waits.max().unwrap()));
}

#[tokio::test]
async fn one_slow_request_costs_a_window_at_most_and_a_raised_limit_shortens_a_debt() {
    let rig = start(&SimFs::new(1));
    set(&rig, ("al", "-"), Request, Some(1.0)).await;
    set(&rig, ("al", "-"), Produce, Some(1.0)).await;
    let mut throttle = connect(&rig, "al", "");
    assert_eq!(throttle.charge(Request, 15_000), 500);
    assert_eq!(throttle.charge(Request, 60_000_000), 1000);
    assert_eq!(throttle.charge(Produce, 3000), 2_999_000);
    set(&rig, ("al", "-"), Produce, Some(1000.0)).await;
    throttle.refresh("al", "");
    assert_eq!(throttle.charge(Produce, 0), 2000);
}
