//! Each produce-time rule, and that no bytes get past them unsound.

use bytes::Bytes;
use fastrand::Rng;

use super::{check, check_if_quick};
use crate::batch::RejectionKind::{self, *};
use crate::batch::header::{at, bit};
use crate::batch::testing::BatchBuilder;
use crate::batch::tests::{random_batch, read};
use crate::batch::{Batch, Checked, Codec, HEADER_BYTES, Header, Tombstones};
use crate::config::{Compression, TopicConfig};

const NOW_MS: i64 = 1 << 40;

fn topic(change: impl FnOnce(&mut TopicConfig)) -> TopicConfig {
    let mut config = TopicConfig::default();
    change(&mut config);
    config
}

fn compacted() -> TopicConfig {
    topic(|config| config.compact = true)
}

fn two_records() -> BatchBuilder {
    BatchBuilder::new()
        .timestamp(20)
        .put("a", "1")
        .timestamp(10)
        .put("b", "2")
}

fn refusal(bytes: impl Into<Bytes>, config: &TopicConfig) -> Option<RejectionKind> {
    check(bytes.into(), config, NOW_MS)
        .err()
        .map(|rejection| rejection.kind)
}

fn accept(builder: &BatchBuilder, config: &TopicConfig) -> Checked {
    let checked = check(builder.build(), config, NOW_MS).unwrap();
    assert_eq!(Header::parse(&checked.bytes), Ok(checked.header));
    checked
}

#[test]
fn a_sound_batch_is_not_copied() {
    for codec in Codec::ALL {
        let sent = two_records().codec(codec).build();
        let checked = check(sent.clone(), &compacted(), NOW_MS).unwrap();
        assert_eq!(
            (checked.bytes.as_ptr(), checked.bytes.len()),
            (sent.as_ptr(), sent.len())
        );
    }
}

#[test]
fn only_a_keyed_null_value_is_a_tombstone() {
    let batch = BatchBuilder::new()
        .put("a", "")
        .delete("")
        .put("b", "null")
        .delete("c");
    let checked = accept(&batch, &compacted());
    assert_eq!(
        checked.tombstones,
        Tombstones {
            count: 2,
            first_delta: 1,
            last_delta: 3
        }
    );
    assert!(checked.has_null_text);
    let uncompacted = accept(&batch.record(None, None), &TopicConfig::default());
    assert_eq!(
        (uncompacted.tombstones, uncompacted.has_null_text),
        (checked.tombstones, false)
    );
}

#[test]
fn a_null_key_on_a_compacted_topic_is_named_in_every_codec() {
    for codec in Codec::ALL {
        let batch = two_records()
            .record(None, Some(b"v"))
            .put("c", "3")
            .record(None, None);
        let rejection = check(batch.codec(codec).build(), &compacted(), NOW_MS).unwrap_err();
        let indexes: Vec<_> = rejection
            .record_errors
            .iter()
            .map(|error| error.index)
            .collect();
        assert_eq!((rejection.kind, indexes), (InvalidRecord, vec![2, 4]));
        assert!(rejection.message.contains("without key"), "{rejection}");
    }
}

#[test]
fn the_list_of_record_errors_is_bounded_but_all_records_count() {
    let batch = (0..500).fold(BatchBuilder::new(), |batch, _| batch.record(None, None));
    let rejection = check(
        batch.timestamp(i64::MAX).put("k", "v").build(),
        &compacted(),
        NOW_MS,
    )
    .unwrap_err();
    assert_eq!(
        (rejection.kind, rejection.record_errors.len()),
        (InvalidTimestamp, 100)
    );
    assert!(rejection.message.contains("501"), "{rejection}");
}

#[test]
fn timestamps_are_held_to_the_limits_inclusively() {
    let config = topic(|config| {
        (
            config.timestamp_before_max_ms,
            config.timestamp_after_max_ms,
        ) = (10, 20)
    });
    let dated = |timestamp| {
        refusal(
            BatchBuilder::new()
                .timestamp(timestamp)
                .put("k", "v")
                .build(),
            &config,
        )
    };
    assert_eq!([NOW_MS - 10, NOW_MS + 20, -1].map(dated), [None; 3]);
    assert_eq!(
        [NOW_MS - 11, NOW_MS + 21, i64::MIN].map(dated),
        [Some(InvalidTimestamp); 3]
    );
    let both = BatchBuilder::new()
        .timestamp(i64::MAX)
        .record(None, None)
        .build();
    assert_eq!(
        refusal(both, &compacted()),
        Some(InvalidRecord),
        "the key is checked first"
    );
}

