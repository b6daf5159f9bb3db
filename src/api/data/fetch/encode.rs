//! Encodes a Fetch response by hand, since the protocol crate would copy the records into it.

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::FetchTopic;

use super::pass::{Answer, Unread};
use crate::api::data::{READ_COMMITTED, TOPIC_ID_VERSION};
use crate::api::{Part, Refusal};
use crate::store::{AbortedRange, EpochEnd, FetchedRecords, Offsets};

const LOG_START_VERSION: i16 = 5;
const SESSION_VERSION: i16 = 7;
const READ_REPLICA_VERSION: i16 = 11;
const FLEXIBLE_VERSION: i16 = 12;
/// Copying this much is cheaper than a part of its own.
const INLINE_BYTES_MAX: usize = 1024;

const UNKNOWN_OFFSETS: Offsets = Offsets {
    start: -1,
    high_watermark: -1,
    last_stable: -1,
};

/// The whole frame, given one answer for each partition of the request.
pub(super) fn frame(
    (correlation_id, throttle_ms, session_id): (i32, i32, i32),
    version: i16,
    request: &FetchRequest,
    answers: Vec<Answer>,
) -> Result<Vec<Part>, Refusal> {
    let mut out = Encoder {
        version,
        is_flexible: version >= FLEXIBLE_VERSION,
        committed_only: request.isolation_level == READ_COMMITTED,
        fields: BytesMut::with_capacity(128 + 48 * answers.len()),
        records: Vec::new(),
    };
    out.fields.put_i32(0); // The length, which `finish` fills in.
    out.fields.put_i32(correlation_id);
    out.no_tagged_fields();
    out.fields.put_i32(throttle_ms);
    if version >= SESSION_VERSION {
        out.fields.put_i16(0); // No error.
        out.fields.put_i32(session_id);
    }
    let topics = || {
        request
            .topics
            .iter()
            .filter(|topic| !topic.partitions.is_empty())
    };
    let mut answers = answers.into_iter();
    out.length(Some(topics().count()));
    for topic in topics() {
        out.topic(topic, &mut answers);
    }
    out.no_tagged_fields();
    out.finish()
}

struct Encoder {
    version: i16,
    is_flexible: bool,
    committed_only: bool,
    /// Everything but the larger record sets.
    fields: BytesMut,
    /// Those, each with its place in `fields`.
    records: Vec<(usize, FetchedRecords)>,
}

impl Encoder {
    fn topic(&mut self, topic: &FetchTopic, answers: &mut impl Iterator<Item = Answer>) {
        if self.version >= TOPIC_ID_VERSION {
            self.fields.put_slice(topic.topic_id.as_bytes());
        } else {
            match self.is_flexible {
                true => self.length(Some(topic.topic.len())),
                // It arrived with a length of this type.
                false => self.fields.put_i16(topic.topic.len() as i16),
            }
            self.fields.put_slice(topic.topic.as_bytes());
        }
        self.length(Some(topic.partitions.len()));
        for (asked, answer) in topic.partitions.iter().zip(answers) {
            self.fields.put_i32(asked.partition);
            self.partition(answer);
        }
        self.no_tagged_fields();
    }

    fn partition(&mut self, answer: Answer) {
        match answer {
            Ok(fetched) => {
                let aborted = self.committed_only.then_some(&fetched.aborted[..]);
                self.partition_header(0, fetched.offsets, aborted);
                self.records(fetched.records);
            }
            Err(Unread::Diverged(end, offsets)) => {
                self.partition_header(0, offsets, None);
                self.length(Some(0));
                return self.diverging_epoch(end);
            }
            Err(Unread::Failed(error)) => {
                // Kafka's list is empty where it never looked for a log, and otherwise null.
                let is_early = matches!(
                    error,
                    ResponseError::UnknownTopicOrPartition
                        | ResponseError::UnknownTopicId
                        | ResponseError::TopicAuthorizationFailed
                );
                self.partition_header(error.code(), UNKNOWN_OFFSETS, is_early.then_some(&[]));
                self.length(Some(0));
            }
        }
        self.no_tagged_fields();
    }

    /// A partition's tagged fields. Only a flexible request can name its last epoch.
    fn diverging_epoch(&mut self, end: EpochEnd) {
        self.fields.put_slice(&[1, 0, 13]); // One field, its tag and its size.
        self.fields.put_i32(end.epoch);
        self.fields.put_i64(end.offset);
        self.no_tagged_fields();
    }

    fn partition_header(
        &mut self,
        error_code: i16,
        offsets: Offsets,
        aborted: Option<&[AbortedRange]>,
    ) {
        self.fields.put_i16(error_code);
        self.fields.put_i64(offsets.high_watermark);
        self.fields.put_i64(offsets.last_stable);
        if self.version >= LOG_START_VERSION {
            self.fields.put_i64(offsets.start);
        }
        self.length(aborted.map(<[_]>::len));
        for range in aborted.unwrap_or_default() {
            self.fields.put_i64(range.producer_id);
            self.fields.put_i64(range.first_offset);
            self.no_tagged_fields();
        }
        if self.version >= READ_REPLICA_VERSION {
            self.fields.put_i32(-1); // No other replica to prefer.
        }
    }

