//! Simulated files and directories. Each has what a reader sees now, what is safely on the disk,
//! and the changes that lie between the two.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

pub type Shared<T> = Arc<Mutex<T>>;

#[derive(Clone)]
pub enum Node {
    File(Shared<FileNode>),
    Directory(Shared<Directory>),
}

impl Node {
    pub fn file(self) -> io::Result<Shared<FileNode>> {
        match self {
            Self::File(file) => Ok(file),
            Self::Directory(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub fn directory(self) -> io::Result<Shared<Directory>> {
        match self {
            Self::File(_) => Err(ErrorKind::NotADirectory.into()),
            Self::Directory(directory) => Ok(directory),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) => Arc::ptr_eq(one, other),
            (Self::Directory(one), Self::Directory(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    /// One of the states in which a power cut could leave this node, found again at `path`.
    pub fn after_power_cut(&self, path: PathBuf, rng: &mut Rng) -> Self {
        match self {
            Self::File(file) => FileNode::create(path, file.lock().surviving_contents(rng)),
            Self::Directory(directory) => {
                let mut entries = directory.lock().surviving_entries(rng);
                for (name, node) in &mut entries {
                    *node = node.after_power_cut(path.join(name), rng);
                }
                Directory::create(entries)
            }
        }
    }

    /// Adds every file that can be reached from here by name.
    pub fn collect_files(&self, files: &mut Vec<Shared<FileNode>>) {
        match self {
            Self::File(file) => files.push(file.clone()),
            Self::Directory(directory) => {
                for node in directory.lock().current.values() {
                    node.collect_files(files);
                }
            }
        }
    }
}

pub struct FileNode {
    /// The name that it has, or last had.
    pub path: PathBuf,
    pub current: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<FileChange>,
}

#[derive(Clone)]
pub enum FileChange {
    Write { position: usize, bytes: Vec<u8> },
    Truncate(usize),
}

/// Whether a write only overwrites bytes within one sector, so that it cannot be torn.
pub fn is_atomic(position: usize, len: usize, file_len: usize) -> bool {
    position + len <= file_len && position % 512 + len <= 512
}

impl FileChange {
    fn apply(&self, contents: &mut Vec<u8>) {
        match self {
            Self::Truncate(size) => contents.resize(*size, 0),
            Self::Write { bytes, .. } if bytes.is_empty() => {}
            Self::Write { position, bytes } => {
                contents.resize(contents.len().max(*position), 0);
                let overlap = bytes.len().min(contents.len() - position);
                contents[*position..][..overlap].copy_from_slice(&bytes[..overlap]);
                contents.extend_from_slice(&bytes[overlap..]);
            }
        }
    }

    /// Applies the start or the end of a write. The file's length may have got there regardless.
    fn apply_torn(&self, contents: &mut Vec<u8>, rng: &mut Rng) {
        let Self::Write { position, bytes } = self else {
            return;
        };
        if is_atomic(*position, bytes.len(), contents.len()) {
            return;
        }
        if rng.bool() {
            contents.resize(contents.len().max(position + bytes.len()), 0);
        }
        let cut = rng.usize(..=bytes.len());
        let (position, bytes) = match rng.u8(..4) {
            0 => (position + cut, bytes[cut..].to_vec()),
            _ => (*position, bytes[..cut].to_vec()),
        };
        Self::Write { position, bytes }.apply(contents);
    }
}

impl FileNode {
    pub fn create(path: PathBuf, contents: Vec<u8>) -> Node {
        Node::File(Arc::new(Mutex::new(Self {
            path,
            current: contents.clone(),
            durable: contents,
            unsynced: Vec::new(),
        })))
    }

    pub fn change(&mut self, change: FileChange) {
        change.apply(&mut self.current);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            change.apply(&mut self.durable);
        }
    }

    /// What Linux does when a sync fails: the pages stay readable, and no later sync writes them.
    pub fn forget_unsynced(&mut self) {
        self.unsynced.clear();
    }

    fn surviving_contents(&self, rng: &mut Rng) -> Vec<u8> {
        let mut contents = self.durable.clone();
        let kept_in_order = match rng.u8(..4) {
            0 => return contents,
            1 => self.unsynced.len(),
            _ => rng.usize(..=self.unsynced.len()),
        };
        let (kept, doubtful) = self.unsynced.split_at(kept_in_order);
        kept.iter().for_each(|change| change.apply(&mut contents));
        for change in doubtful {
            match rng.u8(..3) {
                0 => change.apply(&mut contents),
                1 => change.apply_torn(&mut contents, rng),
                _ => {}
            }
        }
        contents
    }
}

pub struct Directory {
    pub current: BTreeMap<String, Node>,
    durable: BTreeMap<String, Node>,
    unsynced: Vec<NameChange>,
}

/// A node loses one name, gains one, or does both at once.
pub struct NameChange {
    pub node: Node,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl NameChange {
    fn apply(&self, entries: &mut BTreeMap<String, Node>) {
        if let Some(from) = &self.from
            && entries.get(from).is_some_and(|node| node.is(&self.node))
        {
            entries.remove(from);
        }
        if let Some(to) = &self.to {
            entries.insert(to.clone(), self.node.clone());
        }
    }
}

impl Directory {
    pub fn create(entries: BTreeMap<String, Node>) -> Node {
        Node::Directory(Arc::new(Mutex::new(Self {
            current: entries.clone(),
            durable: entries,
            unsynced: Vec::new(),
        })))
    }

    pub fn change(&mut self, change: NameChange) {
        change.apply(&mut self.current);
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            change.apply(&mut self.durable);
        }
    }

    fn surviving_entries(&self, rng: &mut Rng) -> BTreeMap<String, Node> {
        let mut entries = self.durable.clone();
        for change in self.unsynced.iter().filter(|_| rng.bool()) {
            change.apply(&mut entries);
        }
        entries
    }
}
