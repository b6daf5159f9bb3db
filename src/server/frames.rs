//! Cuts what a client sends into frames.
//!
//! Memory follows the bytes that arrive, never the size that is announced. An idle connection has
//! no buffer. Small frames are read several at a time. Once the start of a larger one has filled
//! that much, it moves to a buffer of its own, which is charged to the budget and doubles as it
//! fills. A connection that has already sent a whole frame of about that size skips the doubling.

use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::messages::ApiKey;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Shared;
use super::buffers::BufferPool;
use super::closed::Closed;
use super::socket::Socket;
use super::timeouts::Timeouts;
use crate::api::{Budget, Charge};
use crate::config::Config;

const LENGTH_BYTES: usize = 4;
/// Clients keep their requests under 1 MiB unless they are told otherwise.
const ORDINARY_BYTES_MAX: usize = 2 * 1024 * 1024;
/// Only Produce carries bulk. Other requests take many times their size once decoded.
const NOT_PRODUCE_BYTES_MAX: usize = 8 * 1024 * 1024;

/// How much of one connection's writes may wait for the disk. More would only leave the processor's
/// cache. An ordinary frame counts for half at most: one is written while the next is read.
const UNWRITTEN_BYTES_MAX: usize = 512 * 1024;

/// A whole request, without its length. The bytes of a Produce carry their own charge.
pub(super) struct Frame {
    pub bytes: Bytes,
    pub charge: Option<Charge>,
}

/// The reading half of a connection.
pub(super) struct Frames {
    /// At most [`Budget::FREE_BYTES`], starting with a length. Empty while there is a `large`.
    small: BytesMut,
    large: Option<Large>,
    /// The largest frame of ordinary size that this client has completed.
    proven_bytes: usize,
    unwritten: Arc<Semaphore>,
}

struct Large {
    size: usize,
    bytes: BytesMut,
    charge: Charge,
    is_produce: bool,
    /// Its share of the connection's unwritten bytes, once it has one.
    permit: Option<OwnedSemaphorePermit>,
}

impl Frames {
    pub fn new() -> Self {
        Self {
            small: BytesMut::new(),
            large: None,
            proven_bytes: 0,
            unwritten: Arc::new(Semaphore::new(UNWRITTEN_BYTES_MAX)),
        }
    }

    /// The next frame, if all of it has been read. Only an admitted client's may be large.
    pub fn take(&mut self, shared: &Shared, is_admitted: bool) -> Result<Option<Frame>, Closed> {
        if let Some(large) = self.large.take_if(|large| large.bytes.len() == large.size) {
            self.proven_bytes = self.proven_bytes.max(large.size.min(ORDINARY_BYTES_MAX));
            let (bytes, charge) = match large.is_produce {
                true => (
                    shared
                        .buffers
                        .lend(large.bytes, (large.charge, large.permit)),
                    None,
                ),
                false => (large.bytes.freeze(), Some(large.charge)),
            };
            return Ok(Some(Frame { bytes, charge }));
        }
        let Some(size) = self.announced_size(&shared.broker.config, is_admitted)? else {
            return Ok(None);
        };
        if self.small.len() >= LENGTH_BYTES + size {
            self.small.advance(LENGTH_BYTES);
            let bytes = match self.small.len() == size {
                true => std::mem::take(&mut self.small),
                false => self.small.split_to(size),
            };
            return Ok(Some(Frame {
                bytes: bytes.freeze(),
                charge: None,
            }));
        }
        if self.small.len() == Budget::FREE_BYTES {
            self.begin_large(size, &shared.budget);
        }
        Ok(None)
    }

    /// Reads once more, after [`Frames::take`] found no frame. It may be cancelled.
    pub async fn fill(
        &mut self,
        socket: &mut Socket,
        timeouts: &mut Timeouts,
        shared: &Shared,
    ) -> Result<(), Closed> {
        let network = &shared.broker.config.network;
        if let Some(large) = &mut self.large {
            if large.is_produce && large.permit.is_none() {
                let bytes = match large.size <= ORDINARY_BYTES_MAX {
                    true => large.size.min(UNWRITTEN_BYTES_MAX / 2),
                    false => UNWRITTEN_BYTES_MAX,
                } as u32;
                large.permit = self.unwritten.clone().acquire_many_owned(bytes).await.ok();
                timeouts.restart();
            }
            if large.room() == 0 {
                tokio::select! {
                    biased;
                    () = large.grow(self.proven_bytes, &shared.buffers) => {}
                    why = timeouts.run_out(network.stall_ms_max, Closed::NoMemory) => return Err(why),
                }
                timeouts.restart();
            }
            return large.read(socket, timeouts, network.stall_ms_max).await;
        }
        let was_idle = self.small.is_empty();
        let (limit_ms, why) = match was_idle {
            true if network.idle_ms_max < 0 => (i64::MAX, Closed::Idle),
            true => (network.idle_ms_max, Closed::Idle),
            false => (network.stall_ms_max, Closed::HalfSent),
        };
        tokio::select! {
            biased;
            read = socket.read_small(&mut self.small) => read?,
            why = timeouts.run_out(limit_ms, why) => return Err(why),
        };
        if was_idle {
            timeouts.restart();
        }
        Ok(())
    }

