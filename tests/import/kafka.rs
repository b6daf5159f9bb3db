//! Imports from Apache Kafka.

use std::collections::BTreeSet;

use kafka_protocol::messages::create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
use kafka_protocol::messages::{CreateTopicsRequest, MetadataRequest};
use rdkafka::consumer::{CommitMode, Consumer};

use crate::scenarios::{self, SETTINGS, Source};
use crate::security::{a_reader_may_import, import_with};
use crate::support::kafka::{self, jvm_turn};
use crate::support::{Client, Kafka, Port, access, rd, run, topic_name, wait_until};
use crate::target::{Target, own_settings};

fn topics(client: &mut Client) -> Vec<String> {
    let all = client
        .call(12, &MetadataRequest::default().with_topics(None))
        .topics;
    all.into_iter()
        .map(|it| it.name.unwrap().to_string())
        .collect()
}

fn imports_from(version: &str) {
    let _turn = jvm_turn();
    let (kafka, sasl) = (Kafka::version(version), Port::reserve());
    let scram = "org.apache.kafka.common.security.scram.ScramLoginModule";
    let mut settings = access::settings(&["mover"]);
    settings.extend(SETTINGS.map(String::from));
    settings.push("sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256".to_owned());
    settings.push(format!(
        "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config={scram} required;"
    ));
    let real = kafka.start_with_sasl(&sasl, &settings);
    let source = Source {
        address: real.address(),
        prod: &|_| {},
    };

    // Asking for a group's coordinator would have made Kafka create a topic.
    source.create("secret", 1, &[]).put("secret", "k", "v");
    Target::of(&real.address()).import(&["--final"]);
    assert_eq!(topics(&mut real.client()), ["secret"]);

    scenarios::records_settings_and_groups_are_copied(&source);
    scenarios::a_purged_tombstone_is_noticed(&source);
    scenarios::a_topic_that_was_made_again_is_refused(&source);
    scenarios::open_transactions_end_as_they_do_in_the_source(&source);
    a_reader_may_import(real.client(), &sasl);

    let mut add_user = kafka.tool("kafka-configs");
    add_user.args([
        "--bootstrap-server",
        &real.address(),
        "--alter",
        "--user",
        "mover",
    ]);
    run(add_user.args(["--add-config", "SCRAM-SHA-256=[password=pencil]"])).success();
    let properties = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256
sasl.jaas.config={scram} required username=\"mover\" password=\"pencil\";"
    );
    wait_until("a login with SCRAM", || {
        import_with(&mut Target::of(&sasl.address()), &properties)
            .stdout
            .contains("Copied and compared")
    });
}

#[test]
#[ignore = "needs Java"]
fn from_the_current_kafka() {
    imports_from(kafka::CURRENT);
}

#[test]
#[ignore = "needs Java"]
fn from_the_last_kafka_3() {
    imports_from(kafka::OLD);
}

#[test]
#[ignore = "needs Java"]
fn from_three_brokers_of_which_one_dies_just_before_a_run() {
    let _turn = jvm_turn();
    let settings = [
        "offsets.topic.num.partitions=6",
        "offsets.topic.replication.factor=3",
        "min.insync.replicas=2",
    ];
    let mut brokers = Kafka::version(kafka::CURRENT).start_cluster(3, &settings);
    let address = brokers[0].address();
    let assignments = (0..3).map(|index| {
        CreatableReplicaAssignment::default()
            .with_partition_index(index)
            .with_broker_ids(Vec::from_iter(
                (0..3).map(|it| (1 + (index + it) % 3).into()),
            ))
    });
    let topic = CreatableTopic::default()
        .with_name(topic_name("events"))
        .with_num_partitions(-1)
        .with_replication_factor(-1)
        .with_assignments(assignments.collect());
    let created = brokers[0]
        .client()
        .call(7, &CreateTopicsRequest::default().with_topics(vec![topic]));
    assert_eq!(created.topics[0].error_code, 0);
    let producer = rd::Producer::new(&address, &[("enable.idempotence", "true")]);
    let write = |keys: std::ops::Range<i32>| {
        keys.for_each(|key| producer.send("events", &key.to_string(), Some("v")));
        producer.flush();
    };
    // These names fall to every coordinator.
    let groups = ["a", "b", "c", "d", "e", "f"];
    let read = |address: &str, group: &str, count: usize| {
        let consumer = rd::subscribe(address, group, "events", &[]);
        let keys = rd::take(&consumer, count)
            .into_iter()
            .map(|it| it.key.unwrap());
        let keys = BTreeSet::from_iter(
            keys.map(|it| String::from_utf8(it).unwrap().parse::<i32>().unwrap()),
        );
        consumer.commit_consumer_state(CommitMode::Sync).unwrap();
        keys
    };
    write(0..300);
    groups
        .iter()
        .for_each(|group| drop(read(&address, group, 300)));
    let mut target = Target::of(&address);
    assert_eq!(
        target.import(&["--final"])["groups"],
        serde_json::json!(groups)
    );

    write(300..600);
    read(&address, "a", 300);
    write(600..700);
    // The others still name it as a leader. Its partitions then get new ones, and so higher leader
    // epochs than the copy will have.
    brokers[2].process.kill();
    target.import(&[]);
    write(700..900);
    target.import(&["--final"]);
    assert_eq!(own_settings(&mut target.serve(), "events"), [""; 0]);
    target.assert_same("events", 3);
    let ours = target.broker.address();
    assert_eq!(read(&ours, "b", 600), BTreeSet::from_iter(300..900));

    let mut java = Kafka::version(kafka::CURRENT).tool("kafka-console-consumer");
    java.args([
        "--bootstrap-server",
        &ours,
        "--topic",
        "events",
        "--group",
        "a",
        "--max-messages",
        "300",
    ]);
    let printed = run(java.args(["--formatter-property", "print.key=true"])).success();
    let keys = printed
        .lines()
        .map(|it| it.split('\t').next().unwrap().parse().unwrap());
    assert_eq!(
        BTreeSet::<i32>::from_iter(keys),
        BTreeSet::from_iter(600..900)
    );
}
