//! Waiting for the owner to fall silent. A wrong guess costs a takeover, and never a write.
//!
//! An idle owner writes nothing. So a standby asks it, in the head, for a number of beats, and asks
//! for more before they run out. Once the standby has gone, the owner falls quiet again.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::client::{Client, TRY_TIMEOUT};
use super::head::{IDLE_POLL, Seen};
use crate::format::bucket::{Head, Pulse};
use crate::log::StorageError;

const BEATS_PER_TIMEOUT: u32 = 4;
const LOOKS_PER_TIMEOUT: u32 = 8;
const BEATS_ASKED: u32 = 60;

/// Gives a head that has stood still for `timeout` while the store was answering, or else the first
/// that `has_news`.
pub async fn await_silence(
    client: &Client,
    timeout: Duration,
    has_news: impl Fn(&Head) -> bool,
) -> Seen {
    let (client, mut is_failing) = (client.lane(Some(Duration::ZERO)), false);
    let (mut last_etag, mut looked) = (String::new(), Instant::now());
    let mut deadline = looked;
    loop {
        let began = Instant::now();
        let seen = look(&client, timeout / BEATS_PER_TIMEOUT).await;
        let now = Instant::now();
        // What kept us from the store may have kept the owner, whose request has yet to time out.
        if seen.is_err() || now - looked > timeout / 2 {
            deadline = deadline.max(now + timeout + TRY_TIMEOUT);
        }
        match &seen {
            Ok(Some(seen)) if has_news(&seen.head) => return seen.clone(),
            Ok(Some(seen)) if seen.etag != last_etag => {
                let unaware = IDLE_POLL * u32::from(!seen.head.pulse.is_heard);
                (last_etag, deadline) = (seen.etag.clone(), now + timeout + unaware);
            }
            Ok(Some(seen)) if began >= deadline => return seen.clone(),
            Err(error) if !is_failing => tracing::warn!("the standby goes on trying: {error}"),
            _ => {}
        }
        (is_failing, looked) = (seen.is_err(), now);
        sleep(timeout / LOOKS_PER_TIMEOUT).await;
    }
}

/// Reads the head, and asks for beats if too few or too slow ones are coming.
async fn look(client: &Client, interval: Duration) -> Result<Option<Seen>, StorageError> {
    let Some(seen) = Seen::read(client).await? else {
        return Ok(None);
    };
    let (mut head, wanted_ms) = (seen.head.clone(), interval.as_millis() as u64);
    head.pulse = match head.pulse {
        pulse if pulse.beats_left == 0 || pulse.interval_ms > wanted_ms => Pulse {
            interval_ms: wanted_ms,
            beats_left: BEATS_ASKED,
            is_heard: false,
        },
        pulse if pulse.beats_left < BEATS_ASKED / 2 => Pulse {
            beats_left: BEATS_ASKED,
            ..pulse
        },
        _ => return Ok(Some(seen)),
    };
    Seen::swap(client, Some(&seen), head).await
}
