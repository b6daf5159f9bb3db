//! What can go wrong in storage.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

/// A storage fault. Its text names the cause.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StorageError {
    #[error("the partition's topic was deleted")]
    Removed,
    #[error("the partition has files, but the catalog has lost it (see `lastword verify`)")]
    Unclaimed,
    #[error("the disk is full")]
    DiskFull,
    #[error("the process has too many open files: raise its limit (ulimit -n)")]
    OutOfDescriptors,
    #[error("{} is damaged at byte {position}{}: {reason}", path.display(), near(*offset))]
    Damaged {
        path: PathBuf,
        position: u64,
        /// The first record offset that cannot be read, if the file holds records.
        offset: Option<i64>,
        reason: String,
    },
    #[error("cannot use {}: {message}", path.display())]
    Io {
        path: PathBuf,
        kind: io::ErrorKind,
        message: String,
    },
    #[error("{} has format version {found}, and this lastword reads up to {known}: use a newer release", path.display())]
    NewerFormat {
        path: PathBuf,
        found: u16,
        known: u16,
    },
    /// The data directory as a whole cannot be served.
    #[error("cannot use the data directory {}: {reason}", path.display())]
    Unusable { path: PathBuf, reason: String },
    #[error("cannot use the bucket {url}: {reason}")]
    Bucket { url: Arc<str>, reason: String },
    #[error("the broker on {owner:?} has taken the bucket over (epoch {epoch})")]
    Fenced { owner: String, epoch: u64 },
    /// Nothing was written.
    #[error("the bucket is down, and bucket.acks is wait")]
    BucketDown,
    /// The write is on the disk, and is shown once the bucket is back.
    #[error("the bucket went down before it confirmed the write")]
    Unconfirmed,
    #[error("the broker is stopping")]
    Stopped,
    #[error("the pass was given up, for changed settings or more urgent work")]
    Cancelled,
    /// Only a call made with [`Wait::No`] returns this.
    #[error("the operation has to wait for the disk")]
    WouldBlock,
}

/// Whether a call may wait for the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    No,
    Yes,
}

impl Wait {
    pub fn allow(self) -> Result<(), StorageError> {
        match self {
            Self::No => Err(StorageError::WouldBlock),
            Self::Yes => Ok(()),
        }
    }
}

impl StorageError {
    /// Damage to a whole file, with no offset to name.
    pub fn damaged_file(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            position: 0,
            offset: None,
            reason: reason.to_string(),
        }
    }

    /// Whether a file or directory was not there.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { kind, .. } if *kind == io::ErrorKind::NotFound)
    }
}

fn near(offset: Option<i64>) -> String {
    offset.map_or_else(String::new, |offset| format!(" (offset {offset})"))
}

/// Attaches the path to an I/O error.
pub trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T, StorageError>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StorageError> {
        self.map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => StorageError::DiskFull,
            io::ErrorKind::WouldBlock => StorageError::WouldBlock,
            _ if matches!(
                Errno::from_io_error(&error),
                Some(Errno::MFILE | Errno::NFILE)
            ) =>
            {
                StorageError::OutOfDescriptors
            }
            kind => StorageError::Io {
                path: path.to_owned(),
                kind,
                message: error.to_string(),
            },
        })
    }
}

/// Why a batch was not appended.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AppendError {
    #[error("the producer's epoch is older than the one that this partition has seen")]
    InvalidEpoch,
    #[error("the batch's sequence number does not follow the producer's last one")]
    OutOfOrderSequence,
    #[error("the batch does not belong to the producer's open transaction on this partition")]
    NotInTransaction,
    #[error("an earlier batch of this producer was refused, and must be sent again first")]
    Overtaking,
    #[error(
        "the partition has max.producers.per.partition producers, so new ones wait until others \
         have been idle for producer.id.expiration.ms"
    )]
    TooManyProducers,
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl AppendError {
    /// Whether the producer is told to send the batch again.
    pub fn is_retriable(&self) -> bool {
        matches!(
            self,
            Self::Overtaking | Self::TooManyProducers | Self::Storage(_)
        )
    }
}

/// Why a read gave nothing.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the offset is outside the log, which runs from {} to {}", .0.start, .0.high_watermark)]
    OutOfRange(Offsets),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// The bounds of what readers may see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    pub start: i64,
    pub high_watermark: i64,
    /// The first offset of the oldest open transaction, or else the high watermark.
    pub last_stable: i64,
}

impl Offsets {
    /// The first offset that a reader may not see.
    pub fn limit(&self, committed_only: bool) -> i64 {
        if committed_only {
            self.last_stable
        } else {
            self.high_watermark
        }
    }
}
