//! A start on a bucket, from the swap of the head to logs that lack nothing that the bucket has.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::try_join_all;
use tokio::task::JoinSet;

use super::attach::{Attached, Left};
use super::follower::{Replica, copies_in};
use super::restore::{self, Replay};
use super::{claim, tasks, tiering};
use crate::bucket::{self, Client};
use crate::config::BucketConfig;
use crate::format::bucket::{Claim, Entry, LogCopy};
use crate::log::{AtPath, Disk, Journal, Log, Manifest, StorageError, Wait};
use crate::store::directory::{self, Opened, is_log_dir, is_partition_dir};
use crate::store::env::{Env, blocking};
use crate::store::table::{LogTable, in_parallel};

/// A store that is open, and may not serve yet.
pub struct Starting {
    pub replica: Arc<Replica>,
    /// Its patience is a start's.
    pub client: Client,
    /// It holds the task that keeps the head.
    pub tasks: JoinSet<()>,
    claim: Claim,
    /// The logs of the last checkpoint.
    copied: Vec<LogCopy>,
    /// Those that could not take the journal's batches.
    short: Vec<String>,
}

impl Starting {
    /// Makes the data directory hold the checkpoint and the journal, before any log is in use.
    pub async fn restore(
        client: Client,
        attached: Attached,
        disk: &Arc<Disk>,
        dir: PathBuf,
        config: &BucketConfig,
    ) -> Result<(Self, Opened, Arc<Journal>), StorageError> {
        let Attached {
            kept,
            ownership,
            claim,
            left,
        } = attached;
        let copies = left.as_ref().map(|it| copies_in(&it.checkpoint));
        let (fs, clock) = (&*disk.fs, disk.clock.clone());
        let replica = Replica::new(
            &client,
            ownership,
            copies.unwrap_or_default(),
            config,
            clock,
        );
        let replica = Arc::new(replica);
        disk.follow(replica.clone());
        let mut tasks = JoinSet::new();
        tasks.spawn(tasks::keep_head(disk.clone(), dir.clone(), replica.clone()));

        let url = client.url();
        match &left {
            Some(left) if kept.is_none() => {
                tracing::info!("taking over the bucket {url}");
                restore::lay_down(fs, &dir, &left.checkpoint)?;
            }
            Some(_) => tracing::info!("going on as the owner of the bucket {url}"),
            None => tracing::info!("the bucket {url} holds no cluster: copying this one to it"),
        }
        let open = || directory::open(fs, &dir, None, disk.clock.wall_ms());
        let mut opened = kept.map_or_else(open, Ok)?;
        let journal = directory::open_journal(disk.clone(), &dir)?;
        let leader_epoch = opened.identity.leader_epoch;
        let mut replay = Replay::new(&journal, &dir, leader_epoch, claim.is_partial);
        let mut copied = Vec::new();
        if let Some(Left {
            checkpoint,
            next_journal,
            journal: listed,
        }) = left
        {
            let apply = |wall_ms, entries: &[Entry<'_>]| replay.apply(wall_ms, entries);
            let read = bucket::read_journal(&client, next_journal, &listed, apply).await;
            unless_fenced(&replica, &client, read).await?;
            copied = checkpoint.logs;
        }
        let short = replay.finish();
        opened.log_dirs = fs.list(&dir).at(&dir)?;
        opened.log_dirs.retain(|it| is_log_dir(it));

        // The broker's own logs are read whole at once, and must not need the bucket later.
        let internal = opened.log_dirs.iter().filter(|it| !is_partition_dir(it));
        let bring_back = |name: &String| {
            let (journal, dir) = (journal.clone(), dir.join(name));
            blocking(move || {
                let log = Log::open(journal, dir, leader_epoch)?;
                let absent = tiering::remote(&log);
                (absent.iter()).try_for_each(|it| tiering::bring_back(&log, it, || Ok(())))
            })
        };
        let brought = try_join_all(internal.map(bring_back)).await?;
        let brought: Result<(), _> = brought.into_iter().collect();
        unless_fenced(
            &replica,
            &client,
            brought.map_err(|it| with_cure(&client, &copied, it)),
        )
        .await?;
        let starting = Self {
            replica,
            client,
            tasks,
            claim,
            copied,
            short,
        };
        Ok((starting, opened, journal))
    }

    /// The next checkpoint replaces the bucket's copy, so no log may have less than that. Only now
    /// does the table tell a lost log from one whose topic is deleted.
    pub async fn check_logs(&self, logs: &LogTable) -> Result<(), StorageError> {
        in_parallel(logs.all(), |it| drop(it.handle.log(Wait::Yes))).await;
        for partition in logs.all() {
            let opened = partition.handle.opened().await;
            opened.map_err(|error| with_cure(&self.client, &self.copied, error))?;
        }
        let lacks = |copy: &&LogCopy| {
            let copied = Manifest::decode(&copy.manifest).expect("it was checked");
            let lacks = |log: &Log| log.inspect(|state| state.version.lacks(&copied.version));
            (logs.named(&copy.name)).is_some_and(|it| it.handle.log_if_open().is_some_and(lacks))
        };
        let short = self.short.iter().map(String::as_str);
        let mut behind = (self.copied.iter().filter(lacks).map(|it| &*it.name))
            .chain(short.filter(|it| logs.named(it).is_some()));
        behind.next().map_or(Ok(()), |name| {
            let reason = format!("the data directory's log {name} is behind it. {CURE}");
            Err(self.client.error(reason))
        })
    }

    /// Notes that the epoch has published its first checkpoint.
    pub fn finish(self, env: &Env) -> Result<(), StorageError> {
        let claim = Claim {
            served_epoch: self.replica.ownership.epoch,
            is_partial: false,
            ..self.claim
        };
        claim::write(&*env.disk.fs, &env.config.data_dir, &claim)
    }
}

const CURE: &str =
    "To serve the bucket's copy, move the data directory away and start with --take-over";

fn with_cure(client: &Client, copied: &[LogCopy], error: StorageError) -> StorageError {
    let cure = match copied {
        [] => "It has no copy yet, so run `lastword verify --repair` first",
        _ => CURE,
    };
    match error {
        StorageError::Damaged { .. } => client.error(format!("{error}. {cure}")),
        other => other,
    }
}

/// A successor deletes what a start is still reading, which is then no damage.
pub async fn unless_fenced(
    replica: &Replica,
    client: &Client,
    outcome: Result<(), StorageError>,
) -> Result<(), StorageError> {
    if outcome.is_err()
        && let Err(fenced @ StorageError::Fenced { .. }) = replica.ownership.check(client).await
    {
        return Err(fenced);
    }
    outcome
}
