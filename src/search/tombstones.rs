//! Finding a log's tombstones.

use std::ops::Range;

use super::corpus::{Corpus, Standing};
use crate::log::{Log, StorageError};

/// A sample reads no more than this many bytes of one log's records.
const SAMPLE_BYTES_MAX: usize = 64 * 1024 * 1024;

/// The keys of up to `count` committed tombstones, from the newest segments first.
pub fn sample_tombstones(log: &Log, count: usize) -> Result<Vec<Vec<u8>>, StorageError> {
    Corpus::read(log, |corpus| {
        let (mut sample, mut read_bytes) = (Vec::new(), 0);
        for (meta, segment) in corpus.snapshot.segments().rev() {
            let Some((first, last)) = meta.tombstone_offsets else {
                continue;
            };
            let is_enough =
                segment
                    .scan_from(first, meta.extent)?
                    .find_record(|header, record| {
                        read_bytes += record.raw.len();
                        if record.value.is_none()
                            && corpus.standings.of(header, record.offset) == Standing::Committed
                        {
                            sample.extend(record.key.map(<[u8]>::to_vec));
                        }
                        let is_enough = sample.len() >= count || read_bytes >= SAMPLE_BYTES_MAX;
                        (is_enough || record.offset >= last).then_some(is_enough)
                    })?;
            if is_enough == Some(true) {
                break;
            }
        }
        Ok(sample)
    })
}

/// The last tombstone among `offsets` that was not aborted.
pub fn last_tombstone_in(log: &Log, offsets: Range<i64>) -> Result<Option<i64>, StorageError> {
    Corpus::read(log, |corpus| {
        Ok(corpus
            .snapshot
            .segments()
            .rev()
            .find_map(|(meta, segment)| {
                let (first, last) = meta.tombstone_offsets?;
                let wanted = first.max(offsets.start)..offsets.end.min(last + 1);
                if wanted.is_empty() {
                    return None;
                }
                let mut found = None;
                let scanned =
                    segment
                        .scan_from(wanted.start, meta.extent)
                        .and_then(|mut scanner| {
                            scanner.find_record(|header, record| {
                                let counts = record.is_tombstone()
                                    && !corpus.standings.aborted.contains(header);
                                found = Some(record.offset)
                                    .filter(|it| counts && wanted.contains(it))
                                    .or(found);
                                (record.offset + 1 >= wanted.end).then_some(())
                            })
                        });
                // Retention must be able to remove a damaged segment, so that counts as holding one.
                scanned.map_or(Some(wanted.end - 1), |_| found)
            }))
    })
}
