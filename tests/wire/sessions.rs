//! Fetch sessions, and serving partitions in turn.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, FetchResponse};

use crate::fetch::{FOR_EVER_MS, all_partitions, long_poll};
use crate::support::access::{self, acl};
use crate::support::{BatchBuilder, Broker, Client, Port, wait_until};

/// Follows the topic `t`, and names no partition after its first request.
struct Follower {
    client: Client,
    next: FetchRequest,
}

impl Follower {
    fn new(mut client: Client, request: FetchRequest) -> Self {
        let id = client
            .call(12, &request.clone().with_session_epoch(0))
            .session_id;
        assert_ne!(id, 0);
        let next = request.with_topics(Vec::new()).with_session_id(id);
        let next = next.with_session_epoch(0);
        Self { client, next }
    }

    fn send(&mut self, max_wait_ms: i32) {
        self.next.session_epoch += 1;
        let request = self.next.clone().with_min_bytes(1);
        (self.client.send(12, &request.with_max_wait_ms(max_wait_ms))).unwrap();
    }

    fn receive(&mut self) -> Vec<PartitionData> {
        let (_, response) = self.client.receive::<FetchRequest>(12).unwrap();
        assert_eq!(
            (response.error_code, response.session_id),
            (0, self.next.session_id)
        );
        partitions(response)
    }

    fn poll(&mut self) -> Vec<PartitionData> {
        self.send(0);
        self.receive()
    }
}

fn partitions(response: FetchResponse) -> Vec<PartitionData> {
    Vec::from_iter(response.responses.into_iter().flat_map(|it| it.partitions))
}

fn served(partitions: &[PartitionData]) -> Vec<i32> {
    let has_records = |it: &&PartitionData| it.records.as_ref().is_some_and(|it| !it.is_empty());
    Vec::from_iter(
        partitions
            .iter()
            .filter(has_records)
            .map(|it| it.partition_index),
    )
}

#[test]
fn a_waiting_session_hears_of_a_write_to_one_of_its_partitions_and_of_no_other() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 500, &[]);
    let mut follower = Follower::new(broker.client(), all_partitions(500, 1000));
    for partition in [499, 0, 250] {
        assert!(follower.poll().is_empty());
        follower.next.topics.clear();
        follower.send(FOR_EVER_MS);
        client.produce("t", partition, BatchBuilder::new().put("k", "v").build());
        let answer = follower.receive();
        assert_eq!((answer.len(), served(&answer)), (1, vec![partition]));
        follower.next.topics = Client::fetch_request("t", partition, 1).topics;
    }
}

#[test]
fn a_session_outlasts_its_topic_and_follows_the_next_one_of_that_name() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    let mut follower = Follower::new(broker.client(), all_partitions(1, 1000));
    follower.send(FOR_EVER_MS);
    client.delete_topic("t");
    assert_eq!(
        follower.receive()[0].error_code,
        UnknownTopicOrPartition.code()
    );
    client.create_topic("t", 1, &[]);
    assert_eq!(follower.poll()[0].error_code, 0);
    follower.send(FOR_EVER_MS);
    client.put("t", "k", "v");
    assert_eq!(served(&follower.receive()), [0]);
}

#[test]
fn a_session_serves_its_partitions_in_turn() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 4, &[]);
    for partition in 0..4 {
        client.produce("t", partition, BatchBuilder::new().put("k", "v").build());
    }
    let mut follower = Follower::new(broker.client(), all_partitions(4, 1000).with_max_bytes(1));
    let turns = (0..6).flat_map(|_| {
        client.put("t", "busy", "v");
        served(&follower.poll())
    });
    assert_eq!(Vec::from_iter(turns), [1, 2, 3, 0, 1, 2]);
}

#[test]
fn with_no_session_our_own_limits_starve_no_partition() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 24, &[]);
    for partition in 0..24 {
        let batch = BatchBuilder::new().put("k", vec![partition as u8; 1_000_000]);
        client.produce("t", partition, batch.build());
    }
    let (request, mut seen) = (
        all_partitions(24, 1 << 20).with_max_bytes(50 << 20),
        BTreeSet::new(),
    );
    for _ in 0..2 {
        let answer = partitions(client.call(12, &request));
        for (index, it) in (0..).zip(&answer) {
            let records = it.records.as_deref().unwrap();
            assert_eq!(it.partition_index, index);
            assert!(records.is_empty() || records[1000] == index as u8);
        }
        seen.extend(served(&answer));
    }
    assert_eq!(seen, BTreeSet::from_iter(0..24));
}

