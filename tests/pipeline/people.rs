//! The person to forget, and how the tests know her from her neighbours without the broker's help.

use memchr::memmem;

use crate::support::Record;

pub const ANN: &str = "ann@example.com";

/// Whether the address is there in any letter case, other than as part of `joann@example.com` or
/// `ann@example.com.au`. The tests have no other neighbours.
pub fn names_ann(bytes: &[u8]) -> bool {
    let bytes = bytes.to_ascii_lowercase();
    memmem::find_iter(&bytes, ANN)
        .any(|at| !bytes[..at].ends_with(b"jo") && !bytes[at + ANN.len()..].starts_with(b".au"))
}

pub fn holds(bytes: &[u8], text: &str) -> bool {
    memmem::find(bytes, text.as_bytes()).is_some()
}

/// A record's key, value and headers.
pub fn parts(record: &Record) -> impl Iterator<Item = &[u8]> {
    let headers = record.headers.iter();
    let headers = headers.flat_map(|(name, value)| [Some(name.as_bytes()), value.as_deref()]);
    let body = [record.key.as_deref(), record.value.as_deref()];
    body.into_iter().chain(headers).flatten()
}
