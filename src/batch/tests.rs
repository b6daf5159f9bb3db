//! Reading and rebuilding batches.

use fastrand::Rng;

use super::testing::BatchBuilder;
use super::*;

/// Offset, timestamp, key and value.
type Owned = (i64, i64, Option<Vec<u8>>, Option<Vec<u8>>);

fn own(record: &Record) -> Owned {
    (
        record.offset,
        record.timestamp,
        record.key.map(Vec::from),
        record.value.map(Vec::from),
    )
}

pub(super) fn read(bytes: &[u8]) -> Result<Vec<Owned>, BatchError> {
    let batch = Batch::parse(bytes)?;
    batch.verify_crc()?;
    batch
        .records(&mut Vec::new())?
        .map(|record| Ok(own(&record?)))
        .collect()
}

/// A batch that any topic accepts but a compacted one, and what it holds.
pub(super) fn random_batch(rng: &mut Rng) -> (BatchBuilder, Vec<Owned>) {
    let mut builder = BatchBuilder::new().codec(rng.choice(Codec::ALL).unwrap());
    let mut records = Vec::new();
    for offset in 0..rng.i64(1..12) {
        let mut field = || {
            (rng.u8(..5) > 0).then(|| vec![rng.u8(..); rng.choice([0, 1, 63, 64, 300]).unwrap()])
        };
        let (key, value, header) = (field(), field(), field());
        let timestamp = rng.i64(0..1 << 40) >> rng.u8(..40);
        if rng.bool() {
            builder = builder.header("name", header.as_deref());
        }
        builder = builder
            .timestamp(timestamp)
            .record(key.as_deref(), value.as_deref());
        records.push((offset, timestamp, key, value));
    }
    (builder, records)
}

#[test]
fn a_batch_written_by_another_library_is_read_and_written_alike() {
    // From kafka-python's DefaultRecordBatchBuilder.
    let foreign = hex::decode(concat!(
        "00000000000000000000005600000000025606abc900100000000100000000000003e80000000000",
        "0003e80000000000000007000200000028000000022e0000000a75736572310a416c696365040261",
        "02310261011800c701020a75736572320100"
    ))
    .unwrap();
    let ours = BatchBuilder::new()
        .producer(7, 2, 40)
        .transactional()
        .timestamp(1000);
    let ours = ours
        .header("a", Some(b"1"))
        .header("a", None)
        .put("user1", "Alice");
    assert_eq!(ours.timestamp(900).delete("user2").build(), foreign);

    let batch = Batch::parse(&foreign).unwrap();
    let header = batch.header();
    assert_eq!(
        (
            header.producer_id,
            header.producer_epoch,
            header.last_sequence()
        ),
        (7, 2, 41)
    );
    assert!(header.is_transactional() && !header.is_control());
    let scratch = &mut Vec::new();
    let records: Vec<_> = batch
        .records(scratch)
        .unwrap()
        .map(Result::unwrap)
        .collect();
    let headers: Vec<_> = records[0].headers().collect();
    assert_eq!(headers, [(&b"a"[..], Some(&b"1"[..])), (&b"a"[..], None)]);
    assert_eq!(own(&records[1]), (1, 900, Some(b"user2".into()), None));
}

#[test]
fn varints_round_trip_and_refuse_what_is_too_wide() {
    for value in (0..63)
        .flat_map(|bit| [1 << bit, (1 << bit) - 1, -(1 << bit)])
        .chain([i64::MIN, i64::MAX])
    {
        let mut bytes = Vec::new();
        varint::put(&mut bytes, value);
        assert_eq!(bytes.len(), varint::size(value));
        assert_eq!(varint::take_i64(&mut &bytes[..]), Some(value));
        assert_eq!(varint::take_i32(&mut &bytes[..]), i32::try_from(value).ok());
        assert_eq!(varint::take_i64(&mut &bytes[..bytes.len() - 1]), None);
    }
    assert_eq!(
        varint::take_i32(&mut &[0x80, 0x80, 0x80, 0x80, 0x80, 0][..]),
        None
    );
    assert_eq!(varint::take_i64(&mut &[0xff; 11][..]), None);
}

#[test]
fn sequences_wrap_to_zero() {
    let batch = BatchBuilder::new()
        .put("a", "1")
        .put("b", "2")
        .put("c", "3");
    assert_eq!(batch.checked().header.last_sequence(), -1);
    assert_eq!(
        batch
            .producer(1, 0, i32::MAX - 1)
            .checked()
            .header
            .last_sequence(),
        0
    );
}

#[test]
fn impossible_headers_are_refused() {
    let parse = |change: fn(&mut Header)| {
        Header::parse(
            &BatchBuilder::new()
                .put("k", "v")
                .tamper(|header, _| change(header))
                .build(),
        )
    };
    let impossible = |field| Err(BatchError::Header(field));
    assert_eq!(
        parse(|header| header.base_offset = -1),
        impossible("base offset")
    );
    assert_eq!(
        parse(|header| header.base_offset = i64::MAX),
        impossible("base offset")
    );
    assert_eq!(
        parse(|header| header.last_offset_delta = -1),
        impossible("last offset delta")
    );
    assert_eq!(
        parse(|header| header.record_count = 2),
        impossible("record count")
    );
    assert_eq!(
        parse(|header| header.attributes = 5),
        impossible("compression codec")
    );
    assert_eq!(Header::parse(&[0; HEADER_BYTES]), Err(BatchError::Magic(0)));
}

