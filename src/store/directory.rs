//! The data directory: its lock, and the names of the logs in it.

use std::fmt::Debug;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use uuid::Uuid;

use super::identity::{IDENTITY_NAME, Identity};
use super::reserve::BALLAST_NAME;
use crate::fs::{self, Fs};
use crate::log::{AtPath, Disk, Journal, StorageError};

/// The internal log that says which topics exist.
pub const CATALOG_LOG: &str = "catalog";
const LOCK_NAME: &str = "lastword.lock";
const INTERNAL_SUFFIX: &str = ".internal";
/// Leaves room for the index and the id within a file name's 255 bytes.
const TOPIC_BYTES_MAX: usize = 200;

pub type Lock = Box<dyn Debug + Send + Sync>;

/// Names one partition of one topic. A topic that is deleted and made again has a new id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId {
    pub topic: Arc<str>,
    pub topic_id: Uuid,
    pub index: i32,
}

impl std::fmt::Display for PartitionId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}-{}", self.topic, self.index)
    }
}

impl PartitionId {
    pub fn dir_name(&self) -> String {
        format!(
            "{}-{}.{}",
            cut(&self.topic),
            self.index,
            self.topic_id.simple()
        )
    }

    /// Whether the topic's name may have been cut short, if it was read from a directory's.
    pub fn may_be_cut(&self) -> bool {
        self.topic.len() >= TOPIC_BYTES_MAX
    }

    /// What a directory's name says. A topic's long name is cut short in it.
    pub fn parse(dir_name: &str) -> Option<Self> {
        let (partition, topic_id) = dir_name.rsplit_once('.')?;
        let (topic, index) = partition.rsplit_once('-')?;
        let id = Self {
            topic: topic.into(),
            topic_id: Uuid::try_parse(topic_id).ok().filter(|id| !id.is_nil())?,
            index: index.parse().ok()?,
        };
        (topic_id == id.topic_id.simple().to_string()).then_some(id)
    }
}

fn cut(topic: &str) -> &str {
    &topic[..topic.floor_char_boundary(TOPIC_BYTES_MAX)]
}

pub fn internal_dir_name(name: &str) -> String {
    format!("{name}{INTERNAL_SUFFIX}")
}

pub fn is_partition_dir(name: &str) -> bool {
    PartitionId::parse(name).is_some()
}

pub fn is_log_dir(name: &str) -> bool {
    name.ends_with(INTERNAL_SUFFIX) || is_partition_dir(name)
}

pub fn unusable(path: &Path, reason: impl Into<String>) -> StorageError {
    StorageError::Unusable {
        path: path.to_owned(),
        reason: reason.into(),
    }
}

/// Checks an internal log that was found with no records. Other files may prove that it had some.
pub fn check_not_lost<'a>(
    dir: &Path,
    log: &str,
    identity: Option<&Identity>,
    mut names: impl Iterator<Item = &'a String>,
) -> Result<(), StorageError> {
    let reason = if log == CATALOG_LOG && names.any(|name| is_partition_dir(name)) {
        "there are partitions, but the list of topics is missing"
    } else if identity.is_some_and(|identity| identity.internal_logs.contains(log)) {
        "the log is missing"
    } else {
        return Ok(());
    };
    let path = dir.join(internal_dir_name(log));
    Err(StorageError::damaged_file(&path, reason))
}

pub fn lock(fs: &dyn Fs, dir: &Path) -> Result<Lock, StorageError> {
    fs.lock(&dir.join(LOCK_NAME))
        .map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => unusable(dir, "it is locked: another lastword is using it"),
            _ => unusable(dir, error.to_string()),
        })
}

/// A data directory that this process has locked.
pub struct Opened {
    pub identity: Identity,
    pub is_new: bool,
    pub log_dirs: Vec<String>,
}

