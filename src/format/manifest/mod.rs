//! A log's manifest. Version 1 is its whole state, and version 2 a list of edits.

pub mod v1;
pub mod v2;

use super::envelope::FormatError;

/// Decodes a manifest of any version.
pub fn decode(bytes: &[u8]) -> Result<v2::Contents, FormatError> {
    // Version 1 is one envelope. Later ones begin with one, their header.
    let header = &bytes[..bytes.len().min(v2::HEADER_BYTES)];
    match v2::FILE.open(header) {
        Ok(_) => v2::decode(bytes),
        Err(FormatError::Damaged(_)) => {
            let old: v1::Manifest = postcard::from_bytes(v2::FILE.open(bytes)?.1)?;
            Ok(v2::Contents {
                frames: vec![old.into()],
                end: None,
                may_be_unsynced: false,
            })
        }
        Err(newer) => Err(newer),
    }
}
