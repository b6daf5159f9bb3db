//! The table is sound, and values are checked, layered and described as in Kafka.

use std::collections::HashSet;

use super::*;

fn overrides(pairs: &[(&str, &str)]) -> Overrides {
    pairs
        .iter()
        .map(|(name, text)| (name.to_string(), text.to_string()))
        .collect()
}

fn topic(config: &Config, pairs: &[(&str, &str)]) -> TopicConfig {
    config.topic_config(&BrokerOverrides::default(), &overrides(pairs))
}

fn refusal(pairs: &[(&str, &str)]) -> String {
    Config::try_with(pairs).unwrap_err().to_string()
}

fn described(all: Vec<Described>, name: &str) -> Described {
    all.into_iter().find(|it| it.name == name).unwrap()
}

#[test]
fn every_row_has_a_unique_name_a_doc_line_and_a_valid_default() {
    let mut names = HashSet::new();
    for setting in settings::all() {
        assert!(
            names.insert(setting.name),
            "{} is declared twice",
            setting.name
        );
        assert!(
            setting.doc.ends_with('.'),
            "{} needs a doc line",
            setting.name
        );
        if let Some(default) = setting.default {
            assert_eq!(
                setting.parse(setting.name, default).unwrap().to_string(),
                default
            );
        }
    }
    ListenerSecurity::default();
    assert!(Config::default().warnings.is_empty());
}

#[test]
fn a_topic_wins_over_this_broker_over_the_cluster_over_the_file() {
    let name = "log.cleaner.delete.retention.ms";
    let config = Config::with(&[(name, "4")]);
    let mut broker = BrokerOverrides::default();
    let retention = |broker: &BrokerOverrides, topic| {
        config
            .topic_config(broker, &overrides(topic))
            .delete_retention_ms
    };
    assert_eq!(retention(&broker, &[]), 4);
    broker.cluster_default = overrides(&[(name, "3")]);
    assert_eq!(retention(&broker, &[]), 3);
    broker.this_broker = overrides(&[(name, "2")]);
    assert_eq!(retention(&broker, &[]), 2);
    assert_eq!(retention(&broker, &[("delete.retention.ms", "1")]), 1);

    let all = config.describe_topic(&broker, &overrides(&[("delete.retention.ms", " 1 ")]));
    let entry = described(all, "delete.retention.ms");
    let levels: Vec<_> = entry
        .synonyms
        .iter()
        .map(|it| (it.source as i8, it.value.as_deref().unwrap()))
        .collect();
    assert_eq!(
        levels,
        [(1, "1"), (2, "2"), (3, "3"), (4, "4"), (5, "86400000")]
    );
    assert_eq!(
        (entry.source, entry.value.as_deref()),
        (Source::Topic, Some("1"))
    );
}

#[test]
fn finer_units_win_over_coarser_ones() {
    let retention = |pairs| topic(&Config::with(pairs), &[]).retention_ms;
    assert_eq!(retention(&[]), 604_800_000);
    assert_eq!(retention(&[("log.retention.hours", "1")]), 3_600_000);
    assert_eq!(retention(&[("log.retention.hours", "-1")]), -1);
    assert_eq!(
        retention(&[("log.retention.hours", "1"), ("log.retention.minutes", "1")]),
        60_000
    );
    assert_eq!(
        retention(&[("log.retention.ms", "5"), ("log.retention.minutes", "1")]),
        5
    );

    let all = Config::with(&[("log.retention.hours", "1")])
        .describe_topic(&Default::default(), &Overrides::new());
    assert_eq!(described(all, "retention.ms").source, Source::Static);
}

#[test]
fn flush_ms_alone_lifts_the_sync_of_each_write() {
    let config = Config::default();
    assert_eq!(topic(&config, &[]).flush_messages, 1);
    assert_eq!(
        topic(&config, &[("flush.ms", "100")]).flush_messages,
        i64::MAX
    );
    assert_eq!(
        topic(&config, &[("flush.ms", "100"), ("flush.messages", "5")]).flush_messages,
        5
    );
}

