//! What a fetch and a lookup by time give on a log with holes.

use super::rig::*;
use crate::batch::Codec;
use crate::config::TopicConfig;
use crate::fs::sim::{Call, Stall};
use crate::log::Wait;
use crate::store::{ReadError, ReadRequest, Search, Standing, TimedOffset};

/// Base offset, last offset and record count of each batch in an answer.
fn shape(rig: &Rig, offset: i64, max_bytes: usize) -> Vec<(i64, i64, i32)> {
    let headers = rig.headers(offset, max_bytes).into_iter();
    headers
        .map(|header| {
            (
                header.base_offset,
                header.last_offset(),
                header.record_count,
            )
        })
        .collect()
}

#[test]
fn a_trimmed_batch_keeps_its_bounds_and_is_passed_over_once_read() {
    let rig = Rig::new(compacted());
    rig.append(
        batch()
            .codec(Codec::Gzip)
            .producer(7, 1, 40)
            .put("a", "1")
            .put("b", "1")
            .put("c", "1"),
    );
    rig.put("d", "1");
    rig.append(batch().put("a", "2").put("c", "2").put("d", "2"));
    rig.compact();
    assert_eq!(shape(&rig, 0, 1000), [(0, 2, 1), (4, 6, 3)]);
    assert_eq!(shape(&rig, 1, 1000), [(0, 2, 1), (4, 6, 3)]);
    assert_eq!(shape(&rig, 2, 1000), [(4, 6, 3)]);
    assert_eq!(shape(&rig, 3, 1000), [(4, 6, 3)]);
    let trimmed = rig.headers(0, 1)[0];
    assert_eq!(
        (trimmed.codec(), trimmed.producer_id, trimmed.base_sequence),
        (Codec::Gzip, 7, 40)
    );
}

#[test]
fn the_end_of_the_log_stays_covered_after_a_purge() {
    let rig = Rig::new(compacted());
    rig.put("kept", "1");
    rig.append(batch().put("gone", "1").delete("gone"));
    rig.compact();
    rig.pass_time(RETENTION_MS);
    let rig = rig.restart(Stop::Kill);
    assert_eq!(shape(&rig, 0, 1000), [(0, 0, 1)]);
    assert_eq!(shape(&rig, 1, 1000), [(2, 2, 0)]);
    assert!(rig.try_fetch(1, 1000).unwrap().0.only_cover);
    assert_eq!(shape(&rig, 3, 1000), []);
    assert!(matches!(
        rig.try_fetch(4, 1000),
        Err(ReadError::OutOfRange(_))
    ));
    assert_eq!(rig.put("next", "1"), 3);
    assert_eq!(shape(&rig, 1, 1000), [(3, 3, 1)]);
}

#[test]
fn an_answer_is_the_most_whole_batches_that_fit_and_at_least_one() {
    let rig = Rig::new(TopicConfig::default());
    let sizes: Vec<usize> = (0..60)
        .map(|n| batch().put("k", vec![0; n * n * n % 45_000]).build().len())
        .collect();
    (0..60).for_each(|n| _ = rig.append(batch().put("k", vec![0; n * n * n % 45_000])));
    let rig = rig.restart(Stop::Clean);
    rig.machine.fs.set_cached(false);
    for (offset, max_bytes) in (0..60).zip(
        [0, 70, 5000, 32_768, 100_000, 400_000, usize::MAX]
            .into_iter()
            .cycle(),
    ) {
        let ends = sizes[offset..]
            .iter()
            .scan(0, |sum, size| Some(*sum + size).inspect(|end| *sum = *end));
        let fitting = ends.take_while(|&end| end <= max_bytes).count().max(1);
        let expected: Vec<_> = (offset as i64..)
            .take(fitting)
            .map(|offset| (offset, offset, 1))
            .collect();
        assert_eq!(shape(&rig, offset as i64, max_bytes), expected);
    }
}

#[test]
fn no_reader_sees_a_record_before_it_is_synced_unless_the_topic_relaxes_that() {
    for (flush_messages, visible) in [(1, 0), (3, 1)] {
        let rig = Rig::new(TopicConfig {
            flush_messages,
            ..TopicConfig::default()
        });
        let stall = Stall::when(&rig.machine.fs, |call, path| {
            call == Call::SyncFile && path.extension() == Some("log".as_ref())
        });
        let ticket = rig.partition.append(batch().put("k", "v").checked());
        match visible {
            0 => stall.wait_for(1),
            _ => assert!(!wait(ticket).unwrap().needs_sync),
        }
        let request = ReadRequest {
            offset: 0,
            max_bytes: 1000,
            at_least_one: true,
            committed_only: false,
            copy: true,
        };
        let fetched = wait(rig.partition.read(request)).unwrap();
        assert_eq!(
            (fetched.offsets.high_watermark, fetched.records.len() > 0),
            (visible, visible == 1)
        );
    }
}

