//! The simulated machine: its tree, its power, its room and the faults planned for it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Weak};

use fastrand::Rng;
use parking_lot::MutexGuard;
use rustix::io::Errno;

use super::file::SimFile;
use super::node::{Directory, FileNode, Node, Shared};
use super::{Call, Fault};

pub type Rule = Box<dyn FnMut(Call, &Path) -> Option<Fault> + Send>;

pub type Hook = Arc<dyn Fn(Call, &Path) + Send + Sync>;

/// Runs the hooks, unlocked so that other threads' calls can come first, and then locks the disk.
pub fn enter<'a>(disk: &'a Shared<Disk>, call: Call, path: &Path) -> MutexGuard<'a, Disk> {
    let hooks = disk.lock().hooks.clone();
    hooks.iter().for_each(|hook| hook(call, path));
    disk.lock()
}

pub struct Disk {
    pub root: Node,
    pub rng: Rng,
    pub powered: bool,
    pub cached: bool,
    pub capacity: Option<u64>,
    pub handles: Vec<Weak<SimFile>>,
    pub locks: BTreeSet<PathBuf>,
    pub faults_by_call: BTreeMap<u64, Fault>,
    pub skipped_syncs: BTreeSet<u64>,
    pub rules: Vec<Rule>,
    pub hooks: Vec<Hook>,
    pub calls: u64,
    pub syncs: u64,
    pub bytes_written: u64,
    pub bytes_read: u64,
}

impl Disk {
    pub fn new(root: Node, rng: Rng, capacity: Option<u64>) -> Self {
        Self {
            root,
            rng,
            powered: true,
            cached: true,
            capacity,
            handles: Vec::new(),
            locks: BTreeSet::new(),
            faults_by_call: BTreeMap::new(),
            skipped_syncs: BTreeSet::new(),
            rules: Vec::new(),
            hooks: Vec::new(),
            calls: 0,
            syncs: 0,
            bytes_written: 0,
            bytes_read: 0,
        }
    }

    /// Counts a call and decides its fate. Only a write or a sync gets a fault back to act out.
    pub fn begin(&mut self, call: Call, path: &Path) -> io::Result<Option<Fault>> {
        self.check_power()?;
        let mut fault = self.rules.iter_mut().find_map(|rule| rule(call, path));
        if call.is_sync() {
            if self.skipped_syncs.remove(&self.syncs) {
                fault = Some(Fault::SkipSync);
            }
            self.syncs += 1;
        }
        if call.is_mutating() {
            fault = self.faults_by_call.remove(&self.calls).or(fault);
            self.calls += 1;
        }
        match fault {
            Some(Fault::PowerCut) => {
                self.powered = false;
                self.check_power().map(|()| None)
            }
            Some(Fault::SkipSync) => Ok(fault.filter(|_| call.is_sync())),
            Some(Fault::ShortWrite) if call == Call::Write => Ok(fault),
            Some(Fault::Io) if call == Call::SyncFile => Ok(fault),
            Some(Fault::Io | Fault::ShortWrite) => Err(Errno::IO.into()),
            Some(Fault::NoSpace) => Err(Errno::NOSPC.into()),
            Some(Fault::NoDescriptors)
                if matches!(call, Call::Open | Call::Create | Call::List | Call::SyncDir) =>
            {
                Err(Errno::MFILE.into())
            }
            Some(Fault::NoDescriptors) | None => Ok(None),
        }
    }

    pub fn check_power(&self) -> io::Result<()> {
        match self.powered {
            true => Ok(()),
            false => Err(io::Error::other("the simulated machine is off")),
        }
    }

    /// Relative paths start at the root.
    pub fn find(&self, path: &Path) -> io::Result<Node> {
        let mut node = self.root.clone();
        for component in path.components() {
            if let Component::Normal(name) = component {
                let directory = node.directory()?;
                let child = directory
                    .lock()
                    .current
                    .get(&*name.to_string_lossy())
                    .cloned();
                node = child.ok_or(ErrorKind::NotFound)?;
            }
        }
        Ok(node)
    }

    /// The directory that holds `path`, and its name there.
    pub fn find_parent(&self, path: &Path) -> io::Result<(Shared<Directory>, String)> {
        // Only the root has no name, and it always exists.
        let (parent, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(ErrorKind::AlreadyExists)?;
        Ok((
            self.find(parent)?.directory()?,
            name.to_string_lossy().into_owned(),
        ))
    }

    /// Every file that takes room: those with a name, then those that are only open.
    pub fn files(&self) -> Vec<Shared<FileNode>> {
        let mut files = Vec::new();
        self.root.collect_files(&mut files);
        let handles = self.handles.iter().filter_map(Weak::upgrade);
        files.extend(handles.map(|handle| handle.node.clone()));
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(Arc::as_ptr(file)));
        files
    }

    pub fn used_bytes(&self) -> u64 {
        let size = |file: &Shared<FileNode>| file.lock().current.len() as u64;
        self.files().iter().map(size).sum()
    }
}