#[test]
fn with_no_session_our_own_order_starves_no_batch_that_is_over_its_partitions_limit() {
    let broker = Broker::with(&["fetch.max.bytes=4096"]);
    let (mut client, mut reader) = (broker.client(), broker.client());
    client.create_topic("t", 7, &[]);
    let mut write = |partition, bytes| {
        let batch = BatchBuilder::new().put("k", vec![0; bytes]);
        client.produce("t", partition, batch.build());
    };
    let mut poll = || served(&partitions(reader.call(12, &all_partitions(7, 1400))));
    (2..7).for_each(|partition| write(partition, 1200));
    assert_eq!(poll(), [2, 3, 4]);
    write(0, 2000);
    write(1, 1200);
    assert_eq!([poll(), poll()], [vec![1, 5, 6], vec![0, 1]]);
}

/// If each mention were watched, the second fetch would take hours to stop watching.
#[test]
fn fetches_that_name_one_partition_again_and_again_do_not_hold_each_other_up() {
    let broker = Broker::with(&["queued.max.request.bytes=1073741824"]);
    let (mut waiting, mut client) = (broker.client(), broker.client());
    client.create_topic("t", 1, &[]);
    let mut request = long_poll("t", 0, FOR_EVER_MS);
    request.topics[0].partitions = vec![request.topics[0].partitions[0].clone(); 150_000];
    waiting.send(4, &request).unwrap();
    request.max_wait_ms = 1;
    for _ in 0..2 {
        assert_eq!(partitions(client.call(4, &request)).len(), 1);
    }
}

#[test]
fn a_closed_session_counts_for_as_long_as_a_fetch_waits_in_it() {
    let broker = Broker::with(&["max.incremental.fetch.session.cache.slots=1"]);
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    let mut follower = Follower::new(broker.client(), all_partitions(1, 1000));
    follower.send(FOR_EVER_MS);
    let next = follower.next.clone().with_session_epoch(2);
    wait_until("the fetch to wait", || {
        client.call(12, &next).error_code == FetchSessionIdNotFound.code()
    });
    let replacing = all_partitions(1, 1000).with_session_id(next.session_id);
    let replacing = replacing.with_session_epoch(0);
    assert_eq!(client.call(12, &replacing).session_id, 0);
    client.put("t", "k", "v");
    assert_eq!(served(&follower.receive()), [0]);
    let resumed = client.call(12, &next);
    assert_eq!(resumed.error_code, FetchSessionIdNotFound.code());
    assert_ne!(client.call(12, &replacing).session_id, 0);
}

#[test]
fn sessions_are_bounded_in_number_and_in_size_and_a_fetch_may_name_every_partition() {
    let broker = Broker::with(&["max.incremental.fetch.session.cache.slots=2"]);
    let mut client = broker.client();
    let mut open = |count, replaced| {
        let request = all_partitions(count, 1000).with_session_id(replaced);
        let response = client.call(12, &request.with_session_epoch(0));
        assert_eq!(response.responses[0].partitions.len(), count as usize);
        response.session_id
    };
    let large = open(100_000, 0);
    assert_ne!(large, 0);
    assert_eq!(open(100_000, 0), 0);
    assert_ne!(open(1, 0), 0);
    assert_eq!(open(1, 0), 0);
    assert_ne!(open(100_000, large), 0);
}

#[test]
fn a_session_is_its_users_alone_and_ends_with_the_right_to_read() {
    let sasl = Port::reserve();
    let broker = access::start_with_sasl(&sasl, &access::settings(&["ann", "bob"]));
    let mut admin = broker.client();
    admin.create_topic("t", 2, &[]);
    admin.create_acls(["ann", "bob"].map(|user| acl(user, "Allow Read Topic t")));
    let mut ann = Follower::new(
        Client::log_in(&sasl.address(), "ann"),
        all_partitions(2, 1000),
    );
    let mut bob = Client::log_in(&sasl.address(), "bob");
    let stolen = bob.call(12, &ann.next.clone().with_session_epoch(1));
    assert_eq!(stolen.error_code, FetchSessionIdNotFound.code());
    bob.call(12, &ann.next.clone().with_session_epoch(-1));
    assert!(ann.poll().is_empty());

    admin.create_acls([acl("ann", "Deny Read Topic t")]);
    admin.put("t", "k", "v");
    wait_until("the idle partition's refusal", || {
        let answer = ann.poll();
        let is_refused = |it: &PartitionData| it.error_code == TopicAuthorizationFailed.code();
        assert!(!answer.is_empty() && answer.iter().all(is_refused));
        answer.len() == 2
    });
}
