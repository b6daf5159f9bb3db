//! Puts a whole broker together, for the binary and for programs that embed one.

mod builder;
mod handle;
mod running;

use std::fmt::{self, Display};

pub use builder::Builder;
pub use handle::Broker;
pub(crate) use running::{Running, checked, runtime};

/// Why a broker could not start, or could not do what it was asked. It displays as one line.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(reason: impl Display) -> Self {
        Self(reason.to_string())
    }
}

/// The plain message, since this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests;
