//! What keeps an import from going on.

use crate::catalog::CatalogError;
use crate::store::StorageError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// It may pass, as an election does.
    #[error("{0}")]
    Passing(String),
    /// One topic or group cannot be copied truly. The others go on.
    #[error("{0}")]
    Refused(String),
    /// The run ends.
    #[error("{0}")]
    Failed(String),
}

impl Fault {
    pub fn refused(reason: impl ToString) -> Self {
        Self::Refused(reason.to_string())
    }

    /// For when there is no more waiting.
    pub fn for_good(self) -> Self {
        match self {
            Self::Passing(reason) => Self::Failed(reason),
            other => other,
        }
    }
}

/// Sets a refusal apart from the faults that end the work.
pub fn apart<T>(outcome: Result<T, Fault>) -> Result<Result<T, String>, Fault> {
    match outcome {
        Err(Fault::Refused(reason)) => Ok(Err(reason)),
        other => other.map(Ok),
    }
}

impl From<StorageError> for Fault {
    fn from(error: StorageError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<CatalogError> for Fault {
    fn from(error: CatalogError) -> Self {
        match error {
            CatalogError::Storage(error) => Self::Failed(error.to_string()),
            other => Self::refused(other),
        }
    }
}
