//! A partition that is filled with copies of one batch and read back, as fast as the broker can.

use std::io::{Read, Write};
use std::time::{Duration, Instant};
use std::{iter, mem, thread};

use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::messages::{FetchResponse, ResponseHeader};
use kafka_protocol::protocol::{Decodable, HeaderVersion};

use crate::broker::{Broker, UNSYNCED, Usage};
use crate::figures::{GB, Row, megabytes_per_second};
use crate::frames::{self, FETCH_VERSION, Frame};
use crate::session::Session;
use crate::support::{Client, Codec};

const BATCH_RECORDS: u64 = 250;
const VALUE_BYTES: u64 = 1000;
/// The values in one batch. Rates count these, before any compression.
const BATCH_BYTES: u64 = BATCH_RECORDS * VALUE_BYTES;

/// Room for a fetch of 1 MiB and the fields around it.
const ANSWER_BYTES_MAX: usize = 2 << 20;

pub struct Stream {
    pub topic: String,
    batch: Bytes,
    /// The batches of the partition that come before this stream.
    earlier_batches: u64,
    batches: u64,
    usage: Usage,
}

/// What moving some bytes took.
pub struct Transfer {
    bytes: u64,
    pub time: Duration,
    broker_cpu: Duration,
}

impl Transfer {
    /// In MB/s.
    pub fn rate(&self) -> f64 {
        megabytes_per_second(self.bytes, self.time)
    }

    /// The broker's, in seconds.
    pub fn cpu_per_gigabyte(&self) -> f64 {
        self.broker_cpu.as_secs_f64() / (self.bytes as f64 / GB)
    }

    pub fn record(&self, session: &mut Session, [rate, cpu]: &[Row; 2]) {
        session.record(rate, self.rate());
        session.record(cpu, self.cpu_per_gigabyte());
    }
}

impl Stream {
    /// Makes the topic for a stream of `bytes`.
    pub fn create(broker: &Broker, bytes: u64, codec: Codec, settings: &[(&str, &str)]) -> Stream {
        Stream {
            topic: broker.topic(1, settings),
            batch: frames::batch(BATCH_RECORDS, VALUE_BYTES as usize, codec),
            earlier_batches: 0,
            batches: bytes.div_ceil(BATCH_BYTES),
            usage: broker.usage(),
        }
    }

    /// A stream of the same size that follows `index` such streams in the partition.
    pub fn slice(&self, broker: &Broker, index: u64) -> Stream {
        Stream {
            topic: self.topic.clone(),
            batch: self.batch.clone(),
            earlier_batches: index * self.batches,
            batches: self.batches,
            usage: broker.usage(),
        }
    }

    pub fn write<S: Read + Write>(&self, client: &mut Client<S>) -> Transfer {
        self.write_ahead(client, frames::IN_FLIGHT)
    }

    pub fn write_ahead<S: Read + Write>(
        &self,
        client: &mut Client<S>,
        in_flight: usize,
    ) -> Transfer {
        let frame = Frame::produce(&self.topic, 0..1, &self.batch);
        let frames = iter::repeat_n(&frame, self.batches as usize);
        let transfer = self.measure(1, || frames::write_ahead(client, frames, in_flight));
        assert_eq!(client.end_offset(&self.topic, 0), self.end_offset());
        transfer
    }

    /// Reads it all `times` over, checking the offset and the size of each batch.
    pub fn read<S: Read + Write>(&self, client: &mut Client<S>, times: u64) -> Transfer {
        self.measure(times, || {
            (0..times).for_each(|_| self.scan(client, |_| {}));
        })
    }

    /// Reads it all, and compares every byte with what was sent.
    pub fn check<S: Read + Write>(&self, client: &mut Client<S>) -> Transfer {
        let compare = |served: &[u8]| {
            assert!(
                frames::is_same_batch(served, &self.batch),
                "a batch was changed"
            );
        };
        self.measure(1, || self.scan(client, compare))
    }

    fn measure(&self, times: u64, action: impl FnOnce()) -> Transfer {
        let (cpu, start) = (self.usage.cpu(), Instant::now());
        action();
        Transfer {
            time: start.elapsed(),
            broker_cpu: self.usage.cpu() - cpu,
            bytes: times * self.batches * BATCH_BYTES,
        }
    }

    fn end_offset(&self) -> i64 {
        ((self.earlier_batches + self.batches) * BATCH_RECORDS) as i64
    }

    fn scan<S: Read + Write>(&self, client: &mut Client<S>, visit: impl Fn(&[u8])) {
        let mut buffer = Bytes::from(vec![0; ANSWER_BYTES_MAX]);
        let mut offset = (self.earlier_batches * BATCH_RECORDS) as i64;
        while offset < self.end_offset() {
            let request = Client::fetch_request(&self.topic, 0, offset);
            client.send(FETCH_VERSION, &request).unwrap();
            let records = receive_records(client.stream(), &mut buffer);
            assert!(
                records.len() >= self.batch.len(),
                "nothing at offset {offset}"
            );
            // Kafka ends an answer with part of a batch.
            for mut batch in records.chunks_exact(self.batch.len()) {
                visit(batch);
                assert_eq!(batch.get_i64(), offset, "a batch is out of place");
                offset += BATCH_RECORDS as i64;
            }
        }
    }
}

/// Reads a fetch's answer into `buffer`, which the answer before must have let go of. A new buffer
/// for each would cost the driver a good part of what the broker spends.
fn receive_records(socket: &mut impl Read, buffer: &mut Bytes) -> Bytes {
    let mut length = [0; 4];
    socket.read_exact(&mut length).unwrap();
    let length = u32::from_be_bytes(length) as usize;
    let mut writable = BytesMut::from(mem::take(buffer));
    socket.read_exact(&mut writable[..length]).unwrap();
    *buffer = writable.freeze();

    let mut frame = buffer.slice(..length);
    ResponseHeader::decode(&mut frame, FetchResponse::header_version(FETCH_VERSION)).unwrap();
    let mut response = FetchResponse::decode(&mut frame, FETCH_VERSION).unwrap();
    let answer = response.responses.remove(0).partitions.remove(0);
    assert_eq!(answer.error_code, 0, "{answer:?}");
    answer.records.unwrap_or_default()
}

/// Writes each stream on a connection of its own, all at once.
pub fn write_together(broker: &Broker, streams: &[Stream]) -> Transfer {
    let clients = Vec::from_iter(streams.iter().map(|_| broker.client()));
    streams[0].measure(streams.len() as u64, || {
        thread::scope(|scope| {
            for (stream, mut client) in streams.iter().zip(clients) {
                scope.spawn(move || stream.write(&mut client));
            }
        })
    })
}

/// Writes and reads small records for a while, to give a JVM something to compile.
pub fn exercise(broker: &Broker, duration: Duration) {
    let topic = broker.topic(1, &[UNSYNCED]);
    let batch = frames::batch(10, 100, Codec::None);
    let frame = Frame::produce(&topic, 0..1, &batch);
    let (mut reader, mut writer) = (broker.client(), broker.client());
    let (start, mut offset) = (Instant::now(), 0);
    while start.elapsed() < duration {
        frames::long_poll(&topic, offset).send(&mut reader);
        frame.write(&mut writer);
        frames::await_batch(&mut reader, &batch);
        offset += 10;
    }
    broker.delete_topic(&topic);
}
