//! Two brokers take turns on one bucket, and each kill loses the disk. The clients know both
//! addresses, and nobody tells them which one serves.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::crew::Crew;
use crate::history::History;
use crate::java::Java;
use crate::readers::{self, Group};
use crate::support::s3::{self, S3};
use crate::support::{Broker, kafka, wait_for, wait_until};
use crate::{PARTITIONS, Site, assert_clean, create_compacted, print_spread, soak, usage, writers};

/// A compacted topic. The writers' values cannot be looked for in the bucket: most are compressed,
/// and `EVENTS` keeps them all.
const SECRETS: &str = "secrets";
const SECRET: &str = "a value that must leave the bucket";
const LIBRDKAFKA: &[(&str, &str)] = &[
    // Its own default, which other tests shorten.
    ("reconnect.backoff.max.ms", "10000"),
    // As the docs advise. The default is 5 minutes.
    ("metadata.recovery.rebootstrap.trigger.ms", "10000"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    /// The owner dies, and the other is started with `--take-over`.
    TakeOver,
    /// The owner dies while the other stands by.
    Standby,
    /// The other is started with `--take-over` while the owner is at work, and fences it.
    Fence,
}

const WAYS: [Way; 3] = [Way::TakeOver, Way::Standby, Way::Fence];

struct Pair {
    /// The owner is first.
    brokers: [Broker; 2],
    addresses: String,
    current_java: Java,
    old_java: Java,
    s3: S3,
    /// The keys of objects that were read and lack `SECRET`.
    harmless: HashSet<String>,
    /// How long each took, until the successor served.
    takeovers: Vec<(Way, Duration)>,
}

impl Pair {
    fn start() -> Pair {
        let s3 = S3::start();
        let broker = || s3::broker(&s3.address(), "soak").set("bucket.standby.timeout.ms", 1000);
        let brokers = [broker().start(), broker().build()];
        create_compacted(&brokers[0], SECRETS, 1);
        let addresses = brokers.each_ref().map(Broker::address).join(",");
        let servers = ("bootstrap.servers", addresses.as_str());
        // The default since Kafka 4.0. Without it, a client tries only the address that it last used.
        let rebootstrap = ("metadata.recovery.strategy", "rebootstrap");
        Pair {
            current_java: Java::start(kafka::CURRENT, &[servers]),
            old_java: Java::start(kafka::OLD, &[servers, rebootstrap]),
            brokers,
            addresses,
            s3,
            harmless: HashSet::new(),
            takeovers: Vec::new(),
        }
    }

    /// Reads each object once, or it would never catch up with the writers. Only the head changes.
    fn bucket_holds_secret(&mut self) -> bool {
        wait_for("a listing whose objects are all there", || {
            let mut is_whole = true;
            for key in self.s3.list("") {
                if self.harmless.contains(&key) && !key.ends_with("/head") {
                    continue;
                }
                match self.s3.get(&key) {
                    Some(bytes) if memchr::memmem::find(&bytes, SECRET.as_bytes()).is_some() => {
                        return Some(true);
                    }
                    Some(_) => _ = self.harmless.insert(key),
                    // Its bytes may have moved to one that the listing lacks.
                    None => is_whole = false,
                }
            }
            is_whole.then_some(false)
        })
    }
}

impl Site for Pair {
    fn serving(&mut self) -> &mut Broker {
        &mut self.brokers[0]
    }

    fn start_writers(&mut self, crew: &mut Crew, random: &mut Rng) -> Vec<Arc<History>> {
        let mut histories = writers::start(crew, &self.addresses, LIBRDKAFKA, random);
        histories.extend(self.current_java.start_writers(crew, random));
        histories.extend(self.old_java.start_writers(crew, random));
        histories
    }

    /// Each group has one member, since a second would cover for one that has not followed.
    fn start_readers(&mut self, crew: &mut Crew) -> Vec<Arc<Group>> {
        let mut groups = readers::start(crew, &self.addresses, LIBRDKAFKA, 1);
        groups.extend([
            self.current_java.start_group(crew, "classic"),
            self.current_java.start_group(crew, "consumer"),
            self.old_java.start_group(crew, "classic"),
        ]);
        groups
    }

    fn kill_after(&mut self, delay: Duration) {
        let turn = self.takeovers.len();
        let (way, key) = (WAYS[turn % WAYS.len()], turn.to_string());

        // The kill comes before this erasure, during it or soon after it.
        self.serving().client().put(SECRETS, &key, SECRET);
        assert!(self.bucket_holds_secret(), "acked, and not copied");
        self.serving().client().delete(SECRETS, &key);

        let [owner, successor] = &mut self.brokers;
        if way == Way::Standby {
            successor.spawn(&["--standby"]);
            successor.wait_for_log("standing by");
        }
        sleep(delay);
        let start = Instant::now();
        if way != Way::Fence {
            owner.lose_disk();
        }
        if way != Way::Standby {
            successor.spawn(&["--take-over"]);
        }
        successor.wait_until_ready();
        self.takeovers.push((way, start.elapsed()));
        if way == Way::Fence {
            owner.process().wait().failure();
            owner.lose_disk();
        }
        self.brokers.reverse();
    }

    fn check(&mut self) {
        wait_until("the erased value to leave the bucket", || {
            !self.bucket_holds_secret()
        });
        let (turn, objects) = (self.takeovers.len(), self.s3.list("").len());
        println!("takeover {turn}: {objects} objects in the bucket");
    }
}

#[test]
#[ignore = "needs MinIO and Java"]
fn nothing_is_lost_repeated_or_left_in_the_bucket_through_many_lost_disks() {
    let mut pair = Pair::start();
    let samples = soak(&mut pair, "SOAK_TAKEOVERS");
    for way in WAYS {
        let times = pair.takeovers.iter().filter(|it| it.0 == way);
        let times = times.map(|it| it.1).collect();
        print_spread(&format!("{way:?} led to a ready broker"), times);
    }
    for broker in &pair.brokers {
        assert_clean(&broker.log());
    }
    assert!(pair.s3.holding(SECRET).is_empty());
    // A takeover begins a new segment in each partition, and nothing merges those of `EVENTS`.
    usage::assert_flat(&samples, PARTITIONS as usize);
}
