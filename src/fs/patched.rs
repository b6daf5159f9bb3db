//! A read-only view of a file system, as it would be after some writes.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{File, Fs, Space};

/// For each file, bytes and the position at which they belong.
pub type Patches = BTreeMap<PathBuf, Vec<(u64, Vec<u8>)>>;

#[derive(Debug)]
pub struct PatchedFs {
    pub fs: Arc<dyn Fs>,
    pub patches: Patches,
}

#[derive(Debug)]
struct PatchedFile {
    file: Arc<dyn File>,
    patches: Vec<(u64, Vec<u8>)>,
}

fn refused<T>() -> io::Result<T> {
    Err(ErrorKind::ReadOnlyFilesystem.into())
}

impl Fs for PatchedFs {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(PatchedFile {
            file: self.fs.open(path)?,
            patches: self.patches.get(path).cloned().unwrap_or_default(),
        }))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.fs.list(path)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        self.fs.space(path)
    }

    fn create(&self, _: &Path) -> io::Result<Arc<dyn File>> {
        refused()
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        refused()
    }

    fn remove_file(&self, _: &Path) -> io::Result<()> {
        refused()
    }

    fn create_dir(&self, _: &Path) -> io::Result<()> {
        refused()
    }

    fn remove_dir(&self, _: &Path) -> io::Result<()> {
        refused()
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        refused()
    }

    fn lock(&self, _: &Path) -> io::Result<Box<dyn Debug + Send + Sync>> {
        refused()
    }
}

impl File for PatchedFile {
    fn size(&self) -> io::Result<u64> {
        let ends = (self.patches.iter()).map(|(start, bytes)| start + bytes.len() as u64);
        Ok(ends.fold(self.file.size()?, u64::max))
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let end = position + buffer.len() as u64;
        if end > self.size()? {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let stored = self.file.size()?.clamp(position, end) - position;
        let (stored, hole) = buffer.split_at_mut(stored as usize);
        self.file.read_at(stored, position)?;
        hole.fill(0);
        for (start, bytes) in &self.patches {
            let (from, to) = (position.max(*start), end.min(start + bytes.len() as u64));
            if from < to {
                buffer[(from - position) as usize..(to - position) as usize]
                    .copy_from_slice(&bytes[(from - start) as usize..(to - start) as usize]);
            }
        }
        Ok(())
    }

    fn read_cached_at(&self, _: &mut [u8], _: u64) -> io::Result<()> {
        Err(ErrorKind::WouldBlock.into())
    }

    fn write_at(&self, _: &[&[u8]], _: u64) -> io::Result<()> {
        refused()
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        refused()
    }

    fn sync(&self) -> io::Result<()> {
        refused()
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
