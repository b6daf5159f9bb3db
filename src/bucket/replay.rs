//! Reading what an earlier epoch has left: its checkpoint, and its journal from there on.

use std::collections::BTreeSet;

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::client::Client;
use super::names;
use crate::format::FormatError;
use crate::format::bucket::{self as stored, CHECKPOINT, Checkpoint, Entry, JournalHeader, Stamp};
use crate::log::StorageError;

const IN_FLIGHT_MAX: usize = 16;

/// `None` if it is not there, as when its owner has replaced it.
pub async fn read_checkpoint(
    client: &Client,
    stamp: Stamp,
) -> Result<Option<Checkpoint>, StorageError> {
    let name = names::checkpoint(stamp);
    let found = client.get(&name, None).await?;
    let decoded = found
        .map(|(bytes, _)| CHECKPOINT.decode(&bytes))
        .transpose();
    decoded.map_err(|error| client.unreadable(&name, error))
}

/// Gives `apply` each object from `from` to the first gap, with the time of its first batch.
///
/// Objects past that gap were never confirmed, since that goes in order. But if the last of them
/// says that the gap was filled, an object has been lost.
pub async fn read_journal(
    client: &Client,
    from: Stamp,
    listed: &[String],
    mut apply: impl FnMut(i64, &[Entry<'_>]) -> Result<(), StorageError>,
) -> Result<(), StorageError> {
    let stamps = listed.iter().filter_map(|name| names::stamp_of(name));
    let serials = BTreeSet::from_iter(stamps.map(|it| it.serial));
    let gap = (from.serial..).find(|it| !serials.contains(it));
    let gap = gap.expect("a listing has an end");
    let stamp = |serial| Stamp { serial, ..from };
    if let Some(&last) = serials.range(gap..).next_back() {
        let bytes = get(client.clone(), stamp(last)).await?;
        if decode(client, stamp(last), &bytes)?.0.stored.contains(&gap) {
            return Err(client.missing(&names::journal(stamp(gap))));
        }
    }
    // Tasks of their own, so that they go on while `apply` writes.
    let fetch = |serial| tokio::spawn(get(client.clone(), stamp(serial)));
    let fetched = stream::iter(from.serial..gap).map(fetch);
    let mut fetched = fetched
        .buffered(IN_FLIGHT_MAX)
        .zip(stream::iter(from.serial..));
    while let Some((bytes, serial)) = fetched.next().await {
        let bytes = bytes.map_err(|_| StorageError::Stopped)??;
        let (header, entries) = decode(client, stamp(serial), &bytes)?;
        apply(header.wall_ms, &entries)?;
    }
    Ok(())
}

async fn get(client: Client, stamp: Stamp) -> Result<Bytes, StorageError> {
    let name = names::journal(stamp);
    let found = client.get(&name, None).await?;
    Ok(found.ok_or_else(|| client.missing(&name))?.0)
}

fn decode<'a>(
    client: &Client,
    stamp: Stamp,
    bytes: &'a [u8],
) -> Result<(JournalHeader, Vec<Entry<'a>>), StorageError> {
    let decoded = stored::decode_journal(bytes).and_then(|it| match it.0.stamp == stamp {
        true => Ok(it),
        false => Err(FormatError::from("it was written under another name")),
    });
    decoded.map_err(|error| client.unreadable(&names::journal(stamp), error))
}
