//! Error codes that several families share.

use kafka_protocol::ResponseError;

use crate::store::StorageError;

/// The code for a partition whose storage refused. Clients retry each of these.
pub(super) fn storage_error(error: &StorageError) -> ResponseError {
    match error {
        StorageError::Removed => ResponseError::UnknownTopicOrPartition,
        StorageError::Stopped => ResponseError::NotLeaderOrFollower,
        // The bucket is the replica that `acks` waits for.
        StorageError::BucketDown => ResponseError::NotEnoughReplicas,
        StorageError::Unconfirmed => ResponseError::NotEnoughReplicasAfterAppend,
        _ => ResponseError::KafkaStorageError,
    }
}
