//! The offsets that groups commit.

use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::*;

use super::classic_groups::Member;
use super::consumer_groups;
use super::transactions::Producer;
use crate::message::message;
use crate::requests::delete_topic;
use crate::session::Session;
use crate::support::{text, wait_until};

/// From this version on, one OffsetFetch asks about several groups.
pub const BATCHED: i16 = 8;

pub fn commit_request(
    member: Member,
    topic: &str,
    partition: i32,
    offset: i64,
) -> OffsetCommitRequest {
    let partition = message!(OffsetCommitRequestPartition {
        partition_index: partition,
        committed_offset: offset,
        committed_leader_epoch: 0,
        committed_metadata: "note",
    });
    message!(OffsetCommitRequest {
        group_id: member.group,
        member_id: member.id,
        group_instance_id: member.instance_id(),
        generation_id_or_member_epoch: member.generation,
        topics: [message!(OffsetCommitRequestTopic {
            name: topic,
            partitions: [partition]
        })],
    })
}

/// Asks about partitions 0, 1 and 9 of `topic`, or with `None` about everything.
pub fn fetch_request(version: i16, group: &str, topic: Option<&str>) -> OffsetFetchRequest {
    if version < BATCHED {
        let one = |name| {
            message!(OffsetFetchRequestTopic {
                name: name,
                partition_indexes: [0, 1, 9]
            })
        };
        return message!(OffsetFetchRequest {
            group_id: group,
            topics: topic.map(|it| vec![one(it)])
        });
    }
    let one = |name| {
        message!(OffsetFetchRequestTopics {
            name: name,
            partition_indexes: [0, 1, 9]
        })
    };
    let group = message!(OffsetFetchRequestGroup {
        group_id: group,
        topics: topic.map(|it| vec![one(it)])
    });
    message!(OffsetFetchRequest { groups: [group] })
}

pub fn check_offsets(session: &mut Session, case: &str, group: &str) {
    session.check_at(BATCHED, case, &fetch_request(BATCHED, group, None));
}

pub fn commit(session: &mut Session) {
    let topic = session.topic("topic", 3, &[]).name;
    let outsider = Member::outside(session.name("simple"));
    let with_metadata = |partition, metadata: Option<String>| {
        let mut request = commit_request(outsider, topic, partition, 7);
        request.topics[0].partitions[0].committed_metadata = metadata.as_deref().map(text);
        request
    };
    for (case, request) in [
        (
            "a group with no members",
            commit_request(outsider, topic, 0, 5),
        ),
        ("a negative offset", commit_request(outsider, topic, 1, -1)),
        ("no metadata", with_metadata(2, None)),
        (
            "too much metadata",
            with_metadata(0, Some("x".repeat(4097))),
        ),
        (
            "an unknown partition",
            commit_request(outsider, topic, 3, 5),
        ),
        (
            "an unknown topic",
            commit_request(outsider, "unknown", 0, 5),
        ),
        (
            "no members and an empty group id",
            commit_request(Member::outside(""), topic, 0, 5),
        ),
    ] {
        session.check(case, &request);
    }
    check_offsets(session, "what was committed", outsider.group);

    let commit = |session: &mut Session, case: &str, member| {
        session.check(case, &commit_request(member, topic, 0, 5));
    };
    let member = Member::joined(session, "group");
    commit(session, "before the assignment", member);
    member.settle(session);
    commit(session, "a member", member);
    commit(session, "an outsider", Member::outside(member.group));
    for (case, impostor) in member.impostors() {
        commit(session, case, impostor);
    }
    let _newcomer = member.disturb(session);
    commit(session, "during a rebalance", member);
    if session.version >= 7 {
        for (case, member) in Member::stable_static(session, "static").static_impostors() {
            commit(session, case, member);
        }
    }
    let member = consumer_member(session, topic);
    commit(session, "a consumer group's member", member);
    commit(
        session,
        "an outsider of a consumer group",
        Member::outside(member.group),
    );
    for (case, impostor) in &member.impostors()[..3] {
        commit(session, &format!("{case} in a consumer group"), *impostor);
    }
}

