//! Why a configuration cannot be used.

use std::fmt::Display;

use super::Origin;

/// A bad setting or settings file. It displays as one line that says where, what and what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub(super) fn new(message: impl Display) -> Self {
        // Values and file names are the user's, and may hold line breaks.
        Self(message.to_string().replace(char::is_control, " "))
    }

    pub(super) fn at(origin: &Origin, message: impl Display) -> Self {
        Self::new(format_args!("{origin}: {message}"))
    }
}
