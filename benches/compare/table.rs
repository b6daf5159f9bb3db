//! A compacted partition beside a model of what it must hold.
//!
//! Passes are started and watched through Kafka's protocol alone, so both brokers get the same
//! treatment: a dirty ratio of 1 holds the cleaner back and one of 0 lets it go, and a pass is over
//! when the oldest and the newest of its dead records can no longer be fetched.

use std::thread::sleep;
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::broker::{Broker, Recipe, UNSYNCED};
use crate::frames::{self, FETCH_VERSION, Frame};
use crate::support::{Batch, BatchBuilder, Client, Codec, wait_for_within};
use crate::{machine, text};

pub const COMPACT: (&str, &str) = ("cleanup.policy", "compact");
const DIRTY_RATIO: &str = "min.cleanable.dirty.ratio";
const BATCH_BYTES: usize = 128 << 10;
const PASS_TIME_MAX: Duration = Duration::from_secs(600);

/// In the model: the key has no value.
const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum Change {
    Put(u32),
    Delete(u32),
}

/// A broker that looks for dirty logs often, so that a pass starts when it is allowed to.
pub fn eager_cleaner() -> Recipe {
    Recipe {
        settings: vec!["log.cleaner.backoff.ms=20".to_owned()],
        ..Recipe::default()
    }
}

/// Twelve bytes.
pub fn key_name(key: u32) -> String {
    format!("key-{key:08}")
}

/// Whether a fetch at `offset` still finds that record.
pub fn is_stored(client: &mut Client, topic: &str, offset: i64) -> bool {
    let mut request = Client::fetch_request(topic, 0, offset);
    request.topics[0].partitions[0].partition_max_bytes = 1;
    let mut response = client.call(FETCH_VERSION, &request);
    let answer = response.responses.remove(0).partitions.remove(0);
    assert_eq!(answer.error_code, 0, "{answer:?}");
    let batches = Batch::parse_all(&answer.records.unwrap_or_default());
    let mut records = batches.iter().flat_map(|batch| &batch.records);
    records.any(|record| record.offset == offset)
}

pub struct Table {
    pub topic: String,
    pub client: Client,
    /// The size of all batches so far, before compression.
    pub bytes_produced: u64,
    value_bytes: usize,
    codec: Codec,
    /// By key, the offset of its value. The offset also determines the value.
    latest: Vec<u32>,
    end_offset: u32,
    /// A key of our own, whose dead records show how far a pass has come.
    probe: u32,
}

impl Table {
    /// An empty table for the keys `0..keys`, which is not synced and not cleaned until asked.
    pub fn create(broker: &Broker, keys: u32, value_bytes: usize, codec: Codec) -> Table {
        let mut table = Table {
            topic: broker.topic(1, &[COMPACT, UNSYNCED, (DIRTY_RATIO, "1")]),
            client: broker.client(),
            bytes_produced: 0,
            value_bytes,
            codec,
            latest: vec![ABSENT; keys as usize + 1],
            end_offset: 0,
            probe: keys,
        };
        table.write([Change::Put(keys)]);
        table
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.client
            .alter_topic(&self.topic, &[(name, &value.to_string())]);
    }

    pub fn end_offset(&self) -> i64 {
        self.end_offset.into()
    }

    /// The offset of the key's value, if it has one.
    pub fn offset_of(&self, key: u32) -> Option<i64> {
        let offset = self.latest[key as usize];
        (offset != ABSENT).then_some(offset.into())
    }

