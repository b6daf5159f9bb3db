//! `__consumer_offsets`. Each broker has its own offsets there, so only the records are compared.

use kafka_protocol::messages::describe_topic_partitions_request::TopicRequest;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::*;

use super::classic_groups::Member;
use super::commits::commit_request;
use super::transactions::Producer;
use super::{consumer_groups, fetch, produce};
use crate::message::message;
use crate::monitor::{Monitor, OFFSETS, words};
use crate::requests::*;
use crate::session::Session;
use crate::setup::{Topic, batch, list_offsets};
use crate::support::{Record, text, wait_until};

fn metadata_request() -> MetadataRequest {
    message!(MetadataRequest {
        topics: Some(vec![message!(MetadataRequestTopic { name: OFFSETS })])
    })
}

fn topic(session: &mut Session) -> Topic {
    let id = session.client.call(12, &metadata_request()).topics[0].topic_id;
    Topic { name: OFFSETS, id }
}

/// Adds to the scenario of `api`.
pub fn ask(api: ApiKey, session: &mut Session) {
    const CASE: &str = "the offsets topic";
    let version = session.version;
    match api {
        ApiKey::Fetch => records(session),
        ApiKey::Metadata => drop(session.check(CASE, &metadata_request())),
        ApiKey::DescribeTopicPartitions => {
            let topics = [message!(TopicRequest { name: OFFSETS })];
            let request = message!(DescribeTopicPartitionsRequest { topics: topics });
            session.check(CASE, &request);
        }
        ApiKey::ListOffsets => drop(session.check(CASE, &list_offsets(OFFSETS, 0, -2))),
        ApiKey::Produce if version >= 3 => {
            let records = batch().put("k", "v").build();
            let request = produce::request(version, topic(session), 0, records);
            session.check(CASE, &request);
        }
        ApiKey::DeleteRecords => drop(session.check(CASE, &delete_records(OFFSETS, 0, 0))),
        ApiKey::CreateTopics => {
            session.check(CASE, &create_topics([new_topic(OFFSETS, 1, &[])]));
        }
        ApiKey::CreatePartitions => {
            session.check(CASE, &grow_topic(OFFSETS, 2).with_validate_only(true));
        }
        ApiKey::IncrementalAlterConfigs => {
            let request = edit_configs((TOPIC, OFFSETS), &[(SET, "segment.ms", "60000")]);
            session.check(CASE, &request.with_validate_only(true));
        }
        ApiKey::DescribeConfigs => {
            let names = ["cleanup.policy", "compression.type", "delete.retention.ms"];
            session.check(CASE, &describe_configs((TOPIC, OFFSETS), &names));
        }
        ApiKey::ConsumerGroupHeartbeat if version >= 1 => pattern(session),
        _ => {}
    }
}

fn pattern(session: &mut Session) {
    let id = topic(session).id;
    let mut request = consumer_groups::join(session.name("monitor"), "member", "none");
    request.subscribed_topic_regex = Some(text("__consumer_.*"));
    wait_until("the offsets topic to be assigned", || {
        let response = session.client.call(session.version, &request);
        request.member_epoch = response.member_epoch;
        let mut topics = response
            .assignment
            .iter()
            .flat_map(|it| &it.topic_partitions);
        topics.any(|it| it.topic_id == id)
    });
}

fn is_blank_group(words: &str) -> bool {
    words.ends_with(" in generation 0 by null")
}

fn records(session: &mut Session) {
    let (version, is_mine) = (session.version, session.is_mine());
    let request = fetch::request(version, topic(session), 0, 0);
    let mut monitor = Monitor {
        offset: session.client.end_offset(OFFSETS, 0),
    };
    // Kafka writes some records after it has answered, so this waits for the known ones.
    let mut check = |session: &mut Session, case: &str, count: usize| {
        let (mut records, mut seen) = (Vec::<Record>::new(), Vec::new());
        wait_until(case, || {
            records.extend(monitor.records(&mut session.client, version, request.clone()));
            seen = Vec::from_iter(records.iter().flat_map(words).filter(|it| is_mine(it)));
            seen.retain(|it| !is_blank_group(it));
            seen.len() >= count
        });
        session.note::<FetchRequest>(version, case, &seen);
        records
    };
    let name = session.topic("read", 2, &[]).name;
    let member = Member::stable_static(session, "group");
    session.client.call(8, &commit_request(member, name, 0, 5));
    let records = check(session, "a group and its commit", 2);
    let value_version = records.last().unwrap().value.as_ref().unwrap()[1];
    session.note::<FetchRequest>(version, "the version of an offset", &value_version);

    let has_blank = records.iter().flat_map(words).any(|it| is_blank_group(&it));
    session.note::<FetchRequest>(version, "the record of a new group", &has_blank);

    let simple = Member::outside(session.name("simple"));
    let expiring = commit_request(simple, name, 1, 6).with_retention_time_ms(3_600_000);
    session.client.call(4, &expiring);
    check(session, "a commit with a retention", 1);

    let producer = Producer::init(session, "committer");
    producer.add_offsets(session, member.group);
    let commit = producer.commit_offset(member, name, 1);
    session.check_at(3, "a scenario's offset", &commit);
    producer.end(session, true);
    check(session, "a commit in a transaction", 1);

    let delete = message!(DeleteGroupsRequest {
        groups_names: [simple.group]
    });
    session.client.call(2, &delete);
    check(session, "a deleted group", 2);

    let converted = Member::stable(session, "converted");
    converted.leave(session);
    check(session, "an empty group", 2);
    let join = consumer_groups::join(converted.group, "member", name);
    session.client.call(1, &join);
    let records = check(session, "a group that changes its protocol", 1);
    let has_others = records.iter().any(|it| words(it).is_none());
    session.note::<FetchRequest>(version, "the records of a KIP-848 group", &has_others);

    let lonely = session.topic("doomed", 1, &[]).name;
    session
        .client
        .call(8, &commit_request(member, lonely, 0, 7));
    session.client.delete_topic(lonely);
    check(session, "the offset of a deleted topic", 2);
}