    /// Reads ahead while a request is parked, and resolves if the client has gone.
    pub async fn hung_up(&mut self, socket: &mut Socket) -> Closed {
        while self.small.len() < Budget::FREE_BYTES {
            if let Err(why) = socket.read_small(&mut self.small).await {
                return why;
            }
        }
        std::future::pending().await
    }

    /// Likewise, but only if it left nothing unread. A producer that wants no acks leaves writes.
    pub async fn left(&mut self, socket: &mut Socket) -> Closed {
        let why = self.hung_up(socket).await;
        match self.small.is_empty() {
            true => why,
            false => std::future::pending().await,
        }
    }

    fn announced_size(&self, config: &Config, is_admitted: bool) -> Result<Option<usize>, Closed> {
        let mut unread = &self.small[..];
        let Ok(size) = unread.try_get_i32() else {
            return Ok(None);
        };
        // Until its key arrives, a request may be a Produce.
        let is_produce = unread.try_get_i16().unwrap_or(0) == ApiKey::Produce as i16;
        let rules = [
            (
                !is_admitted,
                "sasl.server.max.receive.size",
                config.security.handshake_bytes_max,
            ),
            (
                true,
                "socket.request.max.bytes",
                config.network.request_bytes_max,
            ),
            (
                !is_produce,
                "a request other than Produce",
                NOT_PRODUCE_BYTES_MAX,
            ),
        ];
        let bytes = usize::try_from(size).unwrap_or(usize::MAX);
        match rules
            .into_iter()
            .find(|&(applies, _, limit)| applies && bytes > limit)
        {
            None => Ok(Some(bytes)),
            Some((_, rule, limit)) => {
                Err(other_protocol(size).unwrap_or(Closed::FrameSize { size, rule, limit }))
            }
        }
    }

    fn begin_large(&mut self, size: usize, budget: &Budget) {
        let mut bytes = std::mem::take(&mut self.small);
        bytes.advance(LENGTH_BYTES);
        let is_produce = bytes.starts_with(&(ApiKey::Produce as i16).to_be_bytes());
        let pool = match (is_produce, size <= ORDINARY_BYTES_MAX) {
            (true, true) => &budget.writes,
            (true, false) => &budget.huge_writes,
            (false, _) => &budget.frames,
        };
        self.large = Some(Large {
            size,
            bytes,
            charge: pool.charge(),
            is_produce,
            permit: None,
        });
    }
}

impl Large {
    /// How much more may be read under the present charge.
    fn room(&self) -> usize {
        self.charge.bytes().saturating_sub(self.bytes.len())
    }

    async fn grow(&mut self, proven_bytes: usize, buffers: &BufferPool) {
        let held = self.charge.bytes();
        let wanted = self.size.min(2 * self.bytes.len().max(proven_bytes));
        let capacity = held + self.charge.grow(wanted - held, self.size - held).await;
        if held == 0 {
            let start = std::mem::replace(&mut self.bytes, buffers.take(capacity));
            self.bytes.extend_from_slice(&start);
        } else {
            // Through a `Vec`, which can grow by exactly this much.
            let mut bytes = Vec::from(std::mem::take(&mut self.bytes));
            bytes.reserve_exact(capacity - bytes.len());
            self.bytes = Bytes::from(bytes).into();
        }
    }

    async fn read(
        &mut self,
        socket: &mut Socket,
        timeouts: &mut Timeouts,
        stall_ms_max: i64,
    ) -> Result<(), Closed> {
        let room = self.room();
        tokio::select! {
            biased;
            read = socket.read_large(&mut self.bytes, room) => timeouts.advance(read?),
            stalled_ms = timeouts.step() => {
                if stalled_ms >= stall_ms_max {
                    return Err(Closed::HalfSent);
                }
                if self.charge.has_outstayed(stalled_ms) {
                    return Err(Closed::Outstayed);
                }
            }
        }
        Ok(())
    }
}

/// Recognises the first bytes of what people send to a Kafka port by mistake.
fn other_protocol(size: i32) -> Option<Closed> {
    match &size.to_be_bytes() {
        [0x16, 0x03, ..] => Some(Closed::WrongProtocol("TLS")),
        b"GET " | b"POST" | b"HEAD" | b"PUT " => Some(Closed::WrongProtocol("HTTP")),
        _ => None,
    }
}
