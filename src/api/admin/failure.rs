//! The error code and message that most admin answers carry for each item.

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;

use crate::api::storage_error;
use crate::catalog::CatalogError;
use crate::group::OffsetsTopic;

/// Messages quote the request, and older versions cannot carry a string above 32 KiB.
const MESSAGE_BYTES_MAX: usize = 2048;

/// Why one item of a request was not done.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub code: i16,
    pub message: Option<StrBytes>,
}

impl Failure {
    /// What an item that was done reports.
    pub const NONE: Self = Self {
        code: 0,
        message: None,
    };

    pub fn new(error: ResponseError, message: impl AsRef<str>) -> Self {
        let message = message.as_ref();
        let shown = &message[..message.floor_char_boundary(MESSAGE_BYTES_MAX)];
        Self {
            code: error.code(),
            message: Some(StrBytes::from_string(shown.to_owned())),
        }
    }

    pub fn invalid_request(message: impl AsRef<str>) -> Self {
        Self::new(ResponseError::InvalidRequest, message)
    }

    /// Fails for the one topic that no client may change.
    pub fn if_read_only(topic: &str) -> Result<(), Self> {
        if topic != OffsetsTopic::NAME {
            return Ok(());
        }
        let message = format!("The internal topic {topic} cannot be changed or deleted.");
        Err(Self::new(ResponseError::InvalidTopicException, message))
    }

    /// The code and message to report for `result`.
    pub fn of(result: Result<(), Self>) -> Self {
        result.err().unwrap_or(Self::NONE)
    }
}

/// With no message: clients have a text for each code.
impl From<ResponseError> for Failure {
    fn from(error: ResponseError) -> Self {
        Self {
            code: error.code(),
            message: None,
        }
    }
}

impl From<CatalogError> for Failure {
    fn from(error: CatalogError) -> Self {
        Self::new(error_code(&error), error.to_string())
    }
}

/// The code that Kafka has for the catalog's refusal.
pub(in crate::api) fn error_code(error: &CatalogError) -> ResponseError {
    match error {
        CatalogError::InvalidName(_) | CatalogError::Collides { .. } => {
            ResponseError::InvalidTopicException
        }
        CatalogError::ReservedName(_) => ResponseError::InvalidRequest,
        CatalogError::AlreadyExists(_) => ResponseError::TopicAlreadyExists,
        CatalogError::UnknownTopic => ResponseError::UnknownTopicOrPartition,
        CatalogError::InvalidPartitions(_) => ResponseError::InvalidPartitions,
        CatalogError::TooManyPartitions { .. } => ResponseError::PolicyViolation,
        CatalogError::InvalidConfig(_) => ResponseError::InvalidConfig,
        CatalogError::DeletionDisabled => ResponseError::TopicDeletionDisabled,
        CatalogError::Declared { cause, .. } => error_code(cause),
        CatalogError::Storage(error) => storage_error(error),
    }
}
