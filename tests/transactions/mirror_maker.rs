//! MirrorMaker 2 between lastword and Apache Kafka, with the settings that docs/migration.md gives.

use std::fs;

use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::producer::Producer as _;

use crate::support::{Broker, Client, Kafka, PATIENCE, Process, kafka, rd, text, wait_until};
use crate::{jvm_turn, read_committed};

const SETTINGS: [(&str, &str); 2] = [
    ("cleanup.policy", "compact"),
    ("delete.retention.ms", "7200000"),
];
const RECORDS: [&str; 4] = ["user1=Alice", "user2=Bob", "user1 deleted", "user3=Carol"];
const TOPIC_RESOURCE: i8 = 2;
const SET_ON_THE_TOPIC: i8 = 1;

/// The page's file, for a one-node Kafka and with a topic going each way. Later lines win.
fn properties(lastword: &str, kafka: &str) -> String {
    let page = include_str!("../../docs/migration.md");
    let documented = page
        .split("```")
        .find_map(|block| block.strip_prefix("properties"))
        .unwrap();
    format!(
        "{documented}
lastword.bootstrap.servers = {lastword}
kafka.bootstrap.servers = {kafka}
lastword->kafka.topics = leaving
lastword->kafka.groups = leaving-readers
kafka->lastword.enabled = true
kafka->lastword.topics = arriving
kafka->lastword.groups = arriving-readers
lastword->kafka.replication.factor = 1
lastword->kafka.checkpoints.topic.replication.factor = 1
kafka->lastword.offset-syncs.topic.replication.factor = 1
kafka.config.storage.replication.factor = 1
kafka.offset.storage.replication.factor = 1
kafka.status.storage.replication.factor = 1
offset.storage.partitions = 1
status.storage.partitions = 1
plugin.discovery = service_load
emit.checkpoints.interval.seconds = 1
sync.group.offsets.interval.seconds = 1
"
    )
}

/// Writes [`RECORDS`] behind an aborted transaction, so that their offsets differ in the copy, and
/// leaves a group that has read two of them.
fn fill(address: &str, topic: &str, settings: &[(&str, &str)]) {
    let mut client = Client::connect(address);
    client.create_topic(topic, 1, settings);
    let producer = rd::Producer::new(address, &[("transactional.id", "filler")]);
    producer.0.init_transactions(PATIENCE).unwrap();
    producer.0.begin_transaction().unwrap();
    producer.send(topic, "aborted", Some("never"));
    producer.flush();
    producer.0.abort_transaction(PATIENCE).unwrap();
    producer.0.begin_transaction().unwrap();
    for (key, value) in [
        ("user1", Some("Alice")),
        ("user2", Some("Bob")),
        ("user1", None),
        ("user3", Some("Carol")),
    ] {
        producer.send(topic, key, value);
    }
    let offsets = producer.flush();
    producer.0.commit_transaction(PATIENCE).unwrap();

    let consumer = rd::subscribe(address, &format!("{topic}-readers"), topic, &[]);
    assert_eq!(rd::take(&consumer, 2)[1].offset, offsets[1]);
    consumer.commit_consumer_state(CommitMode::Sync).unwrap();
}

/// The settings that were set on the topic itself. A topic that does not exist has none.
fn own_settings(client: &mut Client, topic: &str) -> Vec<(String, String)> {
    let resource = DescribeConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(text(topic))
        .with_configuration_keys(None);
    let answer = client.call(
        4,
        &DescribeConfigsRequest::default().with_resources(vec![resource]),
    );
    let own = answer.results[0]
        .configs
        .iter()
        .filter(|setting| setting.config_source == SET_ON_THE_TOPIC);
    let mut own: Vec<_> = own
        .map(|it| (it.name.to_string(), it.value.as_deref().unwrap().to_owned()))
        .collect();
    own.sort();
    own
}

fn check_copy(mirror_maker: &mut Process, address: &str, topic: &str) {
    let mut client = Client::connect(address);
    let mut wait = |what: &str, condition: &mut dyn FnMut() -> bool| {
        wait_until(&format!("{what} of {topic}"), || {
            assert!(mirror_maker.is_running(), "MirrorMaker died");
            condition()
        });
    };
    let expected = SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned()));
    wait("the settings", &mut || {
        own_settings(&mut client, topic) == expected
    });
    wait("the records", &mut || {
        client.fetch(topic, 0, 0).high_watermark >= 4
    });
    assert_eq!(read_committed(address, topic, 0), RECORDS);
    // The group was at 4 in the original. It must go on with the tombstone.
    wait("the group offset", &mut || {
        client.committed(&format!("{topic}-readers"), topic, 0) == Some(2)
    });
}

#[test]
#[ignore = "needs Java"]
fn topics_settings_tombstones_and_offsets_move_both_ways() {
    let _turn = jvm_turn();
    let (lastword, real) = (
        Broker::start(),
        Kafka::version(kafka::CURRENT).start_broker(&[]),
    );
    let only_ours = [("tombstone.hold.max.ms", "60000")];
    fill(
        &lastword.address(),
        "leaving",
        &[&SETTINGS[..], &only_ours].concat(),
    );
    fill(&real.address(), "arriving", &SETTINGS);

    let file = lastword.scratch().join("mm2.properties");
    fs::write(&file, properties(&lastword.address(), &real.address())).unwrap();
    let mut mirror_maker = Process::spawn(
        Kafka::version(kafka::WITH_CONNECT)
            .tool("connect-mirror-maker")
            .arg(file),
    );
    check_copy(&mut mirror_maker, &real.address(), "leaving");
    check_copy(&mut mirror_maker, &lastword.address(), "arriving");
}
