//! A journal file: entries among zeros. Its version is that of the data directory.
//!
//! ```text
//! entry   marker: u64 | segment's base offset: i64 | position: u32 | length of the log's name: u8
//!         | length of the bytes: u32 | name | bytes | CRC-32C of all that
//! ```
//!
//! Each entry stands alone, so any may be torn or zeroed. The marker is random, and is also in the
//! file's name. No client knows it, so no record can pass for an entry.

use std::ops::Range;

use bytes::{Buf, BufMut};

const NAME_PREFIX: &str = "lastword.";
const NAME_SUFFIX: &str = ".journal";
const FRAMING_BYTES: usize = 29;

/// A copy of some bytes of a segment that appends wrote.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The name of the log's directory.
    pub log: &'a str,
    pub base_offset: i64,
    pub position: u32,
    pub bytes: &'a [u8],
}

pub fn file_name(marker: u64) -> String {
    format!("{NAME_PREFIX}{marker:016x}{NAME_SUFFIX}")
}

/// `None` if it is not the name of a journal file.
pub fn marker_of(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(NAME_PREFIX)?.strip_suffix(NAME_SUFFIX)?;
    (u64::from_str_radix(digits, 16).ok()).filter(|&marker| file_name(marker) == name)
}

impl<'a> Entry<'a> {
    pub fn size(&self) -> usize {
        FRAMING_BYTES + self.log.len() + self.bytes.len()
    }

    pub fn put(&self, marker: u64, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_u64(marker);
        out.put_i64(self.base_offset);
        out.put_u32(self.position);
        out.put_u8(u8::try_from(self.log.len()).expect("it is a file's name"));
        out.put_u32(u32::try_from(self.bytes.len()).expect("only small writes are copied"));
        out.put_slice(self.log.as_bytes());
        out.put_slice(self.bytes);
        out.put_u32(crc32c::crc32c(&out[start..]));
    }

    /// The entry that `bytes` begin with, if it is sound.
    fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes.get(size_of::<u64>()..)?;
        let (base_offset, position) = (rest.try_get_i64().ok()?, rest.try_get_u32().ok()?);
        let (name_bytes, length) = (rest.try_get_u8().ok()?, rest.try_get_u32().ok()?);
        position.checked_add(length)?;
        let entry = Self {
            log: str::from_utf8(rest.split_off(..name_bytes.into())?).ok()?,
            base_offset,
            position,
            bytes: rest.split_off(..length as usize)?,
        };
        let covered = &bytes[..bytes.len() - rest.len()];
        (rest.try_get_u32().ok()? == crc32c::crc32c(covered)).then_some(entry)
    }
}

/// The sound entries in a file or a part of one, and where each lies.
pub fn entries(file: &[u8], marker: u64) -> impl Iterator<Item = (Range<usize>, Entry<'_>)> {
    let starts = Vec::from_iter(memchr::memmem::find_iter(file, &marker.to_be_bytes()));
    starts.into_iter().filter_map(|start| {
        let entry = Entry::decode(&file[start..])?;
        Some((start..start + entry.size(), entry))
    })
}
