//! What the disk and the kernel allow: a broker's job done on a plain file, with no broker.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{iter, thread};

use tempfile::TempDir;

use crate::figures::{Row, milliseconds};
use crate::{machine, text};

pub const SYNCED_WRITE: Row = Row::rate("Sequential write, with a second thread syncing", "MB/s");
pub const CACHED_WRITE: Row = Row::rate("Sequential write into the page cache", "MB/s");
pub const SENDFILE: Row = Row::rate("sendfile over loopback", "MB/s");
pub const COLD_READ: Row = Row::rate("Sequential read from the disk", "MB/s");
pub const OVERWRITE_MEDIAN: Row = Row::cost("One small overwrite and sync, median", "ms");
pub const OVERWRITE_P99: Row = Row::cost("One small overwrite and sync, p99", "ms");

pub const ROWS: &[Row] = &[
    SYNCED_WRITE,
    CACHED_WRITE,
    SENDFILE,
    COLD_READ,
    OVERWRITE_MEDIAN,
    OVERWRITE_P99,
];

const BLOCK_BYTES: usize = 1 << 20;

/// Dropping it removes it. Each method that does a job returns how long the job took.
pub struct PlainFile {
    file: File,
    directory: TempDir,
}

impl PlainFile {
    pub fn create(parent: &Path) -> PlainFile {
        let directory = TempDir::new_in(parent).unwrap();
        let file = File::create_new(directory.path().join("file")).unwrap();
        // This doubles the read-ahead.
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::Sequential).unwrap();
        PlainFile { file, directory }
    }

    pub fn append(&self, bytes: u64) -> Duration {
        let block = text::value(0, BLOCK_BYTES).as_bytes();
        timed(|| {
            for length in blocks(bytes) {
                (&self.file).write_all(&block[..length]).unwrap();
            }
        })
    }

    /// The writer never waits for a sync, and the time ends when all is on the disk.
    pub fn append_synced(&self, bytes: u64) -> Duration {
        timed(|| {
            thread::scope(|scope| {
                let writer = scope.spawn(|| self.append(bytes));
                while !writer.is_finished() {
                    self.file.sync_data().unwrap();
                }
            });
            self.file.sync_data().unwrap();
        })
    }

    /// Drops the file from the page cache, and goes back to its start.
    pub fn evict(&self) {
        machine::evict(self.directory.path());
        (&self.file).rewind().unwrap();
    }

    /// Reads the next `bytes`.
    pub fn read(&self, bytes: u64) -> Duration {
        let mut buffer = vec![0; BLOCK_BYTES];
        timed(|| {
            for length in blocks(bytes) {
                (&self.file).read_exact(&mut buffer[..length]).unwrap();
            }
        })
    }

    /// Sends the whole file to a thread that reads it.
    pub fn send_over_loopback(&self) -> Duration {
        let bytes = self.file.metadata().unwrap().len();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut receiver = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (sender, _) = listener.accept().unwrap();
        sender.set_nodelay(true).unwrap();
        let send = move || {
            let mut position = 0;
            #[cfg(target_os = "linux")]
            while position < bytes {
                rustix::fs::sendfile(&sender, &self.file, Some(&mut position), BLOCK_BYTES)
                    .unwrap();
            }
        };
        let mut buffer = vec![0; BLOCK_BYTES];
        thread::scope(|scope| {
            scope.spawn(send);
            let reads = iter::repeat_with(|| receiver.read(&mut buffer).unwrap() as u64);
            timed(|| assert_eq!(reads.take_while(|&length| length > 0).sum::<u64>(), bytes))
        })
    }

    /// Writes and syncs `record` again and again, after a `pause` each, and gives the times in
    /// milliseconds. The blocks are written beforehand, so no sync has to record a new length.
    pub fn overwrite_synced(&self, record: &[u8], count: usize, pause: Duration) -> Vec<f64> {
        // By the page, because a large write gets a large folio, which is slower to sync.
        const PAGE: [u8; 4096] = [0; _];
        let mut file = &self.file;
        for _ in 0..(record.len() * count).div_ceil(PAGE.len()) {
            file.write_all(&PAGE).unwrap();
        }
        file.sync_all().unwrap();
        file.rewind().unwrap();
        let times = (0..count).map(|_| {
            thread::sleep(pause);
            milliseconds(timed(|| {
                file.write_all(record).unwrap();
                file.sync_data().unwrap();
            }))
        });
        times.collect()
    }
}

/// The lengths of the blocks that make up `bytes`.
fn blocks(bytes: u64) -> impl Iterator<Item = usize> {
    let starts = (0..bytes as usize).step_by(BLOCK_BYTES);
    starts.map(move |start| BLOCK_BYTES.min(bytes as usize - start))
}

fn timed(job: impl FnOnce()) -> Duration {
    let start = Instant::now();
    job();
    start.elapsed()
}
