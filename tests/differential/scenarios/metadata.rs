//! How clients find their way: versions, topics and coordinators.

use kafka_protocol::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Decodable;
use uuid::Uuid;

use crate::message::message;
use crate::session::Session;

pub fn api_versions(session: &mut Session) {
    let request = |name: &str| {
        message!(ApiVersionsRequest {
            client_software_name: name,
            client_software_version: "1.0"
        })
    };
    session.check("a client", &request("differential"));
    if session.version >= 3 {
        session.check("a bad software name", &request("two words"));
    }

    let mut frame = session.client.encode(4, &request("differential"));
    frame[2..4].copy_from_slice(&99_i16.to_be_bytes());
    session.client.write_frame(&frame).unwrap();
    let mut body = session.client.read_frame().unwrap().split_off(4);
    let response = ApiVersionsResponse::decode(&mut body, 0).unwrap();
    session.note::<ApiVersionsRequest>(0, "a version from the future", &response);
}

pub fn metadata(session: &mut Session) {
    let version = session.version;
    let topic = session.topic("topic", 2, &[]);
    let named = |name: &str| message!(MetadataRequestTopic { name: name });
    let about = |topics: Vec<MetadataRequestTopic>| {
        message!(MetadataRequest {
            topics: Some(topics),
            allow_auto_topic_creation: version < 4
        })
    };
    session.check("a topic", &about(vec![named(topic.name)]));
    session.check("a topic twice", &about(vec![named(topic.name); 2]));
    session.check("a bad name", &about(vec![named("no spaces")]));

    let is_mine = session.is_mine();
    let everything = message!(MetadataRequest {
        topics: (version == 0).then(Vec::new)
    });
    session.check_edited(version, "all topics", &everything, |response| {
        response.topics.retain(|topic| {
            let name = topic.name.as_ref().unwrap();
            is_mine(name) || name.as_str() == "__consumer_offsets"
        });
        // The brokers list topics in different orders, and would number the ids differently.
        let internal = response.topics.iter_mut().filter(|topic| topic.is_internal);
        internal.for_each(|topic| topic.topic_id = Uuid::nil());
    });
    if version >= 1 {
        session.check("no topics", &about(Vec::new()));
    }
    if version >= 4 {
        session.check("an unknown topic", &about(vec![named("unknown")]));
    }
    if version >= 8 {
        let request = about(vec![named(topic.name), named("unknown")])
            .with_include_topic_authorized_operations(true)
            .with_include_cluster_authorized_operations(version <= 10);
        session.check("authorized operations", &request);
    }
    if version >= 12 {
        let by_id = |id: Uuid| {
            message!(MetadataRequestTopic {
                topic_id: id,
                name: None
            })
        };
        session.check("by id", &about(vec![by_id(topic.id)]));
        session.check("an unknown id", &about(vec![by_id(Uuid::max())]));
    }

    let creating = |name| about(vec![named(name)]).with_allow_auto_topic_creation(true);
    session.check("creating a bad name", &creating("no spaces"));
    let request = creating(session.name("new"));
    session.check("creating a topic", &request);
    crate::support::wait_until("the new topic", || {
        session.client.call(version, &request).topics[0].error_code == 0
    });
    session.check("the created topic", &request);
}

pub fn describe_topic_partitions(session: &mut Session) {
    let (a, b) = (
        session.topic("a", 3, &[]).name,
        session.topic("b", 2, &[]).name,
    );
    let page = |names: &[&str], limit: i32, cursor: Option<(&str, i32)>| {
        let topics = names
            .iter()
            .map(|&name| message!(TopicRequest { name: name }));
        let cursor = cursor.map(|(name, index)| {
            message!(Cursor {
                topic_name: name,
                partition_index: index
            })
        });
        message!(DescribeTopicPartitionsRequest {
            topics: Vec::from_iter(topics),
            response_partition_limit: limit,
            cursor: cursor,
        })
    };
    for (case, request) in [
        ("two topics", page(&[b, a, b], 2000, None)),
        (
            "unknown and bad names",
            page(&[a, "unknown", "no spaces"], 2000, None),
        ),
        ("a page that cuts a topic", page(&[a, b], 2, None)),
        ("a page that ends with a topic", page(&[a, b], 3, None)),
        (
            "a page that ends with the last topic",
            page(&[a, b], 5, None),
        ),
        ("the next page", page(&[a, b], 2, Some((a, 2)))),
        (
            "a cursor past the partitions",
            page(&[a, b], 2000, Some((a, 7))),
        ),
        (
            "a cursor in the last topic",
            page(&[a, b], 2000, Some((b, 1))),
        ),
        (
            "a cursor in no listed topic",
            page(&[a], 2000, Some((b, 0))),
        ),
        ("a negative cursor", page(&[a], 2000, Some((a, -1)))),
        ("a limit of nothing", page(&[a], 0, None)),
        ("a page of all topics", page(&[], 3, Some((a, 1)))),
    ] {
        session.check(case, &request);
    }
}

pub fn find_coordinator(session: &mut Session) {
    let version = session.version;
    let find = |key_type: i8, key: &str| match version {
        ..4 => message!(FindCoordinatorRequest {
            key_type: key_type,
            key: key
        }),
        _ => message!(FindCoordinatorRequest {
            key_type: key_type,
            coordinator_keys: [key, "other"]
        }),
    };
    session.check("a group", &find(0, "group"));
    session.check("an empty name", &find(0, ""));
    if version >= 1 {
        session.check("a transaction", &find(1, "transaction"));
        session.check("an unknown type", &find(9, "other kind"));
    }
}
