//! A seeded file system in memory that can lose power and fail.
//!
//! It promises as little as POSIX does. After a power cut each unsynced write is lost, torn or
//! kept, and each unsynced change to a directory is lost or kept, whatever became of the others.
//! A rename happens whole or not at all, and so does an overwrite within one sector. Syncing a file does not sync its name.
//!
//! To try every crash of a scenario, run it once and read [`SimFs::calls`]; then for each number
//! below that, run it again after [`SimFs::cut_power_at`] and recover from [`SimFs::power_cut`].

mod disk;
mod file;
mod node;
#[cfg(test)]
mod stall;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use self::disk::{Disk, enter};
use self::file::SimFile;
use self::node::{Directory, FileChange, FileNode, NameChange, Node, Shared};
#[cfg(test)]
pub use self::stall::Stall;
use super::{File, Fs, Space};

/// What [`Fs::space`] reports until a capacity is set.
const ROOMY_BYTES: u64 = 1 << 40;

/// The kinds of call that a fault can be aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Call {
    Open,
    Read,
    List,
    Create,
    Write,
    Truncate,
    Rename,
    RemoveFile,
    CreateDir,
    RemoveDir,
    SyncFile,
    SyncDir,
}

impl Call {
    pub fn is_sync(self) -> bool {
        matches!(self, Self::SyncFile | Self::SyncDir)
    }

    pub fn is_mutating(self) -> bool {
        !matches!(self, Self::Open | Self::Read | Self::List)
    }
}

/// What can happen to a call in place of its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// EIO. A file whose sync fails so never gets its unsynced writes to the disk.
    Io,
    /// ENOSPC.
    NoSpace,
    /// EMFILE, for a call that opens something. Other calls are not affected.
    NoDescriptors,
    /// EIO, after a write has stored some of its bytes.
    ShortWrite,
    /// A sync reports success and does nothing. Other calls are not affected.
    SkipSync,
    /// This call and all later ones fail.
    PowerCut,
}

/// The simulator. Clones share one disk. Only the root directory exists at first.
#[derive(Clone)]
pub struct SimFs(Shared<Disk>);

impl SimFs {
    pub fn new(seed: u64) -> Self {
        Self::boot(
            Directory::create(BTreeMap::new()),
            Rng::with_seed(seed),
            None,
        )
    }

    fn boot(root: Node, rng: Rng, capacity: Option<u64>) -> Self {
        Self(Arc::new(Mutex::new(Disk::new(root, rng, capacity))))
    }

    /// Turns this machine off, and returns a disk that it could have left, with no faults planned
    /// and its counters at zero. Each further call draws another such disk.
    pub fn power_cut(&self) -> Self {
        let disk = &mut *self.0.lock();
        disk.powered = false;
        let root = disk.root.after_power_cut("/".into(), &mut disk.rng);
        Self::boot(root, disk.rng.fork(), disk.capacity)
    }

    /// Like `kill -9`: this handle stops working, and the one returned sees every write, though
    /// those that were not synced are still not durable.
    pub fn kill(&self) -> Self {
        let mut disk = self.0.lock();
        disk.powered = false;
        Self::boot(disk.root.clone(), disk.rng.fork(), disk.capacity)
    }

    pub fn is_powered(&self) -> bool {
        self.0.lock().powered
    }

    /// How many mutating calls there have been, syncs included. It is also the next one's number.
    pub fn calls(&self) -> u64 {
        self.0.lock().calls
    }

    /// How many files and directories have been synced. It is also the next sync's number.
    pub fn syncs(&self) -> u64 {
        self.0.lock().syncs
    }

    pub fn bytes_written(&self) -> u64 {
        self.0.lock().bytes_written
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.lock().bytes_read
    }

    /// Cuts the power just before the mutating call with this number.
    pub fn cut_power_at(&self, call: u64) {
        self.fail_at(call, Fault::PowerCut);
    }

    /// Plans a fault for the mutating call with this number.
    pub fn fail_at(&self, call: u64, fault: Fault) {
        self.0.lock().faults_by_call.insert(call, fault);
    }

    /// Asks `rule` about every call from now on. It must not call the simulator. The path of a
    /// rename is its target.
    pub fn fail_when(&self, rule: impl FnMut(Call, &Path) -> Option<Fault> + Send + 'static) {
        self.0.lock().rules.push(Box::new(rule));
    }

    /// Runs `hook` before every call that may wait for the disk. It may block, and use the simulator.
    pub fn before_each(&self, hook: impl Fn(Call, &Path) + Send + Sync + 'static) {
        self.0.lock().hooks.push(Arc::new(hook));
    }

    /// Makes the sync with this number do nothing.
    pub fn skip_sync(&self, sync: u64) {
        self.0.lock().skipped_syncs.insert(sync);
    }

    /// Makes every sync that matches do nothing.
    pub fn skip_syncs(&self, mut matches: impl FnMut(Call, &Path) -> bool + Send + 'static) {
        self.fail_when(move |call, path| {
            (call.is_sync() && matches(call, path)).then_some(Fault::SkipSync)
        });
    }

