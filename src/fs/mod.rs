//! The file-system seam: the real one, and a simulator for tests.
//!
//! A write is durable only after [`File::sync`]. A new, renamed or removed name is durable only
//! after [`Fs::sync_dir`] on its directory.

mod patched;
mod real;
#[cfg(any(test, fuzzing))]
#[cfg_attr(fuzzing, allow(dead_code, reason = "fuzzing cuts no power"))]
pub mod sim;
#[cfg(test)]
mod tests;
mod tree;

pub use patched::{PatchedFs, Patches};
pub use real::RealFs;
pub use tree::{create_dir_all, read_file, remove_dir_all};

use std::fmt::Debug;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

/// The directory operations that the broker uses.
pub trait Fs: Debug + Send + Sync {
    /// Opens an empty file for reading and writing, private to this user. An old one is emptied.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Opens an existing file for reading and writing.
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// Replaces `to` atomically. Both names are in one directory.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Unlinks a file. Open handles keep working.
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    /// Makes one directory, private to this user. Fails with `AlreadyExists` if it is there.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// Removes an empty directory.
    fn remove_dir(&self, path: &Path) -> io::Result<()>;
    /// The names in a directory, sorted.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;
    /// Makes the directory's names durable.
    fn sync_dir(&self, path: &Path) -> io::Result<()>;
    /// Locks the file, making it if need be, until the result is dropped. Fails with `WouldBlock`
    /// if it is held, by this process too.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Debug + Send + Sync>>;
    /// The size and the free room of the file system that holds `path`.
    fn space(&self, path: &Path) -> io::Result<Space>;
}

/// An open file. Every call names its position, so one handle serves many threads.
pub trait File: Debug + Send + Sync {
    /// The length in bytes.
    fn size(&self) -> io::Result<u64>;
    /// Fills `buffer`, or fails with `UnexpectedEof`.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;
    /// Like `read_at`, but fails with `WouldBlock` rather than wait for the disk. Where the
    /// system cannot tell, it always fails so: fall back to `read_at`, never retry.
    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;
    /// Writes all the parts, one after another. After an error some of the bytes may be there.
    fn write_at(&self, parts: &[&[u8]], position: u64) -> io::Result<()>;
    /// Cuts the file to `size` bytes.
    fn truncate(&self, size: u64) -> io::Result<()>;
    /// Makes the contents and the length durable.
    fn sync(&self) -> io::Result<()>;
    /// The descriptor for `sendfile`, if this is a real file.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
}

/// Room on a file system.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub total_bytes: u64,
    pub available_bytes: u64,
    /// `None` if the number of files has no limit.
    pub available_inodes: Option<u64>,
}
