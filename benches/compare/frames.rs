//! Requests that are encoded once and sent often, so that the driver costs little CPU.

use std::borrow::Borrow;
use std::io::{Read, Write};
use std::ops::Range;

use bytes::Bytes;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, ProduceRequest, ProduceResponse};
use kafka_protocol::protocol::Request;

use crate::support::{BatchBuilder, Client, Codec};
use crate::text;

/// The newest versions that name a topic, rather than give its id, and need no feature flag.
pub const PRODUCE_VERSION: i16 = 11;
pub const FETCH_VERSION: i16 = 12;

pub const IN_FLIGHT: usize = 5;

/// A request as it goes on the wire, length included.
pub struct Frame(Vec<u8>);

impl Frame {
    pub fn new<R: Request>(version: i16, request: &R) -> Frame {
        let mut recorder = Client::over(std::io::Cursor::new(Vec::new()));
        recorder.send(version, request).unwrap();
        Frame(std::mem::take(recorder.stream().get_mut()))
    }

    /// Writes `batch` to each of `partitions`.
    pub fn produce(topic: &str, partitions: Range<i32>, batch: &Bytes) -> Frame {
        Frame::new(PRODUCE_VERSION, &produce_request(topic, partitions, batch))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn send<S: Read + Write>(&self, client: &mut Client<S>) {
        client.stream().write_all(&self.0).unwrap();
    }

    /// Sends a write and waits for its ack.
    pub fn write<S: Read + Write>(&self, client: &mut Client<S>) {
        self.send(client);
        await_ack(client);
    }
}

/// A batch of `records` values without keys.
pub fn batch(records: u64, value_bytes: usize, codec: Codec) -> Bytes {
    let values = (0..records).map(|number| text::value(number, value_bytes).as_bytes());
    let builder = BatchBuilder::new().codec(codec);
    values
        .fold(builder, |builder, value| builder.record(None, Some(value)))
        .build()
}

/// One record of 100 bytes.
pub fn small_batch() -> Bytes {
    batch(1, 100, Codec::None)
}

pub fn produce_request(topic: &str, partitions: Range<i32>, batch: &Bytes) -> ProduceRequest {
    let mut request = Client::produce_request(topic, 0, batch.clone());
    let list = &mut request.topic_data[0].partition_data;
    let model = list.remove(0);
    list.extend(partitions.map(|index| model.clone().with_index(index)));
    request
}

pub fn fetch_request(topic: &str, partitions: Range<i32>, offset: i64) -> FetchRequest {
    let mut request = Client::fetch_request(topic, 0, offset);
    let list = &mut request.topics[0].partitions;
    let model = list.remove(0);
    list.extend(partitions.map(|index| model.clone().with_partition(index)));
    request
}

/// A fetch that waits at `offset` of partition 0 until a record comes.
pub fn long_poll(topic: &str, offset: i64) -> Frame {
    let request = Client::fetch_request(topic, 0, offset);
    Frame::new(
        FETCH_VERSION,
        &request.with_min_bytes(1).with_max_wait_ms(60_000),
    )
}

/// Reads the answer to a [`long_poll`], which must be `sent`.
pub fn await_batch(client: &mut Client, sent: &[u8]) {
    let (_, response) = client.receive::<FetchRequest>(FETCH_VERSION).unwrap();
    assert_holds(&response.responses[0].partitions[0], &[sent]);
}

/// Fetches from each of `partitions` in one request, whatever the error codes.
pub fn fetch_each(
    client: &mut Client,
    topic: &str,
    partitions: Range<i32>,
    offset: i64,
) -> Vec<PartitionData> {
    let request = fetch_request(topic, partitions.clone(), offset);
    let topics = client.call(FETCH_VERSION, &request).responses.into_iter();
    let answers: Vec<_> = topics.flat_map(|topic| topic.partitions).collect();
    assert_eq!(answers.len(), partitions.len(), "partitions are missing");
    answers
}

/// Asserts that a fetch returned just these batches, as they were sent.
pub fn assert_holds(answer: &PartitionData, batches: &[&[u8]]) {
    assert_eq!(answer.error_code, 0, "{answer:?}");
    let mut rest = answer.records.as_deref().unwrap_or_default();
    for sent in batches {
        let served = rest.split_off(..sent.len()).expect("a batch is missing");
        assert!(is_same_batch(served, sent), "a batch was changed");
    }
    assert!(rest.is_empty(), "there is a batch too many");
}

/// A broker stamps the offset and the leader epoch, which come before the magic byte.
pub fn is_same_batch(served: &[u8], sent: &[u8]) -> bool {
    const MAGIC_POSITION: usize = 16;
    served[MAGIC_POSITION..] == sent[MAGIC_POSITION..]
}

pub fn assert_acknowledged(response: &ProduceResponse) {
    for result in &response.responses[0].partition_responses {
        assert_eq!(result.error_code, 0, "{result:?}");
    }
}

pub fn await_ack<S: Read + Write>(client: &mut Client<S>) {
    assert_acknowledged(&client.receive::<ProduceRequest>(PRODUCE_VERSION).unwrap().1);
}

/// Sends the writes with five in flight, as the Java producer does, and waits for every ack.
pub fn write_all<S: Read + Write>(
    client: &mut Client<S>,
    frames: impl Iterator<Item = impl Borrow<Frame>>,
) {
    write_ahead(client, frames, IN_FLIGHT);
}

/// [`write_all`] with up to `in_flight_max` in flight.
pub fn write_ahead<S: Read + Write>(
    client: &mut Client<S>,
    frames: impl Iterator<Item = impl Borrow<Frame>>,
    in_flight_max: usize,
) {
    let mut in_flight = 0;
    for frame in frames {
        if in_flight == in_flight_max {
            await_ack(client);
        } else {
            in_flight += 1;
        }
        frame.borrow().send(client);
    }
    (0..in_flight).for_each(|_| await_ack(client));
}
