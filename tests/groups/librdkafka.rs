//! Real consumers, under both protocols and on the way from one to the other.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};

use crate::support::{Broker, rd, wait_until};

type Settings = &'static [(&'static str, &'static str)];

const EAGER: Settings = &[("heartbeat.interval.ms", "100")];
const COOPERATIVE: Settings = &[
    ("heartbeat.interval.ms", "100"),
    ("partition.assignment.strategy", "cooperative-sticky"),
];
const MODERN: Settings = &[("group.protocol", "consumer")];
const PARTITIONS: i32 = 4;

fn broker() -> Broker {
    let broker = Broker::with(&["group.consumer.heartbeat.interval.ms=100"]);
    broker.client().create_topic("t", PARTITIONS, &[]);
    broker
}

fn subscribe(broker: &Broker, settings: &[(&str, &str)]) -> BaseConsumer {
    rd::subscribe(&broker.address(), "g", "t", settings)
}

fn owned(consumer: &BaseConsumer) -> Vec<i32> {
    let assignment = consumer.assignment().unwrap();
    assignment
        .elements()
        .iter()
        .map(|it| it.partition())
        .collect()
}

/// Polls them all until each has an equal share. A broker that is down is no failure here.
#[track_caller]
fn settle(consumers: &[&BaseConsumer]) {
    wait_until("equal shares", || {
        for consumer in consumers {
            if let Some(Ok(message)) = consumer.poll(Duration::from_millis(10)) {
                panic!("offset {} was read again", rd::record(&message).offset);
            }
        }
        let shares: Vec<_> = consumers.iter().map(|consumer| owned(consumer)).collect();
        let mut all = shares.concat();
        all.sort_unstable();
        all.into_iter().eq(0..PARTITIONS) && shares.iter().all(|it| it.len() == shares[0].len())
    });
}

/// The first reads and commits; the second joins across a restart and inherits the position.
fn share_and_hand_over(settings: Settings) {
    let mut broker = broker();
    broker.client().put("t", "read", "once");
    let first = subscribe(&broker, settings);
    rd::take(&first, 1);
    first.commit_consumer_state(CommitMode::Sync).unwrap();

    broker.restart();
    let second = subscribe(&broker, settings);
    settle(&[&first, &second]);
    drop(first);
    settle(&[&second]);
    broker.client().put("t", "new", "record");
    assert_eq!(rd::take(&second, 1)[0].offset, 1);
}

#[test]
fn eager_consumers_share_and_hand_over() {
    share_and_hand_over(EAGER);
}

#[test]
fn cooperative_consumers_share_and_hand_over() {
    share_and_hand_over(COOPERATIVE);
}

#[test]
fn modern_consumers_share_and_hand_over() {
    share_and_hand_over(MODERN);
}

#[test]
fn a_running_group_changes_protocol_and_back() {
    let broker = broker();
    let classic = subscribe(&broker, EAGER);
    settle(&[&classic]);
    let modern = subscribe(&broker, MODERN);
    settle(&[&classic, &modern]);
    assert_eq!(broker.client().list_groups(&[]), ["g consumer Stable"]);
    drop(modern);
    settle(&[&classic]);
    assert_eq!(broker.client().list_groups(&[]), ["g classic Stable"]);
}

#[test]
fn a_static_consumer_gets_its_partitions_back_while_the_other_sleeps() {
    for settings in [EAGER, MODERN] {
        let broker = broker();
        let fixed = [settings, &[("group.instance.id", "fixed")]].concat();
        let (other, first) = (subscribe(&broker, settings), subscribe(&broker, &fixed));
        settle(&[&other, &first]);
        let share = owned(&first);
        drop(first);
        // The other is not polled, so a rebalance could not end.
        let second = subscribe(&broker, &fixed);
        wait_until("the old share", || {
            assert!(second.poll(Duration::from_millis(10)).is_none());
            owned(&second) == share
        });
    }
}
