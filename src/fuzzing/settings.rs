//! Settings: the same text is read as TOML, as Java properties, as environment variables and as a
//! client's changes to a topic and to the broker.

use std::path::Path;

use super::Target;
use crate::config::{BrokerOverrides, Change, Config, Environment, Overrides, Resource, Sources};

/// Settings files, variables and run-time changes.
pub const SETTINGS: Target = Target { run, seeds };

fn run(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let files = ["a.toml", "a.properties"].map(|name| from_file(name, &text));
    let configs = files.into_iter().chain([from_environment(&text)]);
    let accepted = configs.flatten().map(|config| show(&config)).count();
    change_at_run_time(&text);
    accepted > 0
}

fn from_file(name: &str, text: &str) -> Option<Config> {
    let mut sources = Sources::default();
    sources.add_text(Path::new(name), text).ok()?;
    sources.into_config().ok()
}

fn from_environment(text: &str) -> Option<Config> {
    // These name files to read, and the machine's files are not the fuzzer's.
    let names_a_file = |name: &str| {
        ["FILE", "CREDENTIALS", "OPTS"]
            .iter()
            .any(|word| name.contains(word))
    };
    let variables =
        pairs(text).filter(|(name, _)| name.starts_with("KAFKA_") && !names_a_file(name));
    let variables: Vec<_> = variables
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    if variables.is_empty() {
        return None;
    }
    let mut sources = Sources::default();
    sources
        .add_environment(&Environment::from_iter(variables))
        .ok()?;
    sources.into_config().ok()
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once('='))
}

/// All that is done with a configuration once it is accepted.
fn show(config: &Config) {
    let none = BrokerOverrides::default();
    assert!(!config.effective().is_empty());
    assert!(!config.describe_broker(&none).is_empty());
    for topic in &config.declared_topics {
        config.topic_config(&none, &topic.overrides);
    }
}

/// `name=value` sets, and a value that begins with `+` or `-` is also appended or subtracted.
fn change_at_run_time(text: &str) {
    let config = Config::default();
    let (mut broker, mut topic) = (BrokerOverrides::default(), Overrides::new());
    for (name, value) in pairs(text).take(4) {
        let list_change = match value.split_at_checked(1) {
            Some(("+", item)) => Some(Change::Append(item.to_owned())),
            Some(("-", item)) => Some(Change::Subtract(item.to_owned())),
            _ => None,
        };
        for change in list_change
            .into_iter()
            .chain([Change::Set(value.to_owned())])
        {
            let _may_be_refused = (
                change.clone().apply(Resource::Topic, name, &mut topic),
                change.apply(Resource::Broker, name, &mut broker.this_broker),
            );
        }
    }
    // Stored overrides are replayed unchecked, so this must hold for refused ones too.
    let resolved = config.topic_config(&broker, &topic);
    assert!(!config.describe_topic(&broker, &topic).is_empty());
    if config
        .check_broker(&broker)
        .and(config.check_topic(&broker, &topic))
        .is_ok()
    {
        assert!(resolved.min_compaction_lag_ms <= resolved.max_compaction_lag_ms);
        assert!(resolved.delete_retention_ms >= 0 && resolved.flush_messages >= 1);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "log.cleaner.delete.retention.ms = 30_000\n\"num.partitions\" = 3\n\
         [topics.users]\npartitions = 2\ncleanup.policy = [\"compact\", \"delete\"]\n",
        "# A comment\nlisteners=IN://:9092, OUT://[::1]:9093\n\
         listener.security.protocol.map=IN:PLAINTEXT,\\\n  OUT:PLAINTEXT\n\
         advertised.listeners : IN://h\\u0061:1,OUT://out:2\nlog.retention.hours 168\n",
        "listeners=SASL_PLAINTEXT://:9092\nsasl.enabled.mechanisms=PLAIN\n\
         listener.name.sasl_plaintext.plain.sasl.jaas.config=\
         org.apache.kafka.common.security.plain.PlainLoginModule required user_a=\"b\";\n",
        "KAFKA_NODE_ID=1\nKAFKA_CONTROLLER_QUORUM_VOTERS=1@a:9093\nKAFKA_CFG_LOG_ROLL_HOURS=2\n\
         KAFKA_CREATE_TOPICS=a:1:1:compact,b:2:1\nKAFKA_ADVERTISED_LISTENERS=PLAINTEXT://a:9092\n",
        "cleanup.policy=+compact\nmin.cleanable.dirty.ratio=0.5\n\
         min.compaction.lag.ms=5\nmax.compaction.lag.ms=9223372036854775807\n",
        "log.cleaner.min.compaction.lag.ms=1\nlog.retention.minutes=2147483647\n",
    ];
    seeds.map(Vec::from).into()
}
