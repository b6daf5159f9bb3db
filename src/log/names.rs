//! Every file name in a partition's directory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{AtPath, StorageError};
use crate::format::{mirror, segment as stored};
use crate::fs::Fs;

pub const MANIFEST: &str = "manifest";
pub const SEGMENT_EXTENSION: &str = "log";
pub const INDEX_EXTENSION: &str = "idx";
pub const FILTER_EXTENSION: &str = "keys";
/// Bytes that a repair or a recovery set aside. Only a person removes them.
pub const DAMAGED_EXTENSION: &str = "damaged";
/// A segment and the files that are derived from it.
pub const SEGMENT_EXTENSIONS: [&str; 3] = [SEGMENT_EXTENSION, INDEX_EXTENSION, FILTER_EXTENSION];

/// Names a segment. Appends write generation 0, and each rewrite takes a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SegmentId {
    pub base_offset: i64,
    pub generation: u64,
}

mirror!(struct SegmentId = stored::SegmentId { base_offset, generation });

impl SegmentId {
    /// The segment that appends start at `base_offset`.
    pub fn appended(base_offset: i64) -> Self {
        Self {
            base_offset,
            generation: 0,
        }
    }

    pub fn file_name(self, extension: &str) -> String {
        format!("{:020}.{}.{extension}", self.base_offset, self.generation)
    }

    /// The file of its batches, in a log's directory.
    pub fn path_in(self, dir: &Path) -> PathBuf {
        dir.join(self.file_name(SEGMENT_EXTENSION))
    }

    /// The segment whose batches a file holds.
    fn of_segment_file(name: &str) -> Option<Self> {
        Self::parse(name).and_then(|(id, extension)| (extension == SEGMENT_EXTENSION).then_some(id))
    }

    /// The segment that a file belongs to, and the file's extension.
    pub fn parse(name: &str) -> Option<(Self, &str)> {
        let (base_offset, rest) = name.split_once('.')?;
        let (generation, extension) = rest.split_once('.')?;
        let id = Self {
            base_offset: base_offset.parse().ok()?,
            generation: generation.parse().ok()?,
        };
        (SEGMENT_EXTENSIONS.contains(&extension) && id.file_name(extension) == name)
            .then_some((id, extension))
    }
}

/// A log is known by the name of its directory.
pub fn of_log(dir: &Path) -> Arc<str> {
    dir.file_name().unwrap_or_default().to_string_lossy().into()
}

/// The segments among a directory's names, in order, whether or not the manifest lists them.
pub fn segment_ids(names: &[String]) -> BTreeSet<SegmentId> {
    names
        .iter()
        .filter_map(|name| SegmentId::of_segment_file(name))
        .collect()
}

pub fn is_set_aside(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, extension)| extension == DAMAGED_EXTENSION)
}

/// The files that are set aside in a log's directory, if there is one.
pub fn damaged_files(fs: &dyn Fs, dir: &Path) -> Result<Vec<PathBuf>, StorageError> {
    let names = match fs.list(dir).at(dir) {
        Err(error) if error.is_not_found() => Vec::new(),
        names => names?,
    };
    let set_aside = names.iter().filter(|name| is_set_aside(name));
    Ok(set_aside.map(|name| dir.join(name)).collect())
}
