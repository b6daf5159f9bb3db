//! Decodes a peer's message without trusting its counts.
//!
//! The protocol crate reserves room for an array's claimed length before it reads one element, so
//! four false bytes can abort the process. [`decode`] first runs the crate's decoder over a buffer
//! that spoils every number too large to be a true count. A false count then ends in an error
//! before anything is reserved, while a large timeout merely reads wrong. If that run succeeds
//! every count was true, and if it spoiled a number, decoding again is safe.
//!
//! Kafka reads a string that is not UTF-8 with U+FFFD in it, where the crate fails. Only that
//! failure tells a string from bytes, so each such string is mended in one more run.

use std::ops::Range;
use std::str::Utf8Error;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::buf::ByteBuf;
use kafka_protocol::protocol::{Decodable, StrBytes};

/// Reserving this many elements does no harm, and the usual timeouts lie below it.
const HARMLESS_COUNT: usize = 1 << 16;

/// Each costs a run, which reads again all that comes before it.
const MENDED_MAX: usize = 100;
const REREAD_BYTES_MAX: usize = 8 << 20;
/// The longest string that every version of the protocol can carry.
const STRING_BYTES_MAX: usize = i16::MAX as usize;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{0}")]
    Malformed(String),
    #[error("it has too many fields")]
    TooManyFields,
}

/// The message, and how many fields it has. Bytes after its end are ignored: librdkafka sends some.
pub fn decode<M: Decodable>(
    body: &Bytes,
    version: i16,
    fields_max: usize,
) -> Result<(M, usize), DecodeError> {
    let mut guarded = Guarded {
        rest: body.clone(),
        fields_max,
        ..Guarded::default()
    };
    let mut reread_bytes = 0;
    loop {
        let may_mend = guarded.strings.len() < MENDED_MAX && reread_bytes < REREAD_BYTES_MAX;
        let decoded = M::decode(&mut guarded, version);
        if guarded.fields > fields_max {
            return Err(DecodeError::TooManyFields);
        }
        match decoded {
            Ok(_) if guarded.has_spoiled && !guarded.is_trusted => {
                (guarded.is_trusted, guarded.fields) = (true, 0);
            }
            Ok(message) => return Ok((message, guarded.fields)),
            Err(error) if error.is::<Utf8Error>() && may_mend => {
                reread_bytes += body.len() - guarded.rest.len();
                guarded.strings.push(guarded.rest.len());
            }
            Err(error) => {
                return Err(DecodeError::Malformed(
                    error.to_string().trim_end().to_owned(),
                ));
            }
        }
        guarded.rest = body.clone();
    }
}

/// `None` if the replacements would make it too long to be sent in an answer.
pub fn lossy_string(bytes: Bytes) -> Option<StrBytes> {
    StrBytes::from_utf8(bytes.clone()).ok().or_else(|| {
        let text = (bytes.len() <= STRING_BYTES_MAX).then(|| String::from_utf8_lossy(&bytes))?;
        (text.len() <= STRING_BYTES_MAX).then(|| text.into_owned().into())
    })
}

/// The unsigned varint that starts `bytes`, and its size. The fifth byte always ends one.
pub fn peek_varint(bytes: &[u8]) -> Option<(i64, usize)> {
    let mut value = 0;
    for (index, byte) in bytes.iter().enumerate() {
        value |= i64::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 || index == 4 {
            return Some((value, index + 1));
        }
    }
    None
}

#[derive(Default)]
struct Guarded {
    rest: Bytes,
    fields: usize,
    fields_max: usize,
    has_spoiled: bool,
    /// An earlier run has found every count to be true.
    is_trusted: bool,
    /// Those that are not UTF-8, each as the number of bytes that follow it.
    strings: Vec<usize>,
}

impl Guarded {
    /// Every element takes at least a byte.
    fn could_be_count(&self, number: i64) -> bool {
        self.is_trusted || number <= self.rest.len().max(HARMLESS_COUNT) as i64
    }

    fn exhausted(&self) -> TryGetError {
        TryGetError {
            requested: 1,
            available: 0,
        }
    }
}

