//! Topics, their records and their settings.

use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::fetch_request::ReplicaState;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::*;
use uuid::Uuid;

use super::trial::{ALLOWED, MISSING, STILL, Trial, is_shared, merged, producer};
use crate::message::message;
use crate::requests::*;
use crate::scenarios::{fetch, produce};
use crate::setup::{Topic, batch, list_offsets};
use crate::support::wait_until;

const LOGGER: i8 = 8;
const CLIENT_METRICS: i8 = 16;
const GROUP: i8 = 32;

fn about(names: &[&str], may_create: bool) -> MetadataRequest {
    let topics = names
        .iter()
        .map(|&name| message!(MetadataRequestTopic { name: name }));
    message!(MetadataRequest {
        topics: Some(Vec::from_iter(topics)),
        allow_auto_topic_creation: may_create
    })
}

fn creating(names: &[&str]) -> CreateTopicsRequest {
    create_topics(names.iter().map(|it| new_topic(it, 1, &[])))
}

/// Writes down which of these topics there are. Kafka's controller knows that before its broker does.
fn check_existence(trial: &mut Trial, names: &[&str]) {
    let request = creating(names).with_validate_only(true);
    trial
        .session
        .check_at(4, "what exists afterwards", &request);
}

pub fn metadata(trial: &mut Trial) {
    let version = trial.version;
    let with_operations = |request: MetadataRequest| {
        request
            .with_include_topic_authorized_operations(version >= 8)
            .with_include_cluster_authorized_operations((8..=10).contains(&version))
    };
    for (case, mut topics) in trial.selections() {
        // Old versions would create these.
        topics.retain(|it| version >= 4 || !MISSING.contains(&it.name));
        let names = Vec::from_iter(topics.iter().map(|it| it.name));
        trial.ask(case, &with_operations(about(&names, version < 4)));
        if version >= 12 {
            let ids = topics.iter().map(|it| {
                message!(MetadataRequestTopic {
                    topic_id: it.id,
                    name: None
                })
            });
            let request = about(&[], false).with_topics(Some(ids.collect()));
            trial.ask(&format!("{case}, by id"), &with_operations(request));
        }
    }
    let everything = message!(MetadataRequest {
        topics: (version == 0).then(Vec::new)
    });
    trial.ask_edited("all topics", &with_operations(everything), |it| {
        it.topics.retain(|it| is_shared(it.name.as_ref().unwrap()));
    });
    trial.ask("bad names", &about(&["open ?", "seen ?", "shut ?"], true));

    let names = trial.names("new");
    trial.ask_edited("topics that may be created", &about(&names, true), |it| {
        // Kafka makes the client ask again, as the scenario without ACLs shows.
        it.topics.retain(|it| ![0, 3].contains(&it.error_code));
    });
    wait_until("the new topics", || {
        let topics = trial.client.call(version, &about(&names, true)).topics;
        topics.iter().all(|it| it.error_code != 3)
    });
    trial
        .session
        .check_at(9, "what was created", &about(&names, false));
}

pub fn describe_partitions(trial: &mut Trial) {
    use describe_topic_partitions_request::{Cursor, TopicRequest};
    let one = |it: Topic| {
        message!(DescribeTopicPartitionsRequest {
            topics: [message!(TopicRequest { name: it.name })]
        })
    };
    trial.ask_about_topics(one, |it| &mut it.topics);
    let all = merged(trial.topics.iter().copied().map(one), |it| &mut it.topics);
    let cursor = |name: &str| {
        Some(message!(Cursor {
            topic_name: name,
            partition_index: 1
        }))
    };
    trial.ask(
        "a short page",
        &all.clone().with_response_partition_limit(3),
    );
    trial.ask("a cursor", &all.with_cursor(cursor("shut")));
    trial.ask_edited(
        "all topics",
        &DescribeTopicPartitionsRequest::default(),
        |it| {
            it.topics.retain(|it| is_shared(it.name.as_ref().unwrap()));
        },
    );
}

