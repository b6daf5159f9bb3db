//! An open file of the simulator.

use std::fmt;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;

use parking_lot::MutexGuard;
use rustix::io::Errno;

use super::disk::{Disk, enter};
use super::node::{FileChange, FileNode, Shared, is_atomic};
use super::{Call, Fault};
use crate::fs::File;

/// The disk's lock is always taken before the node's.
pub struct SimFile {
    pub disk: Shared<Disk>,
    pub node: Shared<FileNode>,
}

impl fmt::Debug for SimFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "SimFile({})", self.node.lock().path.display())
    }
}

impl SimFile {
    fn enter(&self, call: Call) -> MutexGuard<'_, Disk> {
        let path = self.node.lock().path.clone();
        enter(&self.disk, call, &path)
    }

    fn read(
        &self,
        mut disk: MutexGuard<'_, Disk>,
        buffer: &mut [u8],
        position: u64,
    ) -> io::Result<()> {
        let node = self.node.lock();
        disk.begin(Call::Read, &node.path)?;
        if !buffer.is_empty() {
            let rest = node.current.get(position as usize..);
            let wanted = rest.and_then(|rest| rest.get(..buffer.len()));
            buffer.copy_from_slice(wanted.ok_or(ErrorKind::UnexpectedEof)?);
        }
        disk.bytes_read += buffer.len() as u64;
        Ok(())
    }
}

impl File for SimFile {
    fn size(&self) -> io::Result<u64> {
        self.disk.lock().check_power()?;
        Ok(self.node.lock().current.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.read(self.enter(Call::Read), buffer, position)
    }

    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        if !self.disk.lock().cached {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.read(self.disk.lock(), buffer, position)
    }

    fn write_at(&self, parts: &[&[u8]], position: u64) -> io::Result<()> {
        let mut disk = self.enter(Call::Write);
        let room = disk
            .capacity
            .map(|all| all.saturating_sub(disk.used_bytes()));
        let mut node = self.node.lock();
        let mut bytes = parts.concat();
        let mut result = Ok(());
        if disk.begin(Call::Write, &node.path)? == Some(Fault::ShortWrite) {
            let is_atomic = is_atomic(position as usize, bytes.len(), node.current.len());
            bytes.truncate(
                disk.rng
                    .usize(..if is_atomic { 1 } else { bytes.len().max(1) }),
            );
            result = Err(Errno::IO.into());
        }
        if let Some(room) = room {
            let fits = (node.current.len() as u64 + room).saturating_sub(position);
            if fits < bytes.len() as u64 {
                bytes.truncate(fits as usize);
                result = Err(Errno::NOSPC.into());
            }
        }
        disk.bytes_written += bytes.len() as u64;
        let position = position as usize;
        node.change(FileChange::Write { position, bytes });
        result
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut disk = self.enter(Call::Truncate);
        let mut node = self.node.lock();
        disk.begin(Call::Truncate, &node.path)?;
        node.change(FileChange::Truncate(size as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut disk = self.enter(Call::SyncFile);
        let mut node = self.node.lock();
        match disk.begin(Call::SyncFile, &node.path)? {
            None => node.sync(),
            Some(Fault::SkipSync) => {}
            Some(_) => {
                node.forget_unsynced();
                return Err(Errno::IO.into());
            }
        }
        Ok(())
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
