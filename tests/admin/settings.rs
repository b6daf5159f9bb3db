//! Settings changed at run time: how they are described, and that they take effect.

use kafka_protocol::ResponseError;

use crate::requests::{
    APPEND, BROKER, DELETE, Resource, SET, SUBTRACT, TOPIC, describe_configs, replace_configs,
};
use crate::support::batch::now_ms;
use crate::support::{BatchBuilder, Broker, Client, Codec, wait_until};

const THIS_BROKER: Resource = (BROKER, "1");
const EVERY_BROKER: Resource = (BROKER, "");
const TABLE: Resource = (TOPIC, "table");
const RETENTION: &str = "log.cleaner.delete.retention.ms";

/// Each level's value of the table's tombstone retention as `value@source`, the winner first.
fn levels(client: &mut Client) -> String {
    let setting = client.setting(TABLE, "delete.retention.ms");
    let winner = &setting.synonyms[0];
    assert_eq!(
        (&setting.value, setting.config_source),
        (&winner.value, winner.source)
    );
    let synonyms = setting.synonyms.into_iter();
    Vec::from_iter(synonyms.map(|it| format!("{}@{}", it.value.unwrap(), it.source))).join(" ")
}

fn produce_error(client: &mut Client, batch: BatchBuilder) -> Option<ResponseError> {
    let result = client.try_produce("table", 0, batch.build()).unwrap();
    ResponseError::try_from_code(result.error_code)
}

#[test]
fn each_level_wins_over_the_next_and_all_survive_a_kill() {
    let mut broker = Broker::with(&[&format!("{RETENTION}=4000")]);
    let mut client = broker.client();
    client.create_topic("table", 1, &[("delete.retention.ms", "1000")]);
    client.edit(THIS_BROKER, &[(SET, RETENTION, "2000")]);
    client.edit(EVERY_BROKER, &[(SET, RETENTION, "3000")]);

    broker.restart();
    let mut client = broker.client();
    assert_eq!(
        levels(&mut client),
        "1000@1 2000@2 3000@3 4000@4 86400000@5"
    );
    client.edit(TABLE, &[(DELETE, "delete.retention.ms", "")]);
    client.call(2, &replace_configs(THIS_BROKER, &[]));
    assert_eq!(levels(&mut client), "3000@3 4000@4 86400000@5");
}

#[test]
fn only_what_was_set_on_a_topic_has_the_topic_as_its_source() {
    let broker = Broker::with(&["log.retention.hours=1"]);
    let mut client = broker.client();
    client.create_topic("table", 1, &[("segment.ms", "5000")]);
    client.edit(TABLE, &[(APPEND, "cleanup.policy", "compact")]);
    client.edit(TABLE, &[(SUBTRACT, "cleanup.policy", "delete")]);
    let own = |client: &mut Client| {
        let all = client
            .call(4, &describe_configs(TABLE, &[]))
            .results
            .remove(0)
            .configs;
        let own = all.into_iter().filter(|it| it.config_source == 1);
        Vec::from_iter(own.map(|it| format!("{}={}", it.name, it.value.unwrap())))
    };
    assert_eq!(
        own(&mut client),
        ["cleanup.policy=compact", "segment.ms=5000"]
    );

    client.call(
        2,
        &replace_configs(TABLE, &[("tombstone.hold.max.ms", "9")]),
    );
    assert_eq!(own(&mut client), ["tombstone.hold.max.ms=9"]);
}

#[test]
fn a_change_with_one_bad_setting_changes_nothing_and_names_it() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("table", 1, &[]);
    for (resource, good, bad) in [
        (TABLE, "delete.retention.ms", "min.cleanable.dirty.ratio"),
        (TABLE, "delete.retention.ms", RETENTION),
        (THIS_BROKER, RETENTION, "log.cleanup.policy"),
        (THIS_BROKER, RETENTION, "sasl.enabled.mechanisms"),
        (THIS_BROKER, RETENTION, "authorizer.class.name"),
    ] {
        let (code, message) = client.edit(resource, &[(SET, good, "1"), (SET, bad, "2")]);
        assert!(code != 0 && message.contains(bad), "{bad}: {message}");
    }
    assert_eq!(levels(&mut client), "86400000@5");
}