pub fn produce(trial: &mut Trial) {
    let version = trial.version;
    let one = |topic| produce::request(version, topic, 0, batch().put("k", "v").build());
    trial.ask_about_topics(one, |it| &mut it.topic_data);
    let [open, _, shut] = trial.topics[..3].try_into().unwrap();
    trial.ask(
        "an unknown partition",
        &produce::request(version, shut, 9, batch().put("k", "v").build()),
    );

    for (case, name) in trial.cases("producer") {
        let producer = producer(trial.session, name);
        producer.add(trial.session, open);
        let request = produce::request(version, open, 0, producer.batch(0).put("k", "v").build());
        let id = producer.transactional_id();
        trial.ask(
            &format!("{case}, in a transaction"),
            &request.clone().with_transactional_id(id.clone()),
        );
        trial.ask(
            &format!("{case}, as an id for a plain batch"),
            &one(open).with_transactional_id(id),
        );
        trial.ask("a transaction with no id", &request);
    }

    trial.client.send(version, &one(shut).with_acks(0)).unwrap();
    let is_closed = (trial.client.try_call(0, &ApiVersionsRequest::default())).is_err();
    if !is_closed {
        // Once this is answered, the write before it is in the log too.
        trial.client.call(version, &one(shut));
    }
    trial.session.note::<ProduceRequest>(
        version,
        "whether acks=0 closes the connection",
        &is_closed,
    );
    trial.session.check_at(
        7,
        "the end of a forbidden topic",
        &list_offsets(shut.name, 0, -1),
    );
}

pub fn fetch(trial: &mut Trial) {
    let version = trial.version;
    let one = |topic| fetch::request(version, topic, STILL, 0);
    for (case, topics) in trial.selections() {
        let request = merged(topics.into_iter().map(one), |it| &mut it.topics);
        trial.ask_edited(case, &request, fetch::spell_out_records);
    }
    trial.ask(
        "an unknown partition",
        &fetch::request(version, trial.topics[2], 9, 0),
    );
    let request = match version {
        ..15 => one(trial.topics[0]).with_replica_id(BrokerId(2)),
        _ => one(trial.topics[0]).with_replica_state(message!(ReplicaState { replica_id: 2 })),
    };
    let as_consumer = trial.client.call(version, &one(trial.topics[0]));
    let case = match as_consumer.responses[0].partitions[0].error_code {
        0 => "a replica that may read",
        _ => "a replica that may not read",
    };
    trial.ask_edited(case, &request, fetch::spell_out_records);
}

pub fn offsets(trial: &mut Trial) {
    trial.ask_about_topics(|it| list_offsets(it.name, STILL, -1), |it| &mut it.topics);
}

pub fn epochs(trial: &mut Trial) {
    let one = |it: Topic| {
        let partition = message!(OffsetForLeaderPartition { partition: STILL });
        let topic = message!(OffsetForLeaderTopic {
            topic: it.name,
            partitions: [partition]
        });
        message!(OffsetForLeaderEpochRequest { topics: [topic] })
    };
    trial.ask_about_topics(one, |it| &mut it.topics);
}

pub fn producers(trial: &mut Trial) {
    use describe_producers_request::TopicRequest;
    let one = |name: &str| {
        let topic = message!(TopicRequest {
            name: name,
            partition_indexes: [STILL]
        });
        message!(DescribeProducersRequest { topics: [topic] })
    };
    trial.ask_about_topics(|it| one(it.name), |it| &mut it.topics);
    trial.ask("a bad name", &one("shut ?"));
}

pub fn create(trial: &mut Trial) {
    let names = trial.names("new");
    for (case, request) in [
        (ALLOWED, creating(&names[..1]).with_validate_only(true)),
        ("a mixture", creating(&names)),
        ("topics that exist", creating(&["open", "seen", "shut"])),
        (
            "bad names",
            creating(&["open ?", "shut ?", "__cluster_metadata"]),
        ),
        ("names twice", creating(&["open", "open", "shut", "shut"])),
    ] {
        trial.ask_edited(case, &request, |response| {
            for topic in &mut response.topics {
                topic.topic_id = Uuid::from_u128(topic.topic_id.as_u128().min(1));
                topic
                    .configs
                    .iter_mut()
                    .for_each(|it| it.retain(|it| &*it.name == "retention.ms"));
            }
        });
    }
    check_existence(trial, &names);
}

