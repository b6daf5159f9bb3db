//! The file that says what a data directory is. Its version is that of the whole directory.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use uuid::Uuid;

use crate::format::{FormatError, identity as stored};
use crate::fs::Fs;
use crate::log::{AtPath, StorageError, files};

pub const IDENTITY_NAME: &str = "lastword.meta";
/// Leader epochs count the seconds since this Unix time, the start of 2026.
const EPOCH_ZERO_SECONDS: i64 = 1_767_225_600;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub cluster_id: String,
    /// Keys the hashes of record keys.
    pub secret: [u8; 16],
    /// The internal logs that have been written. Without this, a lost one would pass for empty.
    pub internal_logs: BTreeSet<String>,
    /// That of every partition. It rises only when acknowledged writes may have been lost.
    pub leader_epoch: i32,
    /// This is a copy that may lack acknowledged writes, and no broker has taken it over yet.
    pub is_behind: bool,
}

impl Identity {
    pub fn generate(cluster_id: Option<&str>) -> Self {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).expect("the operating system gives random bytes");
        Self {
            cluster_id: cluster_id.map_or_else(random_cluster_id, str::to_owned),
            secret,
            internal_logs: BTreeSet::new(),
            leader_epoch: 0,
            is_behind: false,
        }
    }

    /// The epoch follows the clock, since one more is not enough: the same copy may be restored
    /// twice, and its original may have raised its own epoch since.
    pub fn in_next_epoch(self, wall_ms: i64) -> Self {
        let seconds = (wall_ms / 1000 - EPOCH_ZERO_SECONDS).clamp(0, i32::MAX.into()) as i32;
        Self {
            leader_epoch: self.leader_epoch.saturating_add(1).max(seconds),
            ..self
        }
    }

    /// Also says whether the file has an older version.
    pub fn read(fs: &dyn Fs, dir: &Path) -> Result<Option<(Self, bool)>, StorageError> {
        match files::read(fs, &dir.join(IDENTITY_NAME), Self::decode) {
            Err(error) if error.is_not_found() => Ok(None),
            read => read.map(Some),
        }
    }

    /// Also says whether the bytes have an older version.
    pub fn decode(bytes: &[u8]) -> Result<(Self, bool), FormatError> {
        let (version, read) = stored::decode(bytes)?;
        let identity = Self {
            cluster_id: read.cluster_id,
            secret: read.secret,
            internal_logs: read.internal_logs.into_iter().collect(),
            leader_epoch: read.leader_epoch,
            is_behind: read.is_behind,
        };
        Ok((identity, version < stored::FILE.version))
    }

    pub fn encode(&self) -> Vec<u8> {
        stored::FILE.encode(&stored::V2 {
            cluster_id: self.cluster_id.clone(),
            secret: self.secret,
            internal_logs: self.internal_logs.iter().cloned().collect(),
            leader_epoch: self.leader_epoch,
            is_behind: self.is_behind,
        })
    }

    /// Writes the first identity of a directory, durably.
    pub fn create(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        self.replace(fs, dir)?;
        fs.sync_dir(dir).at(dir)
    }

    /// Replaces the file. A power cut may bring the old one back.
    pub fn replace(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        files::replace(fs, &dir.join(IDENTITY_NAME), &self.encode())
    }
}

/// A wall time by which a leader epoch had begun, unless it is the first.
pub fn epoch_began_by_ms(leader_epoch: i32) -> Option<i64> {
    (leader_epoch > 0).then(|| (EPOCH_ZERO_SECONDS + i64::from(leader_epoch) + 1) * 1000)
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
