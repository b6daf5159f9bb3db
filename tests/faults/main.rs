//! The real binary on a disk that fills up, stalls or damages its files, and at awkward moments.

#[path = "../support/mod.rs"]
mod support;

mod damage;
mod due_together;
#[cfg(target_os = "linux")]
mod full_disk;
#[cfg(target_os = "linux")]
mod refusals;
#[cfg(target_os = "linux")]
mod syncs;
mod timing;

use std::fs;
use std::path::Path;

use kafka_protocol::ResponseError;

/// Retriable, so a client keeps its records and tries again.
const STORAGE_ERROR: i16 = ResponseError::KafkaStorageError.code();

/// Where a file holds this text. One that a pass has just removed holds nothing.
fn position_of(text: &str, file: &Path) -> Option<usize> {
    let bytes = fs::read(file).ok()?;
    bytes
        .windows(text.len())
        .position(|it| it == text.as_bytes())
}
