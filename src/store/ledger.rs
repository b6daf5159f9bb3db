//! What `lastword import` has copied into a data directory. Only an import writes this file.

use std::collections::BTreeMap;
use std::path::Path;

use uuid::Uuid;

use super::directory::unusable;
use crate::format::{Mirror, import as stored, mirror};
use crate::fs::Fs;
use crate::log::{AtPath, StorageError, files};

const LEDGER_NAME: &str = "lastword.import";

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// That of the source.
    pub cluster_id: String,
    pub topics: BTreeMap<String, ImportedTopic>,
    /// The groups that have offsets from the source.
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ImportedTopic {
    pub source_id: Uuid,
    /// That of the copy, once it has been whole.
    pub id: Option<Uuid>,
    /// The last run that touched it has compared it with the source, and copied its groups.
    pub is_whole: bool,
    /// Where each partition ended when it was last whole.
    pub ends: Vec<i64>,
    /// The partitions in which a transaction was open then.
    pub in_transaction: Vec<i32>,
    /// When the run began that last made it whole, or else its first run.
    pub since_ms: i64,
}

mirror!(struct Ledger = stored::Ledger { cluster_id, topics, groups });
mirror!(struct ImportedTopic = stored::Topic { source_id, id, is_whole, ends, in_transaction, since_ms });

impl Ledger {
    /// `None` if nothing was imported. A directory that cannot be listed fails when it is opened.
    pub fn read(fs: &dyn Fs, dir: &Path) -> Result<Option<Self>, StorageError> {
        let is_there = (fs.list(dir).iter().flatten()).any(|name| name == LEDGER_NAME);
        let decode = |bytes: &[u8]| stored::FILE.decode::<stored::Ledger>(bytes).map(Self::thaw);
        (is_there.then(|| files::read(fs, &dir.join(LEDGER_NAME), decode))).transpose()
    }

    pub fn write(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        let frozen: stored::Ledger = self.freeze();
        files::replace(fs, &dir.join(LEDGER_NAME), &stored::FILE.encode(&frozen))?;
        fs.sync_dir(dir).at(dir)
    }

    /// Half a topic would bring deleted keys back, and send its groups to the wrong place.
    pub fn check_whole(&self, dir: &Path) -> Result<(), StorageError> {
        (self.unfinished()).map_or(Ok(()), |reason| Err(unusable(dir, reason)))
    }

    /// Why no broker may start, if that is so.
    pub fn unfinished(&self) -> Option<String> {
        let mut unfinished = self.topics.iter().filter(|(_, topic)| !topic.is_whole);
        let (first, _) = unfinished.next()?;
        let others = match unfinished.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        Some(format!(
            "the import of the topic {first}{others} is unfinished: run `lastword import` again"
        ))
    }
}
