//! Reading an internal log as a topic, with each record rewritten or left out on its way.
//!
//! A record keeps its offset, so those that are left out look like the work of compaction.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::env::blocking;
use crate::batch::{self, BatchError, Entry, Translated};
use crate::log::{Fetched, FetchedRecords, ReadError, ReadRequest, StorageError};

/// The most that one read takes in, or gives out, beyond a first batch that is larger.
const READ_BYTES_MAX: usize = 1024 * 1024;
/// How often one read goes on past records that are all left out.
const STEPS_MAX: usize = 16;

/// What clients see of an internal log.
pub trait Translation: Send + Sync {
    /// `None` leaves the record out.
    fn translate(&self, key: &[u8], value: Option<&[u8]>, written_ms: i64) -> Option<Entry>;

    /// A client has asked for records.
    fn note_read(&self);
}

/// `stored` reads the log itself, which is in `dir`.
pub(super) async fn read<F: Future<Output = Result<Fetched, ReadError>>>(
    translation: &Arc<dyn Translation>,
    dir: &Path,
    mut request: ReadRequest,
    stored: impl Fn(ReadRequest) -> F,
) -> Result<Fetched, ReadError> {
    translation.note_read();
    (request.copy, request.max_bytes) = (true, request.max_bytes.min(READ_BYTES_MAX));
    let (first_offset, mut steps) = (request.offset, 1);
    loop {
        let fetched = stored(request).await?;
        let bytes = match &fetched.records {
            FetchedRecords::Bytes(bytes) if !bytes.is_empty() && !fetched.only_cover => {
                bytes.clone()
            }
            _ => {
                return Ok(Fetched {
                    next_offset: first_offset,
                    ..fetched
                });
            }
        };
        let translation = Arc::clone(translation);
        let translated = blocking(move || translate(&*translation, &bytes, request)).await?;
        let translated = translated.map_err(|error| StorageError::Damaged {
            path: dir.to_owned(),
            position: 0,
            offset: Some(request.offset),
            reason: error.to_string(),
        })?;
        let (bytes, next_offset, only_cover) = match translated.left_off {
            Some(offset) => (translated.bytes, offset, false),
            None if !translated.bytes.is_empty() => (translated.bytes, fetched.next_offset, false),
            // Some clients stumble over an empty batch, so they get one only as a last resort.
            None if fetched.more && steps < STEPS_MAX => {
                (request.offset, steps) = (fetched.next_offset, steps + 1);
                continue;
            }
            None => {
                let cover = batch::empty(fetched.next_offset - 1, translated.leader_epoch);
                (cover.to_vec(), fetched.next_offset, true)
            }
        };
        return Ok(Fetched {
            records: FetchedRecords::Bytes(Bytes::from(bytes)),
            more: next_offset < fetched.offsets.high_watermark,
            next_offset,
            only_cover,
            ..fetched
        });
    }
}

fn translate(
    translation: &dyn Translation,
    stored: &[u8],
    request: ReadRequest,
) -> Result<Translated, BatchError> {
    batch::translate(stored, request.max_bytes, request.at_least_one, |record| {
        (record.offset >= request.offset)
            .then(|| translation.translate(record.key?, record.value, record.timestamp))?
    })
}
