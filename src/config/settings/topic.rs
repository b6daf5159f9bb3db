//! The settings that each topic has, with the broker settings that are their defaults.

use crate::config::setting::{
    LONG_MAX, Setting, boolean, double, int, list, long, section, string,
};
use crate::config::value::{FromValue, Value};
use crate::config::values::Values;
use crate::config::{ConfigError, DeclaredTopic};

const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 60 * MINUTE_MS;
const FLUSH_MESSAGES: &str = "log.flush.interval.messages";
const TIMESTAMP_BEFORE: &str = "log.message.timestamp.before.max.ms";
const TIMESTAMP_AFTER: &str = "log.message.timestamp.after.max.ms";
const TIMESTAMP_DIFFERENCE: &str = "log.message.timestamp.difference.max.ms";
/// Kafka 4 takes no less.
const SMALL_SEGMENT_BYTES: u64 = 1 << 20;
const REMOTE_STORAGE: &str = "remote.storage.enable";
const REPLICA_LIST: &str = "* or a list of PARTITION:BROKER";

section! {
    /// The effective settings of one topic.
    pub struct TopicConfig {
        /// How long a tombstone stays once the older values of its key are gone.
        delete_retention_ms: i64 = long("log.cleaner.delete.retention.ms").topic("delete.retention.ms")
            .default("86400000").at_least(0),
        /// How long a record is safe from compaction.
        min_compaction_lag_ms: i64 = long("log.cleaner.min.compaction.lag.ms").topic("min.compaction.lag.ms")
            .default("0").at_least(0),
        /// How long an overwritten or deleted value may stay. While it is at its default,
        /// `delete.retention.ms` is the deadline for deletes.
        max_compaction_lag_ms: i64 = long("log.cleaner.max.compaction.lag.ms").topic("max.compaction.lag.ms")
            .default(LONG_MAX).at_least(1),
        /// The share of a log that must be uncleaned for a pass to run ahead of any deadline.
        min_cleanable_dirty_ratio: f64 = double("log.cleaner.min.cleanable.ratio").topic("min.cleanable.dirty.ratio")
            .default("0.5").between(0, 1),
        /// How long past its retention a tombstone waits for groups that have not read it.
        tombstone_hold_max_ms: i64 = long("tombstone.hold.max.ms").topic("tombstone.hold.max.ms")
            .default("0").at_least(0).ours(),
        /// Stops compaction and retention. A repair sets it where a change to the settings may be lost.
        cleanup_paused: bool = boolean("cleanup.paused").topic_only().default("false").hidden().ours(),
        /// The age at which a new segment begins.
        segment_ms: i64 = long("log.roll.ms").topic("segment.ms")
            .or_else(&[("log.roll.hours", HOUR_MS)]).at_least(1),
        /// How long the `delete` policy keeps records; -1 is for ever.
        retention_ms: i64 = long("log.retention.ms").topic("retention.ms")
            .or_else(&[("log.retention.minutes", MINUTE_MS), ("log.retention.hours", HOUR_MS)]).at_least(-1),
        /// How much of each partition the `delete` policy keeps; -1 is all of it.
        retention_bytes: i64 = long("log.retention.bytes").topic("retention.bytes").default("-1"),
        /// Lets segments leave the disk, and be read from the bucket. It needs `bucket.url`.
        remote_storage: bool = boolean(REMOTE_STORAGE).topic_only().default("false"),
        /// With `remote.storage.enable`, how long a segment stays on the disk. Below 0, for as long as it exists.
        local_retention_ms: i64 = long("log.local.retention.ms").topic("local.retention.ms").default("-2").at_least(-2),
        /// With `remote.storage.enable`, how much of each partition stays on the disk. Below 0, all of it.
        local_retention_bytes: i64 = long("log.local.retention.bytes").topic("local.retention.bytes").default("-2").at_least(-2),
        /// Sync at least this often. Setting it alone lets writes be acknowledged before they are on disk.
        flush_ms: i64 = long("log.flush.interval.ms").topic("flush.ms")
            .or_else(&[("log.flush.scheduler.interval.ms", 1)]).at_least(0),
        /// The largest record batch, as sent.
        max_message_bytes: usize = int("message.max.bytes").topic("max.message.bytes")
            .default("1048588").at_least(0),
        /// The largest record batch once decompressed.
        max_decompressed_batch_bytes: usize = int("max.decompressed.batch.bytes")
            .default("67108864").at_least(1024).ours(),
        /// The largest single record once decompressed.
        max_decompressed_message_bytes: usize = int("max.decompressed.message.bytes")
            .topic("max.decompressed.message.bytes").default("2147483639").between(1, 2_147_483_639),
        /// The codec that batches are stored in; `producer` keeps them as sent.
        compression: Compression = string("compression.type").topic("compression.type").default("producer")
            .one_of(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]),
        /// The level at which the broker compresses with gzip.
        gzip_level: i32 = int("compression.gzip.level").topic("compression.gzip.level").default("-1")
            .checked("a whole number from 1 to 9, or -1", check_gzip_level),
        /// The level for lz4. Our encoder has one level only.
        lz4_level: i32 = int("compression.lz4.level").topic("compression.lz4.level").default("9").between(1, 17),
        /// The level at which the broker compresses with zstd.
        zstd_level: i32 = int("compression.zstd.level").topic("compression.zstd.level")
            .default("3").between(-131_072, 22),
        /// The replicas that `acks=all` needs. There is one.
        min_insync_replicas: i32 = int("min.insync.replicas").topic("min.insync.replicas").always_one(),
    }
    derived {
        /// `cleanup.policy` has `compact`.
        compact: bool = |values| has_policy(values, "compact"),
        /// `cleanup.policy` has `delete`.
        delete: bool = |values| has_policy(values, "delete"),
        /// The size at which a new segment begins.
        segment_bytes: u64 = segment_bytes,
        /// Sync after this many records. It is `i64::MAX` if only `flush.ms` is set.
        flush_messages: i64 = |values| Ok(flush_messages(values)),
        /// How far before the broker's clock a record's timestamp may be.
        timestamp_before_max_ms: i64 = |values| Ok(timestamp_max_ms(values, TIMESTAMP_BEFORE)),
        /// How far after the broker's clock a record's timestamp may be.
        timestamp_after_max_ms: i64 = |values| Ok(timestamp_max_ms(values, TIMESTAMP_AFTER)),
        /// Records carry the broker's time.
        log_append_time: bool = log_append_time,
    }
    rows {
        /// `compact` keeps the last value of each key; `delete` drops old segments. Empty keeps everything.
        _ = list("log.cleanup.policy").topic("cleanup.policy").default("delete").one_of(&["compact", "delete"]),
        /// Sync after this many records. At 1, every write is on disk before it is acknowledged.
        /// Kafka's default is never.
        _ = long(FLUSH_MESSAGES).topic("flush.messages").default("1").at_least(1),
        /// The size at which a new segment begins. Compacted topics use at most 8 MiB. No batch may be larger.
        _ = int("log.segment.bytes").topic("segment.bytes").default("1073741824").at_least(14),
        /// Takes the place of `segment.bytes`, and may be smaller. For tests.
        _ = int("internal.segment.bytes").topic_only().at_least(1).hidden(),
        /// Whether records keep the producer's timestamp or get the broker's.
        _ = string("log.message.timestamp.type").topic("message.timestamp.type").default("CreateTime")
            .one_of(&["CreateTime", "LogAppendTime"]),
        /// How far before the broker's clock a record's timestamp may be.
        _ = long(TIMESTAMP_BEFORE).topic("message.timestamp.before.max.ms").default(LONG_MAX).at_least(0),
        /// How far after the broker's clock a record's timestamp may be.
        _ = long(TIMESTAMP_AFTER).topic("message.timestamp.after.max.ms").default("3600000").at_least(0),
        /// Stands in for both of those, as in Kafka 3.
        _ = long(TIMESTAMP_DIFFERENCE).topic("message.timestamp.difference.max.ms").at_least(0).hidden(),
        /// Batches are stored in format 2. Kafka 3 has this setting.
        _ = string("log.message.format.version").topic("message.format.version").hidden().inert(),
        /// No client of an older format is served. Kafka 3 has this setting.
        _ = string("log.message.downconversion.enable").topic("message.downconversion.enable").hidden().inert(),
        /// Stands in for `log.roll.ms`.
        _ = int("log.roll.hours").default("168").at_least(1),
        /// Stands in for `log.retention.ms`.
        _ = int("log.retention.minutes"),
        /// Stands in for `log.retention.minutes`.
        _ = int("log.retention.hours").default("168"),
        /// Stands in for `log.flush.interval.ms`.
        _ = long("log.flush.scheduler.interval.ms").default(LONG_MAX).at_least(0),
        /// Segments roll without jitter.
        _ = long("log.roll.jitter.ms").topic("segment.jitter.ms")
            .or_else(&[("log.roll.jitter.hours", HOUR_MS)]).at_least(0).inert(),
        /// Segments roll without jitter.
        _ = int("log.roll.jitter.hours").default("0").at_least(0).inert(),
        /// Indexes take the room that they need.
        _ = int("log.index.size.max.bytes").topic("segment.index.bytes").default("10485760").at_least(4).inert(),
        /// Indexes choose their own spacing.
        _ = int("log.index.interval.bytes").topic("index.interval.bytes").default("4096").at_least(0).inert(),
        /// Files are deleted at once, so that erasure keeps its deadline.
        _ = long("log.segment.delete.delay.ms").topic("file.delete.delay.ms").default("60000").at_least(0).inert(),
        /// Segments grow as they are written.
        _ = boolean("log.preallocate").topic("preallocate").default("false").inert(),
        /// There are no elections.
        _ = boolean("unclean.leader.election.enable").topic("unclean.leader.election.enable")
            .default("false").inert(),
        /// There is no replication.
        _ = list("leader.replication.throttled.replicas").topic_only().default("")
            .checked(REPLICA_LIST, |value| check_replicas("leader", value)).inert(),
        /// There is no replication.
        _ = list("follower.replication.throttled.replicas").topic_only().default("")
            .checked(REPLICA_LIST, |value| check_replicas("follower", value)).inert(),
        /// With a bucket, every write is copied to it at once, and stays until its topic lets it go.
        _ = long("log.remote.copy.lag.ms").topic("remote.copy.lag.ms").default("0").at_least(-1).inert(),
        /// With a bucket, every write is copied to it at once, and stays until its topic lets it go.
        _ = long("log.remote.copy.lag.bytes").topic("remote.copy.lag.bytes").default("-1").at_least(-1).inert(),
        /// With a bucket, every write is copied to it at once, and stays until its topic lets it go.
        _ = boolean("remote.log.copy.disable").topic_only().default("false").inert(),
        /// With a bucket, every write is copied to it at once, and stays until its topic lets it go.
        _ = boolean("remote.log.delete.on.disable").topic_only().default("false").inert(),
        /// There are no share groups.
        _ = boolean("errors.deadletterqueue.group.enable").topic_only().default("false").inert(),
    }
}