#[test]
fn bad_topic_settings_get_kafkas_messages() {
    let config = Config::default();
    let check = |pairs: &[(&str, &str)]| config.check_topic(&Default::default(), &overrides(pairs));
    for (name, text, shown, reason) in [
        (
            "cleanup.policy",
            "delete,Compact",
            "Compact",
            "String must be one of: compact, delete",
        ),
        ("retention.ms", "x", "x", "Not a number of type LONG"),
        ("retention.ms", "-2", "-2", "Value must be at least -1"),
        (
            "segment.bytes",
            "2147483648",
            "2147483648",
            "Not a number of type INT",
        ),
        (
            "min.cleanable.dirty.ratio",
            "2",
            "2.0",
            "Value must be no more than 1",
        ),
        (
            "preallocate",
            "1",
            "1",
            "Expected value to be either true or false",
        ),
        (
            "compression.gzip.level",
            "0",
            "0",
            "Value must be between 1 and 9 or equal to -1",
        ),
    ] {
        let expected = format!("Invalid value {shown} for configuration {name}: {reason}");
        assert_eq!(check(&[(name, text)]), Err(InvalidConfig(expected)));
    }
    assert_eq!(
        check(&[("log.retention.ms", "1")]).unwrap_err().0,
        "Unknown topic config name: log.retention.ms"
    );
    assert!(
        check(&[
            ("min.compaction.lag.ms", "2"),
            ("max.compaction.lag.ms", "1")
        ])
        .is_err()
    );
    assert_eq!(
        check(&[
            ("cleanup.policy", ""),
            ("min.compaction.lag.ms", "1"),
            ("max.compaction.lag.ms", "1")
        ]),
        Ok(())
    );
}

#[test]
fn lists_grow_and_shrink_from_their_default() {
    let mut set = Overrides::new();
    Change::Append("compact, delete".into())
        .apply(Resource::Topic, "cleanup.policy", &mut set)
        .unwrap();
    assert_eq!(set["cleanup.policy"], "delete,compact");
    Change::Subtract("delete".into())
        .apply(Resource::Topic, "cleanup.policy", &mut set)
        .unwrap();
    assert_eq!(set["cleanup.policy"], "compact");
    assert!(
        Change::Append("1".into())
            .apply(Resource::Topic, "retention.ms", &mut set)
            .is_err()
    );
}

#[test]
fn only_settings_that_apply_at_run_time_can_be_changed_then() {
    let check = |pairs| {
        let broker = BrokerOverrides {
            this_broker: overrides(pairs),
            ..Default::default()
        };
        Config::default().check_broker(&broker)
    };
    assert_eq!(
        check(&[("log.retention.ms", "5"), ("a.plugin.setting", "x")]),
        Ok(())
    );
    assert!(
        check(&[("node.id", "5")])
            .unwrap_err()
            .0
            .contains("dynamically: [node.id]")
    );
    assert!(check(&[("log.retention.ms", "soon")]).is_err());
}

#[test]
fn secrets_are_never_described_or_debug_printed() {
    let config = Config::with(&[
        ("http.token", "hunter2"),
        ("sasl.users.alice", "hunter2"),
        ("listener.name.outside.plain.sasl.jaas.config", "hunter2"),
        ("unknown.password", "hunter2"),
    ]);
    let broker = BrokerOverrides {
        this_broker: overrides(&[("plugin.key", "hunter2")]),
        ..Default::default()
    };
    let shown = format!("{config:?} {:?}", config.describe_broker(&broker));
    assert!(!shown.contains("hunter2"));
    assert!(described(config.describe_broker(&broker), "plugin.key").sensitive);
}

#[test]
fn spaces_quotes_and_letter_case_do_not_matter_at_start() {
    let clean = Config::with(&[
        ("log.cleanup.policy", "compact,delete"),
        ("num.partitions", "3"),
        ("compression.type", "lz4"),
    ]);
    let messy = Config::with(&[
        (" log.cleanup.policy ", " Compact , DELETE,"),
        ("num.partitions", "\"3\" "),
        ("compression.type", "LZ4"),
    ]);
    assert_eq!(topic(&clean, &[]), topic(&messy, &[]));
    assert_eq!(clean.topics, messy.topics);
}

#[test]
fn a_bad_value_is_refused_with_what_is_allowed() {
    assert!(
        refusal(&[("num.partitions", "0")]).ends_with(
            "num.partitions cannot be \"0\": it takes a whole number from 1 to 2147483647"
        )
    );
}

#[test]
fn an_unknown_name_is_a_warning_with_the_nearest() {
    let warnings = |name| Config::with(&[(name, "1")]).warnings.join("\n");
    assert!(warnings("num.partition").ends_with("the nearest is num.partitions"));
    assert!(warnings("delete.retention.ms").ends_with("log.cleaner.delete.retention.ms"));
    assert_eq!(warnings("zookeeper.connect"), "");
}

#[test]
fn a_lone_role_and_a_second_id_are_warned_of() {
    let warnings = |settings| Config::with(settings).warnings.join("\n");
    assert!(warnings(&[("process.roles", "broker")]).contains("run only one"));
    assert!(warnings(&[("node.id", "0"), ("broker.id", "1")]).contains("node.id is 0"));
    assert_eq!(warnings(&[("node.id", "2"), ("broker.id", "2")]), "");
}

#[test]
fn what_we_cannot_give_stops_the_start() {
    assert!(refusal(&[("authorizer.class.name", "x.Authorizer")]).contains("StandardAuthorizer"));
    assert!(refusal(&[("process.roles", "controller")]).contains("needs no controller"));
    assert!(refusal(&[("controller.quorum.voters", "1@a:1,2@b:1")]).contains("unrelated brokers"));
    assert!(refusal(&[("log.dirs", "/a,/b")]).contains("one directory"));
}

