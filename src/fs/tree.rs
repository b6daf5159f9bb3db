//! Whole files and whole directory trees, on any [`Fs`].

use std::io::{self, ErrorKind};
use std::path::Path;

use super::Fs;

/// Reads a whole file.
pub fn read_file(fs: &dyn Fs, path: &Path) -> io::Result<Vec<u8>> {
    let file = fs.open(path)?;
    let size = usize::try_from(file.size()?).map_err(|_| ErrorKind::FileTooLarge)?;
    let mut contents = Vec::new();
    contents.try_reserve_exact(size)?;
    contents.resize(size, 0);
    file.read_at(&mut contents, 0)?;
    Ok(contents)
}

/// Makes a directory and its missing parents, durably.
pub fn create_dir_all(fs: &dyn Fs, path: &Path) -> io::Result<()> {
    let parent = parent_of(path);
    let mut created = fs.create_dir(path);
    if has_kind(&created, ErrorKind::NotFound) && parent != path {
        create_dir_all(fs, parent)?;
        created = fs.create_dir(path);
    }
    if !has_kind(&created, ErrorKind::AlreadyExists) {
        return created.and_then(|()| fs.sync_dir(parent));
    }
    // A process that was killed may have made it and not synced it. If the parent is one that we
    // cannot read or sync, such as a read-only root, that process was not ours.
    match fs.sync_dir(parent).map_err(|error| (error.kind(), error)) {
        Ok(()) => Ok(()),
        Err((ErrorKind::PermissionDenied | ErrorKind::InvalidInput, _)) => Ok(()),
        Err((ErrorKind::ReadOnlyFilesystem, _)) => Ok(()),
        Err((_, error)) => Err(error),
    }
}

/// Removes a directory and all that it holds, durably. One that is not there counts as removed.
pub fn remove_dir_all(fs: &dyn Fs, path: &Path) -> io::Result<()> {
    let names = match fs.list(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        listed => listed?,
    };
    for name in names {
        remove_entry(fs, &path.join(name))?;
    }
    fs.remove_dir(path)?;
    fs.sync_dir(parent_of(path))
}

/// Unlinks first, so that a symbolic link is removed and never followed.
fn remove_entry(fs: &dyn Fs, path: &Path) -> io::Result<()> {
    // What unlinking a directory gives.
    let directory = match cfg!(target_os = "linux") {
        true => ErrorKind::IsADirectory,
        false => ErrorKind::PermissionDenied,
    };
    match fs.remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if [directory, ErrorKind::IsADirectory].contains(&error.kind()) => {
            remove_dir_all(fs, path)
        }
        removed => removed,
    }
}

fn parent_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if parent.as_os_str().is_empty() => Path::new("."),
        Some(parent) => parent,
        None => path,
    }
}

fn has_kind(result: &io::Result<()>, kind: ErrorKind) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == kind)
}
