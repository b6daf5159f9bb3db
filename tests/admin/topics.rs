//! Creating, growing, describing and deleting topics.

use std::{fs, thread};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_topic_partitions_request::Cursor;
use kafka_protocol::messages::*;

use crate::message::message;
use crate::requests::{TOPIC, create_topics, delete_topic, grow_topic, new_topic};
use crate::support::{Broker, Client, wait_until};

#[test]
fn topics_and_their_growth_survive_a_kill() {
    let mut broker = Broker::with(&["num.partitions=2"]);
    let mut client = broker.client();
    let longest = "x".repeat(249);
    let three_replicas = new_topic("a", -1, &[]).with_replication_factor(3);
    let response = client.call(
        7,
        &create_topics([three_replicas, new_topic(&longest, 1, &[])]),
    );
    assert_eq!(response.topics[0].replication_factor, 1);
    client.put(&longest, "k", "v");
    assert_eq!(
        client.call(3, &grow_topic(&longest, 3)).results[0].error_code,
        0
    );

    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.topics(), ["a:2".to_owned(), format!("{longest}:3")]);
    assert_eq!(client.contents(&longest), ["k=v"]);
}

#[test]
fn a_refused_topic_does_not_stop_the_others_in_its_request() {
    let broker = Broker::with(&["max.partitions=10"]);
    let mut client = broker.client();
    let long_value = "9".repeat(32_767);
    let request = create_topics([
        new_topic("../escape", 1, &[]),
        new_topic("unknown-setting", 1, &[("retention", "1")]),
        new_topic("long-value", 1, &[("retention.ms", &long_value)]),
        new_topic("empty", 0, &[]),
        new_topic("huge", i32::MAX, &[]),
        new_topic("good", 10, &[]),
    ]);
    let results = client.call(4, &request).topics;
    let errors = results
        .iter()
        .map(|it| ResponseError::try_from_code(it.error_code));
    assert_eq!(
        Vec::from_iter(errors),
        [
            Some(ResponseError::InvalidTopicException),
            Some(ResponseError::InvalidConfig),
            Some(ResponseError::InvalidConfig),
            Some(ResponseError::InvalidPartitions),
            Some(ResponseError::PolicyViolation),
            None,
        ]
    );
    assert!(
        results[4]
            .error_message
            .as_ref()
            .unwrap()
            .contains("max.partitions")
    );
    let grown = client.call(3, &grow_topic("good", 11)).results.remove(0);
    assert_eq!(grown.error_code, ResponseError::PolicyViolation.code());
    assert_eq!(client.topics(), ["good:10"]);
}

#[test]
fn of_clients_that_race_to_create_a_topic_exactly_one_wins() {
    let broker = Broker::start();
    let create = |mut client: Client| {
        let request = create_topics([new_topic("raced", 1, &[])]);
        thread::spawn(move || client.call(7, &request).topics[0].error_code)
    };
    let racers = [(); 8].map(|()| broker.client()).map(create);
    let mut codes = racers.map(|racer| racer.join().unwrap());
    codes.sort_unstable();
    assert_eq!(codes[0], 0);
    assert_eq!(codes[1..], [ResponseError::TopicAlreadyExists.code(); 7]);
}

#[test]
fn a_deleted_topic_leaves_no_files_no_offsets_and_in_time_no_name() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("doomed", 2, &[("cleanup.policy", "compact")]);
    client.put("doomed", "k", "personal-data");
    client.commit("readers", "doomed", 0, 1);
    assert!(broker.stores("personal-data"));

    assert_eq!(
        client.call(5, &delete_topic("doomed")).responses[0].error_code,
        0
    );
    assert!(!broker.stores("personal-data"));
    assert!(
        !broker
            .paths()
            .iter()
            .any(|path| path.to_string_lossy().contains("doomed"))
    );
    wait_until("the name to leave the internal logs", || {
        !broker.stores("doomed")
    });

    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.topics(), ["__consumer_offsets:1"]);
    client.create_topic("doomed", 1, &[]);
    assert_eq!(client.end_offset("doomed", 0), 0);
    assert_eq!(client.committed("readers", "doomed", 0), None);
}

