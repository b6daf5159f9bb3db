//! The answers that a connection owes, sent in order as their writes become durable.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::IoSlice;
use std::task::{Context, Poll, Waker, ready};

use bytes::Buf;

use super::closed::Closed;
use super::socket::Socket;
use super::timeouts::Timeouts;
use crate::api::{Budget, Charge, Part, Refusal, Reply};

/// Producers keep five requests in flight by default. Those that want no acks keep more.
const QUEUED_MAX: usize = 256;
/// How many pieces go into one system call.
const SLICES_MAX: usize = 64;
/// How long a client may go on reading a file whose contents are meant to be gone.
const RETIRED_GRACE_MS: i64 = 2000;

/// The writing half of a connection.
#[derive(Default)]
pub(super) struct Replies {
    waiting: VecDeque<Reply>,
    waiting_bytes: usize,
    /// Why a reply that was pending wants the connection closed.
    pub closing: Option<Refusal>,
}

impl Replies {
    pub fn push(&mut self, reply: Reply) {
        self.waiting_bytes += reply.memory_bytes();
        self.waiting.push_back(reply);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether to stop reading requests until some are answered.
    pub fn is_full(&self, budget: &Budget) -> bool {
        self.waiting.len() >= QUEUED_MAX
            || self.waiting_bytes > Budget::FREE_BYTES
            || (!self.is_empty() && !budget.writes.has_room())
    }

    /// Resolves once the first reply may be sent. It may be cancelled.
    pub async fn first_is_ready(&mut self) {
        poll_fn(|context| self.poll_first(context)).await;
    }

    /// Takes the replies that may be sent now.
    pub fn take_ready(&mut self, budget: &Budget) -> Option<Outgoing> {
        let mut outgoing: Option<Outgoing> = None;
        while !self.is_empty()
            && self
                .poll_first(&mut Context::from_waker(Waker::noop()))
                .is_ready()
        {
            let reply = self.waiting.pop_front()?;
            self.waiting_bytes -= reply.memory_bytes();
            let outgoing = outgoing.get_or_insert_default();
            outgoing.parts.extend(reply.parts);
            outgoing.charge = reply.charge;
            if outgoing.charge.is_some() {
                break;
            }
        }
        let mut outgoing = outgoing?;
        let waits = self.waiting.iter().any(|reply| reply.pending.is_some());
        outgoing.behind = waits.then(|| budget.writes.charge());
        Some(outgoing)
    }

    fn poll_first(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let Some(reply) = self.waiting.front_mut() else {
            return Poll::Ready(());
        };
        if let Some(pending) = &mut reply.pending {
            let outcome = ready!(pending.as_mut().poll(context));
            *reply = outcome.unwrap_or_else(|why| Reply {
                closing: Some(why),
                ..Reply::default()
            });
            self.waiting_bytes += reply.memory_bytes();
            self.closing = self.closing.take().or(reply.closing.take());
        }
        Poll::Ready(())
    }
}

impl Drop for Replies {
    /// Queued writes outlive the connection, and so must the memory that their replies count.
    fn drop(&mut self) {
        for pending in self.waiting.drain(..).filter_map(|reply| reply.pending) {
            if let Ok(runtime) = tokio::runtime::Handle::try_current() {
                runtime.spawn(pending);
            }
        }
    }
}

/// Frames that are being written.
#[derive(Default)]
pub(super) struct Outgoing {
    parts: VecDeque<Part>,
    /// How much of the first part has gone, if it is a file range.
    file_bytes_sent: usize,
    charge: Option<Charge>,
    /// Stands for the memory of the pending replies that wait behind these.
    behind: Option<Charge>,
    /// When one of the files was first seen to be retired.
    retired_ms: Option<i64>,
}

impl Outgoing {
    /// Writes everything, unless the client reads nothing for `stall_ms_max` or is in the way.
    pub async fn send(
        mut self,
        socket: &mut Socket,
        timeouts: &mut Timeouts,
        stall_ms_max: i64,
    ) -> Result<(), Closed> {
        timeouts.restart();
        loop {
            let is_watched =
                self.charge.is_some() || self.behind.is_some() || self.parts.iter().any(is_file);
            let is_beyond_reason = self.charge.as_ref().is_some_and(Charge::is_beyond_reason);
            let wait = async {
                match is_watched {
                    true if is_beyond_reason => Err(Closed::Outstayed),
                    true if timeouts.step().await < stall_ms_max => Ok(()),
                    _ => Err(timeouts.run_out(stall_ms_max, Closed::NotReading).await),
                }
            };
            tokio::select! {
                biased;
                written = tokio::task::coop::unconstrained(self.write(socket)) => match written? {
                    0 => return Ok(()),
                    bytes => timeouts.advance(bytes),
                },
                waited = wait => {
                    waited?;
                    self.check_welcome(timeouts)?;
                }
            }
        }
    }

    fn check_welcome(&mut self, timeouts: &Timeouts) -> Result<(), Closed> {
        if [&self.charge, &self.behind]
            .into_iter()
            .any(|it| timeouts.has_outstayed(it.as_ref()))
        {
            return Err(Closed::Outstayed);
        }
        let is_retired = |part: &Part| matches!(part, Part::File(range) if range.is_retired());
        if self.parts.iter().any(is_retired) {
            let now_ms = timeouts.now_ms();
            if now_ms - *self.retired_ms.get_or_insert(now_ms) >= RETIRED_GRACE_MS {
                return Err(Closed::PinsRetiredFile);
            }
        }
        Ok(())
    }

    /// Makes one write and returns its size, which is 0 once all is sent. It may be cancelled.
    async fn write(&mut self, socket: &mut Socket) -> Result<usize, Closed> {
        match self.parts.front() {
            None => socket.flush().await.map(|()| 0),
            Some(Part::Bytes(_)) => self.write_bytes(socket).await,
            Some(Part::File(range)) => {
                let position = range.position + self.file_bytes_sent as u64;
                let size = range.len - self.file_bytes_sent;
                let written = socket.write_file(range.file(), position, size).await?;
                self.file_bytes_sent += written;
                if written == size {
                    self.parts.pop_front();
                    self.file_bytes_sent = 0;
                }
                Ok(written)
            }
        }
    }

    async fn write_bytes(&mut self, socket: &mut Socket) -> Result<usize, Closed> {
        let slices: Vec<_> = (self.parts.iter().take(SLICES_MAX))
            .map_while(|part| match part {
                Part::Bytes(bytes) => Some(IoSlice::new(bytes)),
                Part::File(_) => None,
            })
            .collect();
        let file_follows = self.parts.get(slices.len()).is_some_and(is_file);
        let written = socket.write(&slices, file_follows).await?;
        let mut left = written;
        while let Some(Part::Bytes(bytes)) = self.parts.front_mut() {
            if left < bytes.len() {
                bytes.advance(left);
                break;
            }
            left -= bytes.len();
            self.parts.pop_front();
        }
        Ok(written)
    }
}

fn is_file(part: &Part) -> bool {
    matches!(part, Part::File(_))
}
