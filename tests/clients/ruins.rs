//! A compacted topic with every shape of log that is known to trip a client.

use crate::support::{BatchBuilder, Client, Codec, wait_until};

pub const TOPIC: &str = "ruins";

/// A word for each batch, and in it a letter for each record: `k` is kept and `x` is removed.
/// `t` is a tombstone that is removed in its turn.
const PARTITIONS: &[&str] = &[
    // Batches trimmed at either end or in the middle, between holes of one batch or several.
    "xx kk xk kx xkx x kxxk xx xx kxxxx k t",
    // The log ends in a batch that has lost its tail.
    "k kxt",
    // More removed batches in a row than librdkafka takes empty answers.
    "k x x x x x x x x x x x x x x x k x t",
    // Nothing is left.
    "xx t",
];

/// The records that a reader should get, in the notation of `driver.rs`, and where each log ends.
pub struct Ruins {
    pub lines: Vec<Vec<String>>,
    pub end_offsets: Vec<i64>,
}

impl Ruins {
    /// Writes each partition's pattern once in each codec, and waits for the cleaner.
    pub fn build(client: &mut Client, codecs: &[Codec]) -> Ruins {
        client.create_topic(
            TOPIC,
            PARTITIONS.len() as i32,
            &[("cleanup.policy", "compact")],
        );
        let mut ruins = Ruins {
            lines: vec![Vec::new(); PARTITIONS.len()],
            end_offsets: vec![0; PARTITIONS.len()],
        };
        for (partition, pattern) in PARTITIONS.iter().enumerate() {
            for &codec in codecs {
                pattern
                    .split(' ')
                    .for_each(|word| ruins.write(client, partition, codec, word));
            }
        }
        client.alter_topic(TOPIC, &[("delete.retention.ms", "1000")]);
        for (partition, lines) in (0..).zip(&ruins.lines) {
            wait_until("the tombstones to go", || {
                client.read_all(TOPIC, partition).len() == lines.len()
            });
        }
        client.alter_topic(TOPIC, &[("delete.retention.ms", "86400000")]);
        ruins
    }

    /// Adds a value and a tombstone, which stay, to each partition.
    pub fn extend(&mut self, client: &mut Client) {
        for partition in 0..self.lines.len() {
            self.write(client, partition, Codec::None, "k");
            let offset = client.produce(
                TOPIC,
                partition as i32,
                BatchBuilder::new().delete("late").build(),
            );
            self.lines[partition].push(format!("{partition} {offset} late -1 "));
            self.end_offsets[partition] += 1;
        }
    }

    /// Each batch has a producer of its own: Kafka would keep it, empty, for the sequence number.
    fn write(&mut self, client: &mut Client, partition: usize, codec: Codec, word: &str) {
        let (id, epoch) = client.init_producer();
        let mut batch = BatchBuilder::new().codec(codec).producer(id, epoch, 0);
        for letter in word.chars() {
            let offset = self.end_offsets[partition];
            self.end_offsets[partition] += 1;
            let (key, value) = (format!("key{offset}"), format!("value{offset}"));
            batch = match letter {
                'k' => {
                    self.lines[partition].push(format!(
                        "{partition} {offset} {key} {} {value}",
                        value.len()
                    ));
                    batch.put(key, value)
                }
                'x' => batch.put("doomed", value),
                _ => batch.delete("doomed"),
            };
        }
        client.produce(TOPIC, partition as i32, batch.build());
    }
}
