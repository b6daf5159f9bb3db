//! The data directory, and the cleaner's resources.

use std::path::PathBuf;

use crate::config::ConfigError;
use crate::config::setting::{boolean, double, int, list, long, section, string};
use crate::config::value::Value;
use crate::config::values::Values;

section! {
    /// Where data lives, and what cleaning it may cost.
    pub struct StorageConfig {
        /// The cluster id of a new data directory. Unset, it is random.
        cluster_id: Option<String> = string("cluster.id").ours(),
        /// Whether compaction runs. Without it no deadline is kept.
        cleaner_enabled: bool = boolean("log.cleaner.enable").default("true"),
        /// How many partitions are cleaned at once. With 0, compaction is off.
        cleaner_threads: usize = int("log.cleaner.threads").default("1").at_least(0),
        /// The pause between looks at the dirty ratio. Deadlines do not wait for it.
        cleaner_backoff_ms: i64 = long("log.cleaner.backoff.ms").default("15000").at_least(0),
        /// The most memory for the keys of the passes that are running.
        dedupe_buffer_bytes: usize = long("log.cleaner.dedupe.buffer.size").default("134217728").at_least(1024),
        /// The most bytes a second that cleaning reads and writes.
        cleaner_io_bytes_per_second: f64 = double("log.cleaner.io.max.bytes.per.second")
            .default("1.7976931348623157E308").checked("a number above 0", check_positive),
        /// How often retention by time and size is applied.
        retention_check_interval_ms: i64 = long("log.retention.check.interval.ms").default("300000").at_least(1),
        /// How long a partition remembers an idle idempotent producer.
        producer_id_expiration_ms: i64 = int("producer.id.expiration.ms").default("86400000").at_least(1),
        /// The most idempotent producers that one partition remembers. New ones then wait for one to expire.
        producers_per_partition_max: usize = int("max.producers.per.partition").default("100000").at_least(1).ours(),
        /// The most segment files open at once. Unset, it follows the limit on descriptors.
        open_files_max: Option<usize> = int("log.open.files.max").at_least(8).ours(),
        /// Free space that writes must leave, so that cleaning can still run. Unset, it follows the disk's size.
        disk_reserve_bytes: Option<u64> = long("log.disk.reserve.bytes").at_least(0).ours(),
        /// The most disk for the journal, which lets small writes to all partitions share an fsync. 0 turns it off, and under 1 MiB it gains little.
        journal_bytes: u32 = int("log.journal.bytes").default("16777216").at_least(0).ours(),
    }
    derived {
        /// The directory that holds everything.
        data_dir: PathBuf = data_dir,
    }
    rows {
        /// The data directory. It is made if need be. Only one can be given.
        _ = list("log.dirs"),
        /// Stands in for `log.dirs`.
        _ = list("log.dir").default("lastword-data"),
    }
}

impl StorageConfig {
    pub fn has_cleaner(&self) -> bool {
        self.cleaner_enabled && self.cleaner_threads > 0
    }

    /// The promise that these settings turn off, if they do.
    pub fn promise_off(&self) -> Option<&'static str> {
        (!self.has_cleaner()).then_some(
            "erasure deadlines are off: with log.cleaner.enable=false or log.cleaner.threads=0 no \
             topic is compacted, and deleted values stay on the disk",
        )
    }
}

fn data_dir(values: &Values) -> Result<PathBuf, ConfigError> {
    let name = if values.is_set("log.dirs") {
        "log.dirs"
    } else {
        "log.dir"
    };
    match values.get::<Vec<String>>(name).as_slice() {
        [directory] => Ok(directory.into()),
        all => Err(values.error(
            name,
            format!("it must name one directory, not {}", all.len()),
        )),
    }
}

fn check_positive(value: &Value) -> Result<(), String> {
    match value {
        Value::Double(number) if *number > 0.0 => Ok(()),
        _ => Err("Value must be above 0".to_owned()),
    }
}