#[test]
fn a_setting_that_the_broker_does_not_know_is_treated_as_a_secret() {
    let broker = Broker::start();
    let mut client = broker.client();
    assert_eq!(
        client
            .edit(THIS_BROKER, &[(SET, "plugin.token", "hunter2")])
            .0,
        0
    );
    let described = client.setting(THIS_BROKER, "plugin.token");
    assert!(described.is_sensitive);
    assert!(!format!("{described:?}{}", broker.log()).contains("hunter2"));
}

#[test]
fn the_rules_for_writes_change_at_once() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("table", 1, &[]);
    let large = || BatchBuilder::new().put("k", [0; 500]);
    let old = || BatchBuilder::new().timestamp(1_000_000).put("k", "v");

    client.edit(THIS_BROKER, &[(SET, "message.max.bytes", "200")]);
    assert_eq!(
        produce_error(&mut client, large()),
        Some(ResponseError::MessageTooLarge)
    );
    client.alter_topic("table", &[("max.message.bytes", "2000")]);
    assert_eq!(produce_error(&mut client, large()), None);

    client.alter_topic("table", &[("message.timestamp.before.max.ms", "600000")]);
    assert_eq!(
        produce_error(&mut client, old()),
        Some(ResponseError::InvalidTimestamp)
    );
    let before = now_ms();
    let stamping = [
        ("message.timestamp.type", "LogAppendTime"),
        ("compression.type", "zstd"),
    ];
    client.alter_topic("table", &stamping);
    assert_eq!(produce_error(&mut client, old()), None);
    let stored = client.read_batches("table", 0).pop().unwrap();
    assert_eq!(stored.codec, Codec::Zstd);
    assert!(stored.records[0].timestamp >= before);
}

#[test]
fn a_topic_that_becomes_compacted_is_cleaned_from_its_start() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("table", 1, &[]);
    let keyless = || BatchBuilder::new().record(None, Some(b"keyless"));
    client.put("table", "k", "first-value");
    assert_eq!(produce_error(&mut client, keyless()), None);
    client.put("table", "k", "second-value");

    client.alter_topic(
        "table",
        &[
            ("cleanup.policy", "compact"),
            ("max.compaction.lag.ms", "1"),
        ],
    );
    assert_eq!(
        produce_error(&mut client, keyless()),
        Some(ResponseError::InvalidRecord)
    );
    wait_until("a pass", || client.contents("table") == ["k=second-value"]);
    wait_until("the old file to go", || !broker.stores("first-value"));
}

/// `shorten` makes the deadline one second, after the delete was written under that of a day.
fn a_shorter_deadline_reaches_back(shorten: impl FnOnce(&mut Client)) {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("table", 1, &[("cleanup.policy", "compact")]);
    client.put("table", "gone", "personal-data");
    client.put("table", "kept", "v");
    client.delete("table", "gone");
    assert_eq!(client.contents("table").len(), 3);

    shorten(&mut client);
    wait_until("the purge", || client.contents("table") == ["kept=v"]);
    assert!(!broker.stores("personal-data"));
}

#[test]
fn a_shorter_deadline_on_the_topic_applies_to_what_is_stored() {
    a_shorter_deadline_reaches_back(|client| {
        client.alter_topic("table", &[("delete.retention.ms", "1000")]);
    });
}

#[test]
fn a_shorter_deadline_on_the_broker_applies_to_what_is_stored() {
    a_shorter_deadline_reaches_back(|client| {
        assert_eq!(client.edit(EVERY_BROKER, &[(SET, RETENTION, "1000")]).0, 0);
    });
}
