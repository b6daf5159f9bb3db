//! Becoming the bucket's owner. Every check that can refuse a start comes before the head is swapped.

use std::path::Path;
use std::time::Duration;

use super::claim::{self, Holdings, Plan};
use super::restore;
use crate::bucket::{self, Client, Ownership, Rule, Seen, names};
use crate::clock::Clock;
use crate::config::{BucketConfig, StorageConfig};
use crate::format::bucket::{Checkpoint, Claim, Head, Stamp};
use crate::fs::Fs;
use crate::log::StorageError;
use crate::store::directory::{self, Lock, Opened};

/// How long a start tries a request that fails.
pub const START_PATIENCE: Duration = Duration::from_secs(10);

pub struct Attached {
    /// `None` if the directory is to be filled from the bucket.
    pub kept: Option<Opened>,
    pub ownership: Ownership,
    pub claim: Claim,
    /// What the last epoch to serve has left.
    pub left: Option<Left>,
}

pub struct Left {
    pub checkpoint: Checkpoint,
    /// The first journal object that the checkpoint does not hold.
    pub next_journal: Stamp,
    pub journal: Vec<String>,
}

struct Attaching<'a> {
    client: &'a Client,
    fs: &'a dyn Fs,
    clock: &'a Clock,
    dir: &'a Path,
    cluster_id: Option<&'a str>,
    config: &'a BucketConfig,
}

/// A standby waits in here.
pub async fn attach(
    client: &Client,
    fs: &dyn Fs,
    clock: &Clock,
    storage: &StorageConfig,
    config: &BucketConfig,
) -> Result<(Lock, Attached), StorageError> {
    let attaching = Attaching {
        client,
        fs,
        clock,
        dir: &storage.data_dir,
        cluster_id: storage.cluster_id.as_deref(),
        config,
    };
    let mut seen = attaching.look().await?;
    attaching.plan(seen.as_ref())?;
    bucket::probe(client, config.allows_versions).await?;
    let lock = directory::make_and_lock(fs, attaching.dir)?;
    loop {
        seen = attaching.stand_by(seen).await?;
        if let Some(attached) = attaching.claim(seen.as_ref()).await? {
            return Ok((lock, attached));
        }
        seen = attaching.look().await?;
    }
}

impl Attaching<'_> {
    /// A new cluster would sweep away what a lost head has left.
    async fn look(&self) -> Result<Option<Seen>, StorageError> {
        let client = self.client;
        if let Some(seen) = Seen::read(client).await? {
            return Ok(Some(seen));
        }
        if client.list(Some(names::CHECKPOINTS)).await?.is_empty() {
            return Ok(None);
        }
        let seen = Seen::read(client).await?;
        seen.map(Some).ok_or_else(|| client.missing(names::HEAD))
    }

    fn plan(&self, seen: Option<&Seen>) -> Result<(Holdings, Plan), StorageError> {
        let held = Holdings::read(self.fs, self.dir)?;
        let plan = held.plan(seen.map(|it| &it.head), self.config, self.cluster_id);
        Ok((held, plan.map_err(|reason| self.client.error(reason))?))
    }

    /// Gives the head that may be swapped. A standby whose directory is the owner's just restarts.
    async fn stand_by(&self, mut seen: Option<Seen>) -> Result<Option<Seen>, StorageError> {
        let timeout = Duration::from_millis(self.config.standby_timeout_ms);
        let (mut is_announced, mut is_silent) = (false, false);
        loop {
            let (held, plan) = self.plan(seen.as_ref())?;
            let is_ours = seen.as_ref().is_none_or(|it| held.is_named_by(&it.head));
            if !self.config.stands_by || (plan != Plan::AwaitCluster && (is_ours || is_silent)) {
                return Ok(seen);
            }
            if plan == Plan::Restore
                && let Some(claim) = held.claim.filter(|it| !it.is_partial)
            {
                tracing::warn!("another broker has served since: emptying the data directory");
                restore::empty(self.fs, self.dir, claim)?;
            }
            if !std::mem::replace(&mut is_announced, true) {
                let (url, owner) = (self.client.url(), seen.as_ref().map(|it| &it.head.owner));
                let owner = owner.map_or("has no owner yet".into(), |it| {
                    format!("is owned by {it:?}")
                });
                tracing::info!("standing by: the bucket {url} {owner}");
            }
            let known = seen.and_then(|it| it.head.checkpoint).map(|it| it.epoch);
            // The plan changes when another epoch has published its first checkpoint.
            let has_news = |head: &Head| head.checkpoint.map(|it| it.epoch) != known;
            let watched = bucket::await_silence(self.client, timeout, has_news).await;
            is_silent = !has_news(&watched.head);
            seen = Some(watched);
        }
    }

    /// `None` if the head has changed since it was seen.
    async fn claim(&self, seen: Option<&Seen>) -> Result<Option<Attached>, StorageError> {
        let Self {
            client, fs, dir, ..
        } = *self;
        let (held, plan) = self.plan(seen)?;
        let mut head = seen.map(|it| it.head.clone()).unwrap_or_default();
        let mut left = None;
        if let Some(stamp) = head.checkpoint {
            let Some(checkpoint) = bucket::read_checkpoint(client, stamp).await? else {
                let is_named = |it: Seen| it.head.checkpoint == Some(stamp);
                return match self.look().await?.is_some_and(is_named) {
                    true => Err(client.missing(&names::checkpoint(stamp))),
                    false => Ok(None),
                };
            };
            restore::check(&checkpoint)
                .map_err(|it| client.unreadable(&names::checkpoint(stamp), it))?;
            left = Some(Left {
                next_journal: Stamp {
                    serial: checkpoint.next_journal,
                    ..stamp
                },
                checkpoint,
                journal: Vec::new(),
            });
        }
        let open = || directory::open(fs, dir, self.cluster_id, self.clock.wall_ms());
        let kept = (plan == Plan::Keep).then(open).transpose()?;
        let is_named = held.is_named_by(&head);
        if let Some(opened) = kept.as_ref().filter(|_| left.is_none() && !is_named) {
            head.cluster_id = opened.identity.cluster_id.clone();
            head.prefix_id = bucket::new_nonce();
        }

        // Synced first: after a crash the head may name it, or come to. Any other nonce is spent.
        let mut claim = held.claim.unwrap_or_default();
        claim.nonces.retain(|_| is_named);
        (head.epoch, head.nonce, head.owner) = (head.epoch + 1, bucket::new_nonce(), host_name());
        claim.nonces.push(head.nonce);
        (claim.url, claim.prefix_id) = (client.url().to_owned(), head.prefix_id);
        claim.is_partial = kept.is_none();
        claim::write(fs, dir, &claim)?;
        claim.nonces = vec![head.nonce];

        let lists_first = !client.obeys(Rule::SwapBeforeRead);
        self.list_journal(left.as_mut().filter(|_| lists_first))
            .await?;
        let Some(ownership) = Ownership::claim(client, seen, head).await? else {
            return Ok(None);
        };
        self.list_journal(left.as_mut().filter(|_| !lists_first))
            .await?;
        Ok(Some(Attached {
            kept,
            ownership,
            claim,
            left,
        }))
    }

    async fn list_journal(&self, left: Option<&mut Left>) -> Result<(), StorageError> {
        if let Some(left) = left {
            let dir = names::journal_of(left.next_journal.epoch);
            left.journal = self.client.list(Some(&dir)).await?;
        }
        Ok(())
    }
}

fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().into_owned()
}
