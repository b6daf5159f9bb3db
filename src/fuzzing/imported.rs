//! Another broker's batches, which may have holes, markers and all that no producer may send.
//!
//! An input is the records of a fetch's answer, and its checksums are put right. What an import takes
//! must be served unchanged, and must be no damage to `verify`.

use std::path::Path;

use super::logs::{add_records, empty_journal, mount, read_all};
use super::sandbox::{FIXTURE, put_to_work};
use super::{NOW_MS, Target, batch, is_one_in};
use crate::batch::testing::BatchBuilder;
use crate::batch::{Codec, Tombstones, batches};
use crate::fs;
use crate::fs::sim::SimFs;
use crate::log::{Log, SegmentMeta};
use crate::repair::VerifiedLog;

/// The batches that `import` copies.
pub const IMPORTED: Target = Target { run, seeds };

/// One input in this many is also compacted by a broker.
const BROKER_SHARES: u64 = 64;

fn run(input: &[u8]) -> bool {
    import(input, is_one_in(BROKER_SHARES, input))
}

fn import(input: &[u8], is_then_served: bool) -> bool {
    let (mut bytes, files) = (input.to_vec(), SimFs::new(1));
    batch::fix_checksums(&mut bytes);
    let (disk, dir) = (mount(&files), &FIXTURE.partition_dir);
    fs::create_dir_all(&files, dir).unwrap();
    let log = Log::empty(empty_journal(&disk), dir.into(), 0);
    let (mut taken, mut end, mut scratch) = (Vec::new(), 0, Vec::new());
    let is_all_taken = batches(&bytes).all(|batch| {
        let Some(batch) = batch
            .ok()
            .filter(|it| it.verify_crc().is_ok() && it.header().base_offset >= end)
        else {
            return false;
        };
        let (Ok(tombstones), Ok(marker)) = (Tombstones::of(&batch, &mut scratch), batch.marker())
        else {
            return false;
        };
        end = batch.header().last_offset() + 1;
        if batch.header().record_count > 0 {
            let continues = |last: &SegmentMeta| last.bytes() < 200;
            log.append_copy(&batch, tombstones, marker, continues)
                .unwrap();
            add_records(&batch, &mut taken).unwrap();
        }
        true
    });
    if taken.is_empty() {
        return false;
    }
    log.skip_to(end).unwrap();
    log.checkpoint().unwrap();
    assert_eq!(VerifiedLog::of(&disk, dir, false).unwrap().problems, []);
    let reopened = Log::open(empty_journal(&disk), dir.into(), 0).unwrap();
    assert_eq!(read_all(&reopened), taken);
    if is_then_served {
        let others = FIXTURE.files.iter().filter(|it| !it.0.starts_with(dir));
        let all = others.cloned().chain(files.contents()).collect();
        assert!(put_to_work(&all, None).is_some(), "no broker starts on it");
    }
    is_all_taken
}

/// The sandbox's own segments, with their holes and transactions, and a late start in each codec.
fn seeds() -> Vec<Vec<u8>> {
    let is_segment = |path: &Path| {
        path.starts_with(&FIXTURE.partition_dir) && path.extension() == Some("log".as_ref())
    };
    let segments = FIXTURE.files.iter().filter(|it| is_segment(&it.0));
    let late = Codec::ALL.map(|codec| {
        let batch = BatchBuilder::new().codec(codec).timestamp(NOW_MS);
        let batch = batch
            .put("a", "1")
            .record(None, Some(b"no key"))
            .delete("a");
        batch
            .tamper(|header, _| (header.base_offset, header.last_offset_delta) = (1 << 40, 9))
            .build()
            .into()
    });
    segments.map(|it| it.1.clone()).chain(late).collect()
}

/// The cleaner never finished with the offsets 8, 1 and 2.
#[test]
fn a_batch_whose_offsets_do_not_rise_is_refused() {
    const FIRST_DELTA: usize = 0x49;
    let batch = |first_delta: u8| {
        let found = "000001000000000000000058000000000229e608a40004000000090000018bcf201e\
            f1000010000010026102310018ffffffffffffff92ffff0000000328b52ffd201ef10000\
            10000010026102310018000002010c6e6f206e6579000e00000402610100";
        let mut bytes = hex::decode(found).unwrap();
        bytes[FIRST_DELTA] = 2 * first_delta;
        bytes
    };
    assert!(import(&batch(0), true));
    assert!(!import(&batch(1), true) && !import(&batch(8), true));
}
