//! The classic protocol on the wire.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::{
    DescribeGroupsRequest, FindCoordinatorRequest, JoinGroupRequest, LeaveGroupRequest,
    SyncGroupRequest,
};

use crate::support::{Broker, text, wait_until};
use crate::wire::{error, group_id, join_request, sync_request};

#[test]
fn the_broker_coordinates_groups_and_transactions_at_every_version() {
    let broker = Broker::start();
    let mut client = broker.client();
    for version in 0..=6 {
        let request = FindCoordinatorRequest::default().with_key_type(version.min(1) as i8);
        let port = if version < 4 {
            client.call(version, &request.with_key(text("key"))).port
        } else {
            let request = request.with_coordinator_keys(vec![text("one"), text("two")]);
            client.call(version, &request).coordinators[1].port
        };
        assert_eq!(port, i32::from(broker.port()), "v{version}");
    }
}

#[test]
fn a_member_joins_syncs_beats_and_leaves_at_every_version() {
    let broker = Broker::start();
    let mut client = broker.client();
    for version in 0..=9 {
        let group = format!("v{version}");
        let mut joined = client.call(version, &join_request(&group, ""));
        if version >= 4 {
            assert_eq!(
                error(joined.error_code),
                Some(ResponseError::MemberIdRequired)
            );
            joined = client.call(version, &join_request(&group, &joined.member_id));
        }
        assert_eq!(
            (joined.generation_id, &joined.leader),
            (1, &joined.member_id)
        );
        assert_eq!(joined.members[0].metadata, "wishes");
        let synced = client.call(version.min(5), &sync_request(&group, &joined));
        assert_eq!(synced.assignment, joined.member_id.as_str());
        assert_eq!(client.heartbeat(version.min(4), &group, &joined), None);

        let describe = DescribeGroupsRequest::default().with_groups(vec![group_id(&group)]);
        let described = client.call(version.min(6), &describe).groups.remove(0);
        assert_eq!(described.group_state.as_str(), "Stable");
        assert_eq!(described.members[0].client_host.as_str(), "/127.0.0.1");

        let leave = LeaveGroupRequest::default().with_group_id(group_id(&group));
        let leave = match version {
            0..3 => leave.with_member_id(joined.member_id.clone()),
            _ => leave.with_members(vec![
                MemberIdentity::default().with_member_id(joined.member_id.clone()),
            ]),
        };
        assert_eq!(client.call(version.min(5), &leave).error_code, 0);
        assert_eq!(
            client.heartbeat(0, &group, &joined),
            Some(ResponseError::UnknownMemberId)
        );
    }
    assert_eq!(client.list_groups(&["empty"]).len(), 10);
    assert!(client.list_groups(&["Stable"]).is_empty());
}

#[test]
fn a_second_member_causes_a_rebalance_whose_outcome_survives_a_kill() {
    let mut broker = Broker::start();
    let (mut first, mut second) = (broker.client(), broker.client());
    let alone = first.found_group("g");
    second.send(3, &join_request("g", "")).unwrap();
    wait_until("the rebalance", || {
        first.heartbeat(4, "g", &alone) == Some(ResponseError::RebalanceInProgress)
    });
    let leader = first.call(9, &join_request("g", &alone.member_id));
    let (_, follower) = second.receive::<JoinGroupRequest>(3).unwrap();
    second.send(5, &sync_request("g", &follower)).unwrap();
    assert_eq!(first.call(5, &sync_request("g", &leader)).error_code, 0);
    let (_, synced) = second.receive::<SyncGroupRequest>(5).unwrap();
    assert_eq!(synced.assignment, follower.member_id.as_str());

    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.heartbeat(4, "g", &leader), None);
    assert_eq!(
        client.heartbeat(4, "g", &alone),
        Some(ResponseError::IllegalGeneration)
    );
    assert_eq!(
        client.call(5, &sync_request("g", &follower)).assignment,
        synced.assignment
    );
    assert_eq!(client.delete_group("g"), Some(ResponseError::NonEmptyGroup));
}

#[test]
fn a_short_session_ends_on_time_although_a_long_one_was_there_first() {
    let broker = Broker::with(&["group.min.session.timeout.ms=1"]);
    let mut client = broker.client();
    client.found_group("long");
    let joined = client.call(3, &join_request("short", "").with_session_timeout_ms(100));
    assert_eq!(joined.error_code, 0);
    wait_until("the session to end", || {
        client.list_groups(&["Empty"]) == ["short classic Empty"]
    });
}

#[test]
fn a_join_is_refused_with_its_reason() {
    let broker = Broker::with(&["max.groups=1"]);
    let mut client = broker.client();
    client.found_group("g");
    let cases = [
        (join_request("", ""), ResponseError::InvalidGroupId),
        (
            join_request("g", "").with_session_timeout_ms(1),
            ResponseError::InvalidSessionTimeout,
        ),
        (
            join_request("g", "").with_protocols(vec![]),
            ResponseError::InconsistentGroupProtocol,
        ),
        (
            join_request("g", "invented"),
            ResponseError::UnknownMemberId,
        ),
        (
            join_request("one too many", ""),
            ResponseError::GroupMaxSizeReached,
        ),
    ];
    for (request, expected) in cases {
        assert_eq!(error(client.call(9, &request).error_code), Some(expected));
    }
    wait_until("the limit to be named", || {
        broker.log().contains("max.groups has been reached")
    });
}
