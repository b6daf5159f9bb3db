//! The control record that ends a transaction in one partition.

use super::{BatchError, Entry, Record};

const VERSION: [u8; 2] = [0, 0];
const ABORT: [u8; 2] = [0, 0];
const COMMIT: [u8; 2] = [0, 1];

/// How a transaction ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub commit: bool,
    pub coordinator_epoch: i32,
}

impl Marker {
    /// The key is a version and a type. The value is a version and the coordinator's epoch.
    pub(super) fn encode(self) -> Entry {
        Entry {
            key: [VERSION, if self.commit { COMMIT } else { ABORT }].concat(),
            value: Some([&VERSION[..], &self.coordinator_epoch.to_be_bytes()].concat()),
        }
    }

    pub(super) fn decode(record: &Record) -> Result<Option<Self>, BatchError> {
        let commit = match after_version(record.key)? {
            ABORT => false,
            COMMIT => true,
            _ => return Ok(None),
        };
        let coordinator_epoch = i32::from_be_bytes(after_version(record.value)?);
        Ok(Some(Self {
            commit,
            coordinator_epoch,
        }))
    }
}

fn after_version<const N: usize>(bytes: Option<&[u8]>) -> Result<[u8; N], BatchError> {
    let field = bytes.and_then(|bytes| bytes.get(VERSION.len()..)?.first_chunk());
    field.copied().ok_or(BatchError::Record)
}
