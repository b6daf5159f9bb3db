//! The rules for topic names. They are Kafka's, so that every topic can be mirrored to a cluster.

use super::CatalogError;

const NAME_CHARS_MAX: usize = 249;

/// What DescribeQuorum calls the catalog's log.
pub const METADATA_TOPIC: &str = "__cluster_metadata";

/// Kafka keeps its own state under these names. A plain topic with such a name would be mistaken
/// for it.
const RESERVED_NAMES: [&str; 4] = [
    METADATA_TOPIC,
    "__consumer_offsets",
    "__share_group_state",
    "__transaction_state",
];

/// Checks that `name` is well formed. A well-formed name is safe in a path and in a log line.
pub fn check_topic_name(name: &str) -> Result<(), CatalogError> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-');
    let reason = match name {
        "" => "the empty string is not allowed".to_owned(),
        "." | ".." => format!("'{name}' is not allowed"),
        _ if name.chars().nth(NAME_CHARS_MAX).is_some() => {
            format!("the length of '{name}' is longer than the max allowed length {NAME_CHARS_MAX}")
        }
        _ if !name.bytes().all(is_legal) => format!(
            "'{name}' contains one or more characters other than ASCII alphanumerics, '.', '_' \
             and '-'"
        ),
        _ => return Ok(()),
    };
    Err(CatalogError::InvalidName(format!(
        "Topic name is invalid: {reason}"
    )))
}

/// Checks that a new topic may take `name`.
pub(super) fn check_new_name(name: &str) -> Result<(), CatalogError> {
    if RESERVED_NAMES.contains(&name) {
        return Err(CatalogError::ReservedName(name.to_owned()));
    }
    check_topic_name(name)
}

/// Kafka's metrics cannot tell `.` from `_`, so it refuses two names that differ only in those.
pub(super) fn collision_key(name: &str) -> String {
    name.replace('.', "_")
}