#[test]
fn a_relaxed_topic_syncs_by_count_and_by_time() {
    let rig = Rig::new(TopicConfig {
        flush_messages: 3,
        flush_ms: 500,
        ..TopicConfig::default()
    });
    let is_synced = || rig.log().unwrap().backlog().unsynced_since_ms.is_none();
    let synced_after_each = [(); 4].map(|()| (rig.put("k", "v"), is_synced()).1);
    assert_eq!(synced_after_each, [false, false, true, false]);
    rig.pass_time(499);
    assert!(!is_synced());
    rig.pass_time(1);
    assert_eq!(rig.restart(Stop::PowerCut).records().len(), 4);
}

#[test]
fn a_lookup_by_time_finds_the_first_surviving_record() {
    let rig = Rig::new(TopicConfig {
        segment_bytes: 1,
        ..compacted()
    });
    rig.append(
        batch()
            .timestamp(100)
            .put("a", "1")
            .timestamp(900)
            .put("b", "1")
            .timestamp(300)
            .put("c", "1"),
    );
    rig.append(
        batch()
            .codec(Codec::Zstd)
            .timestamp(200)
            .put("b", "2")
            .timestamp(500)
            .put("d", "1"),
    );
    rig.append(batch().timestamp(500).put("e", "1"));
    let found = |offset, timestamp| Some(TimedOffset { offset, timestamp });
    let at = |timestamp| wait(rig.partition.offset_for_time(timestamp, false)).unwrap();
    let latest = || wait(rig.partition.max_timestamp(false)).unwrap();
    assert_eq!((at(400), latest()), (found(1, 900), found(1, 900)));
    rig.compact();
    assert_eq!(
        [at(0), at(150), at(400), at(501)],
        [found(0, 100), found(2, 300), found(4, 500), None]
    );
    assert_eq!(latest(), found(4, 500));
    wait(rig.partition.delete_before(5)).unwrap();
    assert_eq!((at(0), latest()), (found(5, 500), found(5, 500)));
}

#[test]
fn a_key_search_reads_little_of_a_clean_log_and_all_of_it_when_told_to() {
    let rig = Rig::new(compacted());
    rig.fill(0..6000);
    rig.compact();
    rig.put("k77", "newer");
    let search = |key: &str, search| wait(rig.partition.find_key(key.as_bytes(), search)).unwrap();
    let latest = search("k77", Search::Latest).versions;
    assert_eq!(
        (latest.len(), latest[0].value.as_deref(), latest[0].standing),
        (1, Some(&b"newer"[..]), Standing::Committed)
    );
    let filtered = search("k77", Search::Filtered);
    assert_eq!(
        filtered
            .versions
            .iter()
            .map(|version| version.offset)
            .collect::<Vec<_>>(),
        [77, 6000]
    );
    assert!(filtered.searched.records < 6000);
    assert_eq!(search("absent", Search::Filtered).versions, []);
}

#[test]
fn a_cold_reader_finds_its_next_fetches_checked_and_still_meets_damage_in_its_turn() {
    const FETCH_BYTES: usize = 300_000;
    let rig = Rig::new(TopicConfig::default());
    rig.fill(0..4000);
    let machine = rig.stop(Stop::Clean);
    machine.flip(&machine.files(".log")[0], 3_000_000);
    let rig = machine.boot().unwrap();
    let second = rig.poll(0, FETCH_BYTES).unwrap().1;
    let mut offset = rig.poll(second, FETCH_BYTES).unwrap().1;
    let is_ready = |offset| {
        let request = ReadRequest {
            offset,
            max_bytes: FETCH_BYTES,
            at_least_one: true,
            committed_only: true,
            copy: true,
        };
        rig.log().unwrap().read(request, Wait::No).is_ok()
    };
    wait_until(|| is_ready(2000));
    while let Ok((seen, next)) = rig.poll(offset, FETCH_BYTES) {
        assert!(seen.iter().map(|it| it.offset).eq(offset..next));
        offset = next;
    }
    assert!((2500..=2950).contains(&offset), "{offset}");
    assert!(rig.status().damage.is_some());
}
