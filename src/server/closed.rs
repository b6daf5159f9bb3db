//! Why connections end, and the log lines about it.

use std::io;
use std::net::SocketAddr;

use crate::api::Refusal;
use crate::auth::LogLimit;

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

    pub fn report(&self, peer: SocketAddr, limit: &LogLimit) {
        match self.is_routine() {
            true => tracing::debug!("closed the connection from {peer}: {self}"),
            false => limit.log("", || {
                tracing::warn!("closed the connection from {peer}: {self}")
            }),
        }
    }
}
