//! The records of a batch, read in place. Every produced record passes through here, and so does
//! every record that the cleaner looks at.

use super::{BatchError, Header, varint};

/// The encoding of a header count of zero.
pub(super) const NO_HEADERS: &[u8] = &[0];

/// It names a part of a Quix Streams store. Quix cannot start if a changelog record lacks it.
pub(super) const COLUMN_FAMILY: &[u8] = b"__column_family__";
const COLUMN_FAMILY_BYTES_MAX: usize = 100;

/// One record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    /// `None` makes a keyed record a tombstone.
    pub value: Option<&'a [u8]>,
    /// The whole record as it is encoded, its length included.
    pub raw: &'a [u8],
    headers: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn is_tombstone(&self) -> bool {
        self.key.is_some() && self.value.is_none()
    }

    /// The name and value of each header, in order. Names can repeat.
    pub fn headers(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        let mut rest = self.headers;
        let count = varint::take_i32(&mut rest).unwrap_or(0);
        (0..count).map_while(move |_| take_header(&mut rest))
    }

    /// The one header that a tombstone needs, if the record has it.
    pub fn column_family(&self) -> Option<&'a [u8]> {
        let (_, family) = self.headers().find(|&(name, _)| name == COLUMN_FAMILY)?;
        family.filter(|it| it.len() <= COLUMN_FAMILY_BYTES_MAX)
    }

    /// Appends the record with no header but its column family, or with none if that is all it has.
    pub fn put_stripped(&self, out: &mut Vec<u8>) {
        let family = self.column_family().filter(|_| self.headers().count() > 1);
        let fields = Fields::take(&mut { self.raw }).expect("it was read from these bytes");
        let headers = &tombstone_headers(family);
        Fields { headers, ..fields }.put(out);
    }
}

pub(super) fn tombstone_headers(column_family: Option<&[u8]>) -> Vec<u8> {
    let mut headers = Vec::new();
    varint::put(&mut headers, column_family.is_some().into());
    if column_family.is_some() {
        varint::put_nullable(&mut headers, Some(COLUMN_FAMILY));
        varint::put_nullable(&mut headers, column_family);
    }
    headers
}

/// The records of one batch. It ends after its first error.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    header: Header,
    rest: &'a [u8],
    remaining: i32,
}

impl<'a> Records<'a> {
    pub(super) fn new(header: &Header, plain: &'a [u8]) -> Self {
        Self {
            header: *header,
            rest: plain,
            remaining: header.record_count,
        }
    }

    /// The plain bytes of the records that have not been read yet.
    pub fn bytes(&self) -> &'a [u8] {
        self.rest
    }

    #[cold]
    fn fail(&mut self) -> BatchError {
        let miscounted = self.remaining == 0 || self.rest.is_empty();
        (self.rest, self.remaining) = (&[], 0);
        if miscounted {
            BatchError::Count
        } else {
            BatchError::Record
        }
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, BatchError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.remaining == 0 {
            return (!self.rest.is_empty()).then(|| Err(self.fail()));
        }
        let covered =
            |fields: &Fields| (0..=self.header.last_offset_delta).contains(&fields.offset_delta);
        let mut rest = self.rest;
        let Some(fields) = Fields::take(&mut rest).filter(covered) else {
            return Some(Err(self.fail()));
        };
        let raw = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        self.remaining -= 1;
        Some(Ok(Record {
            offset: self.header.base_offset + i64::from(fields.offset_delta),
            timestamp: match self.header.is_log_append_time() {
                true => self.header.max_timestamp,
                false => self
                    .header
                    .base_timestamp
                    .wrapping_add(fields.timestamp_delta),
            },
            key: fields.key,
            value: fields.value,
            raw,
            headers: fields.headers,
        }))
    }
}

/// A record as it is encoded: relative to its batch.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub timestamp_delta: i64,
    pub offset_delta: i32,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The header count and the headers, not yet looked at.
    pub headers: &'a [u8],
}

impl<'a> Fields<'a> {
    /// Takes one record from the front of `bytes`.
    #[inline(always)]
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let body = &mut varint::take_nullable(bytes)??;
        let _unused_attributes = body.split_off_first()?;
        Some(Self {
            timestamp_delta: varint::take_i64(body)?,
            offset_delta: varint::take_i32(body)?,
            key: varint::take_nullable(body)?,
            value: varint::take_nullable(body)?,
            headers: *body,
        })
    }

    /// Whether the headers are as many as declared, and end where the record does.
    #[inline(always)]
    pub fn has_sound_headers(&self) -> bool {
        let mut rest = self.headers;
        matches!(rest, [0])
            || varint::take_i32(&mut rest).is_some_and(|count| {
                count >= 0
                    && (0..count).all(|_| take_header(&mut rest).is_some())
                    && rest.is_empty()
            })
    }

    /// The size of the record after its length field.
    pub fn body_size(&self) -> usize {
        1 + varint::size(self.timestamp_delta)
            + varint::size(self.offset_delta.into())
            + varint::nullable_size(self.key)
            + varint::nullable_size(self.value)
            + self.headers.len()
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        varint::put(out, self.body_size() as i64);
        out.push(0);
        varint::put(out, self.timestamp_delta);
        varint::put(out, self.offset_delta.into());
        varint::put_nullable(out, self.key);
        varint::put_nullable(out, self.value);
        out.extend_from_slice(self.headers);
    }
}

#[inline]
fn take_header<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    Some((
        varint::take_nullable(bytes)??,
        varint::take_nullable(bytes)?,
    ))
}