    /// Forgets all planned faults and rules.
    pub fn heal(&self) {
        let mut disk = self.0.lock();
        disk.faults_by_call.clear();
        disk.skipped_syncs.clear();
        disk.rules.clear();
    }

    /// Limits the bytes that all files together may hold. A write stores what fits, then fails.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.0.lock().capacity = bytes;
    }

    pub fn used_bytes(&self) -> u64 {
        self.0.lock().used_bytes()
    }

    /// With `false`, every `read_cached_at` would block.
    pub fn set_cached(&self, cached: bool) {
        self.0.lock().cached = cached;
    }

    /// Every file and its bytes. One that is unlinked but still open comes under its last name.
    pub fn contents(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let copy = |file: &Shared<FileNode>| {
            let file = file.lock();
            (file.path.clone(), file.current.clone())
        };
        self.0.lock().files().iter().map(copy).collect()
    }

    fn handle(&self, disk: &mut Disk, node: Shared<FileNode>) -> Arc<dyn File> {
        let file = Arc::new(SimFile {
            disk: self.0.clone(),
            node,
        });
        disk.handles.retain(|handle| handle.strong_count() > 0);
        disk.handles.push(Arc::downgrade(&file));
        file
    }
}

impl Debug for SimFs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("SimFs")
    }
}

fn link(disk: &Disk, path: &Path, node: Node) -> io::Result<Node> {
    let (parent, name) = disk.find_parent(path)?;
    parent.lock().change(NameChange {
        node: node.clone(),
        from: None,
        to: Some(name),
    });
    Ok(node)
}

fn unlink(disk: &Disk, path: &Path, node: Node) -> io::Result<()> {
    let (parent, name) = disk.find_parent(path)?;
    parent.lock().change(NameChange {
        node,
        from: Some(name),
        to: None,
    });
    Ok(())
}

fn find_or_create_file(disk: &Disk, path: &Path) -> io::Result<Shared<FileNode>> {
    let create = |_| link(disk, path, FileNode::create(path.to_owned(), Vec::new()));
    disk.find(path).or_else(create)?.file()
}

impl Fs for SimFs {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let mut disk = enter(&self.0, Call::Create, path);
        disk.begin(Call::Create, path)?;
        let file = find_or_create_file(&disk, path)?;
        file.lock().change(FileChange::Truncate(0));
        Ok(self.handle(&mut disk, file))
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let mut disk = enter(&self.0, Call::Open, path);
        disk.begin(Call::Open, path)?;
        let file = disk.find(path)?.file()?;
        Ok(self.handle(&mut disk, file))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        assert_eq!(
            from.parent(),
            to.parent(),
            "a rename stays in one directory"
        );
        let mut disk = enter(&self.0, Call::Rename, to);
        disk.begin(Call::Rename, to)?;
        let node = disk.find(from)?;
        if let Node::File(file) = &node {
            file.lock().path = to.to_owned();
        }
        let (parent, from) = disk.find_parent(from)?;
        let (_, to) = disk.find_parent(to)?;
        parent.lock().change(NameChange {
            node,
            from: Some(from),
            to: Some(to),
        });
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let mut disk = enter(&self.0, Call::RemoveFile, path);
        disk.begin(Call::RemoveFile, path)?;
        unlink(&disk, path, Node::File(disk.find(path)?.file()?))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut disk = enter(&self.0, Call::CreateDir, path);
        disk.begin(Call::CreateDir, path)?;
        if disk.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        link(&disk, path, Directory::create(BTreeMap::new())).map(drop)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let mut disk = enter(&self.0, Call::RemoveDir, path);
        disk.begin(Call::RemoveDir, path)?;
        let directory = disk.find(path)?.directory()?;
        if !directory.lock().current.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        unlink(&disk, path, Node::Directory(directory))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let mut disk = enter(&self.0, Call::List, path);
        disk.begin(Call::List, path)?;
        Ok(disk
            .find(path)?
            .directory()?
            .lock()
            .current
            .keys()
            .cloned()
            .collect())
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        let mut disk = enter(&self.0, Call::SyncDir, path);
        let fault = disk.begin(Call::SyncDir, path)?;
        let directory = disk.find(path)?.directory()?;
        if fault.is_none() {
            directory.lock().sync();
        }
        Ok(())
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Debug + Send + Sync>> {
        let mut disk = enter(&self.0, Call::Open, path);
        disk.begin(Call::Open, path)?;
        find_or_create_file(&disk, path)?;
        if !disk.locks.insert(path.to_owned()) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(Lock {
            fs: self.clone(),
            path: path.to_owned(),
        }))
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let disk = enter(&self.0, Call::List, path);
        disk.check_power()?;
        let total_bytes = disk.capacity.unwrap_or(ROOMY_BYTES);
        Ok(Space {
            total_bytes,
            available_bytes: total_bytes.saturating_sub(disk.used_bytes()),
            available_inodes: None,
        })
    }
}

#[derive(Debug)]
struct Lock {
    fs: SimFs,
    path: PathBuf,
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.fs.0.lock().locks.remove(&self.path);
    }
}
