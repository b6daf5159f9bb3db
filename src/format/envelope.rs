//! The frame around a file: magic number, version, postcard body, CRC-32C.

use serde::{Deserialize, Serialize};

/// One kind of file, and its newest version.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    pub magic: [u8; 4],
    pub version: u16,
}

#[derive(Debug, PartialEq, Eq)]
pub enum FormatError {
    Damaged(String),
    Newer { found: u16, known: u16 },
}

impl From<postcard::Error> for FormatError {
    fn from(error: postcard::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<&str> for FormatError {
    fn from(reason: &str) -> Self {
        Self::Damaged(reason.to_owned())
    }
}

impl Envelope {
    pub fn encode(self, body: &impl Serialize) -> Vec<u8> {
        let head = [&self.magic[..], &self.version.to_be_bytes()].concat();
        let mut bytes = postcard::to_extend(body, head).expect("our own types serialize");
        bytes.extend(crc32c::crc32c(&bytes).to_be_bytes());
        bytes
    }

    /// The version and the body of a sound file.
    pub fn open(self, bytes: &[u8]) -> Result<(u16, &[u8]), FormatError> {
        let too_short = "the file is too short";
        let (covered, crc) = bytes.split_last_chunk().ok_or(too_short)?;
        let rest = (covered.strip_prefix(&self.magic)).ok_or("the magic number is wrong")?;
        let (version, body) = rest.split_first_chunk().ok_or(too_short)?;
        if crc32c::crc32c(covered) != u32::from_be_bytes(*crc) {
            return Err("the checksum is wrong".into());
        }
        let (found, known) = (u16::from_be_bytes(*version), self.version);
        if found > known {
            return Err(FormatError::Newer { found, known });
        }
        Ok((found, body))
    }

    /// Decodes a file that can be rebuilt, so that only its newest version is of use.
    pub fn decode<'a, T: Deserialize<'a>>(self, bytes: &'a [u8]) -> Result<T, FormatError> {
        match self.open(bytes)? {
            (version, body) if version == self.version => Ok(postcard::from_bytes(body)?),
            _ => Err("its version is no longer read".into()),
        }
    }
}