#[test]
fn a_topic_can_stamp_its_own_time() {
    let config = topic(|config| config.log_append_time = true);
    let checked = accept(
        &two_records()
            .timestamp(i64::MAX)
            .put("c", "3")
            .codec(Codec::Lz4),
        &config,
    );
    assert_eq!(checked.log_append_time, Some(NOW_MS));
    assert!(
        read(&checked.bytes)
            .unwrap()
            .iter()
            .all(|record| record.1 == NOW_MS)
    );
    assert_eq!(
        refusal(checked.bytes, &config),
        Some(InvalidTimestamp),
        "a client may not claim it"
    );
}

#[test]
fn a_false_max_timestamp_and_a_clients_bits_are_put_right() {
    let honest = two_records().codec(Codec::Gzip);
    let changes: [fn(&mut Header); 4] = [
        |header| header.max_timestamp = -1,
        |header| header.max_timestamp = i64::MAX,
        |header| header.attributes |= bit::DELETE_HORIZON,
        |header| header.attributes |= bit::LOG_APPEND_TIME,
    ];
    for change in changes {
        let sent = honest.clone().tamper(|header, _| change(header));
        assert_eq!(accept(&sent, &compacted()).bytes, honest.build());
    }
}

#[test]
fn misnumbered_records_are_renumbered() {
    for codec in Codec::ALL {
        let honest = two_records().codec(codec);
        // The second record is the last 9 bytes, and its offset delta is the fourth of them.
        let sent = honest.clone().tamper(|_, plain| plain[9 + 3] = 0);
        assert_ne!(sent.build(), honest.build());
        assert_eq!(accept(&sent, &compacted()).bytes, honest.build());
    }
}

#[test]
fn a_topic_can_choose_its_codec() {
    use Compression::{Gzip, Lz4, Snappy, Uncompressed, Zstd};
    for (compression, stored) in [Uncompressed, Gzip, Snappy, Lz4, Zstd]
        .into_iter()
        .zip(Codec::ALL)
    {
        for sent in Codec::ALL {
            let batch = two_records().producer(7, 1, 5).codec(sent);
            let checked = accept(&batch, &topic(|config| config.compression = compression));
            assert_eq!(
                (checked.header.codec(), checked.header.last_sequence()),
                (stored, 6)
            );
            assert_eq!(read(&checked.bytes), read(&batch.build()));
        }
    }
}

#[test]
fn each_size_limit_has_its_error() {
    let large = BatchBuilder::new()
        .put("k", [0; 5000])
        .codec(Codec::Zstd)
        .build();
    let with = |change: &dyn Fn(&mut TopicConfig)| refusal(large.clone(), &topic(change));
    assert_eq!(with(&|config| config.max_message_bytes = large.len()), None);
    assert_eq!(
        with(&|config| config.max_message_bytes = large.len() - 1),
        Some(MessageTooLarge)
    );
    assert_eq!(
        with(&|config| config.segment_bytes = large.len() as u64 - 1),
        Some(RecordListTooLarge)
    );
    assert_eq!(
        with(&|config| config.max_decompressed_batch_bytes = 5000),
        Some(MessageTooLarge)
    );
    assert_eq!(
        with(&|config| config.max_decompressed_message_bytes = 5008),
        None
    );
    assert_eq!(
        with(&|config| config.max_decompressed_message_bytes = 5007),
        Some(InvalidRecord)
    );
    let grows = |config: &mut TopicConfig| {
        (config.compression, config.max_message_bytes) = (Compression::Uncompressed, 5000)
    };
    assert_eq!(with(&grows), Some(MessageTooLarge));
}

