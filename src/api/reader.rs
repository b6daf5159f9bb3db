//! Reads the protocol's primitive types, for the request header and for Produce.

use bytes::{Buf, Bytes};

use super::Refusal;
use crate::wire::peek_varint;

/// A cursor over a frame. Nothing that it returns is a copy.
pub(super) struct Reader {
    pub rest: Bytes,
    /// Whether lengths are varints and structures end in tagged fields.
    pub is_flexible: bool,
}

fn malformed(reason: &str) -> Refusal {
    Refusal::Malformed(reason.to_owned())
}

fn cut_short<E>(_: E) -> Refusal {
    malformed("it ends in the middle of a field")
}

impl Reader {
    pub fn int16(&mut self) -> Result<i16, Refusal> {
        self.rest.try_get_i16().map_err(cut_short)
    }

    pub fn int32(&mut self) -> Result<i32, Refusal> {
        self.rest.try_get_i32().map_err(cut_short)
    }

    pub fn uuid(&mut self) -> Result<uuid::Uuid, Refusal> {
        let bits = self.rest.try_get_u128().map_err(cut_short)?;
        Ok(uuid::Uuid::from_u128(bits))
    }

    /// The bytes of a string, not yet checked to be UTF-8.
    pub fn nullable_string(&mut self) -> Result<Option<Bytes>, Refusal> {
        let length = match self.is_flexible {
            true => self.varint()? - 1,
            false => self.int16()?.into(),
        };
        if length > i16::MAX.into() {
            return Err(malformed("a string is longer than 32767 bytes"));
        }
        self.take_nullable(length)
    }

    pub fn nullable_bytes(&mut self) -> Result<Option<Bytes>, Refusal> {
        let length = self.length()?;
        self.take_nullable(length)
    }

    /// The number of elements in an array that may not be null.
    pub fn count(&mut self) -> Result<usize, Refusal> {
        let count = self.length()?;
        self.within_frame(count)
    }

    pub fn skip_tagged_fields(&mut self) -> Result<(), Refusal> {
        if self.is_flexible {
            for _ in 0..self.varint()? {
                let _tag = self.varint()?;
                let size = self.varint()?;
                self.rest.advance(self.within_frame(size)?);
            }
        }
        Ok(())
    }

    fn length(&mut self) -> Result<i64, Refusal> {
        match self.is_flexible {
            true => Ok(self.varint()? - 1),
            false => self.int32().map(i64::from),
        }
    }

    fn varint(&mut self) -> Result<i64, Refusal> {
        let (value, size) = peek_varint(&self.rest).ok_or_else(|| cut_short(()))?;
        self.rest.advance(size);
        Ok(value)
    }

    fn take_nullable(&mut self, length: i64) -> Result<Option<Bytes>, Refusal> {
        if length == -1 {
            return Ok(None);
        }
        Ok(Some(self.rest.split_to(self.within_frame(length)?)))
    }

    fn within_frame(&self, length: i64) -> Result<usize, Refusal> {
        usize::try_from(length)
            .ok()
            .filter(|&length| length <= self.rest.len())
            .ok_or_else(|| malformed("a length or count does not fit the frame"))
    }
}