#[test]
fn deleting_a_topic_ends_the_fetches_that_wait_on_it() {
    let broker = Broker::start();
    let (mut admin, mut reader) = (broker.client(), broker.client());
    admin.create_topic("doomed", 1, &[]);
    let fetch = Client::fetch_request("doomed", 0, 0);
    reader
        .send(12, &fetch.with_min_bytes(1).with_max_wait_ms(i32::MAX))
        .unwrap();
    admin.call(5, &delete_topic("doomed"));

    let (_, response) = reader.receive::<FetchRequest>(12).unwrap();
    let code = response.responses[0].partitions[0].error_code;
    assert_eq!(code, ResponseError::UnknownTopicOrPartition.code());
}

#[test]
fn deletion_can_be_turned_off() {
    let broker = Broker::with(&["delete.topic.enable=false"]);
    let mut client = broker.client();
    client.create_topic("kept", 1, &[]);
    for (version, error) in [
        (2, ResponseError::InvalidRequest),
        (5, ResponseError::TopicDeletionDisabled),
    ] {
        let response = client.call(version, &delete_topic("kept"));
        assert_eq!(response.responses[0].error_code, error.code());
    }
    assert_eq!(client.topics(), ["kept:1"]);
}

#[test]
fn growing_a_compacted_topic_is_a_warning() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    for (name, policy) in [("events", "delete"), ("table", "compact")] {
        client.create_topic(name, 1, &[("cleanup.policy", policy)]);
        client.call(3, &grow_topic(name, 2));
    }
    broker.wait_for_log("compacted topic table went from 1 to 2 partitions");
    let log = broker.log();
    let warnings = Vec::from_iter(log.lines().filter(|line| line.contains("WARN")));
    assert!(
        matches!(warnings[..], [line] if line.contains("table")),
        "{log}"
    );
}

#[test]
fn declared_topics_exist_at_the_first_request() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("lastword.toml");
    fs::write(
        &file,
        "[topics.users]\npartitions = 3\n\"cleanup.policy\" = \"compact\"\n",
    )
    .unwrap();
    let broker = Broker::builder().file(&file).start();
    let mut client = broker.client();
    assert_eq!(client.topics(), ["users:3"]);
    let policy = client.setting((TOPIC, "users"), "cleanup.policy");
    assert_eq!(policy.value.as_deref(), Some("compact"));
}

#[test]
fn pages_of_partitions_cover_each_partition_once() {
    let broker = Broker::with(&["max.request.partition.size.limit=3"]);
    let mut client = broker.client();
    for (name, partitions) in [("c", 1), ("a", 4), ("b", 2)] {
        client.create_topic(name, partitions, &[]);
    }
    let mut pages = Vec::new();
    let mut request = DescribeTopicPartitionsRequest::default();
    loop {
        let response = client.call(0, &request);
        let partitions = response.topics.iter().flat_map(|topic| {
            let name = topic.name.as_ref().unwrap().as_str();
            topic
                .partitions
                .iter()
                .map(move |it| format!("{name}{}", it.partition_index))
        });
        pages.push(Vec::from_iter(partitions).join(" "));
        let Some(next) = response.next_cursor else {
            break;
        };
        request.cursor = Some(message!(Cursor {
            topic_name: next.topic_name,
            partition_index: next.partition_index
        }));
    }
    assert_eq!(pages, ["a0 a1 a2", "a3 b0 b1", "c0"]);
}

#[test]
fn log_dirs_report_the_bytes_that_are_stored() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("sized", 2, &[]);
    client.put("sized", "k", "v");
    let stored = client.fetch("sized", 0, 0).records.unwrap().len() as i64;

    let request = message!(DescribeLogDirsRequest { topics: None });
    let directory = client.call(4, &request).results.remove(0);
    assert_eq!(
        directory.log_dir.as_str(),
        broker.data_dir().to_str().unwrap()
    );
    assert!((1..=directory.total_bytes).contains(&directory.usable_bytes));
    let sizes = directory.topics[0]
        .partitions
        .iter()
        .map(|it| it.partition_size);
    assert_eq!(Vec::from_iter(sizes), [stored, 0]);
}
