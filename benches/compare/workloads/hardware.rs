//! What the disk and the kernel allow, with no broker in the way.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Instant;

use super::{Group, Workload};
use crate::figures::{Row, megabytes_per_second, milliseconds, percentile};
use crate::machine;
use crate::session::Session;
use crate::stream::BATCH_BYTES;

pub const SYNCED_WRITE: Row = Row::rate("Sequential write, with a second thread syncing", "MB/s");
pub const CACHED_WRITE: Row = Row::rate("Sequential write into the page cache", "MB/s");
pub const SENDFILE: Row = Row::rate("sendfile over loopback", "MB/s");
const APPEND_MEDIAN: Row = Row::cost("One small append and sync, median", "ms");
pub const APPEND_P99: Row = Row::cost("One small append and sync, p99", "ms");

pub const LIMITS: Workload = Workload {
    name: "hardware",
    about: "the limits of the disk and of loopback",
    group: Group::Hardware,
    rows: &[
        SYNCED_WRITE,
        CACHED_WRITE,
        SENDFILE,
        APPEND_MEDIAN,
        APPEND_P99,
    ],
    run: |session| {
        let batches = session.size(4000, 80);
        let bytes = batches * BATCH_BYTES;
        session.repeat(3, |session| {
            write(session, &SYNCED_WRITE, batches, write_synced);
            let file = write(session, &CACHED_WRITE, batches, write_cached);
            // As in the cached read: clean pages, which have been read before.
            machine::flush_disk();
            send_over_loopback(&file, bytes);
            let start = Instant::now();
            send_over_loopback(&file, bytes);
            session.record(&SENDFILE, megabytes_per_second(bytes, start.elapsed()));
            drop(file);
            append_and_sync(session);
        });
    },
};

fn write(session: &mut Session, row: &Row, batches: u64, how: fn(&File, u64)) -> File {
    let file = tempfile::tempfile_in(session.directory).unwrap();
    machine::flush_disk();
    machine::touch_memory(batches * BATCH_BYTES);
    let start = Instant::now();
    how(&file, batches);
    let rate = megabytes_per_second(batches * BATCH_BYTES, start.elapsed());
    session.record(row, rate);
    file
}

fn write_cached(mut file: &File, batches: u64) {
    let batch = vec![1; BATCH_BYTES as usize];
    (0..batches).for_each(|_| file.write_all(&batch).unwrap());
}

/// Writing and syncing overlap, as they do in a broker.
pub fn write_synced(file: &File, batches: u64) {
    thread::scope(|scope| {
        let writer = scope.spawn(|| write_cached(file, batches));
        while !writer.is_finished() {
            file.sync_data().unwrap();
        }
    });
    file.sync_data().unwrap();
}

fn append_and_sync(session: &mut Session) {
    let mut file = tempfile::tempfile_in(session.directory).unwrap();
    machine::flush_disk();
    let times: Vec<f64> = (0..session.size(2000, 50))
        .map(|_| {
            let start = Instant::now();
            file.write_all(&[1; 170]).unwrap();
            file.sync_data().unwrap();
            milliseconds(start.elapsed())
        })
        .collect();
    session.record(&APPEND_MEDIAN, percentile(&times, 50));
    session.record(&APPEND_P99, percentile(&times, 99));
}

fn send_over_loopback(file: &File, bytes: u64) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut receiver = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (sender, _) = listener.accept().unwrap();
    sender.set_nodelay(true).unwrap();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut position = 0;
            #[cfg(target_os = "linux")]
            while position < bytes {
                rustix::fs::sendfile(&sender, file, Some(&mut position), 1 << 20).unwrap();
            }
        });
        let mut buffer = vec![0; 1 << 20];
        let reads = std::iter::repeat_with(|| receiver.read(&mut buffer).unwrap() as u64);
        assert_eq!(reads.take_while(|&length| length > 0).sum::<u64>(), bytes);
    });
}