#[test]
fn a_setting_that_slipped_under_the_table_of_users_stops_the_start() {
    for name in ["super.users", "http.token", "acls.shop.deny"] {
        let refusal = refusal(&[(&format!("sasl.users.{name}"), "x")]);
        assert!(refusal.contains("above [sasl.users]"), "{refusal}");
    }
}

#[test]
fn each_listener_has_its_own_advertised_address() {
    let config = Config::with(&[
        (
            "listeners",
            "in-side://:29092, Controller://:9093, PLAINTEXT_HOST://[::1]:0",
        ),
        (
            "advertised.listeners",
            "IN-SIDE://broker:1,CONTROLLER://localhost:9093",
        ),
        (
            "listener.security.protocol.map",
            "IN-SIDE:plaintext, PLAINTEXT_HOST:PLAINTEXT",
        ),
    ]);
    let told: Vec<_> = config
        .network
        .listeners
        .iter()
        .map(|it| {
            (
                it.name.as_str(),
                it.advertised_host.as_deref(),
                it.advertised_port,
            )
        })
        .collect();
    assert_eq!(
        told,
        [
            ("IN-SIDE", Some("broker"), Some(1)),
            ("PLAINTEXT_HOST", Some("::1"), None)
        ]
    );
}

#[test]
fn listeners_that_cannot_work_are_refused() {
    for (name, text, reason) in [
        ("listeners", "localhost:9092", "NAME://HOST:PORT"),
        ("listeners", "PLAINTEXT://localhost:70000", "0 to 65535"),
        ("listeners", "PLAINTEXT://:1,plaintext://:2", "named twice"),
        ("listeners", "OUTSIDE://:1", "OUTSIDE:PLAINTEXT"),
        ("listeners", "CONTROLLER://:1", "no listener for clients"),
        (
            "advertised.listeners",
            "OUTSIDE://a:1",
            "not named in listeners",
        ),
        (
            "advertised.listeners",
            "PLAINTEXT://0.0.0.0:1",
            "cannot connect",
        ),
    ] {
        let refusal = refusal(&[(name, text)]);
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn an_advertised_address_that_nothing_listens_on_is_warned_of() {
    let public = ("advertised.listeners", "PLAINTEXT://broker.test:9092");
    let warnings = |pairs: &[_]| Config::with(pairs).warnings.join("\n");
    assert!(warnings(&[public]).ends_with("set listeners=PLAINTEXT://:9092"));
    assert!(warnings(&[("advertised.host.name", "192.0.2.1")]).contains("192.0.2.1"));
    assert_eq!(
        warnings(&[public, ("listeners", "PLAINTEXT://localhost:1")]),
        ""
    );
    assert_eq!(
        warnings(&[("advertised.listeners", "PLAINTEXT://127.0.0.1:1")]),
        ""
    );
}

#[test]
fn what_kafka_3_starts_with_is_taken() {
    let config = Config::with(&[
        ("log.segment.bytes", "1024"),
        ("node.id", "-1"),
        ("broker.id", "7"),
        ("log.retention.ms", "-2"),
        ("default.replication.factor", "-1"),
        (
            "group.consumer.assignors",
            "org.apache.kafka.coordinator.group.assignor.RangeAssignor",
        ),
        ("log.message.timestamp.difference.max.ms", "5"),
        ("password.encoder.secret", "x"),
    ]);
    let [note] = &config.warnings[..] else {
        panic!("{:?}", config.warnings)
    };
    assert!(note.contains("needs no small segments"));
    assert_eq!(config.node.id, 7);
    assert_eq!(config.groups.consumer_assignors, ["range"]);
    let topic = topic(&config, &[("message.timestamp.after.max.ms", "6")]);
    assert_eq!((topic.segment_bytes, topic.retention_ms), (1024, -1));
    assert_eq!(
        (topic.timestamp_before_max_ms, topic.timestamp_after_max_ms),
        (5, 6)
    );
}

#[test]
fn a_value_that_was_once_ignored_stops_no_start() {
    let config = Config::with(&[
        ("log.message.timestamp.difference.max.ms", "-1"),
        ("log.message.downconversion.enable", "no"),
        ("max.incremental.fetch.session.cache.slots", "-1"),
    ]);
    assert_eq!(config.network.fetch_sessions_max, 0);
    assert_eq!(topic(&config, &[]).timestamp_after_max_ms, 3_600_000);
}

#[test]
fn a_callback_handler_is_refused_for_any_mechanism() {
    let name = "listener.name.a.custom.sasl.server.callback.handler.class";
    let refusal = Config::try_with(&[(name, "x")]).err().unwrap();
    assert!(refusal.to_string().contains("is not supported"));
}
