//! The cluster, its disks and its leaders.

use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::list_partition_reassignments_request::ListPartitionReassignmentsTopics;
use kafka_protocol::messages::*;

use crate::message::message;
use crate::session::Session;
use crate::setup::batch;
use crate::support::text;

pub fn describe(session: &mut Session) {
    let plain = DescribeClusterRequest::default;
    session.check("the cluster", &plain());
    let operations = plain().with_include_cluster_authorized_operations(true);
    session.check("authorized operations", &operations);
    if session.version >= 1 {
        session.check("controllers", &plain().with_endpoint_type(2));
        session.check("an unknown type", &plain().with_endpoint_type(3));
    }
    if session.version >= 2 {
        session.check("fenced brokers", &plain().with_include_fenced_brokers(true));
    }
}

pub const METADATA: &str = "__cluster_metadata";

pub fn quorum_request(topics: &[(&str, &[i32])]) -> DescribeQuorumRequest {
    let topics = topics.iter().map(|&(name, indexes)| {
        let partition =
            |&index| describe_quorum_request::PartitionData::default().with_partition_index(index);
        describe_quorum_request::TopicData::default()
            .with_topic_name(text(name).into())
            .with_partitions(indexes.iter().map(partition).collect())
    });
    DescribeQuorumRequest::default().with_topics(topics.collect())
}

/// Each broker has its own log of metadata, and its own clock.
pub fn level_quorum(response: &mut DescribeQuorumResponse) {
    for partition in response.topics.iter_mut().flat_map(|it| &mut it.partitions) {
        let mut numbers = vec![&mut partition.high_watermark];
        for voter in &mut partition.current_voters {
            numbers.push(&mut voter.log_end_offset);
            numbers.push(&mut voter.last_fetch_timestamp);
            numbers.push(&mut voter.last_caught_up_timestamp);
        }
        numbers.into_iter().for_each(|it| *it = it.signum());
    }
}

pub fn quorum(session: &mut Session) {
    for (case, topics) in [
        ("the log of metadata", &[(METADATA, &[0][..])][..]),
        ("another partition", &[(METADATA, &[1])]),
        ("another topic", &[("unknown", &[0])]),
        ("a partition twice", &[(METADATA, &[0, 0])]),
        ("two topics", &[(METADATA, &[0]), ("unknown", &[0])]),
        ("no partition", &[(METADATA, &[])]),
        ("nothing", &[]),
    ] {
        session.check_edited(session.version, case, &quorum_request(topics), level_quorum);
    }
}

pub fn log_dirs(session: &mut Session) {
    let topic = session.topic("topic", 2, &[]).name;
    session
        .client
        .produce(topic, 0, batch().put("k", "v").build());
    let asked = |name: &str| {
        message!(DescribableLogDirTopic {
            topic: name,
            partitions: [0, 0, 5]
        })
    };
    for (case, topics) in [
        ("everything", None),
        ("nothing", Some(Vec::new())),
        (
            "some partitions",
            Some(vec![asked(topic), asked("unknown")]),
        ),
    ] {
        let is_mine = session.is_mine();
        let request = message!(DescribeLogDirsRequest { topics: topics });
        session.check_edited(session.version, case, &request, |response| {
            for result in &mut response.results {
                result.topics.retain(|topic| is_mine(&topic.name));
                // Each broker has its own directory, and the free space moves.
                result.log_dir = text(&result.log_dir[..1]);
                result.usable_bytes = result.usable_bytes.signum();
            }
        });
    }
}

pub fn elect_leaders(session: &mut Session) {
    let topic = session.topic("topic", 1, &[]).name;
    let asked = |name: &str| {
        message!(TopicPartitions {
            topic: name,
            partitions: [0, 1]
        })
    };
    let request = message!(ElectLeadersRequest {
        topic_partitions: [asked(topic), asked("unknown")]
    });
    session.check("preferred leaders", &request);
    if session.version >= 1 {
        session.check("unclean leaders", &request.with_election_type(1));
    }
    let is_mine = session.is_mine();
    let request = message!(ElectLeadersRequest {
        topic_partitions: None
    });
    session.check_edited(session.version, "all partitions", &request, |response| {
        response
            .replica_election_results
            .retain(|it| is_mine(&it.topic));
    });
}

pub fn list_reassignments(session: &mut Session) {
    let topic = session.topic("topic", 1, &[]).name;
    let asked = |name: &str| {
        message!(ListPartitionReassignmentsTopics {
            name: name,
            partition_indexes: [0, 1]
        })
    };
    session.check("everything", &ListPartitionReassignmentsRequest::default());
    let request = message!(ListPartitionReassignmentsRequest {
        topics: [asked(topic), asked("unknown")]
    });
    session.check("some partitions", &request);
}

pub fn alter_reassignments(session: &mut Session) {
    let topic = session.topic("topic", 1, &[]).name;
    for (case, topic, partition, replicas) in [
        ("to where it is", topic, 0, Some(vec![BrokerId(1)])),
        ("to another broker", topic, 0, Some(vec![BrokerId(2)])),
        ("to no broker", topic, 0, Some(Vec::new())),
        ("a cancellation", topic, 0, None),
        ("an unknown partition", topic, 1, None),
        ("an unknown topic", "unknown", 0, None),
    ] {
        let partition = message!(ReassignablePartition {
            partition_index: partition,
            replicas: replicas
        });
        let topic = message!(ReassignableTopic {
            name: topic,
            partitions: [partition]
        });
        session.check(
            case,
            &message!(AlterPartitionReassignmentsRequest { topics: [topic] }),
        );
    }
}
