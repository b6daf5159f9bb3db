//! `backup`: the store does the copying.

use std::path::{Path, PathBuf};

use super::report::Backup;
use super::{InspectError, Inspector};
use crate::store::StorageError;

impl Inspector {
    pub async fn backup(&self, directory: String) -> Result<Backup, InspectError> {
        self.check_operator("a backup")?;
        let target = PathBuf::from(&directory);
        if !target.is_absolute() {
            return Err(InspectError::Invalid(
                "the backup's directory must be an absolute path".into(),
            ));
        }
        let (at_ms, began_ms) = (self.now_ms(), self.broker.clock.monotonic_ms());
        let store = self.broker.store.clone();
        let copy = move || {
            if resolve(&target).starts_with(resolve(store.data_dir())) {
                return Err(InspectError::Invalid(
                    "a backup cannot be inside the data directory".into(),
                ));
            }
            store.backup(&target).map_err(|error| match error {
                StorageError::Unusable { path, reason } => {
                    InspectError::Invalid(format!("cannot back up to {}: {reason}", path.display()))
                }
                error => InspectError::Failed(format!(
                    "the backup is unfinished and cannot be served: {error}"
                )),
            })
        };
        let copied = tokio::task::spawn_blocking(copy).await??;
        if !copied.damage.is_empty() {
            let damage = Vec::from_iter(copied.damage.iter().map(ToString::to_string));
            return Err(InspectError::Failed(format!(
                "the backup in {directory} is finished, but has the same damage as the data. Its other \
                 partitions can be served, after `lastword verify --repair` if an internal log is \
                 damaged: {}",
                damage.join("; ")
            )));
        }
        (self.caller).audit(format_args!("made a backup in {directory:?}"));
        Ok(Backup {
            broker: self.identity(),
            directory,
            logs: copied.logs,
            bytes: copied.bytes,
            deleted_topics: copied.deleted_topics.into_iter().collect(),
            at_ms,
            elapsed_ms: self.broker.clock.monotonic_ms() - began_ms,
        })
    }
}

/// Follows links and `..` in as much of the path as exists.
fn resolve(path: &Path) -> PathBuf {
    let resolved = |existing: &Path| {
        Some(
            existing
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(existing).ok()?),
        )
    };
    path.ancestors()
        .find_map(resolved)
        .unwrap_or_else(|| path.to_owned())
}