fn consumer_member(session: &mut Session, topic: &str) -> Member {
    let group = session.name("consumers");
    session.settle();
    let response = session
        .client
        .call(1, &consumer_groups::join(group, "a", topic));
    Member {
        id: "a",
        generation: response.member_epoch,
        ..Member::outside(group)
    }
}

pub fn fetch(session: &mut Session) {
    let version = session.version;
    let topic = session.topic("topic", 2, &[]);
    let group = session.name("group");
    let commit = commit_request(Member::outside(group), topic.name, 0, 5);
    session.check_at(8, "a scenario's commit", &commit);
    let named = fetch_request(version, group, Some(topic.name));
    session.check("some partitions", &named);
    session.check(
        "an unknown topic",
        &fetch_request(version, group, Some("unknown")),
    );
    session.check(
        "an unknown group",
        &fetch_request(version, "unknown", Some(topic.name)),
    );
    if version >= 2 {
        session.check("everything", &fetch_request(version, group, None));
        session.check(
            "all of an unknown group",
            &fetch_request(version, "unknown", None),
        );
    }
    if version >= 7 {
        let producer = Producer::init(session, "producer");
        producer.add_offsets(session, group);
        let pending = producer.commit_offset(Member::outside(group), topic.name, 0);
        session.check_at(3, "a scenario's pending commit", &pending);
        session.check("beside a pending commit", &named);
        session.check("only if stable", &named.clone().with_require_stable(true));
        producer.end(session, false);
    }
    if version >= BATCHED {
        let mut two = named.clone();
        two.groups
            .extend(fetch_request(version, "unknown", None).groups);
        session.check("two groups", &two);
    }
    if version >= 9 {
        let member = consumer_member(session, topic.name);
        for (case, member) in [("a member", member)]
            .iter()
            .chain(&member.impostors()[..3])
        {
            let mut request = fetch_request(version, member.group, None);
            request.groups[0].member_id = Some(text(member.id));
            request.groups[0].member_epoch = member.generation;
            session.check(case, &request);
        }
    }
    session.client.call(5, &delete_topic(topic.name));
    wait_until("the offsets to go with their topic", || {
        session.client.committed(group, topic.name, 0).is_none()
    });
    session.check("a deleted topic", &named);
}

pub fn delete(session: &mut Session) {
    let topic = session.topic("topic", 2, &[]).name;
    let other = session.topic("other", 1, &[]).name;
    let delete = |group: &str, topic: &str| {
        let partition = |index: i32| {
            message!(OffsetDeleteRequestPartition {
                partition_index: index
            })
        };
        let topic = message!(OffsetDeleteRequestTopic {
            name: topic,
            partitions: [0, 9].map(partition)
        });
        message!(OffsetDeleteRequest {
            group_id: group,
            topics: [topic]
        })
    };
    let idle = session.name("idle");
    session.client.commit(idle, topic, 0, 5);
    session.client.commit(idle, topic, 1, 6);
    let busy = Member {
        topic,
        ..Member::outside(session.name("busy"))
    };
    let busy = busy.enter(session).settle(session).group;
    let consumers = consumer_member(session, topic).group;
    for (case, group, topic) in [
        ("an idle group", idle, topic),
        ("no such offset", idle, other),
        ("an unknown topic", idle, "unknown"),
        ("an unknown group", "unknown", topic),
        ("an empty group id", "", topic),
        ("a subscribed topic", busy, topic),
        ("another topic of a busy group", busy, other),
        ("a consumer group's topic", consumers, topic),
        ("another topic of a consumer group", consumers, other),
    ] {
        session.check(case, &delete(group, topic));
    }
    check_offsets(session, "what is left", idle);
}
