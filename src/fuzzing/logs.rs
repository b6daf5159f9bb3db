//! One log at a time on a simulated disk, with no broker and no thread.

use std::path::Path;
use std::sync::Arc;

use super::NOW_MS;
use super::damage::Files;
use crate::batch::{Batch, batches};
use crate::clock::Clock;
use crate::fs::sim::SimFs;
use crate::fs::{self, Fs};
use crate::log::{Disk, Fetched, FetchedRecords, Journal, Log, ReadRequest, Wait};

/// A record's offset and bytes.
pub(super) type Served = (i64, Vec<u8>);

pub(super) fn disk_with(files: &Files) -> SimFs {
    let disk = SimFs::new(1);
    for (path, bytes) in files {
        let file = disk.create(path).or_else(|_| {
            fs::create_dir_all(&disk, path.parent().unwrap())?;
            disk.create(path)
        });
        file.unwrap().write_at(&[bytes], 0).unwrap();
    }
    disk
}

pub(super) fn mount(disk: &SimFs) -> Arc<Disk> {
    Disk::new(Arc::new(disk.clone()), Clock::manual(NOW_MS), 16, || {})
}

pub(super) fn empty_journal(disk: &Arc<Disk>) -> Arc<Journal> {
    Journal::empty(disk.clone(), Path::new("/")).into()
}

/// What a consumer is served, up to the end or the first error.
pub(super) fn read_all(log: &Log) -> Vec<Served> {
    let (mut served, mut next) = (Vec::new(), Some(from(0)));
    while let Some(request) = next {
        let fetched = log.read(request, Wait::Yes).ok();
        next = fetched.and_then(|it| consume(request, it, &mut served));
    }
    served
}

pub(super) fn from(offset: i64) -> ReadRequest {
    ReadRequest {
        offset,
        max_bytes: 200,
        at_least_one: true,
        committed_only: false,
        copy: true,
    }
}

/// Adds the answer's records to `served`, and gives the request that follows, if any does.
pub(super) fn consume(
    request: ReadRequest,
    answer: Fetched,
    served: &mut Vec<Served>,
) -> Option<ReadRequest> {
    let FetchedRecords::Bytes(bytes) = answer.records else {
        panic!("a copy was asked for");
    };
    let mut next = 0;
    for batch in batches(&bytes).map_while(Result::ok) {
        if batch.verify_crc().is_err() {
            // No sound log has this, so it shows damage that is outside the records too.
            served.push((-1, Vec::new()));
        }
        add_records(&batch, served)?;
        next = batch.header().last_offset() + 1;
    }
    (next > request.offset).then(|| from(next))
}

pub(super) fn add_records(batch: &Batch, served: &mut Vec<Served>) -> Option<()> {
    let mut scratch = Vec::new();
    let records = batch.records(&mut scratch).ok()?.map_while(Result::ok);
    served.extend(records.map(|record| (record.offset, record.raw.to_vec())));
    Some(())
}
