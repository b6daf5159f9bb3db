//! Creating, growing, trimming and deleting topics.

use kafka_protocol::messages::create_partitions_request::CreatePartitionsAssignment;
use kafka_protocol::messages::create_topics_request::CreatableReplicaAssignment;
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::*;
use uuid::Uuid;

use crate::message::message;
use crate::requests::{create_topics, delete_records, delete_topic, grow_topic, new_topic};
use crate::session::Session;
use crate::setup::{batch, list_offsets};

fn check_metadata(session: &mut Session, case: &str, name: &str) {
    session.settle();
    let request = message!(MetadataRequest {
        topics: [message!(MetadataRequestTopic { name: name })],
        allow_auto_topic_creation: false,
    });
    session.check_at(12, case, &request);
}

fn brokers(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

pub fn create(session: &mut Session) {
    let (name, other) = (session.name("a.b"), session.name("other"));
    let settings = [
        ("cleanup.policy", " compact, delete"),
        ("segment.ms", "060000"),
    ];
    session.check("a topic", &create_topics([new_topic(name, 2, &settings)]));
    check_metadata(session, "a created topic", name);

    let plain = || new_topic(other, 1, &[]);
    let with_setting = |name, value| new_topic(other, 1, &[(name, value)]);
    let assigned = |assignments: &[(i32, &[i32])]| {
        let assignments = assignments.iter().map(|&(index, ids)| {
            message!(CreatableReplicaAssignment {
                partition_index: index,
                broker_ids: brokers(ids)
            })
        });
        let topic = new_topic(other, -1, &[]).with_replication_factor(-1);
        topic.with_assignments(assignments.collect())
    };
    let mut null_value = with_setting("retention.ms", "");
    null_value.configs[0].value = None;
    let lags = [
        ("min.compaction.lag.ms", "2"),
        ("max.compaction.lag.ms", "1"),
    ];
    for (case, topic) in [
        ("a topic that exists", new_topic(name, 1, &[])),
        ("a colliding name", new_topic(session.name("a_b"), 1, &[])),
        ("an empty name", new_topic("", 1, &[])),
        ("two dots", new_topic("..", 1, &[])),
        ("a bad character", new_topic("a/b", 1, &[])),
        ("a long name", new_topic(&"x".repeat(250), 1, &[])),
        (
            "the metadata topic",
            new_topic("__cluster_metadata", 1, &[]),
        ),
        ("no partitions", plain().with_num_partitions(0)),
        ("negative partitions", plain().with_num_partitions(-2)),
        ("too many partitions", plain().with_num_partitions(i32::MAX)),
        ("no replicas", plain().with_replication_factor(0)),
        (
            "defaults",
            plain().with_num_partitions(-1).with_replication_factor(-1),
        ),
        (
            "an unknown setting",
            with_setting("log.cleaner.delete.retention.ms", "1"),
        ),
        ("a bad number", with_setting("retention.ms", "soon")),
        ("a number out of range", with_setting("segment.bytes", "13")),
        ("a bad policy", with_setting("cleanup.policy", "Compact")),
        (
            "tiered storage",
            with_setting("remote.storage.enable", "true"),
        ),
        ("a null value", null_value),
        ("lags that conflict", new_topic(other, 1, &lags)),
        ("an assignment", assigned(&[(1, &[1]), (0, &[1])])),
        (
            "an assignment and a count",
            assigned(&[(0, &[1])]).with_num_partitions(1),
        ),
        (
            "an assignment and a factor",
            assigned(&[(0, &[1])]).with_replication_factor(1),
        ),
        (
            "an assignment with a gap",
            assigned(&[(0, &[1]), (2, &[1])]),
        ),
        (
            "a partition assigned twice",
            assigned(&[(0, &[1]), (0, &[1])]),
        ),
        ("an assignment to another broker", assigned(&[(0, &[2])])),
        ("an assignment to no broker", assigned(&[(0, &[])])),
        (
            "an assignment to one broker twice",
            assigned(&[(0, &[1, 1])]),
        ),
        ("three replicas", plain().with_replication_factor(3)),
    ] {
        let request = create_topics([topic]).with_validate_only(true);
        // The first case showed the settings.
        session.check_edited(session.version, case, &request, |it| {
            it.topics[0].configs = None
        });
    }
    session.check("a name twice", &create_topics([plain(), plain()]));
    check_metadata(session, "a topic that was only validated", other);
}

pub fn delete(session: &mut Session) {
    let topic = session.topic("topic", 1, &[]);
    session
        .client
        .produce(topic.name, 0, batch().put("k", "v").build());
    if session.version < 6 {
        let mut twice = delete_topic(topic.name);
        twice.topic_names.extend_from_within(..);
        session.check("a name twice", &twice);
        session.check("a bad name", &delete_topic("no spaces"));
        session.check("a topic", &delete_topic(topic.name));
        session.check("an unknown topic", &delete_topic(topic.name));
    } else {
        let other = session.topic("other", 1, &[]);
        let by_name = |name: &str| message!(DeleteTopicState { name: name });
        let by_id = |id: Uuid| message!(DeleteTopicState { topic_id: id });
        for (case, targets) in [
            ("neither name nor id", vec![by_id(Uuid::nil())]),
            (
                "both name and id",
                vec![by_name(topic.name).with_topic_id(topic.id)],
            ),
            ("a name twice", vec![by_name(topic.name); 2]),
            ("an id twice", vec![by_id(topic.id); 2]),
            (
                "by name and by id",
                vec![by_id(topic.id), by_name(topic.name)],
            ),
            ("a topic", vec![by_name(topic.name), by_id(other.id)]),
            (
                "an unknown topic",
                vec![by_name(topic.name), by_id(other.id)],
            ),
        ] {
            session.check(
                case,
                &message!(DeleteTopicsRequest {
                    topics: targets,
                    timeout_ms: 60_000
                }),
            );
        }
    }
    check_metadata(session, "a deleted topic", topic.name);
    let again = session.topic("topic", 1, &[]);
    session.check_at(7, "a topic created again", &list_offsets(again.name, 0, -1));
}

pub fn create_partitions(session: &mut Session) {
    let name = session.topic("topic", 2, &[]).name;
    let assigned = |count, assignments: &[&[i32]]| {
        let assignment = |ids| {
            message!(CreatePartitionsAssignment {
                broker_ids: brokers(ids)
            })
        };
        let mut request = grow_topic(name, count);
        request.topics[0].assignments = Some(assignments.iter().copied().map(assignment).collect());
        request
    };
    let mut twice = grow_topic(name, 3);
    twice.topics.extend_from_within(..);
    for (case, request) in [
        ("an unknown topic", grow_topic("unknown", 3)),
        ("the same count", grow_topic(name, 2)),
        ("a smaller count", grow_topic(name, 1)),
        ("a negative count", grow_topic(name, i32::MIN)),
        ("a name twice", twice),
        (
            "only a validation",
            grow_topic(name, 9).with_validate_only(true),
        ),
        ("too few assignments", assigned(4, &[&[1]])),
        ("an assignment to another broker", assigned(3, &[&[2]])),
        ("an assignment to no broker", assigned(3, &[&[]])),
        ("an assignment", assigned(3, &[&[1]])),
        ("a larger count", grow_topic(name, 4)),
    ] {
        session.check(case, &request);
    }
    check_metadata(session, "a grown topic", name);
}

pub fn trim(session: &mut Session) {
    let mut with_policy = |name, policy| {
        let name = session.topic(name, 2, &[("cleanup.policy", policy)]).name;
        let records = batch().put("a", "1").put("b", "2").put("c", "3");
        session.client.produce(name, 0, records.build());
        name
    };
    let topic = with_policy("topic", "delete");
    let compacted = with_policy("compacted", "compact");
    let both = with_policy("both", "compact,delete");
    let neither = with_policy("neither", "");
    for (case, topic, partition, offset) in [
        ("nothing", topic, 0, 0),
        ("into a batch", topic, 0, 2),
        ("backwards", topic, 0, 1),
        ("past the end", topic, 0, 4),
        ("a negative offset", topic, 0, -2),
        ("everything", topic, 0, -1),
        ("an empty partition", topic, 1, -1),
        ("an unknown partition", topic, 2, 0),
        ("an unknown topic", "unknown", 0, 0),
        ("a compacted topic", compacted, 0, 1),
        ("both policies", both, 0, 3),
        ("no policy", neither, 0, 1),
    ] {
        session.check(case, &delete_records(topic, partition, offset));
    }
    session.check_at(7, "the start after a trim", &list_offsets(both, 0, -2));
}
