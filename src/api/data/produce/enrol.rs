//! Adding a request's partitions to its producer's transaction, in version 2 of that protocol.
//!
//! They are added all at once, and durably before any batch is queued. A batch that reached the disk
//! first could outlive a power cut in a transaction that nobody would ever end.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::TopicProduceData;

use crate::api::topics::{Found, partition_of};
use crate::api::{Context, txn};
use crate::batch::Header;
use crate::txn::{Producer, TransactionError};

const ENROLLING_VERSION: i16 = 12;

/// An error is the answer to each of the request's transactional batches.
pub(super) async fn partitions(
    context: &Context,
    id: &str,
    topics: &[TopicProduceData],
    found: Vec<&Found>,
) -> Result<(), ResponseError> {
    if context.version < ENROLLING_VERSION {
        return Ok(());
    }
    let (mut writer, mut partitions) = (None, Vec::new());
    for (topic, found) in topics.iter().zip(found) {
        for data in &topic.partition_data {
            if let Ok(header) = Header::parse(data.records.as_deref().unwrap_or_default())
                && header.is_transactional()
                && let Ok(partition) = partition_of(found, data.index)
            {
                let producer = Producer::of(&header);
                if *writer.get_or_insert(producer) != producer {
                    return Err(ResponseError::InvalidProducerIdMapping);
                }
                partitions.push(Arc::clone(partition));
            }
        }
    }
    let Some(writer) = writer else {
        return Ok(());
    };
    let enrolled = context.broker.transactions.enrol(id, writer, &partitions);
    enrolled.await.map_err(|error| match error {
        // Producers do not expect to hear of a coordinator here.
        TransactionError::Unavailable => ResponseError::NotEnoughReplicas,
        _ => txn::write_error(error, true),
    })
}