    fn records(&mut self, records: FetchedRecords) {
        self.length(Some(records.len()));
        match records {
            FetchedRecords::Bytes(bytes) if bytes.len() <= INLINE_BYTES_MAX => {
                self.fields.put_slice(&bytes)
            }
            _ => self.records.push((self.fields.len(), records)),
        }
    }

    /// The length of an array or of bytes, or `None` for null.
    fn length(&mut self, length: Option<usize>) {
        if !self.is_flexible {
            // One that does not fit makes the frame too large for `finish`.
            return self
                .fields
                .put_i32(length.map_or(-1, |length| length as i32));
        }
        let mut varint = length.map_or(0, |length| length + 1);
        while varint >= 0x80 {
            self.fields.put_u8(varint as u8 | 0x80);
            varint >>= 7;
        }
        self.fields.put_u8(varint as u8);
    }

    fn no_tagged_fields(&mut self) {
        if self.is_flexible {
            self.fields.put_u8(0);
        }
    }

    fn finish(mut self) -> Result<Vec<Part>, Refusal> {
        let record_bytes: usize = self.records.iter().map(|(_, records)| records.len()).sum();
        let size = i32::try_from(self.fields.len() - 4 + record_bytes)
            .map_err(|_| Refusal::Unencodable("it is larger than 2 GiB".to_owned()))?;
        self.fields[..4].copy_from_slice(&size.to_be_bytes());
        let fields = Bytes::from(self.fields);
        let mut parts = Vec::with_capacity(2 * self.records.len() + 1);
        let mut start = 0;
        for (place, records) in self.records {
            parts.push(Part::Bytes(fields.slice(start..place)));
            parts.push(match records {
                FetchedRecords::Bytes(bytes) => Part::Bytes(bytes),
                FetchedRecords::File(range) => Part::File(range),
            });
            start = place;
        }
        if start < fields.len() {
            parts.push(Part::Bytes(fields.slice(start..)));
        }
        Ok(parts)
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::fetch_request::FetchPartition;
    use kafka_protocol::messages::fetch_response::{
        AbortedTransaction, FetchableTopicResponse, PartitionData,
    };
    use kafka_protocol::messages::{FetchResponse, ResponseHeader};
    use kafka_protocol::protocol::{Encodable, HeaderVersion, Message};

    use super::*;
    use crate::api::text;
    use crate::store::Fetched;

    /// An answer with `size` bytes of records, for us and for the protocol crate.
    fn both(size: usize) -> (Answer, PartitionData) {
        let records = Bytes::from(vec![7; size]);
        let ours = Fetched {
            next_offset: 0,
            offsets: Offsets {
                start: 1,
                high_watermark: 9,
                last_stable: 8,
            },
            records: FetchedRecords::Bytes(records.clone()),
            aborted: vec![AbortedRange {
                producer_id: 5,
                first_offset: 2,
                last_offset: 3,
            }],
            only_cover: false,
            more: false,
            is_pending: false,
        };
        let aborted = AbortedTransaction::default()
            .with_producer_id(5.into())
            .with_first_offset(2);
        let theirs = PartitionData::default()
            .with_log_start_offset(1)
            .with_high_watermark(9)
            .with_last_stable_offset(8)
            .with_aborted_transactions(Some(vec![aborted]))
            .with_records(Some(records));
        (Ok(ours), theirs)
    }

    #[test]
    fn it_writes_the_same_bytes_as_the_protocol_crate() {
        let (name, id) = (text("topic"), uuid::Uuid::from_u128(9));
        let topic = FetchTopic::default()
            .with_topic(name.clone().into())
            .with_topic_id(id)
            .with_partitions(vec![FetchPartition::default(); 4]);
        let request = FetchRequest::default()
            .with_isolation_level(READ_COMMITTED)
            .with_topics(vec![topic]);
        for version in FetchRequest::VERSIONS.min..=FetchRequest::VERSIONS.max {
            let failed = PartitionData::default()
                .with_error_code(ResponseError::OffsetOutOfRange.code())
                .with_high_watermark(-1)
                .with_aborted_transactions(None);
            let pairs = [
                both(0),
                (Err(ResponseError::OffsetOutOfRange.into()), failed),
                both(200),
                both(20_000),
            ];
            let (answers, partitions) = pairs.into_iter().unzip();

            let mut expected = Vec::new();
            let header = ResponseHeader::default().with_correlation_id(4);
            header
                .encode(&mut expected, FetchResponse::header_version(version))
                .unwrap();
            let topic = FetchableTopicResponse::default()
                .with_topic(name.clone().into())
                .with_topic_id(id)
                .with_partitions(partitions);
            FetchResponse::default()
                .with_responses(vec![topic])
                .encode(&mut expected, version)
                .unwrap();

            let mut written = Vec::new();
            for part in frame((4, 0, 0), version, &request, answers).unwrap() {
                let Part::Bytes(bytes) = part else {
                    panic!("no file was given")
                };
                written.extend(bytes);
            }
            assert_eq!(written[..4], (expected.len() as i32).to_be_bytes());
            assert_eq!(written[4..], expected, "version {version}");
        }
    }
}
