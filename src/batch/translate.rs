//! Giving the records of stored batches other keys and values, at the same offsets and times.

use super::record::{Fields, NO_HEADERS};
use super::write::assemble;
use super::{BatchError, Entry, HEADER_BYTES, Header, Record, batches};

#[derive(Debug, Default)]
pub struct Translated {
    /// Whole batches, none of them empty.
    pub bytes: Vec<u8>,
    /// The offset of the first record that did not fit.
    pub left_off: Option<i64>,
    /// That of the last batch that was looked at.
    pub leader_epoch: i32,
}

/// Leaves out the records for which `replace` gives nothing. With `at_least_one`, the first record
/// may pass `max_bytes`.
pub fn translate(
    stored: &[u8],
    max_bytes: usize,
    at_least_one: bool,
    replace: impl Fn(&Record<'_>) -> Option<Entry>,
) -> Result<Translated, BatchError> {
    let (mut out, mut scratch, mut plain) = (Translated::default(), Vec::new(), Vec::new());
    for batch in batches(stored) {
        let batch = batch?;
        let mut header = Header {
            record_count: 0,
            ..*batch.header()
        };
        out.leader_epoch = header.leader_epoch;
        plain.clear();
        for record in batch.records(&mut scratch)? {
            let record = record?;
            let Some(entry) = replace(&record) else {
                continue;
            };
            let (offset_delta, before) = ((record.offset - header.base_offset) as i32, plain.len());
            let fields = Fields {
                timestamp_delta: record.timestamp.wrapping_sub(header.base_timestamp),
                offset_delta,
                key: Some(&entry.key),
                value: entry.value.as_deref(),
                headers: NO_HEADERS,
            };
            fields.put(&mut plain);
            let is_due = at_least_one && out.bytes.is_empty() && before == 0;
            if out.bytes.len() + HEADER_BYTES + plain.len() > max_bytes && !is_due {
                plain.truncate(before);
                // A reader goes on after the last offset that the batch covers.
                (header.last_offset_delta, out.left_off) = (offset_delta - 1, Some(record.offset));
                break;
            }
            header.record_count += 1;
        }
        if header.record_count > 0 {
            assemble(header, &plain, None, &mut out.bytes)?;
        }
        if out.left_off.is_some() {
            break;
        }
    }
    Ok(out)
}
