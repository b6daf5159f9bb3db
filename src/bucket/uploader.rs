//! Sending the journal's objects, several at a time, and confirming them in order.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use object_store::PutPayload;
use tokio::time::{Instant, sleep_until};

use super::client::{Client, Rule};
use super::head::Ownership;
use super::journal::Journal;
use super::names;
use crate::format::bucket::{self as stored, JournalHeader};
use crate::log::StorageError;

const IN_FLIGHT_MAX: usize = 16;
/// How often it looks whether an outage has begun or ended.
const TICK: Duration = Duration::from_millis(250);

/// `show` hears how far the logs are confirmed. It ends when the prefix is no longer ours.
pub async fn upload_journal(
    journal: &Journal,
    ownership: &Ownership,
    show: impl Fn(&str, i64),
) -> StorageError {
    let (mut run, mut in_flight, mut was_down) = (None, FuturesOrdered::new(), false);
    loop {
        if run != journal.run() {
            (run, in_flight) = (journal.run(), FuturesOrdered::new());
        }
        let mut wake = Instant::now() + TICK;
        while in_flight.len() < IN_FLIGHT_MAX {
            match journal.take() {
                Ok((header, body)) => {
                    if run.replace(header.stored.start) != run {
                        in_flight = FuturesOrdered::new();
                    }
                    in_flight.push_back(send(&journal.client, ownership, header, body));
                }
                Err(due) => {
                    wake = due.map_or(wake, |due| due.min(wake));
                    break;
                }
            }
        }
        tokio::select! {
            Some(sent) = in_flight.next() => match sent {
                Ok(serial) => journal.confirm(serial, &show),
                Err(error) => return error,
            },
            () = journal.has_news.notified() => {}
            () = sleep_until(wake) => {}
        }
        let (outage, url) = (journal.outage(), journal.client.url());
        match (&outage, std::mem::replace(&mut was_down, outage.is_some())) {
            (Some(outage), false) => tracing::error!("the bucket {url} is down: {}", outage.cause),
            (None, true) => tracing::info!("the bucket {url} is back"),
            _ => {}
        }
        if was_down {
            journal.fail_waiters();
        }
    }
}

async fn send(
    client: &Client,
    ownership: &Ownership,
    header: JournalHeader,
    body: Vec<u8>,
) -> Result<u64, StorageError> {
    let (front, crc) = stored::frame_journal(&header, &body);
    let payload = PutPayload::from_iter([front, body, crc.into()].map(Bytes::from));
    client.put(&names::journal(header.stamp), payload).await?;
    if client.obeys(Rule::CheckAfterPut) {
        ownership.check(client).await?;
    }
    Ok(header.stamp.serial)
}
