//! Kafka's settings that mean nothing here, and so are accepted without a warning.

use crate::config::setting::{Setting, int, string};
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
        .at_least(1)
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
    "auto.leader.rebalance.enable",
    "broker.heartbeat.interval.ms",
    "broker.id.generation.enable",
    "broker.session.timeout.ms",
    "control.plane.listener.name",
    "controlled.shutdown.",
    "controller.",
    "cordoned.log.dirs",
    "early.start.listeners",
    "follower.",
    "initial.broker.registration.timeout.ms",
    "inter.broker.protocol.version",
    "internal.metadata.",
    "leader.",
    "metadata.",
    "num.replica.alter.log.dirs.threads",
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
    "kafka.metrics.",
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
    "log.message.downconversion.enable",
    "log.message.format.version",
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

/// Confluent's access rules and audit log. Whoever sets them must hear that they do nothing.
const WARNED_OF: [&str; 2] = ["confluent.authorizer.", "confluent.security."];

pub(in crate::config) fn covers(name: &str) -> bool {
    let name = match name
        .strip_prefix(LISTENER_PREFIX)
        .and_then(|rest| rest.split_once('.'))
    {
        Some((_listener, plain)) => plain,
        None => name,
    };
    let is_it = |known: &&str| name == *known || (known.ends_with('.') && name.starts_with(known));
    NAMES.iter().any(is_it) && !WARNED_OF.iter().any(is_it)
}