impl Buf for Guarded {
    fn remaining(&self) -> usize {
        self.chunk().len()
    }

    fn chunk(&self) -> &[u8] {
        if self.fields > self.fields_max {
            return &[];
        }
        &self.rest
    }

    fn advance(&mut self, size: usize) {
        self.fields += 1;
        self.rest.advance(size);
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let number = self.chunk().try_get_i32()?;
        self.advance(4);
        if self.could_be_count(number.into()) {
            return Ok(number);
        }
        self.has_spoiled = true;
        Ok(-2)
    }

    /// The crate reads varints through this, a byte at a time.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let byte = self.chunk().try_get_u8()?;
        if peek_varint(&self.rest).is_some_and(|(number, _)| !self.could_be_count(number)) {
            return Err(self.exhausted());
        }
        self.advance(1);
        Ok(byte)
    }
}

impl ByteBuf for Guarded {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.rest.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        let bytes = self.rest.split_to(size);
        match self.strings.contains(&self.rest.len()) {
            true => lossy_string(bytes.clone()).map_or(bytes, StrBytes::into_bytes),
            false => bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
    use kafka_protocol::messages::{JoinGroupRequest, MetadataRequest};
    use kafka_protocol::protocol::Encodable;

    use super::*;

    const FIELDS_MAX: usize = 1000;

    fn metadata(body: &[u8], version: i16) -> Result<(MetadataRequest, usize), DecodeError> {
        decode(&Bytes::copy_from_slice(body), version, FIELDS_MAX)
    }

    #[test]
    fn false_counts_are_errors() {
        let plain = metadata(&i32::MAX.to_be_bytes(), 1);
        assert!(matches!(plain, Err(DecodeError::Malformed(_))));
        let compact = metadata(&[0xff, 0xff, 0xff, 0xff, 0x0f], 9);
        assert!(matches!(compact, Err(DecodeError::Malformed(_))));
    }

    #[test]
    fn large_numbers_that_are_not_counts_arrive_intact() {
        let sent = JoinGroupRequest::default()
            .with_rebalance_timeout_ms(i32::MAX)
            .with_unknown_tagged_field(10_000, Bytes::from_static(b"x"));
        let mut body = Vec::new();
        sent.encode(&mut body, 9).unwrap();
        let (received, _) = decode::<JoinGroupRequest>(&body.into(), 9, FIELDS_MAX).unwrap();
        assert_eq!(received, sent);
    }

    #[test]
    fn strings_are_mended_and_bytes_are_not() {
        let join = |name: &'static str| {
            let protocol = JoinGroupRequestProtocol::default()
                .with_name(name.into())
                .with_metadata(Bytes::from_static(b"\xff\xfe"));
            JoinGroupRequest::default()
                .with_group_id(StrBytes::from(name).into())
                .with_session_timeout_ms(0x0101_0101)
                .with_protocols(vec![protocol; 2])
        };
        for version in [5, 9] {
            let mut body = Vec::new();
            join("b~cher").encode(&mut body, version).unwrap();
            let body = Bytes::from_iter(body.iter().map(|&it| if it == b'~' { 0xfc } else { it }));
            let (received, _) = decode::<JoinGroupRequest>(&body, version, FIELDS_MAX).unwrap();
            assert_eq!(received, join("b\u{fffd}cher"));
        }
    }

    #[test]
    fn a_string_that_would_not_fit_an_answer_once_mended_is_an_error() {
        let body = [&[0, 0, 0, 1, 0x7f, 0xff][..], &[0xfc; 0x7fff]].concat();
        assert!(matches!(metadata(&body, 1), Err(DecodeError::Malformed(_))));
    }

    #[test]
    fn true_counts_are_bounded_too() {
        let mut body = (FIELDS_MAX as i32).to_be_bytes().to_vec();
        body.resize(4 + 2 * FIELDS_MAX, 0);
        assert!(matches!(
            metadata(&body, 1),
            Err(DecodeError::TooManyFields)
        ));
    }
}
