//! `__consumer_offsets`, as monitors read it and as nobody may change it.

use std::time::Duration;

use kafka_protocol::ResponseError::{InvalidTopicException, TopicAlreadyExists};
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::write_txn_markers_request::{
    WritableTxnMarker, WritableTxnMarkerTopic,
};
use kafka_protocol::messages::*;

use crate::consumer::entry;
use crate::message::message;
use crate::monitor::{Monitor, OFFSETS, words};
use crate::requests::{
    SET, TOPIC, create_topics, delete_records, edit_configs, grow_topic, new_topic,
};
use crate::session::{self, Session};
use crate::support::{
    Batch, BatchBuilder, Broker, Client, Kafka, Process, kafka, rd, text, wait_until,
};
use crate::wire::{commit_request, error};

fn broker_with(topic: &str, partitions: i32) -> (Broker, Client) {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic(topic, partitions, &[]);
    (broker, client)
}

fn at(place: &str, offset: i64) -> String {
    format!("{place} at {offset} \"\" in epoch -1")
}

fn listed(client: &mut Client) -> Option<MetadataResponseTopic> {
    let all = client.call(12, &message!(MetadataRequest { topics: None }));
    all.topics.into_iter().find(|it| it.is_internal)
}

/// One commit for the first `partitions` of topic `t`.
fn commit_many(client: &mut Client, partitions: i32, offset: i64, metadata: &str) {
    let mut request = commit_request("g", "t", offset);
    let first = request.topics[0].partitions.remove(0);
    let first = first.with_committed_metadata(Some(text(metadata)));
    let all = (0..partitions).map(|index| first.clone().with_partition_index(index));
    request.topics[0].partitions = all.collect();
    let response = client.call(8, &request);
    assert_eq!(response.topics[0].partitions[0].error_code, 0);
}

#[test]
fn a_monitor_sees_a_group_come_commit_and_go_across_kills() {
    let (mut broker, mut client) = broker_with("t", 1);
    let mut monitor = Monitor::default();
    let joined = client.found_group("g");
    let commit = commit_request("g", "t", 5)
        .with_member_id(joined.member_id.clone())
        .with_generation_id_or_member_epoch(1);
    client.call(8, &commit);
    let seen = monitor.poll(&mut client);
    assert!(seen[0].starts_with("g of workers in generation 1 by by-hand: leader null "));
    let share = &*joined.member_id;
    let rest = format!("/127.0.0.1 (300000, 300000) wants \"wishes\" has {share:?}");
    assert!(seen[0].ends_with(&rest), "{seen:?}");
    assert_eq!(seen[1..], ["g t-0 at 5 \"note\" in epoch 0"]);

    let leave = message!(LeaveGroupRequest { group_id: "g" }).with_member_id(joined.member_id);
    client.call(2, &leave);
    broker.restart();
    let seen = monitor.poll(&mut broker.client());
    assert_eq!(seen, ["g of workers in generation 2 by null"]);
    assert_eq!(broker.client().delete_group("g"), None);
    broker.restart();
    let seen = monitor.poll(&mut broker.client());
    assert_eq!(seen, ["g t-0 deleted", "g deleted"]);
}

#[test]
fn it_is_listed_once_a_group_has_used_it_and_keeps_its_id() {
    let (mut broker, mut client) = broker_with("t", 1);
    assert_eq!(listed(&mut client), None);
    client.call(3, &message!(FindCoordinatorRequest { key: "g" }));
    let topic = listed(&mut client).unwrap();
    assert_eq!(topic.name.as_ref().unwrap().as_str(), OFFSETS);
    client.commit("g", "t", 0, 1);
    broker.restart();
    let mut client = broker.client();
    assert_eq!(listed(&mut client).unwrap(), topic);

    let mut by_id = Client::fetch_request("", 0, 0);
    by_id.topics[0].topic_id = topic.topic_id;
    let records = Monitor::default().records(&mut client, 17, by_id);
    assert_eq!(words(&records[0]), Some(at("g t-0", 1)));
}

