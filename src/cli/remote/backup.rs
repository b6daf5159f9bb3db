//! `backup`: the broker writes the copy, and it may not see the file system that the user does.

use std::io::ErrorKind;
use std::path::Path;

use super::client::{Client, ClientError};
use crate::inspect::report::{Backup, BackupRequest};
use crate::store::IDENTITY_NAME;

/// Succeeds only if the copy is where the user said. A `remote` path cannot be checked from here.
pub fn make(client: &Client, directory: &Path, remote: bool) -> Result<Backup, ClientError> {
    let unusable = |why: &str| ClientError::Failed(format!("{}: {why}", directory.display()));
    let text = directory
        .to_str()
        .ok_or_else(|| unusable("the path must be UTF-8"))?;
    if names_another_place(text) {
        return Err(unusable(
            "a backup goes to a directory on the broker's machine, not to a URL, another host or an \
             unexpanded ~. Copy it on from there. For a directory of this name, begin with ./",
        ));
    }
    if remote && directory.is_relative() {
        return Err(unusable("a path on another machine must be absolute"));
    }
    // The broker has its own working directory.
    let absolute = std::path::absolute(directory).map_err(|error| unusable(&error.to_string()))?;
    let look = || {
        absolute
            .join(IDENTITY_NAME)
            .metadata()
            .map_err(|error| error.kind())
    };
    let before = look();
    if before.as_ref().err() == Some(&ErrorKind::PermissionDenied) && !remote {
        return Err(unusable(
            "you may not look there, so the copy could not be checked. Run this as the broker's \
             user, or pass --remote to take the broker's word for it",
        ));
    }
    let request = BackupRequest {
        directory: absolute.to_string_lossy().into_owned(),
    };
    let backup = client.post("/api/backup", &request)?;
    // The copy is private to the broker's user, so another user sees only that it is there.
    let is_here = before.is_err() && matches!(look(), Ok(_) | Err(ErrorKind::PermissionDenied));
    if is_here || remote {
        return Ok(backup);
    }
    Err(unusable(
        "the copy is NOT here. The broker wrote it under that path, but has its own view of the \
         file system, as in a container or under systemd's PrivateTmp, and the copy may vanish \
         with it. Choose a directory that both see, or pass --remote if you meant the broker's own",
    ))
}

/// `s3://bucket/x`, `host:/backups` or `~/backups`, but not `backup-12:30`.
fn names_another_place(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or_default();
    let is_remote = |(host, rest): (&str, &str)| {
        !host.is_empty() && !rest.starts_with(|letter: char| letter.is_ascii_digit())
    };
    first.starts_with('~') || first.split_once(':').is_some_and(is_remote)
}