#[test]
fn a_quick_check_leaves_large_work_to_its_caller() {
    let config = TopicConfig::default();
    assert!(matches!(
        check_if_quick(&two_records().build(), &config, NOW_MS),
        Some(Ok(_))
    ));
    let swelling = BatchBuilder::new()
        .put("k", vec![0; 2 << 20])
        .codec(Codec::Zstd)
        .build();
    assert!(check_if_quick(&swelling, &config, NOW_MS).is_none());
    assert_eq!(refusal(swelling, &config), None);
}

#[test]
fn clients_cannot_write_what_only_a_broker_may() {
    let changes: [fn(&mut Header, &mut Vec<u8>); 11] = [
        |header, _| header.base_offset = 1,
        |header, _| header.last_offset_delta = 2,
        |header, _| (header.record_count, header.last_offset_delta) = (0, -1),
        |header, _| (header.record_count, header.last_offset_delta) = (1, 0),
        |header, _| (header.record_count, header.last_offset_delta) = (i32::MAX, i32::MAX - 1),
        |header, _| header.attributes |= bit::CONTROL,
        |header, _| header.attributes |= bit::TRANSACTIONAL,
        |header, _| header.attributes |= bit::CODEC,
        |header, _| header.producer_id = 7,
        |_, plain| plain.push(0),
        |_, plain| *plain.last_mut().unwrap() = 2,
    ];
    for (case, change) in changes.into_iter().enumerate() {
        let sent = two_records().tamper(change).build();
        assert_eq!(
            refusal(sent, &compacted()),
            Some(InvalidRecord),
            "case {case}"
        );
    }
}

#[test]
fn a_partition_gets_exactly_one_whole_batch() {
    let (batch, config) = (two_records().build(), compacted());
    let with_byte = |at: usize, byte| [&batch[..at], &[byte], &batch[at + 1..]].concat();
    assert_eq!(refusal(Vec::new(), &config), Some(InvalidRecord));
    assert_eq!(
        refusal(batch.slice(..batch.len() - 1), &config),
        Some(InvalidRecord)
    );
    assert_eq!(refusal(batch.repeat(2), &config), Some(InvalidRecord));
    assert_eq!(
        refusal(with_byte(at::MAGIC, 1), &config),
        Some(InvalidRecord)
    );
    assert_eq!(
        refusal(with_byte(at::MAGIC, 3), &config),
        Some(CorruptMessage)
    );
    assert_eq!(
        refusal(with_byte(at::LENGTH, 0xff), &config),
        Some(CorruptMessage)
    );
    assert_eq!(
        refusal(with_byte(HEADER_BYTES + 5, b'X'), &config),
        Some(CorruptMessage)
    );
    let with_fragment = [&batch[..], &batch[..30]].concat();
    assert_eq!(
        check(with_fragment.into(), &config, NOW_MS).unwrap().bytes,
        batch
    );
}

#[test]
fn whatever_is_accepted_can_be_read_back() {
    let mut accepted = 0;
    for seed in 0..5000 {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes = random_batch(rng).0.build().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(at::ATTRIBUTES..bytes.len());
            bytes[at] = if rng.bool() {
                rng.u8(..)
            } else {
                bytes[at] ^ 1 << rng.u8(..8)
            };
        }
        Header::decode(bytes.first_chunk().unwrap()).seal(&mut bytes);
        let _must_not_panic = read(&bytes);
        let Ok(checked) = check(bytes.into(), &TopicConfig::default(), NOW_MS) else {
            continue;
        };
        accepted += 1;
        let records = read(&checked.bytes).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let offsets = records.iter().map(|record| record.0);
        assert!(offsets.eq(0..=checked.header.last_offset()), "seed {seed}");
        let newest = records.iter().map(|record| record.1).fold(-1, i64::max);
        assert_eq!(checked.header.max_timestamp, newest, "seed {seed}");
        let batch = Batch::parse(&checked.bytes).unwrap();
        assert_eq!(
            Tombstones::of(&batch, &mut Vec::new()),
            Ok(checked.tombstones),
            "seed {seed}"
        );
    }
    assert!(
        (100..4900).contains(&accepted),
        "the damage should cut both ways: {accepted}"
    );
}
