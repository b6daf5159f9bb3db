//! Whether a data directory is the bucket's owner, and what a start may do with it.

use std::path::Path;

use crate::config::BucketConfig;
use crate::format::bucket::{CLAIM, Claim, Head};
use crate::fs::Fs;
use crate::log::{AtPath, StorageError, files};
use crate::store::directory::{self, unusable};
use crate::store::identity::Identity;

pub const CLAIM_NAME: &str = "lastword.claim";

/// What a data directory holds, if it exists.
#[derive(Default)]
pub struct Holdings {
    pub claim: Option<Claim>,
    cluster_id: Option<String>,
    has_logs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// Serve the directory, with whatever the bucket's journal can add to it.
    Keep,
    /// Replace the directory's contents by the bucket's.
    Restore,
    /// A standby has nothing to take over yet.
    AwaitCluster,
}

pub fn read(fs: &dyn Fs, dir: &Path) -> Result<Option<Claim>, StorageError> {
    match files::read(fs, &dir.join(CLAIM_NAME), |it| CLAIM.decode(it)) {
        Err(error) if error.is_not_found() => Ok(None),
        claim => claim.map(Some),
    }
}

pub fn write(fs: &dyn Fs, dir: &Path, claim: &Claim) -> Result<(), StorageError> {
    directory::with_ballast(fs, dir, || {
        files::replace(fs, &dir.join(CLAIM_NAME), &CLAIM.encode(claim))
    })?;
    fs.sync_dir(dir).at(dir)
}

/// The bucket that the directory has been served on, or is being filled from.
pub fn bucket_of(fs: &dyn Fs, dir: &Path) -> Result<Option<String>, StorageError> {
    let claim = read(fs, dir)?.filter(|it| it.served_epoch > 0 || it.is_partial);
    Ok(claim.map(|it| it.url))
}

/// Writes that bypass the bucket would be lost at a takeover, and no takeover could fence them.
pub fn refuse_if_claimed(fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
    bucket_of(fs, dir)?.map_or(Ok(()), |url| {
        let reason = format!(
            "it belongs to the bucket {url}: serve it with bucket.url, delete it if another broker \
             has taken over, or see \"Leaving the bucket\" in docs/bucket.md"
        );
        Err(unusable(dir, reason))
    })
}

impl Holdings {
    pub fn read(fs: &dyn Fs, dir: &Path) -> Result<Self, StorageError> {
        let names = match fs.list(dir).at(dir) {
            Err(error) if error.is_not_found() => return Ok(Self::default()),
            names => names?,
        };
        directory::refuse_kafkas(dir, &names)?;
        Ok(Self {
            claim: read(fs, dir)?,
            cluster_id: Identity::read(fs, dir)?.map(|it| it.0.cluster_id),
            has_logs: names.iter().any(|it| directory::is_log_dir(it)),
        })
    }

    /// Whether the head names this directory's last claim.
    pub fn is_named_by(&self, head: &Head) -> bool {
        (self.claim.as_ref()).is_some_and(|it| it.nonces.contains(&head.nonce))
    }

    /// An error is a reason to refuse the start. Data goes only if a later epoch has replaced it.
    pub fn plan(
        &self,
        head: Option<&Head>,
        config: &BucketConfig,
        wanted_cluster_id: Option<&str>,
    ) -> Result<Plan, String> {
        let served = (self.claim.as_ref()).filter(|it| it.served_epoch > 0 || it.is_partial);
        let Some((head, checkpoint)) = head.and_then(|it| Some((it, it.checkpoint?))) else {
            return self.plan_founding(head, served, config);
        };
        let claim = (self.claim.as_ref()).filter(|it| it.prefix_id == head.prefix_id);
        let (ours, theirs) = (self.cluster_id.as_deref(), &*head.cluster_id);
        let ours = if self.has_logs {
            ours
        } else {
            wanted_cluster_id
        };
        if let Some(ours) = ours.filter(|&it| it != theirs && claim.is_none()) {
            return Err(format!(
                "it holds the cluster {theirs:?}, and this one is {ours:?}: use another prefix"
            ));
        }
        if claim.is_none() && self.has_logs {
            return Err(
                "the data directory was never its owner, and may hold what it lacks: use \
                        an empty directory, or another prefix"
                    .into(),
            );
        }
        if claim.is_some_and(|it| it.served_epoch > checkpoint.epoch) {
            return Err("it is older than the data directory, which has been its owner".into());
        }
        if !self.is_named_by(head) && !config.takes_over && !config.stands_by {
            return Err(format!(
                "it is owned by the broker on {:?} (epoch {}), not by this data directory: to \
                 replace that broker, start with --take-over",
                head.owner, head.epoch
            ));
        }
        let is_current = |it: &Claim| self.is_named_by(head) || it.served_epoch == checkpoint.epoch;
        Ok(
            match claim.is_some_and(|it| !it.is_partial && is_current(it)) {
                true => Plan::Keep,
                false => Plan::Restore,
            },
        )
    }

    /// The prefix has no checkpoint, so nothing was ever served on it.
    fn plan_founding(
        &self,
        head: Option<&Head>,
        served: Option<&Claim>,
        config: &BucketConfig,
    ) -> Result<Plan, String> {
        if let Some(Claim { url, .. }) = served {
            return Err(format!(
                "it holds no cluster, and the data directory belongs to {url}: check bucket.url, \
                 or see \"Leaving the bucket\" in docs/bucket.md"
            ));
        }
        match head {
            Some(head) if self.is_named_by(head) => Ok(Plan::Keep),
            _ if config.stands_by && !config.bootstraps => Ok(Plan::AwaitCluster),
            // Else a mistyped prefix would pass for a cluster that has lost everything.
            _ if config.takes_over && !config.bootstraps && !self.has_logs => Err(
                "it holds no cluster to take over: check bucket.url, or set bucket.bootstrap=true \
                 to start a new one"
                    .into(),
            ),
            Some(head) if !config.takes_over && !config.stands_by => Err(format!(
                "the broker on {:?} has begun to fill it: to replace that broker, start with \
                 --take-over",
                head.owner
            )),
            _ => Ok(Plan::Keep),
        }
    }
}
