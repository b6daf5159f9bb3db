//! Telling what a key, a value or a header is written in.

use super::avro::Schema;
use super::schemas::{Format, Schemas};

/// A zero, then the schema's id in four bytes.
pub const REGISTRY_PREFIX_BYTES: usize = 5;

const NESTING_MAX: isize = 500;
const STATE_BARS_MAX: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Place<'a> {
    Key,
    Value,
    HeaderName,
    /// The value of the header with this name.
    Header(&'a [u8]),
}

#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// JSON or any other UTF-8.
    Text(&'a [u8]),
    /// A datum that is known to fit its schema.
    Avro(&'a Schema, &'a [u8]),
    Binary(&'a [u8]),
}

impl<'a> Part<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], place: Place, schemas: &'a Schemas) -> Self {
        match bytes.split_first_chunk::<REGISTRY_PREFIX_BYTES>() {
            Some((&[0, id @ ..], body)) => {
                let formats = schemas.formats(u32::from_be_bytes(id));
                Self::framed(body, place, formats).unwrap_or(Self::Binary(bytes))
            }
            _ => Self::unframed(bytes),
        }
    }

    pub fn unframed(bytes: &'a [u8]) -> Self {
        match is_text(bytes) {
            true => Self::Text(bytes),
            false => Self::Binary(bytes),
        }
    }

    /// An id can have stood for several schemas. If the body fits two, either could be wrong.
    fn framed(
        body: &'a [u8],
        place: Place,
        formats: impl Iterator<Item = Format<'a>>,
    ) -> Option<Self> {
        let mut fitting = formats.filter_map(|format| match format {
            Format::Avro(schema) => {
                let rest = schema.skip(body)?;
                let fits = rest.is_empty() || place == Place::Key && is_window(rest);
                fits.then_some(Self::Avro(schema, body))
            }
            Format::Json if is_text(body) => Some(Self::Text(body)),
            Format::Json if place == Place::Key => before_window(body).map(Self::Text),
            Format::Json => None,
        });
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// Whether a text can be looked for only in the bytes as they are.
    #[inline]
    pub fn is_opaque(self) -> bool {
        match self {
            Self::Text(text) => text.len() > 2 * NESTING_MAX as usize && is_too_deep(text),
            Self::Avro(..) => false,
            Self::Binary(_) => true,
        }
    }
}

pub fn is_control(byte: u8) -> bool {
    (byte < b' ') & (byte != b'\t') & (byte != b'\n') & (byte != b'\r')
}

/// Every record comes through here. The folds have no early exit, so that they are vectorised.
fn is_text(bytes: &[u8]) -> bool {
    let is_printable_ascii = |part: &[u8]| {
        let ranks = part.iter().map(|byte| byte.wrapping_sub(b' '));
        ranks.fold(0, u8::max) < 0x80 - b' '
    };
    // The last chunk overlaps the others, so that no bytes are left to check one by one.
    let (chunks, last) = (bytes.as_chunks::<32>().0, bytes.last_chunk::<32>());
    is_printable_ascii(chunks.as_flattened())
        & last.map_or_else(|| is_printable_ascii(bytes), |it| is_printable_ascii(it))
        || !bytes.iter().fold(false, |any, &it| any | is_control(it))
            && str::from_utf8(bytes).is_ok()
}

/// An estimate, which counts the brackets in strings too.
fn is_too_deep(json: &[u8]) -> bool {
    let change = |byte: u8| i8::from(byte | 0x20 == b'{') - i8::from(byte | 0x20 == b'}');
    let mut depth = 0;
    json.as_chunks::<64>().0.iter().any(|chunk| {
        depth += isize::from(chunk.iter().map(|&byte| change(byte)).sum::<i8>());
        depth > NESTING_MAX
    })
}

/// Kafka Streams ends a windowed key with a time in milliseconds, then nothing, a sequence number
/// or a session's second time.
fn is_window(suffix: &[u8]) -> bool {
    matches!(suffix.len(), 8 | 12 | 16) && suffix.starts_with(&[0, 0])
}

/// The text of a windowed key.
pub fn before_window(key: &[u8]) -> Option<&[u8]> {
    let (text, suffix) = key.split_at(memchr::memchr(0, key)?);
    (!text.is_empty() && is_window(suffix) && is_text(text)).then_some(text)
}

/// Quix Streams follows a key with `|`, and a name in JSON, a `__name__` of its own or a window.
pub fn before_state_name(key: &[u8]) -> Option<&[u8]> {
    let is_suffix = |rest: &[u8]| match rest {
        [b'"', .., b'"'] => serde_json::from_slice::<serde::de::IgnoredAny>(rest).is_ok(),
        [b'_', b'_', .., b'_', b'_'] => true,
        _ => rest.starts_with(&[0, 0]),
    };
    let mut bars = memchr::memchr_iter(b'|', key).take(STATE_BARS_MAX);
    let text = &key[..bars.find(|&bar| is_suffix(&key[bar + 1..]))?];
    is_text(text).then_some(text)
}