pub fn delete(trial: &mut Trial) {
    let version = trial.version;
    let names = trial.names("doomed");
    let created = trial.session.client.call(7, &creating(&names)).topics;
    let topics = names.map(|name| {
        let id = created
            .iter()
            .find(|it| it.name.as_str() == name)
            .unwrap()
            .topic_id;
        trial.session.introduce(id);
        Topic { name, id }
    });
    let by_name = |topics: &[Topic]| match version {
        ..6 => merged(topics.iter().map(|it| delete_topic(it.name)), |it| {
            &mut it.topic_names
        }),
        _ => by(topics
            .iter()
            .map(|it| message!(DeleteTopicState { name: it.name }))),
    };
    let missing = &trial.topics[3..6];
    trial.ask("a name twice", &by_name(&[topics[2]; 2]));
    trial.ask(ALLOWED, &by_name(&topics[..1]));
    if version >= 6 {
        let ids = topics
            .iter()
            .chain(missing)
            .map(|it| message!(DeleteTopicState { topic_id: it.id }));
        trial.ask("a mixture, by id", &by(ids));
    }
    trial.ask("a mixture", &by_name(&[&topics[1..], missing].concat()));
    check_existence(trial, &names);
}

fn by(topics: impl Iterator<Item = DeleteTopicState>) -> DeleteTopicsRequest {
    message!(DeleteTopicsRequest {
        topics: Vec::from_iter(topics),
        timeout_ms: 60_000
    })
}

pub fn grow(trial: &mut Trial) {
    let one = |name| grow_topic(name, 9).with_validate_only(true);
    trial.ask_about_topics(|it| one(it.name), |it| &mut it.topics);
    trial.ask(
        "a name twice",
        &merged(["shut"; 2].map(one), |it| &mut it.topics),
    );
}

pub fn trim(trial: &mut Trial) {
    trial.ask_about_topics(|it| delete_records(it.name, STILL, 0), |it| &mut it.topics);
}

/// What has settings and is no topic, each with a setting and a value.
const OTHER_RESOURCES: [(&str, Resource, &str, &str); 7] = [
    ("the broker", (BROKER, "1"), "log.retention.bytes", "1000"),
    ("every broker", (BROKER, ""), "log.retention.bytes", "1000"),
    (
        "another broker",
        (BROKER, "2"),
        "log.retention.bytes",
        "1000",
    ),
    ("a logger", (LOGGER, "1"), "kafka.server.KafkaApis", "WARN"),
    (
        "client metrics",
        (CLIENT_METRICS, "all"),
        "interval.ms",
        "1000",
    ),
    (
        "a group",
        (GROUP, "open"),
        "consumer.session.timeout.ms",
        "50000",
    ),
    ("an unknown type", (3, "open"), "segment.ms", "1"),
];

pub fn describe_settings(trial: &mut Trial) {
    let one = |it: Topic| describe_configs((TOPIC, it.name), &["retention.ms"]);
    trial.ask_about_topics(one, |it| &mut it.resources);
    trial.ask("a bad name", &describe_configs((TOPIC, "shut ?"), &[]));
    for (case, resource, key, _) in OTHER_RESOURCES {
        trial.ask(case, &describe_configs(resource, &[key]));
    }
}

pub fn replace_settings(trial: &mut Trial) {
    let one =
        |resource, key, value| replace_configs(resource, &[(key, value)]).with_validate_only(true);
    trial.ask_about_topics(
        |it| one((TOPIC, it.name), "retention.ms", "-1"),
        |it| &mut it.resources,
    );
    let mut null_value = one((TOPIC, "shut"), "retention.ms", "");
    null_value.resources[0].configs[0].value = None;
    trial.ask("a null value", &null_value);
    for (case, resource, key, value) in OTHER_RESOURCES {
        trial.ask(case, &one(resource, key, value));
    }
}

pub fn edit_settings(trial: &mut Trial) {
    let one = |resource, key, value| {
        edit_configs(resource, &[(SET, key, value)]).with_validate_only(true)
    };
    trial.ask_about_topics(
        |it| one((TOPIC, it.name), "retention.ms", "-1"),
        |it| &mut it.resources,
    );
    let twice = [(); 2].map(|()| one((TOPIC, "shut"), "retention.ms", "-1"));
    trial.ask("a resource twice", &merged(twice, |it| &mut it.resources));
    trial.ask("a bad value", &one((TOPIC, "shut"), "retention.ms", "soon"));
    for (case, resource, key, value) in OTHER_RESOURCES {
        trial.ask(case, &one(resource, key, value));
    }
}
