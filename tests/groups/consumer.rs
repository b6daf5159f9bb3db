//! The consumer protocol (KIP-848) on the wire.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
    DescribeGroupsRequest,
};

use crate::support::{Broker, text, topic_name};
use crate::wire::{LONG_MS, commit_request, error, group_id};

fn heartbeat(member_id: &str, epoch: i32) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest::default()
        .with_group_id(group_id("g"))
        .with_member_id(text(member_id))
        .with_member_epoch(epoch)
}

pub fn entry(member_id: &str) -> ConsumerGroupHeartbeatRequest {
    heartbeat(member_id, 0)
        .with_rebalance_timeout_ms(LONG_MS)
        .with_subscribed_topic_names(Some(vec![topic_name("orders")]))
        .with_topic_partitions(Some(Vec::new()))
}

fn partitions(response: &ConsumerGroupHeartbeatResponse) -> usize {
    let topics = &response.assignment.as_ref().unwrap().topic_partitions;
    topics.iter().map(|topic| topic.partitions.len()).sum()
}

#[test]
fn a_member_follows_new_topics_and_keeps_its_place_across_a_kill() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    let request = entry("m").with_subscribed_topic_regex(Some(text("log-.*")));
    let entered = client.call(1, &request);
    assert_eq!(partitions(&entered), 0);
    client.create_topic("orders", 3, &[]);
    client.create_topic("log-1", 2, &[]);
    let assigned = client.call(1, &heartbeat("m", entered.member_epoch));
    assert_eq!(partitions(&assigned), 5);

    broker.restart();
    let mut client = broker.client();
    let steady = client.call(1, &heartbeat("m", assigned.member_epoch));
    assert_eq!(
        (steady.member_epoch, steady.assignment),
        (assigned.member_epoch, None)
    );
    assert_eq!(client.list_groups(&[]), ["g consumer Stable"]);
    assert_eq!(client.call(1, &heartbeat("m", -1)).member_epoch, -1);
    assert_eq!(client.delete_group("g"), None);
    broker.restart();
    assert!(broker.client().list_groups(&[]).is_empty());
}

#[test]
fn an_early_client_is_given_its_id_and_commits_by_epoch() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("orders", 1, &[]);
    let entered = client.call(0, &entry(""));
    let mut commit = |version, epoch| {
        let request = commit_request("g", "orders", 1)
            .with_member_id(entered.member_id.clone().unwrap())
            .with_generation_id_or_member_epoch(epoch);
        error(client.call(version, &request).topics[0].partitions[0].error_code)
    };
    assert_eq!(commit(9, entered.member_epoch), None);
    assert_eq!(
        commit(9, entered.member_epoch + 1),
        Some(ResponseError::StaleMemberEpoch)
    );
    assert_eq!(
        commit(8, entered.member_epoch),
        Some(ResponseError::UnsupportedVersion)
    );
}

#[test]
fn each_kind_of_group_is_described_by_its_own_api() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("orders", 2, &[]);
    client.call(1, &entry("m").with_server_assignor(Some(text("range"))));
    client.found_group("old");
    let groups = vec![group_id("g"), group_id("old")];
    let not_found = Some(ResponseError::GroupIdNotFound);

    let modern = client.call(
        1,
        &ConsumerGroupDescribeRequest::default().with_group_ids(groups.clone()),
    );
    assert_eq!(modern.groups[0].assignor_name.as_str(), "range");
    let assigned = &modern.groups[0].members[0].assignment.topic_partitions[0];
    assert_eq!(
        (assigned.topic_name.as_str(), &assigned.partitions[..]),
        ("orders", &[0, 1][..])
    );
    assert_eq!(error(modern.groups[1].error_code), not_found);

    let classic = client.call(6, &DescribeGroupsRequest::default().with_groups(groups));
    assert_eq!(error(classic.groups[0].error_code), not_found);
    assert_eq!(classic.groups[1].protocol_data.as_str(), "by-hand");
}

#[test]
fn a_heartbeat_is_refused_with_its_reason() {
    let broker = Broker::with(&["group.consumer.assignors=uniform"]);
    let mut client = broker.client();
    let cases = [
        (entry(""), ResponseError::InvalidRequest, "MemberId"),
        (
            heartbeat("m", 0),
            ResponseError::InvalidRequest,
            "RebalanceTimeoutMs",
        ),
        (
            heartbeat("m", 4),
            ResponseError::GroupIdNotFound,
            "not found",
        ),
        (
            entry("m").with_server_assignor(Some(text("range"))),
            ResponseError::UnsupportedAssignor,
            "uniform",
        ),
        (
            entry("m").with_subscribed_topic_regex(Some(text("["))),
            ResponseError::InvalidRegularExpression,
            "`[`",
        ),
    ];
    for (request, expected, words) in cases {
        let response = client.call(1, &request);
        assert_eq!(error(response.error_code), Some(expected));
        assert!(
            response.error_message.unwrap().contains(words),
            "{expected}"
        );
    }
    assert!(client.list_groups(&[]).is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn members_of_a_group_that_could_not_be_saved_are_told_to_join_again() {
    for has_offsets in [false, true] {
        let mut broker = Broker::start();
        let mut client = broker.client();
        client.create_topic("orders", 1, &[]);
        if has_offsets {
            client.commit("g", "orders", 0, 0);
        }
        broker.limit_file_size(Some(0));
        let epoch = client.call(1, &entry("m")).member_epoch;
        assert!(epoch > 0);

        broker.restart();
        let mut client = broker.client();
        let commit = commit_request("g", "orders", 1)
            .with_member_id(text("m"))
            .with_generation_id_or_member_epoch(epoch);
        let codes = [
            client.call(1, &heartbeat("m", epoch)).error_code,
            client.call(9, &commit).topics[0].partitions[0].error_code,
        ];
        assert_eq!(codes.map(error), [Some(ResponseError::UnknownMemberId); 2]);
        assert_eq!(partitions(&client.call(1, &entry("m"))), 1);
    }
}