    pub fn value_at(&self, offset: i64) -> &'static str {
        text::value(offset as u64, self.value_bytes)
    }

    pub fn live_keys(&self) -> usize {
        self.latest
            .iter()
            .filter(|&&offset| offset != ABSENT)
            .count()
    }

    /// What a record takes in an uncompressed batch, give or take a byte.
    pub fn record_bytes(&self) -> usize {
        const FRAMING: usize = 9;
        key_name(0).len() + self.value_bytes + FRAMING
    }

    pub fn write(&mut self, changes: impl IntoIterator<Item = Change>) {
        let mut changes = changes.into_iter().peekable();
        let batch_records = BATCH_BYTES / self.record_bytes();
        let mut client = Client::over(self.client.stream().try_clone().unwrap());
        let frames = std::iter::from_fn(|| {
            changes.peek()?;
            Some(self.frame(changes.by_ref().take(batch_records)))
        });
        frames::write_all(&mut client, frames);
    }

    /// The request for one batch of changes, which the model takes as done.
    pub fn frame(&mut self, changes: impl Iterator<Item = Change>) -> Frame {
        let batch = self.batch(changes);
        Frame::produce(&self.topic, 0..1, &batch)
    }

    fn batch(&mut self, changes: impl Iterator<Item = Change>) -> Bytes {
        let mut builder = BatchBuilder::new().codec(self.codec);
        let record_bytes = self.record_bytes();
        for change in changes {
            builder = match change {
                Change::Put(key) => {
                    self.latest[key as usize] = self.end_offset;
                    self.bytes_produced += record_bytes as u64;
                    builder.put(key_name(key), self.value_at(self.end_offset()))
                }
                Change::Delete(key) => {
                    self.latest[key as usize] = ABSENT;
                    self.bytes_produced += (record_bytes - self.value_bytes) as u64;
                    builder.delete(key_name(key))
                }
            };
            self.end_offset += 1;
        }
        builder.build()
    }

    /// Cleans all that was written, and returns how long the broker took.
    pub fn compact(&mut self) -> Duration {
        let dead = [self.offset_of(self.probe).unwrap(), self.end_offset()];
        self.write([Change::Put(self.probe); 2]);
        self.compact_until_gone(&dead)
    }

    /// Lets the cleaner run until none of `offsets` is left, and returns how long that took.
    pub fn compact_until_gone(&mut self, offsets: &[i64]) -> Duration {
        self.roll();
        machine::flush_disk();
        let start = Instant::now();
        self.set(DIRTY_RATIO, 0);
        offsets.iter().for_each(|&offset| self.await_gone(offset));
        let time = start.elapsed();
        self.set(DIRTY_RATIO, 1);
        time
    }

    pub fn await_gone(&mut self, offset: i64) {
        wait_for_within(PASS_TIME_MAX, "the cleaner", || {
            (!is_stored(&mut self.client, &self.topic, offset)).then_some(())
        });
    }

    /// Kafka cleans only closed segments, and closes one only when a later record comes.
    fn roll(&mut self) {
        self.set("segment.ms", 1000);
        sleep(Duration::from_millis(1100));
        self.latest.push(ABSENT);
        self.write([Change::Put(self.latest.len() as u32 - 1)]);
        self.set("segment.ms", Duration::from_hours(24).as_millis());
    }

    /// Reads the partition, which must hold each live key's last value and no other. Returns the
    /// number of tombstones.
    pub fn check(&mut self) -> usize {
        let (mut offset, mut values, mut tombstones) = (0, 0, 0);
        while offset < self.end_offset() {
            let answer = self.client.fetch(&self.topic, 0, offset);
            assert_eq!(answer.error_code, 0, "{answer:?}");
            let batches = Batch::parse_all(&answer.records.unwrap_or_default());
            offset = batches.last().expect("the log ends early").last_offset + 1;
            for record in batches.iter().flat_map(|batch| &batch.records) {
                let name = str::from_utf8(record.key.as_ref().unwrap()).unwrap();
                let expected = self.offset_of(name["key-".len()..].parse().unwrap());
                if let Some(value) = &record.value {
                    assert_eq!(
                        expected,
                        Some(record.offset),
                        "an old value of {name} is left"
                    );
                    assert_eq!(value, self.value_at(record.offset).as_bytes());
                    values += 1;
                } else {
                    assert_eq!(expected, None, "an old tombstone of {name} is left");
                    tombstones += 1;
                }
            }
        }
        assert_eq!(values, self.live_keys(), "live values were lost");
        tombstones
    }
}
