//! Committed offsets: their versions, their durability and their removal.

use std::path::Path;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic,
};
use kafka_protocol::messages::{DeleteTopicsRequest, OffsetDeleteRequest, OffsetFetchRequest};

use crate::support::{Broker, text, topic_name, wait_until};
use crate::wire::{commit_request, error, group_id};

#[test]
fn what_any_version_commits_every_version_fetches() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 2, &[]);
    for version in 2..=9 {
        let committed = client.call(version, &commit_request("g", "t", version.into()));
        assert_eq!(committed.topics[0].partitions[0].error_code, 0);
        assert_eq!(client.committed("g", "t", 0), Some(version.into()));
    }
    for version in 1..=7 {
        let topic = OffsetFetchRequestTopic::default()
            .with_name(topic_name("t"))
            .with_partition_indexes(vec![0, 1]);
        let request = OffsetFetchRequest::default()
            .with_group_id(group_id("g"))
            .with_topics(Some(vec![topic]));
        let partitions = client.call(version, &request).topics.remove(0).partitions;
        assert_eq!(
            (
                partitions[0].committed_offset,
                partitions[1].committed_offset
            ),
            (9, -1)
        );
        assert_eq!(partitions[0].metadata, Some(text("note")));
    }
    for version in 8..=9 {
        let all_of = |group| {
            OffsetFetchRequestGroup::default()
                .with_group_id(group_id(group))
                .with_topics(None)
        };
        let request =
            OffsetFetchRequest::default().with_groups(vec![all_of("g"), all_of("unknown")]);
        let groups = client.call(version, &request).groups;
        let partitions = &groups[0].topics[0].partitions;
        assert_eq!(
            (partitions.len(), partitions[0].committed_leader_epoch),
            (1, 0)
        );
        assert_eq!((groups[1].error_code, groups[1].topics.len()), (0, 0));
    }
}

#[test]
fn commits_and_each_kind_of_deletion_survive_a_kill() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    for topic in ["kept", "forgotten", "remade"] {
        client.create_topic(topic, 1, &[]);
        client.commit("g", topic, 0, 5);
    }
    client.commit("deleted", "kept", 0, 6);
    assert_eq!(client.delete_group("deleted"), None);
    let forgotten = OffsetDeleteRequestTopic::default()
        .with_name(topic_name("forgotten"))
        .with_partitions(vec![OffsetDeleteRequestPartition::default()]);
    let request = OffsetDeleteRequest::default()
        .with_group_id(group_id("g"))
        .with_topics(vec![forgotten]);
    assert_eq!(
        client.call(0, &request).topics[0].partitions[0].error_code,
        0
    );
    client.call(
        5,
        &DeleteTopicsRequest::default().with_topic_names(vec![topic_name("remade")]),
    );
    assert_eq!(
        error(client.try_commit("g", "remade", 0, 7).unwrap()),
        Some(ResponseError::UnknownTopicOrPartition)
    );
    client.create_topic("remade", 1, &[]);

    broker.restart();
    let mut client = broker.client();
    let offsets = ["kept", "forgotten", "remade"].map(|topic| client.committed("g", topic, 0));
    assert_eq!(offsets, [Some(5), None, None]);
    assert_eq!(client.list_groups(&[]), ["g classic Empty"]);
    assert_eq!(
        client.delete_group("deleted"),
        Some(ResponseError::GroupIdNotFound)
    );
}

#[test]
fn an_expired_offset_goes_for_good_and_takes_its_group_along() {
    let mut broker = Broker::with(&["offsets.retention.check.interval.ms=20"]);
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    client.commit("lasting", "t", 0, 1);
    let brief = client.call(
        4,
        &commit_request("brief", "t", 1).with_retention_time_ms(50),
    );
    assert_eq!(brief.topics[0].partitions[0].error_code, 0);
    wait_until("the offset to expire", || {
        client.committed("brief", "t", 0).is_none()
    });
    broker.set("offsets.retention.check.interval.ms", 600_000);
    broker.restart();
    assert_eq!(broker.client().list_groups(&[]), ["lasting classic Empty"]);
}

/// Files can go at any moment, and then count for nothing.
fn bytes_under(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries
            .flatten()
            .map(|entry| bytes_under(&entry.path()))
            .sum(),
        Err(_) => path.metadata().map_or(0, |metadata| metadata.len()),
    }
}

#[test]
fn a_busy_group_does_not_grow_the_disk() {
    const PARTITIONS: i32 = 50;
    const COMMITS: i64 = 200;
    let mut broker = Broker::with(&["log.cleaner.backoff.ms=50", "log.disk.reserve.bytes=0"]);
    let mut client = broker.client();
    client.create_topic("t", PARTITIONS, &[]);
    let metadata = text(&"m".repeat(4000));
    for offset in 1..=COMMITS {
        let mut request = commit_request("g", "t", offset);
        let first = request.topics[0]
            .partitions
            .remove(0)
            .with_committed_metadata(Some(metadata.clone()));
        let all = (0..PARTITIONS).map(|index| first.clone().with_partition_index(index));
        request.topics[0].partitions = all.collect();
        assert_eq!(
            client.call(8, &request).topics[0].partitions[0].error_code,
            0
        );
    }
    wait_until("40 MB of commits to shrink to a fifth", || {
        bytes_under(broker.data_dir()) < 8_000_000
    });
    broker.restart();
    assert_eq!(
        broker.client().committed("g", "t", PARTITIONS - 1),
        Some(COMMITS)
    );
}
