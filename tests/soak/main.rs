//! Writers, groups and the cleaner at work while the broker is killed again and again.
//!
//! `SOAK_KILLS` sets the length of the run, and `SOAK_TAKEOVERS` that of the run on a bucket, where
//! each kill loses the disk too. `SOAK_SEED` repeats the writes and pauses of an earlier run, though
//! not the scheduler's part in it.

#[path = "../support/mod.rs"]
mod support;

mod checker;
mod crew;
mod history;
#[cfg(feature = "s3")]
mod java;
mod raw_writer;
mod readers;
#[cfg(feature = "s3")]
mod takeover;
mod usage;
mod writers;

use std::env;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use crew::Crew;
use fastrand::Rng;
use history::History;
use readers::Group;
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

/// The broker, or the brokers that take turns.
trait Site {
    fn serving(&mut self) -> &mut Broker;

    fn start_writers(&mut self, crew: &mut Crew, random: &mut Rng) -> Vec<Arc<History>>;

    fn start_readers(&mut self, crew: &mut Crew) -> Vec<Arc<Group>>;

    /// Kills the broker after `delay`, and returns once one serves again.
    fn kill_after(&mut self, delay: Duration);

    /// Checks of its own, after each kill and with the writers paused.
    fn check(&mut self) {}
}

impl Site for Broker {
    fn serving(&mut self) -> &mut Broker {
        self
    }

    fn start_writers(&mut self, crew: &mut Crew, random: &mut Rng) -> Vec<Arc<History>> {
        writers::start(crew, &self.address(), &[], random)
    }

    fn start_readers(&mut self, crew: &mut Crew) -> Vec<Arc<Group>> {
        readers::start(crew, &self.address(), &[], 2)
    }

    fn kill_after(&mut self, delay: Duration) {
        sleep(delay);
        self.restart();
    }
}

fn create_compacted(broker: &Broker, topic: &str, partitions: i32) {
    let retention = RETENTION.as_millis().to_string();
    let compacted = [
        ("cleanup.policy", "compact"),
        ("delete.retention.ms", &retention),
    ];
    broker.client().create_topic(topic, partitions, &compacted);
}

/// Makes as many kills as the variable `length` says, and stops the last broker.
fn soak(site: &mut impl Site, length: &str) -> Vec<Usage> {
    let kills = from_environment(length).unwrap_or(3);
    let seed = from_environment("SOAK_SEED").unwrap_or(1);
    println!("{length}={kills} SOAK_SEED={seed}");
    let mut random = Rng::with_seed(seed);

    let broker = site.serving();
    broker.client().create_topic(EVENTS, PARTITIONS, &[]);
    create_compacted(broker, STATE, PARTITIONS);

    let mut crew = Crew::default();
    let histories = site.start_writers(&mut crew, &mut random);
    let groups = site.start_readers(&mut crew);
    crew.wait_for_progress();

    let (mut usage, mut delays) = (Vec::new(), Vec::new());
    for _ in 0..kills {
        // Often longer than the retention, since nothing is purged that soon after a start.
        site.kill_after(RETENTION.mul_f64(1.5 * random.f64()));
        // At once, since the groups' next commits would cover up a lost one.
        let broker = site.serving();
        groups.iter().for_each(|group| group.check_offsets(broker));
        delays.push(crew.wait_for_progress());
        let _paused = crew.pause();
        usage.push(Usage::of(broker));
        checker::check_topics(broker, &histories);
        groups.iter().for_each(|group| group.check_offsets(broker));
        site.check();
    }

    let broker = site.serving();
    let paused = crew.pause();
    checker::check_topics(broker, &histories);
    checker::wait_until_compacted(broker, &histories);
    groups
        .iter()
        .for_each(|group| group.check_deliveries(&histories));
    crew.stop();
    drop(paused);
    crew.join();

    for (index, name) in crew.names().enumerate() {
        let delays = delays.iter().map(|all| all[index]).collect();
        print_spread(&format!("{name} got on"), delays);
    }
    assert!(broker.stop().success());
    usage
}

fn print_spread(what: &str, mut times: Vec<Duration>) {
    times.sort();
    if let Some(most) = times.last() {
        let (median, count) = (times[times.len() / 2], times.len());
        println!("{what} {count} times: median {median:.1?}, at most {most:.1?}");
    }
}

#[track_caller]
fn assert_clean(log: &str) {
    assert!(!log.contains("ERROR") && !log.contains("panicked"), "{log}");
}

#[test]
fn nothing_is_lost_repeated_or_brought_back_through_many_kills() {
    let mut broker = Broker::start();
    usage::assert_flat(&soak(&mut broker, "SOAK_KILLS"), 0);
    assert_clean(&broker.log());
}
