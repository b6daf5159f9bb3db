//! The rules that need no look at the records.

use crate::batch::RejectionKind::{CorruptMessage, InvalidRecord, MessageTooLarge};
use crate::batch::header::{FRAMING_BYTES, MAGIC, at, checksum};
use crate::batch::{BatchError, Header, Rejection};
use crate::config::TopicConfig;

/// The least that the length field can say in any message format.
const LENGTH_MIN: i32 = 14;

/// Returns the header of the one batch in `bytes`. Like Kafka, it ignores a fragment after it.
pub fn check(bytes: &[u8], config: &TopicConfig) -> Result<Header, Rejection> {
    let Some(batch) = first_whole(bytes)? else {
        return Err(InvalidRecord
            .because("A Produce request must have one whole record batch for each partition"));
    };
    if batch[at::MAGIC].cast_signed() != MAGIC {
        return Err(BatchError::Magic(batch[at::MAGIC].cast_signed()).into());
    }
    if first_whole(&bytes[batch.len()..])?.is_some() {
        return Err(InvalidRecord
            .because("A Produce request may have only one record batch for each partition"));
    }
    let Some(header) = batch.first_chunk().map(Header::decode) else {
        return Err(CorruptMessage.because("The record batch is shorter than its header"));
    };
    if header.base_offset != 0 {
        return Err(InvalidRecord.because(format!(
            "The base offset of a produced batch must be 0, not {}",
            header.base_offset
        )));
    }
    check_size(header.size, config)?;
    let (stored, computed) = (header.crc, checksum(batch));
    if stored != computed {
        return Err(BatchError::Checksum { stored, computed }.into());
    }
    check_fields(&header)?;
    Ok(header.validate()?)
}

pub fn check_size(size: usize, config: &TopicConfig) -> Result<(), Rejection> {
    if size <= config.max_message_bytes {
        return Ok(());
    }
    Err(MessageTooLarge.because(format!(
        "The batch is {size} bytes, and the topic's max.message.bytes is {}",
        config.max_message_bytes
    )))
}

/// The first batch of any format, if all of it is there.
fn first_whole(bytes: &[u8]) -> Result<Option<&[u8]>, Rejection> {
    let Some(length) = bytes.get(at::LENGTH..).and_then(<[u8]>::first_chunk) else {
        return Ok(None);
    };
    let length = i32::from_be_bytes(*length);
    if length < LENGTH_MIN {
        return Err(
            CorruptMessage.because(format!("A record batch cannot have the length {length}"))
        );
    }
    match bytes.get(at::MAGIC).map(|magic| magic.cast_signed()) {
        None | Some(0..=MAGIC) => Ok(bytes.get(..FRAMING_BYTES + length as usize)),
        Some(magic) => Err(CorruptMessage.because(format!("No message format has magic {magic}"))),
    }
}

fn check_fields(header: &Header) -> Result<(), Rejection> {
    let Header {
        record_count,
        last_offset_delta,
        producer_id,
        base_sequence,
        ..
    } = *header;
    let message = if record_count <= 0 {
        format!("A produced batch cannot have {record_count} records")
    } else if last_offset_delta != record_count - 1 {
        format!(
            "The batch has {record_count} records, but its last offset delta is {last_offset_delta}"
        )
    } else if header.is_control() {
        "Clients are not allowed to write control records".to_owned()
    } else if producer_id >= 0 && base_sequence < 0 {
        format!("The batch of producer {producer_id} has the negative sequence {base_sequence}")
    } else if producer_id < 0 && header.is_transactional() {
        "A transactional batch must have a producer id".to_owned()
    } else {
        return Ok(());
    };
    Err(InvalidRecord.because(message))
}