#[test]
fn an_expired_offset_leaves_a_tombstone() {
    let broker = Broker::with(&["offsets.retention.check.interval.ms=20"]);
    let mut client = broker.client();
    client.create_topic("t", 1, &[("cleanup.policy", "compact")]);
    client.call(4, &commit_request("g", "t", 1).with_retention_time_ms(50));
    wait_until("the group to go", || client.list_groups(&[]).is_empty());
    let (mut monitor, mut seen) = (Monitor::default(), Vec::new());
    wait_until("three records", || {
        seen.extend(monitor.poll(&mut client));
        seen.len() >= 3
    });
    let commit = "g t-0 at 1 \"note\" for 50 ms";
    assert_eq!(seen, [commit, "g t-0 deleted", "g deleted"]);
}

#[test]
fn a_deleted_topic_takes_its_offsets_along_but_not_those_of_its_successor() {
    let (_broker, mut client) = broker_with("t", 2);
    client.commit("g", "t", 0, 1);
    client.commit("g", "t", 1, 1);
    let (mut prompt, mut late) = (Monitor::default(), Monitor::default());
    prompt.poll(&mut client);
    late.poll(&mut client);
    assert_eq!(client.delete_topic("t"), 0);
    assert_eq!(prompt.poll(&mut client), ["g t-0 deleted", "g t-1 deleted"]);
    client.create_topic("t", 2, &[]);
    client.commit("g", "t", 0, 2);
    assert_eq!(late.poll(&mut client), ["g t-1 deleted", &at("g t-0", 2)]);
}

#[test]
fn a_transaction_shows_only_when_it_commits() {
    let broker = session::broker_with_topic();
    let (mut client, mut monitor) = (broker.client(), Monitor::default());
    let mut producer = Session::start(&broker, "id");
    for (offset, commits) in [(1, false), (2, true)] {
        assert_eq!(producer.add_offsets(), 0);
        assert_eq!(producer.commit_offset(offset), 0);
        assert_eq!(monitor.poll(&mut client), [""; 0]);
        assert_eq!(producer.end(commits), 0);
    }
    wait_until("the commit", || {
        client.committed("readers", "orders", 0) == Some(2)
    });
    assert_eq!(monitor.poll(&mut client), [at("readers orders-0", 2)]);

    assert_eq!([producer.add_offsets(), producer.commit_offset(3)], [0; 2]);
    assert_eq!([client.delete_topic("orders"), producer.end(true)], [0; 2]);
    assert_eq!(monitor.poll(&mut client), ["readers orders-0 deleted"]);
}

#[test]
fn a_reader_gets_past_records_that_it_is_not_shown() {
    let broker = session::broker_with_topic();
    let mut producer = Session::start(&broker, "id");
    assert_eq!(producer.add_offsets(), 0);
    (0..20).for_each(|offset| assert_eq!(producer.commit_offset(offset), 0));
    let mut client = broker.client();
    client.commit("g", "orders", 0, 1);
    let mut one_batch = Client::fetch_request(OFFSETS, 0, 18);
    one_batch.topics[0].partitions[0].partition_max_bytes = 1;
    let response = client.call(12, &one_batch);
    let records = response.responses[0].partitions[0].records.as_ref();
    assert_eq!(Batch::parse_all(records.unwrap())[0].records[0].offset, 20);
    assert_eq!(
        Monitor::default().records(&mut client, 12, one_batch).len(),
        1
    );
}

#[test]
fn a_repeated_commit_is_written_only_while_the_topic_is_followed() {
    let (_broker, mut client) = broker_with("orders", 1);
    let epoch = client.call(1, &entry("m")).member_epoch;
    let commit = commit_request("g", "orders", 1)
        .with_member_id(text("m"))
        .with_generation_id_or_member_epoch(epoch);
    let mut monitor = Monitor::default();
    for written in [1, 3] {
        (0..3).for_each(|_| drop(client.call(9, &commit)));
        assert_eq!(monitor.poll(&mut client).len(), written);
    }
}

