//! The file that says what a data directory is. Its version is that of the whole directory.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use uuid::Uuid;

use crate::format::identity as stored;
use crate::fs::Fs;
use crate::log::{AtPath, StorageError, files};

pub const IDENTITY_NAME: &str = "lastword.meta";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub cluster_id: String,
    /// Keys the hashes of record keys.
    pub secret: [u8; 16],
    /// The internal logs that have been written. Without this, a lost one would pass for empty.
    pub internal_logs: BTreeSet<String>,
}

impl Identity {
    pub fn generate(cluster_id: Option<&str>) -> Self {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).expect("the operating system gives random bytes");
        Self {
            cluster_id: cluster_id.map_or_else(random_cluster_id, str::to_owned),
            secret,
            internal_logs: BTreeSet::new(),
        }
    }

    /// Also says whether the file has an older version.
    pub fn read(fs: &dyn Fs, dir: &Path) -> Result<Option<(Self, bool)>, StorageError> {
        let (version, read) = match files::read(fs, &dir.join(IDENTITY_NAME), stored::decode) {
            Err(error) if error.is_not_found() => return Ok(None),
            read => read?,
        };
        let identity = Self {
            cluster_id: read.cluster_id,
            secret: read.secret,
            internal_logs: read.internal_logs.into_iter().collect(),
        };
        Ok(Some((identity, version < stored::FILE.version)))
    }

    /// Writes the first identity of a directory, durably.
    pub fn create(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        self.replace(fs, dir)?;
        fs.sync_dir(dir).at(dir)
    }

    /// Replaces the file. A power cut may bring the old one back.
    pub fn replace(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        let bytes = stored::FILE.encode(&stored::V2 {
            cluster_id: self.cluster_id.clone(),
            secret: self.secret,
            internal_logs: self.internal_logs.iter().cloned().collect(),
        });
        files::replace(fs, &dir.join(IDENTITY_NAME), &bytes)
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
