//! The data directory: its lock, its identity, and the names of the logs in it.

use std::fmt::Debug;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::fs::{self, Fs};
use crate::log::{AtPath, Envelope, StorageError};

/// Its version is the format version of the whole directory.
const IDENTITY_FILE: Envelope = Envelope {
    magic: *b"LWDD",
    version: 1,
};
pub const IDENTITY_NAME: &str = "lastword.meta";
const LOCK_NAME: &str = "lastword.lock";
const INTERNAL_SUFFIX: &str = ".internal";
/// Leaves room for the index and the id within a file name's 255 bytes.
const TOPIC_BYTES_MAX: usize = 200;

pub type Lock = Box<dyn Debug + Send + Sync>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub cluster_id: String,
    /// Keys the hashes of record keys.
    pub secret: [u8; 16],
}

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
    pub(super) fn dir_name(&self) -> String {
        let topic = &self.topic[..self.topic.floor_char_boundary(TOPIC_BYTES_MAX)];
        format!("{topic}-{}.{}", self.index, self.topic_id.simple())
    }
}

pub fn internal_dir_name(name: &str) -> String {
    format!("{name}{INTERNAL_SUFFIX}")
}

pub fn is_partition_dir(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(partition, id)| {
        let has_index = partition
            .rsplit_once('-')
            .is_some_and(|(_, index)| index.parse::<u32>().is_ok());
        has_index && id.len() == uuid::fmt::Simple::LENGTH && Uuid::try_parse(id).is_ok()
    })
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

pub fn missing_catalog(path: &Path) -> StorageError {
    StorageError::damaged_file(
        path,
        "there are partitions, but the list of topics is missing",
    )
}

pub fn lock(fs: &dyn Fs, dir: &Path) -> Result<Lock, StorageError> {
    fs.lock(&dir.join(LOCK_NAME))
        .map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => unusable(dir, "it is locked: another lastword is using it"),
            _ => unusable(dir, error.to_string()),
        })
}

impl Identity {
    pub fn read(fs: &dyn Fs, dir: &Path) -> Result<Option<Self>, StorageError> {
        match IDENTITY_FILE.read(fs, &dir.join(IDENTITY_NAME)) {
            Err(error) if error.is_not_found() => Ok(None),
            read => read.map(Some),
        }
    }

    pub fn write(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        IDENTITY_FILE.replace(fs, &dir.join(IDENTITY_NAME), self)?;
        fs.sync_dir(dir).at(dir)
    }

    pub fn generate(cluster_id: Option<&str>) -> Self {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).expect("the operating system gives random bytes");
        Self {
            cluster_id: cluster_id.map_or_else(random_cluster_id, str::to_owned),
            secret,
        }
    }
}

/// A cluster id in Kafka's form.
pub fn random_cluster_id() -> String {
    loop {
        let id = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(Uuid::new_v4());
        // The stock tools would take it for a flag.
        if !id.starts_with('-') {
            return id;
        }
    }
}

/// A data directory that this process has locked.
pub struct Opened {
    pub lock: Lock,
    pub identity: Identity,
    pub log_dirs: Vec<String>,
}

/// Locks the directory, making it first if it is new.
pub fn open(fs: &dyn Fs, dir: &Path, cluster_id: Option<&str>) -> Result<Opened, StorageError> {
    fs::create_dir_all(fs, dir).map_err(|error| unusable(dir, error.to_string()))?;
    // Read once before the lock too, so that a newer format is refused untouched.
    Identity::read(fs, dir)?;
    let lock = lock(fs, dir)?;
    let mut names = fs.list(dir).at(dir)?;
    let identity = match Identity::read(fs, dir)? {
        Some(identity) => {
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
        None if names.iter().any(|name| name == "meta.properties") => {
            let reason = "it holds Apache Kafka's data, which lastword does not read: use an empty directory";
            return Err(unusable(dir, reason));
        }
        None => {
            let identity = Identity::generate(cluster_id);
            identity.write(fs, dir)?;
            identity
        }
    };
    if cluster_id.is_some_and(|wanted| wanted != identity.cluster_id) {
        tracing::warn!(
            "cluster.id applies only to a new data directory: this one keeps {}",
            identity.cluster_id
        );
    }
    names.retain(|name| is_log_dir(name));
    Ok(Opened {
        lock,
        identity,
        log_dirs: names,
    })
}
