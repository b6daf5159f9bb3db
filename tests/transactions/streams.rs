//! Kafka Streams with `exactly_once_v2`, while first the broker and then the application is killed.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;

use crate::support::{Batch, Broker, Kafka, Process, kafka, rd, wait_until};
use crate::{jvm_turn, read_committed};

const PARTITIONS: i32 = 2;
const TOWNS: [&str; 3] = ["Bergen", "Lyon", "Porto"];

/// Writes the input, and keeps what the application should make of it.
struct Feed {
    producer: rd::Producer,
    rng: Rng,
    clicks: BTreeMap<String, u64>,
    users: BTreeMap<String, &'static str>,
}

impl Feed {
    fn set_user(&mut self, user: String, town: Option<&'static str>) {
        self.producer.send("users", &user, town);
        match town {
            Some(town) => self.users.insert(user, town),
            None => self.users.remove(&user),
        };
    }

    fn write_some(&mut self) {
        for _ in 0..10 {
            let page = format!("page{}", self.rng.u8(..8));
            self.producer.send("clicks", &page, Some(""));
            *self.clicks.entry(page).or_default() += 1;
            let (user, town) = (
                format!("user{}", self.rng.u8(..30)),
                TOWNS.get(self.rng.usize(..4)),
            );
            self.set_user(user, town.copied());
        }
        self.producer.flush();
    }

    /// Feeds the application until it has committed more, and is in the middle of a transaction.
    fn until_mid_transaction(&mut self, broker: &Broker, application: &mut Process) {
        let mut client = broker.client();
        let stable_before = client.fetch("click-counts", 0, 0).last_stable_offset;
        let mut progress = stable_before..stable_before;
        let mut looks = 0..;
        wait_until("the application to be in a transaction", || {
            assert!(application.is_running(), "the application died");
            // Slowly while it starts, so that the backlog stays small.
            if progress.end > stable_before || looks.next().is_some_and(|look| look % 10 == 0) {
                self.write_some();
            }
            let output = client.fetch("click-counts", 0, 0);
            progress = output.last_stable_offset..output.high_watermark;
            progress.start > stable_before
                && !progress.is_empty()
                && client.committed("counter", "users", 0).is_some()
        });
    }
}

/// Every committed count of each key, in order.
fn counts(broker: &Broker, topic: &str) -> BTreeMap<String, Vec<u64>> {
    let mut counts = BTreeMap::<_, Vec<_>>::new();
    for line in
        (0..PARTITIONS).flat_map(|partition| read_committed(&broker.address(), topic, partition))
    {
        let (key, count) = line.split_once('=').unwrap();
        counts
            .entry(key.to_owned())
            .or_default()
            .push(count.parse().unwrap());
    }
    counts
}

/// Waits until the application has committed all of `topic`. A marker may follow its last record.
fn wait_for_commit(broker: &Broker, application: &mut Process, topic: &str) {
    let mut client = broker.client();
    for partition in 0..PARTITIONS {
        wait_until(&format!("the application to commit all of {topic}"), || {
            assert!(application.is_running(), "the application died");
            let committed = client.committed("counter", topic, partition).unwrap_or(0);
            let rest = client.fetch(topic, partition, committed);
            let batches = Batch::parse_all(&rest.records.unwrap_or_default());
            rest.error_code == 0
                && batches
                    .iter()
                    .all(|batch| batch.control || batch.last_offset < committed)
        });
    }
}

#[test]
#[ignore = "needs Java"]
fn counts_stay_exact_and_deleted_keys_stay_deleted_through_kills() {
    let _turn = jvm_turn();
    let (kafka, mut broker) = (Kafka::version(kafka::CURRENT), Broker::start());
    for topic in ["clicks", "users", "click-counts", "town-counts"] {
        broker.client().create_topic(topic, PARTITIONS, &[]);
    }
    let (address, scratch) = (broker.address(), broker.scratch().to_owned());
    let start = |state: &str| {
        let mut java = kafka.java("tests/transactions/Counter.java");
        // RocksDB unpacks its library here, and a killed JVM leaves it behind.
        let home = scratch.join(state);
        fs::create_dir(&home).unwrap();
        Process::spawn(
            java.env("ROCKSDB_SHAREDLIB_DIR", &home)
                .arg(&address)
                .arg(&home),
        )
    };
    let producer = rd::Producer::new(
        &address,
        &[
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
        ],
    );
    let mut feed = Feed {
        producer,
        rng: Rng::with_seed(7),
        clicks: BTreeMap::new(),
        users: BTreeMap::new(),
    };
    // These are never written again, so only the changelog can bring them back.
    for (user, town) in [
        ("stays", Some("Lyon")),
        ("leaves", Some("Porto")),
        ("leaves", None),
    ] {
        feed.set_user(user.to_owned(), town);
    }

    let mut application = start("first");
    feed.until_mid_transaction(&broker, &mut application);
    broker.restart();
    feed.until_mid_transaction(&broker, &mut application);
    application.kill();

    // It cleans up to the transaction that the kill left open, and exits 1 if there is one.
    let compaction = broker.cli(&["compact", "counter-users-changelog"]);
    assert!(
        compaction.status.success() || compaction.stdout.contains("has been open since"),
        "{compaction:?}"
    );
    let changelog: Vec<_> = (0..PARTITIONS)
        .flat_map(|it| read_committed(&address, "counter-users-changelog", it))
        .collect();
    assert!(
        changelog.contains(&"leaves deleted".to_owned())
            && !changelog.contains(&"leaves=Porto".to_owned()),
        "{changelog:?}"
    );

    let mut application = start("second");
    feed.write_some();
    for topic in ["clicks", "users", "counter-towns-repartition"] {
        wait_for_commit(&broker, &mut application, topic);
    }
    let output = application.wait().success();
    check(&broker, &feed, &output);
}

fn check(broker: &Broker, feed: &Feed, output: &str) {
    for store in ["clicks", "users", "towns"] {
        assert!(output.contains(&format!("restored {store}")), "{output}");
    }
    let printed = output
        .lines()
        .filter_map(|line| line.strip_prefix("user ")?.split_once('='));
    let printed: BTreeMap<_, _> = printed
        .map(|(user, town)| (user.to_owned(), town))
        .collect();
    assert_eq!(printed, feed.users);

    let each_once = feed
        .clicks
        .iter()
        .map(|(page, total)| (page.clone(), (1..=*total).collect()));
    assert_eq!(counts(broker, "click-counts"), each_once.collect());
    let towns = counts(broker, "town-counts");
    for town in TOWNS {
        let people = feed.users.values().filter(|home| **home == town).count();
        assert_eq!(towns[town].last(), Some(&(people as u64)), "{town}");
    }
}
