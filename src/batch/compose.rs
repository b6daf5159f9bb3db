//! Making a batch as a producer would, for records that reach the broker some other way.

use bytes::Bytes;

use super::record::{COLUMN_FAMILY, Fields};
use super::write::assemble;
use super::{BatchError, Codec, Header, varint};

/// A record that has no offset yet.
#[derive(Debug)]
pub struct Draft {
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Draft {
    /// `column_family` is that of the value that it deletes.
    pub fn tombstone(key: Vec<u8>, column_family: Option<Vec<u8>>, timestamp: i64) -> Self {
        let header = column_family.map(|it| (COLUMN_FAMILY.to_vec(), Some(it)));
        Self {
            timestamp,
            key: Some(key),
            value: None,
            headers: Vec::from_iter(header),
        }
    }

    /// What it takes in a batch, at most.
    pub fn bytes_max(&self) -> usize {
        /// Its length, attributes, timestamp, offset and count of headers.
        const FRAMING_BYTES_MAX: usize = 26;
        let size = |bytes: &Option<Vec<u8>>| varint::nullable_size(bytes.as_deref());
        let headers = (self.headers.iter())
            .map(|(name, value)| varint::nullable_size(Some(name)) + size(value));
        FRAMING_BYTES_MAX + size(&self.key) + size(&self.value) + headers.sum::<usize>()
    }
}

/// A batch of at least one record, for [`check`](super::check) to judge.
pub fn compose<'a>(
    drafts: impl IntoIterator<Item = &'a Draft>,
    codec: Codec,
) -> Result<Bytes, BatchError> {
    let (mut header, mut plain, mut headers) = (Header::BLANK, Vec::new(), Vec::new());
    header.set_codec(codec);
    for (offset_delta, draft) in (0..).zip(drafts) {
        if offset_delta == 0 {
            header.base_timestamp = draft.timestamp;
        }
        header.max_timestamp = header.max_timestamp.max(draft.timestamp);
        (header.last_offset_delta, header.record_count) = (offset_delta, offset_delta + 1);
        headers.clear();
        varint::put(&mut headers, draft.headers.len() as i64);
        for (name, value) in &draft.headers {
            varint::put_nullable(&mut headers, Some(name));
            varint::put_nullable(&mut headers, value.as_deref());
        }
        let fields = Fields {
            timestamp_delta: draft.timestamp.wrapping_sub(header.base_timestamp),
            offset_delta,
            key: draft.key.as_deref(),
            value: draft.value.as_deref(),
            headers: &headers,
        };
        fields.put(&mut plain);
    }
    let mut out = Vec::new();
    assemble(header, &plain, None, &mut out)?;
    Ok(out.into())
}