#[test]
fn a_classic_group_that_changes_protocol_loses_its_record_and_keeps_its_offsets() {
    let (mut broker, mut client) = broker_with("orders", 1);
    client.commit("g", "orders", 0, 1);
    let member_id = client.found_group("g").member_id;
    let leave = message!(LeaveGroupRequest { group_id: "g" }).with_member_id(member_id);
    client.call(2, &leave);
    let mut monitor = Monitor::default();
    monitor.poll(&mut client);
    assert_eq!(client.call(1, &entry("m")).error_code, 0);
    assert_eq!(monitor.poll(&mut client), ["g deleted"]);
    broker.restart();
    assert_eq!(broker.client().list_groups(&[]), ["g consumer Stable"]);
    assert_eq!(broker.client().committed("g", "orders", 0), Some(1));
}

#[test]
fn a_waiting_fetch_is_woken_by_a_commit() {
    let (broker, mut client) = broker_with("t", 1);
    let request = Client::fetch_request(OFFSETS, 0, 0)
        .with_min_bytes(1)
        .with_max_wait_ms(i32::MAX);
    let mut waiting = broker.client();
    waiting.send(12, &request).unwrap();
    client.commit("g", "t", 0, 7);
    let (_, response) = waiting.receive::<FetchRequest>(12).unwrap();
    let records = response.responses[0].partitions[0].records.as_ref();
    let batches = Batch::parse_all(records.unwrap());
    assert_eq!(words(&batches[0].records[0]), Some(at("g t-0", 7)));
}

#[test]
fn a_large_commit_comes_in_pieces_that_keep_to_the_limit() {
    let (_broker, mut client) = broker_with("t", 100);
    commit_many(&mut client, 100, 1, "");
    let expected = Vec::from_iter((0..100).map(|it| format!("g t-{it} at 1 \"\" in epoch 0")));
    for limit in [1, 500] {
        let mut request = Client::fetch_request(OFFSETS, 0, 0);
        request.topics[0].partitions[0].partition_max_bytes = limit;
        let response = client.call(12, &request);
        let first = response.responses[0].partitions[0].records.as_ref();
        assert!(first.unwrap().len() <= limit.max(110) as usize);
        let records = Monitor::default().records(&mut client, 12, request);
        assert_eq!(Vec::from_iter(records.iter().flat_map(words)), expected);
    }
}

#[test]
fn compaction_keeps_offsets_in_place_and_tombstones_for_a_day() {
    let broker = lastword::Broker::start().unwrap();
    let mut client = Client::connect(broker.bootstrap_servers());
    let pass = |hours: u64| {
        for _ in 0..2 {
            let time = Duration::from_secs(hours * 3600);
            broker.advance_clock(time).unwrap();
        }
    };
    let read = |client: &mut Client| client.read_all(OFFSETS, 0);
    client.create_topic("t", 50, &[]);
    client.commit("gone", "t", 0, 1);
    assert_eq!(client.delete_group("gone"), None);
    (1..=20).for_each(|offset| commit_many(&mut client, 50, offset, &"m".repeat(1000)));
    wait_until("a pass", || read(&mut client).len() < 1000);
    let before = read(&mut client);
    pass(10);
    let tombstones = Vec::from_iter(read(&mut client)[..2].iter().flat_map(words));
    assert_eq!(tombstones, ["gone t-0 deleted", "gone deleted"]);

    assert_eq!(client.delete_group("g"), None);
    let end = client.end_offset(OFFSETS, 0);
    assert_eq!(end, before.last().unwrap().offset + 1 + 51);
    pass(30);
    assert_eq!(read(&mut client), []);
    client.commit("g", "t", 0, 1);
    assert_eq!(read(&mut client)[0].offset, end);
}

