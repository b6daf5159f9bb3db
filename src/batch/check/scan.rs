//! One pass over a produced batch's records: is each sound, and does each keep the topic's rules?

use std::ops::RangeInclusive;

use crate::batch::header::NO_TIMESTAMP;
use crate::batch::record::Fields;
use crate::batch::rejection::RecordError;
use crate::batch::{BatchError, Codec, Header, Rejection, RejectionKind, Tombstones};
use crate::config::TopicConfig;

/// A record can be 7 bytes and its error 100, and one request can hold thousands of batches.
const RECORD_ERRORS_MAX: usize = 100;

/// What the records of an acceptable batch say.
pub struct Scan {
    pub max_timestamp: i64,
    pub tombstones: Tombstones,
    pub has_null_text: bool,
    /// The offset deltas are not 0, 1, 2 and so on.
    pub is_misnumbered: bool,
}

impl Scan {
    pub fn of(
        header: &Header,
        mut plain: &[u8],
        config: &TopicConfig,
        wall_ms: i64,
    ) -> Result<Self, Rejection> {
        let mut scan = Self {
            max_timestamp: NO_TIMESTAMP,
            tombstones: Tombstones::default(),
            has_null_text: false,
            is_misnumbered: false,
        };
        let mut offences = Offences::default();
        let allowed_times = allowed_times(config, wall_ms);
        let claims_append_time = config.log_append_time && header.is_log_append_time();
        let record_bytes_max = match header.codec() {
            Codec::None => usize::MAX,
            _ => config.max_decompressed_message_bytes,
        };
        for index in 0..header.record_count {
            let before = plain.len();
            let Some(fields) = Fields::take(&mut plain).filter(Fields::has_sound_headers) else {
                return Err(if before == 0 {
                    BatchError::Count
                } else {
                    BatchError::Record
                }
                .into());
            };
            if before - plain.len() > record_bytes_max {
                check_record_size(fields.body_size(), record_bytes_max)?;
            }
            let timestamp = header.base_timestamp.wrapping_add(fields.timestamp_delta);
            if fields.key.is_none() && config.compact {
                offences.add_null_key(index);
            } else if claims_append_time {
                offences.add_append_time(index);
            } else if !allowed_times.contains(&timestamp) && timestamp != NO_TIMESTAMP {
                offences.add_timestamp(index, timestamp, &allowed_times);
            }
            scan.max_timestamp = scan.max_timestamp.max(timestamp);
            scan.is_misnumbered |= fields.offset_delta != index;
            match fields.value {
                Some(value) => scan.has_null_text |= value == b"null",
                None if fields.key.is_some() => scan.tombstones.add(index),
                None => {}
            }
        }
        if !plain.is_empty() {
            return Err(BatchError::Count.into());
        }
        offences.into_rejection().map_or(Ok(scan), Err)
    }
}

fn allowed_times(config: &TopicConfig, wall_ms: i64) -> RangeInclusive<i64> {
    if config.log_append_time {
        return i64::MIN..=i64::MAX;
    }
    wall_ms.saturating_sub(config.timestamp_before_max_ms)
        ..=wall_ms.saturating_add(config.timestamp_after_max_ms)
}

#[cold]
fn check_record_size(size: usize, limit: usize) -> Result<(), Rejection> {
    if size <= limit {
        return Ok(());
    }
    Err(RejectionKind::InvalidRecord.because(format!(
        "A record is {size} bytes when decompressed, and the topic's max.decompressed.message.bytes is {limit}"
    )))
}

/// The records that break a rule. The wording is Kafka's, because people search for it.
#[derive(Default)]
struct Offences {
    count: usize,
    any_timestamp: bool,
    errors: Vec<RecordError>,
}

impl Offences {
    #[cold]
    fn add_null_key(&mut self, index: i32) {
        self.add(index, || {
            "Compacted topic cannot accept message without key".to_owned()
        });
    }

    #[cold]
    fn add_append_time(&mut self, index: i32) {
        self.any_timestamp = true;
        self.add(index, || {
            "Producer should not set timestamp type to LogAppendTime".to_owned()
        });
    }

    #[cold]
    fn add_timestamp(&mut self, index: i32, timestamp: i64, allowed: &RangeInclusive<i64>) {
        self.any_timestamp = true;
        self.add(index, || {
            format!(
                "Timestamp {timestamp} of message with offset {index} is out of range. The timestamp should be within [{}, {}]",
                allowed.start(),
                allowed.end()
            )
        });
    }

    fn add(&mut self, index: i32, message: impl FnOnce() -> String) {
        self.count += 1;
        if self.errors.len() < RECORD_ERRORS_MAX {
            self.errors.push(RecordError {
                index,
                message: message(),
            });
        }
    }

    fn into_rejection(self) -> Option<Rejection> {
        let first = self.errors.first()?;
        Some(Rejection {
            kind: match self.any_timestamp {
                true => RejectionKind::InvalidTimestamp,
                false => RejectionKind::InvalidRecord,
            },
            message: format!(
                "One or more records have been rejected ({} in all). The first is record {}: {}",
                self.count, first.index, first.message
            ),
            record_errors: self.errors,
        })
    }
}
