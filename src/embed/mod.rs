//! Puts a whole broker together, for the binary and for programs that embed one.

mod builder;
mod error;
mod handle;
mod running;

pub use builder::Builder;
pub use error::{Error, ErrorKind};
pub use handle::Broker;
pub(crate) use running::{Running, checked, runtime};

#[cfg(test)]
mod tests;