impl TopicConfig {
    /// The promises that these settings turn off.
    pub fn promises_off(&self) -> impl Iterator<Item = &'static str> + use<> {
        let durability = (self.flush_messages > 1).then_some(
            "\"acknowledged means on disk\" is off: with flush.messages above 1, or with flush.ms \
             alone, writes are acknowledged before their sync, and a power cut can lose them. On \
             Kafka these settings (log.flush.interval.messages and log.flush.interval.ms on the \
             broker) add syncs; here they remove them. Unset both to sync every write",
        );
        let erasure = self.cleanup_paused.then_some(
            "erasure deadlines and retention are off: cleanup.paused is set. Check that the \
             topic's other settings are the ones that you want, then delete that one",
        );
        durability.into_iter().chain(erasure)
    }
}

/// The codec that a topic's batches are stored in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Whichever the producer chose.
    Producer,
    Uncompressed,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl FromValue for Compression {
    fn from_value(value: Value) -> Option<Self> {
        match String::from_value(value)?.as_str() {
            "producer" => Some(Self::Producer),
            "uncompressed" => Some(Self::Uncompressed),
            "gzip" => Some(Self::Gzip),
            "snappy" => Some(Self::Snappy),
            "lz4" => Some(Self::Lz4),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// The value of a row as it applies to a topic.
pub(in crate::config) fn effective(values: &Values, setting: &Setting) -> Value {
    match setting.name {
        FLUSH_MESSAGES => Value::Number(flush_messages(values)),
        name @ (TIMESTAMP_BEFORE | TIMESTAMP_AFTER) => {
            Value::Number(timestamp_max_ms(values, name))
        }
        _ => values.effective(setting),
    }
}

/// Checks what no single row can. The errors are Kafka's.
pub(in crate::config) fn check(values: &Values) -> Result<(), String> {
    let min: i64 = values.get("log.cleaner.min.compaction.lag.ms");
    let max: i64 = values.get("log.cleaner.max.compaction.lag.ms");
    if min > max {
        return Err(format!(
            "conflict topic config setting min.compaction.lag.ms ({min}) > max.compaction.lag.ms ({max})"
        ));
    }
    if !values.get::<bool>(REMOTE_STORAGE) {
        return Ok(());
    }
    if !values.is_set(super::bucket::URL) {
        return Err("Tiered Storage functionality is disabled in the broker. \
                    Topic cannot be configured with remote log storage. It needs bucket.url."
            .to_owned());
    }
    for unit in ["bytes", "ms"] {
        let whole: i64 = values.get(&format!("log.retention.{unit}"));
        let fault = match values.get(&format!("log.local.retention.{unit}")) {
            _ if whole < 0 || !has_policy(values, "delete").is_ok_and(|it| it) => continue,
            local @ -1 => (
                local,
                format!("-1 as retention.{unit} value is set as {whole}."),
            ),
            local if local > whole => (
                local,
                format!("more than retention.{unit} property value: {whole}"),
            ),
            _ => continue,
        };
        return Err(format!(
            "Invalid value {} for configuration local.retention.{unit}: Value must not be {}",
            fault.0, fault.1
        ));
    }
    Ok(())
}

/// On Kafka, people shrink segments to make the cleaner run.
pub(in crate::config) fn note_small_segments(
    values: &Values,
    topics: &[DeclaredTopic],
    warnings: &mut Vec<String>,
) {
    const NAME: &str = "log.segment.bytes";
    let of_broker = values.origin(NAME).map(|it| (it, values.get(NAME)));
    let of_topics = topics.iter().filter_map(|topic| {
        Some((
            &topic.origin,
            topic.overrides.get("segment.bytes")?.parse().ok()?,
        ))
    });
    for (origin, bytes) in of_broker.into_iter().chain(of_topics) {
        if SMALL_SEGMENT_BYTES > bytes {
            warnings.push(format!(
                "{origin}: with segments of {bytes} bytes, larger batches are refused. lastword \
                 needs no small segments: it compacts and expires the active segment too"
            ));
        }
    }
}

fn timestamp_max_ms(values: &Values, name: &str) -> i64 {
    let either_way: Option<i64> = values.get(TIMESTAMP_DIFFERENCE);
    (either_way.filter(|_| !values.is_set(name))).unwrap_or_else(|| values.get(name))
}

fn has_policy(values: &Values, policy: &str) -> Result<bool, ConfigError> {
    let policies: Vec<String> = values.get("log.cleanup.policy");
    Ok(policies.iter().any(|it| it == policy))
}

fn segment_bytes(values: &Values) -> Result<u64, ConfigError> {
    let small: Option<u64> = values.get("internal.segment.bytes");
    Ok(small.unwrap_or_else(|| values.get("log.segment.bytes")))
}

/// Someone who asks only for a sync interval does not want our default of a sync for each write.
fn flush_messages(values: &Values) -> i64 {
    if values.is_set("log.flush.interval.ms") && !values.is_set(FLUSH_MESSAGES) {
        return i64::MAX;
    }
    values.get(FLUSH_MESSAGES)
}

fn log_append_time(values: &Values) -> Result<bool, ConfigError> {
    Ok(values.get::<String>("log.message.timestamp.type") == "LogAppendTime")
}

fn check_gzip_level(value: &Value) -> Result<(), String> {
    match value {
        Value::Number(-1 | 1..=9) => Ok(()),
        _ => Err("Value must be between 1 and 9 or equal to -1".to_owned()),
    }
}

fn check_replicas(side: &str, value: &Value) -> Result<(), String> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_pair = |item: &String| {
        item.is_empty()
            || item
                .split_once(':')
                .is_some_and(|(a, b)| is_number(a) && is_number(b))
    };
    match value {
        Value::List(items) if *items == ["*"] || items.iter().all(is_pair) => Ok(()),
        _ => Err(format!(
            "{side}.replication.throttled.replicas must be the literal '*' or a list of replicas in \
             the following format: [partitionId]:[brokerId],[partitionId]:[brokerId],..."
        )),
    }
}
