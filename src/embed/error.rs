//! The one error of the public API.

use std::fmt::{self, Display};

/// Why a broker could not start, or could not do what it was asked. It displays as one line.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What went wrong, for a caller to match on. The text of an [`Error`] may change between releases.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, a settings file, a key store or a declared topic was refused.
    InvalidSetting,
    /// A Kafka or HTTP port could not be bound, usually because it is in use.
    Listen,
    /// The data directory is locked, damaged or unusable, or a compaction pass failed.
    Storage,
    /// The topic does not exist.
    UnknownTopic,
    /// The topic's `cleanup.policy` lacks `compact`.
    NotCompacted,
    /// The cleaner is disabled, or paused for the topic.
    CleaningOff,
    /// The broker stopped by itself, after a failed fsync or a panic.
    Stopped,
    /// The operating system refused something else, such as a thread.
    System,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl ErrorKind {
    pub(crate) fn because(self, reason: impl Display) -> Error {
        Error {
            kind: self,
            message: reason.to_string(),
        }
    }
}

/// The plain message, since this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
