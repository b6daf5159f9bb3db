//! What must hold whichever broker is the source.

use kafka_protocol::messages::FindCoordinatorRequest;
use rdkafka::consumer::Consumer;
use rdkafka::producer::Producer as _;

use crate::support::{BatchBuilder, Client, Codec, PATIENCE, Record, rd, wait_until};
use crate::target::{Target, own_settings};

/// The settings that every source has.
pub const SETTINGS: [&str; 2] = ["log.retention.hours=-1", "log.cleaner.backoff.ms=50"];
pub const COMPACT: (&str, &str) = ("cleanup.policy", "compact");
/// With these, Kafka compacts all but a topic's last write, and soon purges its tombstones.
const EAGER: [(&str, &str); 4] = [
    COMPACT,
    ("segment.ms", "1"),
    ("min.cleanable.dirty.ratio", "0"),
    ("delete.retention.ms", "100"),
];

pub struct Source<'a> {
    pub address: String,
    /// Has the broker compact a topic, if writes do not.
    pub prod: &'a dyn Fn(&str),
}

impl Source<'_> {
    /// Kafka serves a topic a little after it says that it has made it.
    pub fn create(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) -> Client {
        let mut client = Client::connect(&self.address);
        client.create_topic(topic, partitions, settings);
        wait_until("the topic", || {
            (0..partitions).all(|it| client.fetch(topic, it, 0).error_code == 0)
        });
        client
    }

    /// Writes until the source has no record left of which `is_doomed` holds.
    fn clean(&self, topic: &str, is_doomed: impl Fn(&Record) -> bool) {
        let mut client = Client::connect(&self.address);
        wait_until("the source to compact", || {
            client.put(topic, "tick", "tock");
            (self.prod)(topic);
            !client.read_all(topic, 0).iter().any(&is_doomed)
        });
    }

    /// Freezes the topic, and returns once no pass that had begun can still change it.
    fn stop_cleaning(&self, topic: &str) {
        let mut client = Client::connect(&self.address);
        client.alter_topic(topic, &[("min.compaction.lag.ms", "3600000")]);
        (self.prod)(topic);
    }
}

pub fn transactional(address: &str, id: &str) -> rd::Producer {
    let producer = rd::Producer::new(address, &[("transactional.id", id)]);
    producer.0.init_transactions(PATIENCE).unwrap();
    producer
}

/// Leaves the transaction open.
pub fn begin(producer: &rd::Producer, topic: &str, records: &[(&str, Option<&str>)]) {
    producer.0.begin_transaction().unwrap();
    for &(key, value) in records {
        producer.send(topic, key, value);
    }
    producer.flush();
}

/// Waits for the markers, which Kafka writes after it has answered.
pub fn settle(client: &mut Client, topic: &str) {
    wait_until("the markers", || {
        let found = client.fetch(topic, 0, 0);
        found.last_stable_offset == found.high_watermark
    });
}

pub fn records_settings_and_groups_are_copied(source: &Source) {
    let mut client = source.create("holes", 1, &EAGER);
    for number in 0..50 {
        let batch = BatchBuilder::new()
            .put("hot", "a")
            .put(format!("cold{number}"), "b")
            .put("hot", "c");
        client.produce(
            "holes",
            0,
            batch.codec(Codec::ALL[number % Codec::ALL.len()]).build(),
        );
    }
    source.clean("holes", |it| {
        it.key.as_deref() == Some(b"hot") && it.offset < 149
    });
    source.stop_cleaning("holes");

    let mut client = source.create("events", 3, &[("message.timestamp.type", "LogAppendTime")]);
    let odd = BatchBuilder::new()
        .record(None, Some(&[0, 255]))
        .header("h", None)
        .header("h", Some(b""));
    for partition in [0, 0, 0, 1] {
        client.produce(
            "events",
            partition,
            odd.clone().put("k", vec![7; 900_000]).build(),
        );
    }
    client.delete_records("events", 3);

    source.create("paid", 1, &[COMPACT, ("flush.messages", "1000")]);
    let [one, other] = ["one", "other"].map(|id| transactional(&source.address, id));
    begin(&one, "paid", &[("ann", Some("1")), ("bob", Some("2"))]);
    begin(&other, "paid", &[("ann", None), ("eve", Some("3"))]);
    one.0.commit_transaction(PATIENCE).unwrap();
    other.0.abort_transaction(PATIENCE).unwrap();
    settle(&mut client, "paid");

    let mut commit = <Client>::commit_request("readers", "holes", 0, 100);
    commit.topics[0].partitions[0].committed_leader_epoch = 7;
    commit.topics[0].partitions[0].committed_metadata = Some("noted".into());
    wait_until("the coordinator", || {
        client.call(
            3,
            &FindCoordinatorRequest::default().with_key("readers".into()),
        );
        client.call(8, &commit).topics[0].partitions[0].error_code == 0
    });

    let mut target = Target::of(&source.address);
    let report = target.import(&["--final", "--topics", "holes,events,pa.*"]);
    assert_eq!(report["groups"], serde_json::json!(["readers"]));
    let mut ours = target.serve();
    for (topic, partitions) in [("events", 3), ("paid", 1)] {
        target.assert_same(topic, partitions);
    }
    // The source may still have compacted its last few writes.
    let first =
        |client: &mut Client| Vec::from_iter(client.read_all("holes", 0).into_iter().take(51));
    assert_eq!(first(&mut ours), first(&mut client));
    assert_eq!(first(&mut ours)[50].offset, 149);
    for topic in ["holes", "events", "paid"] {
        assert_eq!(ours.end_offset(topic, 0), client.end_offset(topic, 0));
    }
    assert_eq!(ours.fetch("events", 0, 3).log_start_offset, 3);
    assert_eq!(
        own_settings(&mut ours, "paid"),
        ["cleanup.policy=compact", "retention.ms=-1"]
    );

    let consumer = rd::subscribe(&target.broker.address(), "readers", "holes", &[]);
    assert_eq!(rd::take(&consumer, 1)[0].offset, 100);
    let committed = consumer.committed(PATIENCE).unwrap();
    assert_eq!(committed.elements()[0].metadata(), "noted");
    let theirs = ours
        .read_batches("paid", 0)
        .into_iter()
        .map(|it| it.producer_id)
        .max();
    assert!(Some(ours.init_producer().0) > theirs);
}

