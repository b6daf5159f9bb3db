//! `lastword.meta`. Its version is that of the whole data directory.

use serde::{Deserialize, Serialize};

use super::envelope::{Envelope, FormatError};

pub const FILE: Envelope = Envelope {
    magic: *b"LWDD",
    version: 2,
};

#[derive(Serialize, Deserialize)]
pub struct V1 {
    pub cluster_id: String,
    pub secret: [u8; 16],
}

#[derive(Serialize, Deserialize)]
pub struct V2 {
    pub cluster_id: String,
    pub secret: [u8; 16],
    pub internal_logs: Vec<String>,
    pub leader_epoch: i32,
    pub is_behind: bool,
}

/// The file's version, and its contents in the newest.
pub fn decode(bytes: &[u8]) -> Result<(u16, V2), FormatError> {
    let (version, body) = FILE.open(bytes)?;
    if version == FILE.version {
        return Ok((version, postcard::from_bytes(body)?));
    }
    let V1 { cluster_id, secret } = postcard::from_bytes(body)?;
    Ok((
        version,
        V2 {
            cluster_id,
            secret,
            internal_logs: Vec::new(),
            leader_epoch: 0,
            is_behind: false,
        },
    ))
}
