//! The broker's own files: a data directory with one file changed, opened and put to work.
//!
//! The first byte of an input picks the file and the second what befalls it. The rest is XORed onto
//! the file and sets its length, so that an input means the same although ids and secrets differ
//! from run to run.
//!
//! Plain damage must never be served as data. Damage under a checksum that was put right cannot be
//! told from data, and must only not crash the broker.

use std::sync::{Arc, LazyLock};

use super::sandbox::{DATA_DIR, FIXTURE, Files, Sandbox, append, disk_with, runtime};
use super::{NOW_MS, Target, batch};
use crate::batch::testing::BatchBuilder;
use crate::batch::{Batch, batches};
use crate::broker::repair::Examination;
use crate::clock::Clock;
use crate::format::manifest::v2;
use crate::log::names::MANIFEST;
use crate::store::{FetchedRecords, Partition, ReadRequest, Search};

/// Manifests, segments, indexes, filters and the internal logs.
pub const FILES: Target = Target { run, seeds };

const DAMAGE: u8 = 0;
const FORGE: u8 = 1;
const REMOVE: u8 = 2;

/// A record's offset and bytes.
type Served = (i64, Vec<u8>);

static UNDAMAGED: LazyLock<Vec<Served>> = LazyLock::new(|| put_to_work(&FIXTURE.files).unwrap());

fn run(input: &[u8]) -> bool {
    let [file, fate, mask @ ..] = input else {
        return false;
    };
    let mut files = FIXTURE.files.clone();
    let index = usize::from(*file) % files.len();
    let (path, bytes) = &mut files[index];
    bytes.resize(mask.len(), 0);
    bytes
        .iter_mut()
        .zip(mask)
        .for_each(|(byte, mask)| *byte ^= mask);
    match *fate {
        FORGE if path.extension() == Some("log".as_ref()) => {
            (0..bytes.len()).for_each(|start| batch::fix_checksum(&mut bytes[start..]));
        }
        FORGE if path.ends_with(MANIFEST) => _ = forge_manifest(bytes),
        FORGE => _ = forge(bytes, 0),
        REMOVE => drop(files.remove(index)),
        _ => {}
    }
    let served = put_to_work(&files).unwrap_or_default();
    let is_genuine = |record| UNDAMAGED.contains(record);
    assert!(
        *fate == FORGE || served.iter().all(is_genuine),
        "damage was served"
    );
    let is_whole = is_whole_after_repair(&files);
    assert!(
        *fate == FORGE || is_whole != Some(false),
        "a repair left damage"
    );
    served == *UNDAMAGED
}

/// Puts right the checksum that ends `bytes`, which continues `crc`.
fn forge(bytes: &mut [u8], crc: u32) -> Option<u32> {
    let (covered, stored) = bytes.split_last_chunk_mut()?;
    let crc = crc32c::crc32c_append(crc, covered);
    *stored = crc.to_be_bytes();
    Some(crc)
}

/// Forges the header, and each frame for as long as their lengths make sense.
fn forge_manifest(bytes: &mut [u8]) -> Option<()> {
    let (header, mut rest) = bytes.split_at_mut_checked(v2::HEADER_BYTES)?;
    let mut crc = forge(header, 0).and(Some(0))?;
    loop {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let frame;
        (frame, rest) = rest.split_at_mut_checked(length + 8)?;
        crc = forge(frame, crc)?;
    }
}

/// `None` if the repair is refused.
fn is_whole_after_repair(files: &Files) -> Option<bool> {
    let (disk, directory) = (disk_with(files), DATA_DIR.as_ref());
    let examine = || Examination::of(Arc::new(disk.clone()), Clock::manual(NOW_MS), directory);
    examine().and_then(Examination::repair).ok()?;
    Some(examine().is_ok_and(|again| again.found().problems.is_empty()))
}

/// Returns what a consumer is served at first, unless the broker refuses to start.
fn put_to_work(files: &Files) -> Option<Vec<Served>> {
    let disk = disk_with(files);
    runtime().block_on(async {
        let sandbox = Sandbox::start(&disk).await.ok()?;
        let (mut served, topics) = (Vec::new(), sandbox.broker.catalog.topics());
        for partition in topics.iter().flat_map(|it| &it.partitions).take(2) {
            read_all(partition, &mut served).await;
            let _any_may_fail = (
                partition.offset_for_time(NOW_MS, true).await,
                partition.find_key(b"a", Search::Filtered).await,
                partition.status().await,
                append(partition, BatchBuilder::new().timestamp(NOW_MS).delete("a")).await,
            );
        }
        sandbox.pass_deadlines().await;
        sandbox.broker.shutdown().await;
        Some(served)
    })
}

/// Reads until the end or the first error.
async fn read_all(partition: &Arc<Partition>, served: &mut Vec<Served>) -> Option<()> {
    let mut offset = 0;
    loop {
        let request = ReadRequest {
            offset,
            max_bytes: 200,
            at_least_one: true,
            committed_only: false,
            copy: true,
        };
        let FetchedRecords::Bytes(bytes) = partition.read(request).await.ok()?.records else {
            panic!("a copy was asked for");
        };
        let batches: Vec<Batch> = batches(&bytes).map_while(Result::ok).collect();
        for batch in &batches {
            let mut scratch = Vec::new();
            let records = batch.records(&mut scratch).ok()?.map_while(Result::ok);
            served.extend(records.map(|record| (record.offset, record.raw.to_vec())));
        }
        let next = batches.last()?.header().last_offset().checked_add(1)?;
        offset = Some(next).filter(|&next| next > offset)?;
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let files = (0..)
        .zip(&FIXTURE.files)
        .filter(|(_, (_, bytes))| !bytes.is_empty());
    let seeds = files.flat_map(|(index, (_, bytes))| {
        [DAMAGE, FORGE].map(|fate| [vec![index, fate], vec![0; bytes.len()]].concat())
    });
    seeds.collect()
}
