//! Kafka's settings that mean nothing here. Only those that ask for something get a warning.

use crate::config::setting::{INT_MAX, Setting, int, string};
use crate::config::value::split_list;
use crate::config::values::LISTENER_PREFIX;

const THREADS: &str = "Threads follow the number of cores.";

/// Those that tools look up or change, so that DescribeConfigs must know their types.
pub(super) const ROWS: &[Setting] = &[
    int("num.network.threads")
        .default("3")
        .at_least(1)
        .dynamic()
        .inert()
        .doc(THREADS),
    int("num.io.threads")
        .default("8")
        .at_least(1)
        .dynamic()
        .inert()
        .doc(THREADS),
    int("background.threads")
        .default("10")
        .at_least(1)
        .dynamic()
        .inert()
        .doc(THREADS),
    int("num.recovery.threads.per.data.dir")
        .default("2")
        .at_least(1)
        .dynamic()
        .inert()
        .doc(THREADS),
    int("num.replica.fetchers")
        .default("1")
        .dynamic()
        .inert()
        .doc("There is no replication."),
    int("offsets.topic.num.partitions")
        .default("50")
        .at_least(1)
        .inert()
        .doc("`__consumer_offsets` has one partition."),
    string("inter.broker.listener.name")
        .inert()
        .doc("There is no other broker."),
];

/// The rest. A name that ends in a dot stands for all that begin with it.
pub(in crate::config) const NAMES: &[&str] = &[
    // Clusters, replication and ZooKeeper.
    "alter.config.policy.kraft.compatibility.enable",
    "auto.leader.rebalance.enable",
    "broker.heartbeat.interval.ms",
    "broker.id.generation.enable",
    "broker.session.timeout.ms",
    "control.plane.listener.name",
    "controlled.shutdown.",
    "controller.",
    "cordoned.log.dirs",
    "early.start.listeners",
    "eligible.leader.replicas.enable",
    "follower.",
    "initial.broker.registration.timeout.ms",
    "inter.broker.protocol.version",
    "internal.metadata.",
    "leader.",
    "metadata.",
    "num.replica.alter.log.dirs.threads",
    "password.encoder.",
    "replica.",
    "request.timeout.ms",
    "reserved.broker.max.id",
    "sasl.mechanism.",
    "security.inter.broker.protocol",
    "server.max.startup.time.ms",
    "socket.connection.setup.",
    "unclean.leader.election.interval.ms",
    "zookeeper.",
    // Features that we lack, and that no client can reach.
    "confluent.",
    "delegation.token.",
    "errors.deadletterqueue.",
    "group.share.",
    "group.streams.",
    "remote.",
    "share.",
    "telemetry.max.bytes",
    "transaction.two.phase.commit.enable",
    "unstable.",
    // Metrics and quotas.
    "alter.log.dirs.replication.quota.",
    "auto.include.jmx.reporter",
    "kafka.metrics.",
    "max.connection.creation.rate",
    "metric.reporters",
    "metrics.",
    "quota.window.",
    "replication.quota.",
    // The tuning of Kafka's own internals.
    "add.partitions.to.txn.",
    "delete.records.purgatory.",
    "fetch.purgatory.",
    "group.consumer.assignment.",
    "group.consumer.assignor.",
    "group.consumer.max.assignment.interval.ms",
    "group.consumer.max.heartbeat.interval.ms",
    "group.consumer.max.session.timeout.ms",
    "group.consumer.migration.policy",
    "group.consumer.min.",
    "group.consumer.regex.",
    "group.coordinator.",
    "log.cleaner.io.buffer.",
    "log.dir.failure.timeout.ms",
    "log.flush.offset.checkpoint.interval.ms",
    "log.flush.start.offset.checkpoint.interval.ms",
    "log.initial.task.delay.ms",
    "offsets.commit.required.acks",
    "offsets.load.buffer.size",
    "offsets.topic.compression.codec",
    "offsets.topic.segment.bytes",
    "producer.id.expiration.check.interval.ms",
    "producer.purgatory.",
    "queued.max.requests",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms",
    "transaction.partition.verification.enable",
    "transaction.remove.expired.transaction.cleanup.interval.ms",
    "transaction.state.log.load.buffer.size",
    "transaction.state.log.num.partitions",
    "transaction.state.log.segment.bytes",
    // For the broker as a client, for mechanisms that we do not offer, or for Java's TLS.
    "sasl.client.",
    "sasl.kerberos.",
    "sasl.login.",
    "sasl.oauthbearer.",
    "security.protocol",
    "ssl.allow.",
    "ssl.endpoint.identification.algorithm",
    "ssl.protocol",
    "ssl.secure.random.implementation",
];

/// Those that ask for something: the name, the value that asks for nothing, and what is lost.
const WARNED_OF: &[(&str, &str, &str)] = &[
    (
        "confluent.authorizer.",
        "",
        "only Kafka's own ACLs are enforced",
    ),
    (
        "confluent.security.",
        "",
        "there is neither RBAC nor Confluent's audit log",
    ),
    (
        "confluent.schema.registry.url",
        "",
        "records are not checked against schemas",
    ),
    (
        "delegation.token.master.key",
        "",
        "there are no delegation tokens",
    ),
    (
        "delegation.token.secret.key",
        "",
        "there are no delegation tokens",
    ),
    (
        "group.consumer.migration.policy",
        "bidirectional",
        "groups may change their protocol either way",
    ),
    ("group.share.enable", "false", "there are no share groups"),
    ("kafka.metrics.reporters", "", NO_REPORTERS),
    (
        "max.connection.creation.rate",
        INT_MAX,
        "only max.connections and max.connections.per.ip limit connections",
    ),
    (
        "metric.reporters",
        "org.apache.kafka.common.metrics.JmxReporter",
        NO_REPORTERS,
    ),
    ("port", "9092", "the port is part of listeners"),
    (
        "remote.log.storage.system.enable",
        "false",
        "tiered storage needs bucket.url, and no plug-in",
    ),
    (
        "transaction.two.phase.commit.enable",
        "false",
        "there is no two-phase commit",
    ),
];

const NO_REPORTERS: &str =
    "Java classes cannot be loaded. Prometheus can scrape /metrics on http.listen";

/// The warning, if this assignment asks for something and does not get it.
pub(in crate::config) fn loss(name: &str, text: &str) -> Option<String> {
    lacking(name, text).map(|it| format!("{name} has no effect: {it}"))
}

fn lacking(name: &str, text: &str) -> Option<&'static str> {
    if name == "group.coordinator.rebalance.protocols" {
        let mut protocols = split_list(&text.to_lowercase());
        protocols.sort();
        return (protocols != ["classic", "consumer"])
            .then_some("the protocols are always classic and consumer");
    }
    let (_, harmless, loss) = WARNED_OF.iter().find(|(known, ..)| is_named(known, name))?;
    (!text.is_empty() && !text.eq_ignore_ascii_case(harmless)).then_some(loss)
}

pub(in crate::config) fn covers(name: &str) -> bool {
    NAMES.iter().any(|known| is_named(known, name))
}

fn is_named(known: &str, name: &str) -> bool {
    let of_listener = name.strip_prefix(LISTENER_PREFIX);
    let name = (of_listener.and_then(|rest| rest.split_once('.'))).map_or(name, |(_, plain)| plain);
    name == known || (known.ends_with('.') && name.starts_with(known))
}