#[test]
fn a_run_of_batches_ends_at_a_torn_one() {
    let whole = BatchBuilder::new().put("k", "v").build();
    let bytes = [&whole[..], &empty(9, 0), &whole[..whole.len() - 1]].concat();
    let found: Vec<_> = batches(&bytes)
        .map(|batch| Ok(batch?.header().last_offset()))
        .collect();
    let torn = BatchError::Truncated {
        needed: whole.len(),
        available: whole.len() - 1,
    };
    assert_eq!(found, [Ok(0), Ok(9), Err(torn)]);
    assert_eq!(read(&empty(9, 0)), Ok(Vec::new()));
}

#[test]
fn a_marker_is_one_control_record() {
    for commit in [false, true] {
        let marker = Marker {
            commit,
            coordinator_epoch: 5,
        };
        let checked = Checked::marker(7, 2, marker, 1000);
        let batch = Batch::parse(&checked.bytes).unwrap();
        assert_eq!(
            (batch.header(), batch.marker()),
            (&checked.header, Ok(Some(marker)))
        );
        assert_eq!(
            (checked.header.attributes, checked.header.base_sequence),
            (0x30, -1)
        );
        let (key, value) = (vec![0, 0, 0, commit.into()], vec![0, 0, 0, 0, 0, 5]);
        assert_eq!(
            read(&checked.bytes).unwrap(),
            [(0, 1000, Some(key), Some(value))]
        );
    }
    let lookalike = BatchBuilder::new().put([0, 0, 0, 1], [0; 6]).build();
    assert_eq!(Batch::parse(&lookalike).unwrap().marker(), Ok(None));
}

/// An import took such a batch, and `verify` then called the copy damaged.
#[test]
fn a_control_batch_is_read_to_its_end_and_has_no_tombstones() {
    let tombstones = |record_count| {
        let batch = BatchBuilder::new()
            .delete([0, 0, 0, 9])
            .tamper(|header, _| {
                header.attributes |= super::header::bit::CONTROL;
                (header.record_count, header.last_offset_delta) = (record_count, 1);
            });
        Tombstones::of(&Batch::parse(&batch.build()).unwrap(), &mut Vec::new())
    };
    assert_eq!(tombstones(1), Ok(Tombstones::default()));
    assert_eq!(tombstones(2), Err(BatchError::Count));
}

#[test]
fn entries_become_one_batch_with_its_tombstones_found() {
    let entry = |value: Option<&str>| Entry {
        key: b"k".into(),
        value: value.map(Vec::from),
    };
    let checked = Checked::from_entries(
        &[entry(Some("")), entry(None), entry(Some("v")), entry(None)],
        5,
    );
    assert_eq!(
        checked.tombstones,
        Tombstones {
            count: 2,
            first_delta: 1,
            last_delta: 3
        }
    );
    let batch = Batch::parse(&checked.bytes).unwrap();
    assert_eq!(
        Tombstones::of(&batch, &mut Vec::new()),
        Ok(checked.tombstones)
    );
    assert_eq!(
        read(&checked.bytes).unwrap()[2],
        (2, 5, Some(b"k".into()), Some(b"v".into()))
    );
}

#[test]
fn rebuilding_keeps_the_survivors_and_the_bounds() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (builder, expected) = random_batch(rng);
        assert_eq!(read(&builder.build()), Ok(expected), "seed {seed}");

        let append_time = if rng.bool() {
            header::bit::LOG_APPEND_TIME
        } else {
            0
        };
        let builder = builder.base_offset(100).producer(7, 1, 50).transactional();
        let bytes = builder
            .tamper(|header, _| header.attributes |= append_time)
            .build();
        let (original, scratch) = (Batch::parse(&bytes).unwrap(), &mut Vec::new());
        let records = original.records(scratch).unwrap().map(Result::unwrap);
        let kept: Vec<_> = records.filter(|_| rng.bool()).collect();
        let raw: Vec<u8> = kept.iter().flat_map(|record| record.raw).copied().collect();
        let newest = kept.iter().map(|record| record.timestamp).max();
        let mut out = b"earlier".to_vec();
        rebuild(
            &original,
            &raw,
            kept.len() as i32,
            newest.unwrap_or(-1),
            &mut out,
        )
        .unwrap();

        let rebuilt = out.strip_prefix(b"earlier").unwrap();
        assert_eq!(
            read(rebuilt),
            Ok(kept.iter().map(own).collect()),
            "seed {seed}"
        );
        let (old, new) = (*original.header(), Header::parse(rebuilt).unwrap());
        let identity = |it: Header| {
            (
                it.base_offset,
                it.last_offset(),
                it.producer_id,
                it.last_sequence(),
            )
        };
        assert_eq!(identity(new), identity(old), "seed {seed}");
        assert_eq!(
            new.max_timestamp,
            newest.unwrap_or(old.max_timestamp),
            "seed {seed}"
        );
        match kept.len() {
            0 => assert_eq!(
                (new.size, new.codec(), new.base_timestamp),
                (61, Codec::None, -1)
            ),
            _ => assert_eq!(new.attributes, old.attributes),
        }
    }
}
