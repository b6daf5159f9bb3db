//! A whole batch, borrowed from the bytes that hold it.

use super::header::checksum;
use super::{BatchError, HEADER_BYTES, Header, Marker, Records};

/// What a stored batch may grow to. Its producer met a lower limit, which may have changed since.
pub(super) const PLAIN_BYTES_MAX: usize = 1 << 30;

/// A batch whose header is plausible and whose bytes are all there.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    header: Header,
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The first batch of `bytes`. Its checksum is not verified.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BatchError> {
        let header = Header::parse(bytes)?;
        let bytes = bytes.get(..header.size).ok_or(BatchError::Truncated {
            needed: header.size,
            available: bytes.len(),
        })?;
        Ok(Self { header, bytes })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The checksum does not cover the base offset or the length.
    pub fn verify_crc(&self) -> Result<(), BatchError> {
        let (stored, computed) = (self.header.crc, checksum(self.bytes));
        match stored == computed {
            true => Ok(()),
            false => Err(BatchError::Checksum { stored, computed }),
        }
    }

    /// The records, decompressed into `scratch` if need be.
    pub fn records<'b>(&self, scratch: &'b mut Vec<u8>) -> Result<Records<'b>, BatchError>
    where
        'a: 'b,
    {
        let payload = &self.bytes[HEADER_BYTES..];
        let plain = match payload.is_empty() {
            true => payload,
            false => self
                .header
                .codec()
                .decompress(payload, PLAIN_BYTES_MAX, scratch)?,
        };
        Ok(Records::new(&self.header, plain))
    }

    /// The end of a transaction that this batch marks. `None` for data, and for a control batch
    /// that is empty or of another kind.
    pub fn marker(&self) -> Result<Option<Marker>, BatchError> {
        if !self.header.is_control() {
            return Ok(None);
        }
        match self.records(&mut Vec::new())?.next() {
            Some(record) => Marker::decode(&record?),
            None => Ok(None),
        }
    }
}

/// The batches that lie one after another in `bytes`. It ends after its first error.
pub fn batches(mut bytes: &[u8]) -> impl Iterator<Item = Result<Batch<'_>, BatchError>> {
    std::iter::from_fn(move || {
        if bytes.is_empty() {
            return None;
        }
        let batch = Batch::parse(bytes);
        bytes = &bytes[batch.map_or(bytes.len(), |batch| batch.header.size)..];
        Some(batch)
    })
}
