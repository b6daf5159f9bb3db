//! The file that says what a data directory is. Its version is that of the whole directory.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::fs::Fs;
use crate::log::{AtPath, Envelope, StorageError};

pub const IDENTITY_NAME: &str = "lastword.meta";
const IDENTITY_FILE: Envelope = Envelope {
    magic: *b"LWDD",
    version: 2,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub cluster_id: String,
    /// Keys the hashes of record keys.
    pub secret: [u8; 16],
    /// The internal logs that have been written. Without this, a lost one would pass for empty.
    pub internal_logs: BTreeSet<String>,
}

// The body at each version. These never change: a new field takes a new version.
#[derive(Serialize, Deserialize)]
struct Version1 {
    cluster_id: String,
    secret: [u8; 16],
}

#[derive(Serialize, Deserialize)]
struct Version2 {
    first: Version1,
    internal_logs: BTreeSet<String>,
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

    pub fn read(fs: &dyn Fs, dir: &Path) -> Result<Option<Self>, StorageError> {
        let decode = |version, body: &[u8]| match version {
            1 => postcard::from_bytes(body).map(|first| Version2 {
                first,
                internal_logs: BTreeSet::new(),
            }),
            _ => postcard::from_bytes(body),
        };
        match IDENTITY_FILE.read_versioned(fs, &dir.join(IDENTITY_NAME), decode) {
            Err(error) if error.is_not_found() => Ok(None),
            read => read.map(|stored| {
                Some(Self {
                    cluster_id: stored.first.cluster_id,
                    secret: stored.first.secret,
                    internal_logs: stored.internal_logs,
                })
            }),
        }
    }

    /// Writes the first identity of a directory, durably.
    pub fn create(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        self.replace(fs, dir)?;
        fs.sync_dir(dir).at(dir)
    }

    /// Replaces the file. A power cut may bring the old one back.
    pub fn replace(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        let stored = Version2 {
            first: Version1 {
                cluster_id: self.cluster_id.clone(),
                secret: self.secret,
            },
            internal_logs: self.internal_logs.clone(),
        };
        IDENTITY_FILE.replace(fs, &dir.join(IDENTITY_NAME), &stored)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fs::read_file;
    use crate::fs::sim::SimFs;

    /// The magic number, the version, the cluster id, the secret, the rest, and the checksum.
    const GOLDEN: [&str; 2] = [
        "4c574444 0001 026964 07070707070707070707070707070707 386e573a",
        "4c574444 0002 026964 07070707070707070707070707070707 010667726f757073 df7479d1",
    ];

    #[test]
    fn each_version_is_read_and_the_last_is_written() {
        let (fs, dir) = (SimFs::new(0), Path::new("/"));
        let path = dir.join(IDENTITY_NAME);
        let golden = GOLDEN.map(|text| hex::decode(text.replace(' ', "")).unwrap());
        let identities = [&[][..], &["groups".to_owned()]].map(|logs| Identity {
            cluster_id: "id".into(),
            secret: [7; 16],
            internal_logs: logs.iter().cloned().collect(),
        });
        for (bytes, identity) in golden.iter().zip(&identities) {
            fs.create(&path).unwrap().write_at(&[bytes], 0).unwrap();
            assert_eq!(Identity::read(&fs, dir).unwrap().as_ref(), Some(identity));
        }
        identities[1].replace(&fs, dir).unwrap();
        assert_eq!(read_file(&fs, &path).unwrap(), golden[1]);
    }
}
