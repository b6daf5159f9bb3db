//! Reading and changing settings.

use kafka_protocol::messages::*;

use crate::message::message;
use crate::requests::{
    APPEND, BROKER, DELETE, Resource, SET, SUBTRACT, TOPIC, describe_configs, edit_configs,
    replace_configs,
};
use crate::session::Session;

const THIS_BROKER: Resource = (BROKER, "1");
const EVERY_BROKER: Resource = (BROKER, "");
const LOGGER: i8 = 8;
const CLIENT_METRICS: i8 = 16;
const GROUP: i8 = 32;

const RETENTION: &str = "log.cleaner.delete.retention.ms";

/// Broker settings that tools read, and that neither test broker is started with.
const BROKER_KEYS: [&str; 16] = [
    "auto.create.topics.enable",
    "compression.type",
    "default.replication.factor",
    "delete.topic.enable",
    "group.max.session.timeout.ms",
    RETENTION,
    "log.cleaner.threads",
    "log.cleanup.policy",
    "log.retention.hours",
    "log.retention.ms",
    "log.segment.bytes",
    "message.max.bytes",
    "num.partitions",
    "offsets.retention.minutes",
    "ssl.key.password",
    "transaction.max.timeout.ms",
];

fn check_effect(session: &mut Session, case: &str, resource: Resource, keys: &[&str]) {
    session.settle();
    let request = describe_configs(resource, keys).with_include_synonyms(true);
    session.check_at(4, case, &request);
}

pub fn describe(session: &mut Session) {
    let settings = [
        ("cleanup.policy", "delete, compact"),
        ("min.cleanable.dirty.ratio", ".10"),
    ];
    let topic = (TOPIC, session.topic("topic", 1, &settings).name);
    let mut twice = describe_configs(topic, &["retention.ms"]);
    twice.resources.extend_from_within(..);
    let mut no_keys = describe_configs(topic, &[]);
    no_keys.resources[0].configuration_keys = Some(Vec::new());
    for (case, request) in [
        ("a topic", describe_configs(topic, &[])),
        (
            "a topic with synonyms",
            describe_configs(topic, &[]).with_include_synonyms(true),
        ),
        (
            "some keys",
            describe_configs(topic, &["segment.ms", "unknown"]),
        ),
        ("an empty list of keys", no_keys),
        ("a resource twice", twice),
        (
            "an unknown topic",
            describe_configs((TOPIC, "unknown"), &[]),
        ),
        ("a bad name", describe_configs((TOPIC, "no spaces"), &[])),
        (
            "the broker",
            describe_configs(THIS_BROKER, &BROKER_KEYS).with_include_synonyms(true),
        ),
        (
            "the listeners",
            describe_configs(THIS_BROKER, &["advertised.listeners", "node.id"]),
        ),
        ("every broker", describe_configs(EVERY_BROKER, &[])),
        ("another broker", describe_configs((BROKER, "2"), &[])),
        ("a broker by a word", describe_configs((BROKER, "one"), &[])),
        ("an unknown type", describe_configs((3, "what"), &[])),
        ("a logger", describe_configs((LOGGER, "1"), &["root"])),
        (
            "client metrics",
            describe_configs((CLIENT_METRICS, "all"), &["interval.ms"]),
        ),
        (
            "a group",
            describe_configs((GROUP, "group"), &["consumer.session.timeout.ms"]),
        ),
    ] {
        session.check(case, &request);
    }
    if session.version >= 3 {
        let request = describe_configs(topic, &["segment.ms"]).with_include_documentation(true);
        session.check("documentation", &request);
    }
}

pub fn replace(session: &mut Session) {
    let topic = (
        TOPIC,
        session.topic("topic", 1, &[("segment.ms", "5000")]).name,
    );
    let one = |resource, name, value| replace_configs(resource, &[(name, value)]);
    // Kafka never answers a request that names a resource twice, so that case is left out.
    let mut null_value = one(topic, "retention.ms", "");
    null_value.resources[0].configs[0].value = None;
    for (case, request) in [
        ("a topic", one(topic, "retention.bytes", "1000")),
        (
            "only a validation",
            one(topic, "segment.ms", "1").with_validate_only(true),
        ),
        ("an unknown setting", one(topic, "unknown", "1")),
        ("a bad value", one(topic, "retention.ms", "-2")),
        ("a null value", null_value),
        (
            "a setting twice",
            replace_configs(topic, &[("segment.ms", "1"); 2]),
        ),
        (
            "an unknown topic",
            one((TOPIC, "unknown"), "segment.ms", "1"),
        ),
        ("an unknown type", one((3, "what"), "segment.ms", "1")),
        ("another broker", one((BROKER, "2"), RETENTION, "1")),
        ("a fixed setting", one(THIS_BROKER, "node.id", "2")),
        (
            "a bad value for the broker",
            one(THIS_BROKER, RETENTION, "soon"),
        ),
        ("the broker", one(THIS_BROKER, RETENTION, "1234")),
    ] {
        session.check(case, &request);
    }
    let keys = [
        "retention.bytes",
        "retention.ms",
        "segment.ms",
        "delete.retention.ms",
    ];
    check_effect(session, "replaced settings", topic, &keys);
    session.check("clearing the broker", &replace_configs(THIS_BROKER, &[]));
    check_effect(session, "a cleared broker", THIS_BROKER, &[RETENTION]);
}

