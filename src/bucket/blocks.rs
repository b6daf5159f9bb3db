//! A piece as blocks, each with a checksum, so that a read of a part is checked too.

use std::ops::Range;

use bytes::Bytes;
use object_store::PutPayload;

use super::client::Client;
use crate::format::bucket::{BLOCK_BYTES, block_crc, block_range};
use crate::log::StorageError;

pub async fn put_piece(client: &Client, name: &str, mut bytes: Bytes) -> Result<(), StorageError> {
    let mut parts = Vec::new();
    while !bytes.is_empty() {
        let block = bytes.split_to(bytes.len().min(BLOCK_BYTES as usize));
        let crc = block_crc(name, parts.len() as u64 / 2, &block);
        parts.extend([block, Bytes::copy_from_slice(&crc)]);
    }
    client.put(name, PutPayload::from_iter(parts)).await
}

/// Reads these blocks in one request. Each is judged by itself.
pub async fn get_blocks(
    client: &Client,
    name: &str,
    piece_bytes: u64,
    numbers: Range<u64>,
) -> Vec<Result<Bytes, StorageError>> {
    let range = |number| block_range(piece_bytes, number);
    let start = range(numbers.start).start;
    let found = (client.get(name, Some(start..range(numbers.end - 1).end))).await;
    let found = found.and_then(|it| it.ok_or_else(|| client.missing(name)));
    let check = |number| {
        let ((bytes, _), range) = (found.as_ref().map_err(Clone::clone)?, range(number));
        let own = bytes.get((range.start - start) as usize..(range.end - start) as usize);
        match own.and_then(<[u8]>::split_last_chunk) {
            Some((it, crc)) if *crc == block_crc(name, number, it) => Ok(bytes.slice_ref(it)),
            Some(_) => Err(client.unreadable(name, "a checksum is wrong".into())),
            None => Err(client.unreadable(name, "it is cut short".into())),
        }
    };
    numbers.map(check).collect()
}
