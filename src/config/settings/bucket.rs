//! The bucket that holds the second copy.

use crate::config::ConfigError;
use crate::config::setting::{boolean, int, long, section, string};
use crate::config::values::Values;

pub(super) const URL: &str = "bucket.url";
const ACKS: &str = "bucket.acks";
const TAKE_OVER: &str = "bucket.take.over";
const STANDBY: &str = "bucket.standby";

section! {
    /// Where the second copy is, and how a broker comes to own it.
    pub struct BucketConfig {
        /// Fence whoever owns the bucket, and serve its data. It is what `--take-over` sets.
        takes_over: bool = boolean(TAKE_OVER).default("false").ours(),
        /// Wait, and take over once the owner is silent. It is what `--standby` sets.
        stands_by: bool = boolean(STANDBY).default("false").ours(),
        /// How long the owner must be silent before a standby takes over.
        standby_timeout_ms: u64 = int("bucket.standby.timeout.ms").default("10000").at_least(200).ours(),
        /// Whether a standby or a takeover that finds the prefix empty starts a new cluster in it. Otherwise the one waits, and the other fails.
        bootstraps: bool = boolean("bucket.bootstrap").default("false").ours(),
        /// The least time between two journal objects, unless one is full. A longer one costs less, and makes acks slower.
        journal_interval_ms: u64 = int("bucket.journal.interval.ms").default("100").between(0, 10_000).ours(),
        /// The most time from a write to a checkpoint. An erasure, or a long journal, brings one sooner.
        checkpoint_interval_ms: u64 = int("bucket.checkpoint.interval.ms").default("300000").at_least(1).ours(),
        /// The most memory for writes that the bucket has yet to confirm.
        buffer_bytes: usize = long("bucket.buffer.bytes").default("67108864").at_least(1024).ours(),
        /// Accept a bucket that keeps old versions of objects. Erasure cannot reach them, and receipts say so.
        allows_versions: bool = boolean("bucket.allow.versioning").default("false").ours(),
    }
    derived {
        /// `None` if there is no bucket.
        url: Option<BucketUrl> = url,
        /// Acks, and what consumers see, wait for the bucket.
        holds_acks: bool = |values: &Values| Ok(values.get::<String>(ACKS) == "wait"),
    }
    rows {
        /// `s3://BUCKET/PREFIX` turns the bucket on. Keys and endpoint come from the `AWS_*` variables.
        _ = string(URL).ours(),
        /// With `wait`, a lost machine loses nothing. With `background`, acks come at the disk's speed, and it may lose the last writes.
        _ = string(ACKS).default("wait").one_of(&["wait", "background"]).ours(),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BucketUrl {
    pub bucket: String,
    /// With no slash at either end. It may be empty.
    pub prefix: String,
}

impl std::fmt::Display for BucketUrl {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let url = format!("s3://{}/{}", self.bucket, self.prefix);
        url.trim_end_matches('/').fmt(formatter)
    }
}

impl BucketUrl {
    fn parse(text: &str) -> Option<Self> {
        let path = text.strip_prefix("s3://")?;
        let path = path.strip_suffix('/').unwrap_or(path);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.=".contains(&byte);
        let is_name = |part: &str| !matches!(part, "" | "." | "..") && part.bytes().all(is_plain);
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        path.split('/').all(is_name).then(|| Self {
            bucket: bucket.to_owned(),
            prefix: prefix.to_owned(),
        })
    }
}

/// A variable that a compose file left empty must not turn the second copy off.
fn url(values: &Values) -> Result<Option<BucketUrl>, ConfigError> {
    if values.get(TAKE_OVER) && values.get(STANDBY) {
        return Err(values.error(STANDBY, format!("it cannot be used with {TAKE_OVER}")));
    }
    if !values.is_set(URL) {
        let needs_url = |&name: &&str| match name {
            ACKS => values.is_set(name),
            _ => values.get(name),
        };
        let needy = [ACKS, TAKE_OVER, STANDBY].into_iter().find(needs_url);
        return needy.map_or(Ok(None), |it| {
            Err(values.error(it, format!("it needs {URL}")))
        });
    }
    let text: Option<String> = values.get(URL);
    let expected = "it takes s3://BUCKET/PREFIX, in letters, digits and `-_.=/`";
    let url = text.as_deref().and_then(BucketUrl::parse);
    url.map(Some).ok_or_else(|| values.error(URL, expected))
}