pub fn edit(session: &mut Session) {
    let topic = (
        TOPIC,
        session.topic("topic", 1, &[("segment.ms", "5000")]).name,
    );
    edit_topic(session, topic);
    edit_broker(session, topic);
    for (case, resource, name, value) in [
        ("a logger", (LOGGER, "1"), "kafka.server.KafkaApis", "WARN"),
        (
            "client metrics",
            (CLIENT_METRICS, "all"),
            "interval.ms",
            "1000",
        ),
        (
            "a group",
            (GROUP, "group"),
            "consumer.session.timeout.ms",
            "50000",
        ),
    ] {
        let request = edit_configs(resource, &[(SET, name, value)]).with_validate_only(true);
        session.check(case, &request);
    }
}

fn edit_topic(session: &mut Session, topic: Resource) {
    let one = |operation, name, value| edit_configs(topic, &[(operation, name, value)]);
    let mut null_value = one(SET, "retention.ms", "");
    null_value.resources[0].configs[0].value = None;
    let mut twice = one(SET, "segment.ms", "1");
    twice.resources.extend_from_within(..);
    for (case, request) in [
        ("a resource twice", twice),
        ("setting", one(SET, "max.compaction.lag.ms", "1000")),
        ("deleting", one(DELETE, "segment.ms", "")),
        ("deleting what is not set", one(DELETE, "flush.ms", "")),
        ("deleting an unknown setting", one(DELETE, "unknown", "")),
        (
            "appending to a default",
            one(APPEND, "cleanup.policy", "compact,delete"),
        ),
        ("appending to a number", one(APPEND, "retention.ms", "1")),
        (
            "appending a bad item",
            one(APPEND, "cleanup.policy", "shred"),
        ),
        (
            "a conflict with what is set",
            one(SET, "min.compaction.lag.ms", "1001"),
        ),
        ("an unknown setting", one(SET, "unknown", "1")),
        ("a bad value", one(SET, "compression.type", "none")),
        ("a null value", null_value),
        (
            "a setting twice",
            edit_configs(topic, &[(SET, "segment.ms", "1"); 2]),
        ),
        (
            "only a validation",
            one(SET, "segment.ms", "1").with_validate_only(true),
        ),
        (
            "an unknown topic",
            edit_configs((TOPIC, "unknown"), &[(SET, "segment.ms", "1")]),
        ),
    ] {
        session.check(case, &request);
    }
    let keys = ["cleanup.policy", "max.compaction.lag.ms", "segment.ms"];
    check_effect(session, "edited settings", topic, &keys);
    session.check("subtracting", &one(SUBTRACT, "cleanup.policy", "delete"));
    check_effect(session, "a shorter list", topic, &["cleanup.policy"]);
}

fn edit_broker(session: &mut Session, topic: Resource) {
    for (case, resource, name, value) in [
        ("a fixed setting", THIS_BROKER, "node.id", "2"),
        ("a bad value for the broker", THIS_BROKER, RETENTION, "-1"),
        ("another broker", (BROKER, "2"), RETENTION, "1"),
        ("every broker", EVERY_BROKER, RETENTION, "2000"),
        ("the broker", THIS_BROKER, RETENTION, "1000"),
        (
            "an unknown setting of the broker",
            THIS_BROKER,
            "unknown",
            "secret",
        ),
        (
            "a setting with no meaning here",
            THIS_BROKER,
            "num.replica.fetchers",
            "2",
        ),
    ] {
        session.check(case, &edit_configs(resource, &[(SET, name, value)]));
    }
    let threads = edit_configs(THIS_BROKER, &[(SET, "log.cleaner.threads", "2")]);
    session.check("the cleaner's threads", &threads.with_validate_only(true));
    let keys = [RETENTION, "unknown", "num.replica.fetchers"];
    check_effect(session, "an edited broker", THIS_BROKER, &keys);
    check_effect(session, "an edited default", EVERY_BROKER, &[RETENTION]);
    check_effect(
        session,
        "an inherited setting",
        topic,
        &["delete.retention.ms"],
    );

    let undo = keys.map(|name| (DELETE, name, ""));
    session.check("undoing", &edit_configs(THIS_BROKER, &undo));
    check_effect(
        session,
        "an inherited default",
        topic,
        &["delete.retention.ms"],
    );
    session.check("undoing", &edit_configs(EVERY_BROKER, &undo[..1]));
    check_effect(
        session,
        "nothing to inherit",
        topic,
        &["delete.retention.ms"],
    );
}

pub fn list_resources(session: &mut Session) {
    session.topic("topic", 1, &[]);
    let mut cases = vec![("everything", vec![])];
    if session.version >= 1 {
        cases.push(("topics", vec![TOPIC]));
        cases.push(("other types", vec![BROKER, LOGGER, CLIENT_METRICS, GROUP]));
        cases.push(("an unknown type", vec![TOPIC, 3]));
    }
    for (case, types) in cases {
        let is_mine = session.is_mine();
        let request = message!(ListConfigResourcesRequest {
            resource_types: types
        });
        session.check_edited(session.version, case, &request, |response| {
            let resources = &mut response.config_resources;
            resources.retain(|it| it.resource_type != TOPIC || is_mine(&it.resource_name));
            resources.sort_by_key(|it| it.resource_type);
        });
    }
}
