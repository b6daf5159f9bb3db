//! A topic that is not compacted, with every shape of hole that `forget` can leave.

use crate::ruins::{Ruins, TOPIC};
use crate::support::{BatchBuilder, Broker, Codec, forget, rd};
use crate::transactor::Transactor;

const PERSON: &str = "ann@example.com";

/// A word for each batch, and in it a letter for each record: `k` is kept and `x` is forgotten, and
/// so are `n` and `y`, which have no key. A batch in capitals is in a transaction, which `+` commits
/// and `-` aborts.
const PARTITIONS: &[&str] = &[
    // Holes at the start, at either end of a batch and in its middle, of whole batches, and last.
    "xx kk xk kx xkx y nyyn xx yy nxyxy k x",
    // The log ends in a batch that has lost its tail.
    "k nxy",
    // More removed batches in a row than librdkafka takes empty answers.
    "k x x x x x x x y y y y y y y y n y",
    // Nothing is left.
    "xy y",
    // One producer's transactions lose their start, their end or all. A reader that misses the end of
    // an aborted one drops the next, and one that misses its start shows what was aborted.
    "XK KX + XX - KK + XX KN - K + XX + YN k XX + XK y KX - n N + K XX -",
    // Nothing is left but markers.
    "X - Y +",
];

/// Writes each partition's pattern once in each codec, and forgets the person. A reader that
/// `ignores_transactions` prints markers and aborted records too.
pub fn build(broker: &Broker, codecs: &[Codec], ignores_transactions: bool) -> Ruins {
    // Small segments, so that some holes span them.
    let settings = [
        ("cleanup.policy", "delete"),
        ("internal.segment.bytes", "1000"),
    ];
    let mut client = broker.client();
    client.create_topic(TOPIC, PARTITIONS.len() as i32, &settings);
    let (lines, end_offsets) = (0..)
        .zip(PARTITIONS)
        .map(|(partition, pattern)| write(broker, partition, pattern, codecs, ignores_transactions))
        .unzip();
    forget(broker, &["--text", PERSON]);
    Ruins { lines, end_offsets }
}

/// Returns the lines that a reader should print in the end, and the end offset.
fn write(
    broker: &Broker,
    partition: i32,
    pattern: &str,
    codecs: &[Codec],
    ignores_transactions: bool,
) -> (Vec<String>, i64) {
    let (mut client, mut transactor) = (broker.client(), Transactor::start(broker, partition));
    let (mut kept, mut undecided) = (Vec::new(), Vec::new());
    let mut offset = 0;
    for &codec in codecs {
        for word in pattern.split(' ') {
            if let "+" | "-" = word {
                transactor.end(word == "+");
                kept.extend(
                    undecided
                        .drain(..)
                        .filter(|_| word == "+" || ignores_transactions),
                );
                let kind = char::from(u8::from(word == "+"));
                let marker = format!("{partition} {offset} \0\0\0{kind} 6 \0\0\0\0\0\0");
                kept.extend(ignores_transactions.then_some((offset, marker)));
                offset += 1;
                continue;
            }
            let (batch, lines) = lay_out(&word.to_lowercase(), partition, offset);
            if word.starts_with(char::is_uppercase) {
                transactor.write(batch.codec(codec), word.len());
                undecided.extend(lines);
            } else {
                client.produce(TOPIC, partition, batch.codec(codec).build());
                kept.extend(lines);
            }
            offset += word.len() as i64;
        }
    }
    kept.sort();
    (kept.into_iter().map(|(_, line)| line).collect(), offset)
}

/// Returns a word's batch, and the offset and line of each record that stays.
fn lay_out(word: &str, partition: i32, start: i64) -> (BatchBuilder, Vec<(i64, String)>) {
    let (mut batch, mut lines) = (BatchBuilder::new(), Vec::new());
    for (offset, letter) in (start..).zip(word.chars()) {
        let (key, value) = match letter {
            'k' => (Some("joann@example.com"), format!("value{offset}")),
            'n' => (None, format!("{offset}:{PERSON}.au")),
            'x' => (Some(PERSON), format!("value{offset}")),
            _ => (None, format!("{offset}:{PERSON}")),
        };
        batch = batch.record(key.map(str::as_bytes), Some(value.as_bytes()));
        if let 'k' | 'n' = letter {
            let (key, size) = (key.unwrap_or_default(), value.len());
            lines.push((offset, format!("{partition} {offset} {key} {size} {value}")));
        }
    }
    (batch, lines)
}

/// As `kcat -e` does, which would otherwise wait for ever for a last record that is gone.
#[test]
fn librdkafka_sees_the_end_of_each_partition() {
    let broker = Broker::start();
    let ruins = build(&broker, &Codec::ALL, false);
    for (partition, lines) in (0..).zip(&ruins.lines) {
        let settings = [("isolation.level", "read_committed")];
        let records = rd::read_all(&broker.address(), TOPIC, partition, &settings);
        assert_eq!(records.len(), lines.len(), "partition {partition}");
    }
}
