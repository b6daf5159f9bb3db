//! What a broker has put on the disk.

use std::fs;
use std::path::{Path, PathBuf};

/// Every file below a directory, which must be readable throughout.
pub fn files_below(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let expand = |path: PathBuf| match path.is_dir() {
        true => files_below(&path),
        false => vec![path],
    };
    paths.flat_map(expand).collect()
}