pub fn a_purged_tombstone_is_noticed(source: &Source) {
    let mut client = source.create("users", 1, &EAGER);
    for key in ["ann", "bob", "eve"] {
        client.put("users", key, "1");
    }
    let (mut target, only) = (Target::of(&source.address), ["--topics", "users"]);
    target.import(&only);

    // These leave holes too, but none that hides a delete of what the copy has.
    let old = client.put("users", "ann", "2");
    client.put("users", "ann", "3");
    client.put("users", "guest", "1");
    client.delete("users", "guest");
    source.clean("users", |it| {
        it.offset == old || it.key.as_deref() == Some(b"guest")
    });
    target.import(&only);

    client.delete("users", "bob");
    source.clean("users", |it| it.key.as_deref() == Some(b"bob"));
    for _still in 0..2 {
        let refusal = target.try_import(&only).failure();
        assert!(
            refusal.contains("users") && refusal.contains("offset 1: the source has deleted"),
            "{refusal}"
        );
        target.assert_cannot_serve("users");
    }
    target.import(&["--topics", "users", "--drop", "users"]);
    let mut table = target.serve().contents("users");
    table.retain(|it| it != "tick=tock");
    assert_eq!(table, ["eve=1", "ann=3"]);
}

pub fn a_topic_that_was_made_again_is_refused(source: &Source) {
    source.create("again", 1, &[]).put("again", "k", "old");
    let (mut target, only) = (Target::of(&source.address), ["--topics", "again"]);
    target.import(&only);
    let mut client = Client::connect(&source.address);
    assert_eq!(client.delete_topic("again"), 0);
    wait_until("the deletion", || {
        client.fetch("again", 0, 0).error_code != 0
    });
    source.create("again", 1, &[]);
    client.put("again", "k", "new");
    client.put("again", "k", "newer");

    let refusal = target.try_import(&only).failure();
    assert!(
        refusal.contains("again") && refusal.contains("deleted and made again"),
        "{refusal}"
    );
    assert_eq!(target.serve().contents("again"), ["k=old"]);
    target.import(&["--topics", "again", "--drop", "again"]);
    assert_eq!(target.serve().contents("again"), ["k=new", "k=newer"]);
}

pub fn open_transactions_end_as_they_do_in_the_source(source: &Source) {
    let mut client = source.create("orders", 1, &[]);
    let [kept, dropped] = ["kept", "dropped"].map(|id| transactional(&source.address, id));
    begin(&kept, "orders", &[("kept", Some("1"))]);
    begin(&dropped, "orders", &[("dropped", Some("1"))]);
    client.put("orders", "plain", "1");
    let (mut target, mut trial) = (Target::of(&source.address), Target::of(&source.address));
    let last = ["--topics", "orders", "--final"];
    let unfinished = target.try_import(&last).failure();
    assert!(
        unfinished.contains("a transaction is open in orders-0 since offset 0"),
        "{unfinished}"
    );

    // A copy that is served too early must neither hang nor show them.
    trial.import(&last[..2]);
    for _restart in 0..2 {
        assert_eq!(trial.serve().end_offset("orders", 0), 5);
        let seen = rd::read_all(
            &trial.broker.address(),
            "orders",
            0,
            &[("isolation.level", "read_committed")],
        );
        assert_eq!(
            Vec::from_iter(seen.iter().map(Record::to_string)),
            ["plain=1"]
        );
    }

    kept.0.commit_transaction(PATIENCE).unwrap();
    dropped.0.abort_transaction(PATIENCE).unwrap();
    settle(&mut client, "orders");
    target.import(&last);
    target.serve();
    target.assert_same("orders", 1);
    assert!(
        trial
            .try_import(&last)
            .failure()
            .contains("has aborted the transaction")
    );
}