#[test]
fn nothing_changes_it() {
    let (mut broker, mut client) = broker_with("t", 1);
    client.commit("g", "t", 0, 1);
    let id = listed(&mut client).unwrap().topic_id;
    let producer = Session::start(&broker, "id");
    let batch = || BatchBuilder::new().put("k", "v").build();
    let mut produce_by_id = Client::produce_request("", 0, batch());
    produce_by_id.topic_data[0].topic_id = id;
    let delete_by_id = message!(DeleteTopicsRequest {
        topics: [message!(DeleteTopicState {
            name: None,
            topic_id: id
        })]
    });
    let add = message!(AddPartitionsToTxnRequest {
        v3_and_below_transactional_id: "id",
        v3_and_below_producer_id: producer.producer_id,
        v3_and_below_producer_epoch: producer.epoch,
        v3_and_below_topics: [message!(AddPartitionsToTxnTopic {
            name: OFFSETS,
            partitions: [0]
        })],
    });
    let edit = edit_configs((TOPIC, OFFSETS), &[(SET, "cleanup.policy", "delete")]);
    let codes = [
        client.try_produce(OFFSETS, 0, batch()).unwrap().error_code,
        client.call(13, &produce_by_id).responses[0].partition_responses[0].error_code,
        client.call(3, &add).results_by_topic_v3_and_below[0].results_by_partition[0]
            .partition_error_code,
        client.call(2, &delete_records(OFFSETS, 0, 1)).topics[0].partitions[0].error_code,
        client.delete_topic(OFFSETS),
        client.call(6, &delete_by_id).responses[0].error_code,
        client.call(3, &grow_topic(OFFSETS, 2)).results[0].error_code,
        client.call(1, &edit).responses[0].error_code,
    ];
    assert_eq!(codes.map(error), [Some(InvalidTopicException); 8]);
    let created = client.call(7, &create_topics([new_topic(OFFSETS, 1, &[])]));
    assert_eq!(
        error(created.topics[0].error_code),
        Some(TopicAlreadyExists)
    );
    let marker = message!(WritableTxnMarker {
        producer_id: producer.producer_id,
        topics: [message!(WritableTxnMarkerTopic {
            name: OFFSETS,
            partition_indexes: [0]
        })],
    });
    let marked = client.call(1, &message!(WriteTxnMarkersRequest { markers: [marker] }));
    assert_ne!(marked.markers[0].topics[0].partitions[0].error_code, 0);

    broker.restart();
    assert_eq!(broker.client().end_offset(OFFSETS, 0), 1);
}

#[test]
fn a_group_can_read_it_and_our_commands_pass_over_it() {
    let (mut broker, mut client) = broker_with("t", 1);
    let by_pattern = entry("m").with_subscribed_topic_regex(Some(text("__.*")));
    let assigned = client.call(1, &by_pattern).assignment.unwrap();
    let id = listed(&mut client).unwrap().topic_id;
    assert_eq!(assigned.topic_partitions[0].topic_id, id);
    client.commit("monitor", OFFSETS, 0, 2);
    // A sweep must not take this for the offset of a deleted topic.
    client.call(4, &commit_request("z", "t", 1).with_retention_time_ms(1));
    broker.set("offsets.retention.check.interval.ms", 20);
    broker.restart();
    let mut client = broker.client();
    wait_until("a sweep", || client.committed("z", "t", 0).is_none());
    assert_eq!(client.committed("monitor", OFFSETS, 0), Some(2));

    let records = rd::read_all(&broker.address(), OFFSETS, 0, &[]);
    let own = at("monitor __consumer_offsets-0", 2);
    assert_eq!(words(&records[0]), Some(own));
    for command in ["status", "topics list", "groups describe monitor"] {
        let printed = broker.cli(&Vec::from_iter(command.split(' '))).success();
        assert!(!printed.contains(OFFSETS), "{printed}");
    }
}

#[test]
#[ignore = "needs Java"]
fn the_console_consumer_formats_its_offsets_and_its_groups() {
    let (broker, mut client) = broker_with("t", 1);
    client.commit("gone", "t", 0, 41);
    client.delete_group("gone");
    client.found_group("g");
    let offsets = [
        r#""group":"gone","topic":"t","partition":0"#,
        r#""offset":41,"#,
    ];
    let groups = [r#""protocol":"by-hand""#, r#""subscription":"d2lzaGVz""#];
    for version in [kafka::CURRENT, kafka::OLD] {
        for (kind, phrases) in [("Offsets", offsets), ("GroupMetadata", groups)] {
            let formatter = format!("org.apache.kafka.tools.consumer.{kind}MessageFormatter");
            let mut consumer = Process::spawn(
                (Kafka::version(version).tool("kafka-console-consumer"))
                    .args(["--bootstrap-server", &broker.address(), "--topic", OFFSETS])
                    .args(["--from-beginning", "--formatter", &formatter]),
            );
            phrases.iter().for_each(|it| consumer.wait_for_output(it));
            consumer.wait_for_output(r#""value":null"#);
        }
    }
}
