//! The consumer group protocol (KIP-848), in which the broker assigns partitions.

use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_protocol::messages::*;

use super::classic_groups::Member;
use crate::message::message;
use crate::session::Session;
use crate::setup::Topic;
use crate::support::{text, wait_until};

const LEAVE: i32 = -1;
const PAUSE: i32 = -2;

/// A member's first heartbeat.
pub fn join(group: &str, member: &str, topic: &str) -> ConsumerGroupHeartbeatRequest {
    message!(ConsumerGroupHeartbeatRequest {
        group_id: group,
        member_id: member,
        rebalance_timeout_ms: 600_000,
        subscribed_topic_names: [topic],
        topic_partitions: Some(Vec::new()),
    })
}

/// A heartbeat that changes nothing.
fn beat(group: &str, member: &str, epoch: i32) -> ConsumerGroupHeartbeatRequest {
    message!(ConsumerGroupHeartbeatRequest {
        group_id: group,
        member_id: member,
        member_epoch: epoch
    })
}

fn owning(topic: Topic, partitions: &[i32]) -> Option<Vec<TopicPartitions>> {
    Some(vec![message!(TopicPartitions {
        topic_id: topic.id,
        partitions: partitions.to_vec()
    })])
}

fn check(session: &mut Session, case: &str, request: &ConsumerGroupHeartbeatRequest) -> i32 {
    let response = session.check_edited(session.version, case, request, |response| {
        let assignment = response.assignment.iter_mut();
        let topics = assignment.flat_map(|it| &mut it.topic_partitions);
        topics.for_each(|topic| topic.partitions.sort_unstable());
    });
    response.member_epoch
}

pub fn heartbeat(session: &mut Session) {
    let topic = session.topic("topic", 2, &[]);
    session.settle();
    refusals(session, topic);
    hand_over(session, topic);
    static_member(session, topic);
    if session.version >= 1 {
        pattern(session, topic);
    }
}

fn refusals(session: &mut Session, topic: Topic) {
    let group = session.name("refusing");
    let good = || join(group, "a", topic.name);
    for (case, request) in [
        ("an empty group id", join("", "a", topic.name)),
        ("no rebalance timeout", good().with_rebalance_timeout_ms(-1)),
        ("no subscription", good().with_subscribed_topic_names(None)),
        (
            "partitions before joining",
            good().with_topic_partitions(owning(topic, &[0])),
        ),
        (
            "an unknown assignor",
            good().with_server_assignor(Some(text("unknown"))),
        ),
        (
            "an empty instance id",
            good().with_instance_id(Some(text(""))),
        ),
        ("an empty rack", good().with_rack_id(Some(text("")))),
        ("a bad epoch", beat(group, "a", -3)),
        ("a pause with no instance id", beat(group, "a", PAUSE)),
        ("an unknown group", beat(group, "a", 1)),
        (
            "no member id",
            join(session.name("nameless"), "", topic.name),
        ),
        (
            "an unknown topic",
            join(session.name("early"), "a", "unknown"),
        ),
    ] {
        check(session, case, &request);
    }
    let classic = Member::stable(session, "classic");
    check(
        session,
        "a classic group",
        &join(classic.group, "a", topic.name),
    );
}

/// Member `a` owns both partitions, and gives one up to `b`.
fn hand_over(session: &mut Session, topic: Topic) {
    let group = session.name("group");
    let join = |member| join(group, member, topic.name).with_server_assignor(Some(text("range")));
    let owns = |member, epoch, partitions| {
        beat(group, member, epoch).with_topic_partitions(owning(topic, partitions))
    };
    let a = check(session, "a first member", &join("a"));
    check(session, "an acknowledgement", &owns("a", a, &[0, 1]));
    check(session, "nothing new", &beat(group, "a", a));
    check(session, "an unknown member", &beat(group, "nobody", a));
    let b = check(session, "a second member", &join("b"));
    check(session, "a revocation", &beat(group, "a", a));
    check(session, "waiting for a partition", &beat(group, "b", b));
    let a = check(session, "a partition given up", &owns("a", a, &[0]));
    check(session, "a partition taken over", &beat(group, "b", b));
    check(session, "leaving", &beat(group, "b", LEAVE));
    check(session, "leaving twice", &beat(group, "b", LEAVE));
    let a = check(session, "a partition taken back", &beat(group, "a", a));
    check(session, "a future epoch", &beat(group, "a", a + 1));
    check(session, "a stale epoch", &beat(group, "a", a - 2));
    check(session, "joining again", &join("a"));
}

fn static_member(session: &mut Session, topic: Topic) {
    let (group, instance) = (session.name("static"), Some(text("instance")));
    let join = |member| join(group, member, topic.name).with_instance_id(instance.clone());
    let beat = |member, epoch| beat(group, member, epoch).with_instance_id(instance.clone());
    let epoch = check(session, "a static member", &join("a"));
    check(session, "an instance id in use", &join("b"));
    check(session, "a pause", &beat("a", PAUSE));
    check(session, "a return from the pause", &join("b"));
    check(session, "its former self", &beat("a", epoch));
}

fn pattern(session: &mut Session, topic: Topic) {
    let group = session.name("pattern");
    let join = |pattern: &str| {
        join(group, "a", "")
            .with_subscribed_topic_names(None)
            .with_subscribed_topic_regex(Some(text(pattern)))
    };
    check(session, "a bad pattern", &join("("));
    // Kafka resolves a pattern in the background, and how many epochs that takes is its own affair.
    let request = join(&topic.name.replace("topic", "to.*c"));
    wait_until("the pattern to match", || {
        let assignment = session.client.call(1, &request).assignment;
        assignment.is_some_and(|it| !it.topic_partitions.is_empty())
    });
    session.check_edited(1, "a pattern", &request, |it| {
        it.member_epoch = it.member_epoch.signum()
    });
}

pub fn describe(session: &mut Session) {
    let topic = session.topic("topic", 1, &[]);
    session.settle();
    let group = session.name("group");
    let classic = Member::stable(session, "classic").group;
    let about = |group: &str| message!(ConsumerGroupDescribeRequest { group_ids: [group] });
    session.check("an unknown group", &about(group));
    session.check("an empty group id", &about(""));
    session.check("a classic group", &about(classic));

    let first = join(group, "a", topic.name)
        .with_instance_id(Some(text("instance")))
        .with_rack_id(Some(text("rack")));
    session.check_at(1, "a scenario's member", &first);
    session.check(
        "a stable group",
        &about(group).with_include_authorized_operations(true),
    );
    let request = message!(DescribeGroupsRequest { groups: [group] });
    session.check_at(6, "a consumer group", &request);
    session.check_at(1, "a scenario's member", &join(group, "b", "unknown"));
    session.check("a reconciling group", &about(group));
    for member in ["a", "b"] {
        session.check_at(1, "a scenario's departure", &beat(group, member, LEAVE));
    }
    session.check("an empty group", &about(group));
}
