//! Record batches, as a producer sends them and as a segment holds them.
//!
//! The first byte picks the topic's settings and the rest is a batch. Its length and checksum are
//! put right first, or hardly any input would get past them.

use std::ops::Range;

use bytes::Bytes;

use super::{NOW_MS, Target};
use crate::batch::testing::BatchBuilder;
use crate::batch::{self, Batch, Checked, Codec, HEADER_BYTES, Tombstones};
use crate::config::{Compression, TopicConfig};

/// Record batches.
pub const BATCHES: Target = Target { run, seeds };

const LENGTH: Range<usize> = 8..12;
const MAGIC: usize = 16;
const CHECKSUM: Range<usize> = 17..21;
const DECOMPRESSED_BYTES_MAX: usize = 1 << 20;

fn run(input: &[u8]) -> bool {
    let Some((&choices, bytes)) = input.split_first() else {
        return false;
    };
    let config = topic_config(choices);
    let _any_answer_will_do = batch::check(Bytes::copy_from_slice(bytes), &config, NOW_MS);

    let mut bytes = bytes.to_vec();
    if bytes.len() >= HEADER_BYTES {
        let length = (bytes.len() - LENGTH.end) as u32;
        bytes[LENGTH].copy_from_slice(&length.to_be_bytes());
        fix_checksum(&mut bytes);
    }
    let bytes = Bytes::from(bytes);
    let verdict = batch::check(bytes.clone(), &config, NOW_MS);
    if let Some(quick) = batch::check_if_quick(&bytes, &config, NOW_MS) {
        assert_eq!(quick.is_ok(), verdict.is_ok());
    }
    match &verdict {
        Ok(checked) => assert_sound(checked, &config),
        Err(_) => read_as_stored(&bytes),
    }
    verdict.is_ok()
}

/// Sets the checksum, if `bytes` begin with what looks like a whole batch.
fn fix_checksum(bytes: &mut [u8]) {
    if let Ok(batch) = Batch::parse(bytes) {
        let crc = crc32c::crc32c(&batch.bytes()[CHECKSUM.end..]);
        bytes[CHECKSUM].copy_from_slice(&crc.to_be_bytes());
    }
}

/// The same for each batch anywhere in `bytes`.
pub(super) fn fix_checksums(bytes: &mut [u8]) {
    let magics = memchr::memchr_iter(2, bytes.get(MAGIC..).unwrap_or_default());
    // From the end, since one batch may hold another.
    for start in Vec::from_iter(magics).into_iter().rev() {
        fix_checksum(&mut bytes[start..]);
    }
}

fn topic_config(choices: u8) -> TopicConfig {
    TopicConfig {
        compact: choices & 1 != 0,
        log_append_time: choices & 2 != 0,
        compression: match choices >> 2 {
            1 => Compression::Uncompressed,
            2 => Compression::Gzip,
            3 => Compression::Snappy,
            4 => Compression::Lz4,
            5 => Compression::Zstd,
            _ => Compression::Producer,
        },
        max_decompressed_batch_bytes: DECOMPRESSED_BYTES_MAX,
        ..TopicConfig::default()
    }
}

/// Whatever is let in must be readable by the log and rewritable by the cleaner.
fn assert_sound(checked: &Checked, config: &TopicConfig) {
    let stored = Batch::parse(&checked.bytes).unwrap();
    let header = stored.header();
    stored.verify_crc().unwrap();
    assert_eq!(*header, checked.header);
    assert_eq!(header.size, checked.bytes.len());

    let mut scratch = Vec::new();
    assert_eq!(
        Tombstones::of(&stored, &mut scratch),
        Ok(checked.tombstones)
    );
    let records = stored.records(&mut scratch).unwrap();
    let records: Vec<_> = records.map(Result::unwrap).collect();
    let offsets = records.iter().map(|record| record.offset);
    assert!(offsets.eq(header.base_offset..=header.last_offset()));
    assert!(!config.compact || records.iter().all(|record| record.key.is_some()));
    assert!(
        records
            .iter()
            .all(|record| record.timestamp <= header.max_timestamp)
    );

    let kept: Vec<_> = records.iter().skip(1).step_by(2).collect();
    let raw: Vec<u8> = kept.iter().flat_map(|record| record.raw).copied().collect();
    let mut rebuilt = Vec::new();
    batch::rebuild(
        &stored,
        &raw,
        kept.len() as i32,
        header.max_timestamp,
        &mut rebuilt,
    )
    .unwrap();
    let rebuilt = Batch::parse(&rebuilt).unwrap();
    rebuilt.verify_crc().unwrap();
    assert_eq!(rebuilt.header().last_offset(), header.last_offset());
    let mut second_scratch = Vec::new();
    let survivors = rebuilt
        .records(&mut second_scratch)
        .unwrap()
        .map(Result::unwrap);
    let survivors = survivors.map(|record| (record.offset, record.timestamp, record.raw));
    assert!(
        survivors.eq(kept
            .iter()
            .map(|record| (record.offset, record.timestamp, record.raw)))
    );
}

/// A segment can hold what no producer may send. Errors are fine here.
fn read_as_stored(bytes: &[u8]) {
    let mut scratch = Vec::new();
    for stored in batch::batches(bytes).map_while(Result::ok) {
        let _either = (stored.marker(), stored.header().last_sequence());
        let records = stored.records(&mut scratch).into_iter().flatten();
        for record in records.map_while(Result::ok) {
            record.headers().for_each(drop);
        }
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for codec in Codec::ALL {
        let plain = BatchBuilder::new()
            .codec(codec)
            .timestamp(NOW_MS)
            .put("a", "null");
        let mixed = BatchBuilder::new()
            .codec(codec)
            .timestamp(NOW_MS)
            .producer(7, 1, 40)
            .transactional()
            .put("a", "again ".repeat(30))
            .header("name", Some(b"value"))
            .delete("b")
            .put("", "");
        for batch in [plain.build(), mixed.build()] {
            let choices = [0, 1, 3, 4 * (codec as u8 + 1), 4];
            seeds.extend(choices.map(|choices| [&[choices], &batch[..]].concat()));
        }
    }
    seeds
}