/// Writes a small file, at the cost of the ballast if the disk is full.
pub fn with_ballast(
    fs: &dyn Fs,
    dir: &Path,
    write: impl Fn() -> Result<(), StorageError>,
) -> Result<(), StorageError> {
    match write() {
        Err(StorageError::DiskFull) if fs.remove_file(&dir.join(BALLAST_NAME)).is_ok() => write(),
        written => written,
    }
}

pub fn make_and_lock(fs: &dyn Fs, dir: &Path) -> Result<Lock, StorageError> {
    fs::create_dir_all(fs, dir).map_err(|error| unusable(dir, error.to_string()))?;
    // Read once before the lock too, so that a newer format is refused untouched.
    Identity::read(fs, dir)?;
    lock(fs, dir)
}

pub fn refuse_kafkas(dir: &Path, names: &[String]) -> Result<(), StorageError> {
    let has = |wanted| names.iter().any(|name| name == wanted);
    let reason =
        "it holds Apache Kafka's data, which lastword does not read: use an empty directory";
    match has("meta.properties") && !has(IDENTITY_NAME) {
        true => Err(unusable(dir, reason)),
        false => Ok(()),
    }
}

/// Reads a locked directory, or gives it an identity. A copy that is behind gets a new leader epoch.
pub fn open(
    fs: &dyn Fs,
    dir: &Path,
    cluster_id: Option<&str>,
    wall_ms: i64,
) -> Result<Opened, StorageError> {
    let replace = |it: &Identity| with_ballast(fs, dir, || it.replace(fs, dir));
    let mut names = fs.list(dir).at(dir)?;
    let identity = match Identity::read(fs, dir)? {
        // Durable before any batch has it, so that it never goes back. An offline tool's batches
        // need it too, since they reuse the offsets of what is lost.
        Some((identity, _)) if identity.is_behind => {
            let identity = identity.in_next_epoch(wall_ms);
            replace(&identity)?;
            fs.sync_dir(dir).at(dir)?;
            identity
        }
        Some((identity, is_older)) => {
            // Before any other file changes, so that an older release refuses the directory whole.
            // A full disk must not stop the start. Without the ballast, nothing else fits either.
            match is_older.then(|| replace(&identity)) {
                Some(Ok(())) => tracing::info!(
                    "upgraded the data directory's format: older releases will refuse to open it"
                ),
                None | Some(Err(StorageError::DiskFull)) => {}
                Some(Err(error)) => return Err(error),
            }
            // After `kill -9` the newest names may not be durable yet.
            fs.sync_dir(dir).at(dir)?;
            identity
        }
        None if names.iter().any(|name| is_log_dir(name)) => {
            let reason = format!(
                "it has logs but no {IDENTITY_NAME}: it is an unfinished backup, or damaged (see `lastword verify`)"
            );
            return Err(unusable(dir, reason));
        }
        None => {
            refuse_kafkas(dir, &names)?;
            let identity = Identity::generate(cluster_id);
            identity.create(fs, dir)?;
            identity
        }
    };
    if cluster_id.is_some_and(|wanted| wanted != identity.cluster_id) {
        tracing::warn!(
            "cluster.id applies only to a new data directory: this one keeps {}",
            identity.cluster_id
        );
    }
    let is_new = !names.iter().any(|name| name == IDENTITY_NAME);
    names.retain(|name| is_log_dir(name));
    Ok(Opened {
        identity,
        is_new,
        log_dirs: names,
    })
}

pub fn open_journal(disk: Arc<Disk>, data_dir: &Path) -> Result<Arc<Journal>, StorageError> {
    let journal = Journal::open(disk, data_dir)?;
    journal.damage().pop().map_or(Ok(()), Err)?;
    if let logs @ 1.. = journal.logs().len() {
        tracing::info!("restoring the last writes from the journal; logs that have some: {logs}");
    }
    if let Err(error) = journal.sweep().and(journal.erase_remnants()) {
        tracing::warn!("the journal keeps what it no longer needs: {error}");
    }
    Ok(journal.into())
}
