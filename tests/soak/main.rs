//! Writers, groups and the cleaner at work while the broker is killed again and again.
//!
//! `SOAK_KILLS` sets the length of the run. `SOAK_SEED` repeats the writes and pauses of an earlier
//! one, though not the scheduler's part in it.

#[path = "../support/mod.rs"]
mod support;

mod checker;
mod crew;
mod history;
mod raw_writer;
mod readers;
mod usage;
mod writers;

use std::env;
use std::thread::sleep;
use std::time::Duration;

use crew::Crew;
use fastrand::Rng;
use support::Broker;
use usage::Usage;

/// Every change goes to both topics. This one keeps them all.
const EVENTS: &str = "events";
/// This one is compacted.
const STATE: &str = "state";
const PARTITIONS: i32 = 2;
/// How long `STATE` keeps tombstones.
const RETENTION: Duration = Duration::from_secs(1);

fn from_environment(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some(
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number, not {text:?}")),
    )
}

#[test]
fn nothing_is_lost_repeated_or_brought_back_through_many_kills() {
    let kills = from_environment("SOAK_KILLS").unwrap_or(3);
    let seed = from_environment("SOAK_SEED").unwrap_or(1);
    println!("SOAK_KILLS={kills} SOAK_SEED={seed}");
    let mut random = Rng::with_seed(seed);

    let mut broker = Broker::start();
    let retention = RETENTION.as_millis().to_string();
    let compacted = [
        ("cleanup.policy", "compact"),
        ("delete.retention.ms", &retention),
    ];
    broker.client().create_topic(EVENTS, PARTITIONS, &[]);
    broker.client().create_topic(STATE, PARTITIONS, &compacted);

    let mut crew = Crew::default();
    let histories = writers::start(&mut crew, &broker, &mut random);
    let groups = readers::start(&mut crew, &broker);
    crew.wait_for_progress();

    let mut usage = Vec::new();
    for _ in 0..kills {
        // Often longer than the retention, since nothing is purged that soon after a start.
        sleep(RETENTION.mul_f64(1.5 * random.f64()));
        broker.restart();
        crew.wait_for_progress();
        let _paused = crew.pause();
        usage.push(Usage::of(&mut broker));
        checker::check_topics(&broker, &histories);
        groups.iter().for_each(|group| group.check_offsets(&broker));
    }

    let paused = crew.pause();
    checker::check_topics(&broker, &histories);
    checker::wait_until_compacted(&broker, &histories);
    groups
        .iter()
        .for_each(|group| group.check_deliveries(&histories));
    crew.stop();
    drop(paused);
    crew.join();

    usage::assert_flat(&usage);
    assert!(broker.stop().success());
    let log = broker.log();
    assert!(!log.contains("ERROR") && !log.contains("panicked"), "{log}");
}
