//! Decodes Produce by hand. Its frames are too large for the general guard, under which a false
//! count may still reserve a hundred times the frame.

use bytes::Bytes;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::protocol::StrBytes;

use crate::api::data::TOPIC_ID_VERSION;
use crate::api::reader::Reader;
use crate::api::{FIELDS_MAX, Refusal};
use crate::wire::lossy_string;

const FLEXIBLE_VERSION: i16 = 9;
/// What a topic or a partition counts as, with its part of the answer.
const FIELDS_PER_ELEMENT: usize = 4;

/// The request, and how many fields it has.
pub(super) fn request(body: &Bytes, version: i16) -> Result<(ProduceRequest, usize), Refusal> {
    let mut reader = Reader {
        rest: body.clone(),
        is_flexible: version >= FLEXIBLE_VERSION,
    };
    let mut fields = 0;
    let mut request = ProduceRequest::default()
        .with_transactional_id(string(&mut reader, &mut fields)?.map(Into::into))
        .with_acks(reader.int16()?)
        .with_timeout_ms(reader.int32()?);
    for _ in 0..count(&mut reader, &mut fields)? {
        request
            .topic_data
            .push(topic(&mut reader, version, &mut fields)?);
    }
    reader.skip_tagged_fields()?;
    Ok((request, fields))
}

fn topic(
    reader: &mut Reader,
    version: i16,
    fields: &mut usize,
) -> Result<TopicProduceData, Refusal> {
    let mut topic = TopicProduceData::default();
    if version >= TOPIC_ID_VERSION {
        topic.topic_id = reader.uuid()?;
    } else {
        let null = || Refusal::Malformed("a topic's name is null".to_owned());
        topic.name = string(reader, fields)?.ok_or_else(null)?.into();
    }
    for _ in 0..count(reader, fields)? {
        let partition = PartitionProduceData::default()
            .with_index(reader.int32()?)
            .with_records(reader.nullable_bytes()?);
        topic.partition_data.push(partition);
        reader.skip_tagged_fields()?;
    }
    reader.skip_tagged_fields()?;
    Ok(topic)
}

fn count(reader: &mut Reader, fields: &mut usize) -> Result<usize, Refusal> {
    let count = reader.count()?;
    *fields += count * FIELDS_PER_ELEMENT;
    if *fields > FIELDS_MAX {
        return Err(Refusal::TooManyFields);
    }
    Ok(count)
}

/// Each byte that mending adds counts as a field, or a frame could triple in size.
fn string(reader: &mut Reader, fields: &mut usize) -> Result<Option<StrBytes>, Refusal> {
    let Some(bytes) = reader.nullable_string()? else {
        return Ok(None);
    };
    let too_long = || Refusal::Malformed("a long string is not UTF-8".to_owned());
    let string = lossy_string(bytes.clone()).ok_or_else(too_long)?;
    *fields += string.len() - bytes.len();
    Ok(Some(string))
}

#[cfg(test)]
mod tests {
    use kafka_protocol::protocol::{Decodable, Encodable, Message};

    use super::*;

    fn encoded(version: i16) -> Bytes {
        let partitions = [None, Some(Bytes::from(vec![7; 300]))].map(|records| {
            PartitionProduceData::default()
                .with_index(3)
                .with_records(records)
        });
        let topic = TopicProduceData::default()
            .with_name(StrBytes::from_static_str("topic").into())
            .with_topic_id(uuid::Uuid::from_u128(9))
            .with_partition_data(partitions.into());
        let mut body = Vec::new();
        ProduceRequest::default()
            .with_transactional_id(Some(StrBytes::from_static_str("id").into()))
            .with_acks(-1)
            .with_timeout_ms(i32::MAX)
            .with_topic_data(vec![topic.clone(), topic])
            .encode(&mut body, version)
            .unwrap();
        body.into()
    }

    #[test]
    fn it_agrees_with_the_protocol_crate_and_refuses_every_cut() {
        for version in ProduceRequest::VERSIONS.min..=ProduceRequest::VERSIONS.max {
            let body = encoded(version);
            let expected = ProduceRequest::decode(&mut body.clone(), version).unwrap();
            assert_eq!(request(&body, version).unwrap().0, expected);
            for length in 0..body.len() {
                assert!(request(&body.slice(..length), version).is_err());
            }
        }
    }
}
