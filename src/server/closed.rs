//! Why connections end, and the log lines about it.

use std::io;
use std::net::SocketAddr;

use parking_lot::Mutex;

use crate::api::Refusal;
use crate::clock::Clock;

/// A flood of bad connections gets this many lines in each window.
const LINES_PER_WINDOW: u32 = 20;
const WINDOW_MS: i64 = 10_000;

/// Why a connection ended.
#[derive(Debug, thiserror::Error)]
pub(super) enum Closed {
    #[error("the client hung up")]
    HungUp,
    #[error("the broker is stopping")]
    Stopping,
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("`{setting}` allows no more than {limit} connections")]
    TooManyConnections { setting: &'static str, limit: usize },
    #[error("it announced a frame of {size} bytes, and {rule} allows {limit}")]
    FrameSize {
        size: i32,
        rule: &'static str,
        limit: usize,
    },
    #[error("it speaks {0}, which this listener does not")]
    WrongProtocol(&'static str),
    #[error("its TLS handshake failed: {0}")]
    Tls(String),
    #[error("its certificate names no user: {0}")]
    Nameless(String),
    #[error("it did not authenticate within connections.max.authentication.ms")]
    NotAuthenticated,
    #[error("a request stayed half sent for connections.max.stall.ms")]
    HalfSent,
    #[error("it left an answer unread for connections.max.stall.ms")]
    NotReading,
    #[error("its request found no room in queued.max.request.bytes for connections.max.stall.ms")]
    NoMemory,
    #[error("it stalled while holding memory that others wait for (queued.max.request.bytes)")]
    Outstayed,
    #[error("it stopped reading an answer whose file compaction or retention has removed")]
    PinsRetiredFile,
}

impl Closed {
    /// Whether the client can still be sent the answers to its earlier requests.
    pub fn leaves_answers_owed(&self) -> bool {
        matches!(
            self,
            Self::HungUp | Self::Stopping | Self::Refused(_) | Self::FrameSize { .. }
        )
    }

    fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::HungUp | Self::Stopping | Self::Socket(_) | Self::Idle
        )
    }
}

/// Logs closed connections, without letting clients fill the disk with lines.
pub(super) struct ClosedLog {
    clock: Clock,
    window: Mutex<Window>,
}

#[derive(Default)]
struct Window {
    started_ms: i64,
    lines: u32,
}

impl ClosedLog {
    pub fn new(clock: Clock) -> Self {
        Self {
            clock,
            window: Mutex::default(),
        }
    }

    pub fn report(&self, peer: SocketAddr, why: &Closed) {
        if why.is_routine() {
            return tracing::debug!("closed the connection from {peer}: {why}");
        }
        let lines = self.count_line();
        if lines <= LINES_PER_WINDOW {
            tracing::warn!("closed the connection from {peer}: {why}");
        }
        if lines == LINES_PER_WINDOW {
            let seconds = WINDOW_MS / 1000;
            tracing::warn!("more closed connections go unlogged for up to {seconds} s");
        }
    }

    fn count_line(&self) -> u32 {
        let now_ms = self.clock.liveness_ms();
        let mut window = self.window.lock();
        if now_ms - window.started_ms >= WINDOW_MS {
            (window.started_ms, window.lines) = (now_ms, 0);
        }
        window.lines = window.lines.saturating_add(1);
        window.lines
    }
}
