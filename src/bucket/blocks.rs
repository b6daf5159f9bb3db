//! A piece as blocks, each with a checksum, so that a read of a part is checked too.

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

pub(super) async fn get_block(
    client: &Client,
    name: &str,
    piece_bytes: u64,
    number: u64,
) -> Result<Bytes, StorageError> {
    let range = block_range(piece_bytes, number);
    let found = client.get(name, Some(range.clone())).await?;
    let (bytes, _) = found.ok_or_else(|| client.missing(name))?;
    let is_whole = bytes.len() as u64 == range.end - range.start;
    match bytes.split_last_chunk().filter(|_| is_whole) {
        Some((block, crc)) if *crc == block_crc(name, number, block) => Ok(bytes.slice_ref(block)),
        Some(_) => Err(client.unreadable(name, "a checksum is wrong".into())),
        None => Err(client.unreadable(name, "it is cut short".into())),
    }
}
