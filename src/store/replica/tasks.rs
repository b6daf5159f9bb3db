//! The bucket's side of a running store, from the first checkpoint to the last.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::checkpointer::Checkpointer;
use super::follower::Replica;
use super::tiering;
use crate::bucket::{self, Client, Rule, Trouble};
use crate::log::{Disk, StorageError, Wait};
use crate::store::env::{Env, blocking};
use crate::store::failures::Activity;
use crate::store::table::LogTable;

const TICK: Duration = Duration::from_millis(250);
/// A takeover has about this much of the journal to read, and to send again as segments.
const JOURNAL_BYTES_MAX: u64 = 64 * 1024 * 1024;
/// A fenced broker's late PUT is never read, but it holds bytes.
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
/// Those who wait for a checkpoint give up once one of its requests has been failing for this long.
const FAILING_MAX: Duration = Duration::from_secs(5);
const DOWNLOAD_RETRY: Duration = Duration::from_secs(5);

pub struct Replication {
    pub replica: Arc<Replica>,
    env: Arc<Env>,
    logs: Arc<LogTable>,
    checkpointer: Checkpointer,
    /// For checkpoints and sweeps, whose troubles hold up no ack.
    client: Client,
    tasks: Mutex<JoinSet<()>>,
    /// When the last checkpoint was published, on the wall clock.
    pub published_ms: Mutex<Option<i64>>,
    /// Every log is closed, so the next checkpoint leaves nothing out.
    is_final: AtomicBool,
}

impl Replication {
    pub fn new(env: Arc<Env>, logs: Arc<LogTable>, replica: Arc<Replica>) -> Arc<Self> {
        Arc::new(Self {
            checkpointer: Checkpointer::new(env.clone(), logs.clone(), replica.clone()),
            client: replica.journal.client.lane(None),
            tasks: Mutex::default(),
            published_ms: Mutex::new(None),
            is_final: AtomicBool::new(false),
            env,
            logs,
            replica,
        })
    }

    /// Publishes the epoch's first checkpoint through `client`, and begins the work that follows.
    pub async fn begin(
        self: &Arc<Self>,
        client: &Client,
        tasks: JoinSet<()>,
    ) -> Result<(), StorageError> {
        *self.tasks.lock() = tasks;
        self.spawn("the bucket's journal", self.clone().send_journal());
        if client.obeys(Rule::CheckpointBeforeServing) {
            self.checkpoint(client).await?;
        } else {
            self.replica.journal.cut();
        }
        self.spawn("the bucket's checkpoints", self.clone().run_rounds());
        self.spawn("local retention", self.clone().evict());
        self.spawn("downloads from the bucket", self.clone().bring_back());
        Ok(())
    }

    /// Waits for a checkpoint and a sweep that begin after this call, but not through an outage.
    pub async fn settle(&self) -> Result<(), StorageError> {
        tokio::select! {
            ended = self.replica.agenda.ask_now() => ended.unwrap_or(Err(StorageError::Stopped)),
            error = self.breakdown() => Err(error),
        }
    }

    /// Resolves when there is no point in waiting for the bucket.
    async fn breakdown(&self) -> StorageError {
        loop {
            if self.env.disk.failure().is_some() || self.tasks.lock().is_empty() {
                return StorageError::Stopped;
            }
            if let Some(trouble) = self.replica.journal.outage().or(self.trouble()) {
                return self.client.error(trouble.cause);
            }
            sleep(TICK).await;
        }
    }

    /// What has kept a checkpoint or a sweep waiting for some time.
    pub fn trouble(&self) -> Option<Trouble> {
        (self.client.trouble()).filter(|it| it.since.elapsed() >= FAILING_MAX)
    }

    /// The last act of a clean stop, once the logs are closed.
    pub async fn finish(&self) {
        self.is_final.store(true, Ordering::SeqCst);
        let has_served = self.published_ms.lock().is_some() && self.env.disk.failure().is_none();
        if has_served && let Err(error) = self.settle().await {
            let (lag, _) = self.replica.journal.lag();
            match self.replica.config.holds_acks || lag.is_zero() {
                true => tracing::warn!("the last checkpoint is left to the next start: {error}"),
                false => (self.env.disk).stop(format!(
                    "only this data directory has the last writes, so start on it again: {error}"
                )),
            }
        }
        self.abort();
    }

    pub fn abort(&self) {
        drop(std::mem::take(&mut *self.tasks.lock()));
        self.replica.journal.close();
    }

    fn spawn(&self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        let disk = self.env.disk.clone();
        self.tasks.lock().spawn(async move {
            let _fatal = disk.stop_on_panic(name);
            task.await;
        });
    }

    async fn send_journal(self: Arc<Self>) {
        let replica = &self.replica;
        let show = |name: &str, end_offset| {
            if let Some(partition) = self.logs.named(name) {
                partition.handle.confirm(end_offset);
            }
        };
        let error = bucket::upload_journal(&replica.journal, &replica.ownership, show).await;
        stop(&self.env.disk, &self.env.config.data_dir, replica, &error);
    }

    async fn checkpoint(&self, client: &Client) -> Result<(), StorageError> {
        let may_trail = !self.replica.config.holds_acks && !self.is_final.load(Ordering::SeqCst);
        self.checkpointer.checkpoint(client, may_trail).await?;
        *self.published_ms.lock() = Some(self.env.disk.clock.wall_ms());
        Ok(())
    }

    async fn run_rounds(self: Arc<Self>) {
        let (replica, agenda, client) = (&self.replica, &self.replica.agenda, &self.client);
        let mut next_sweep = Instant::now();
        while self.env.disk.failure().is_none() {
            match replica.journal.bytes_since_cut() {
                Some(0) => {}
                Some(..JOURNAL_BYTES_MAX) => agenda.ask_within(replica.checkpoint_interval()),
                _ => agenda.ask_within(Duration::ZERO),
            }
            let round = agenda.begin_if_due();
            let mut outcome = Ok(());
            if round.is_some() {
                outcome = self.checkpoint(client).await;
            }
            // After a failure too, or each try would leave its pieces behind.
            if round.is_some() || next_sweep <= Instant::now() || replica.reader.has_let_go() {
                outcome = outcome.and(self.checkpointer.sweep(client).await);
                next_sweep = Instant::now() + SWEEP_INTERVAL;
            }
            match &outcome {
                Err(error @ StorageError::Fenced { .. }) => {
                    stop(&self.env.disk, &self.env.config.data_dir, replica, error)
                }
                Err(error) if agenda.failure().is_none() => {
                    tracing::error!("a checkpoint failed and will be tried again: {error}");
                    agenda.ask_within(Duration::ZERO);
                }
                _ => {}
            }
            if let Some(round) = round {
                agenda.end(round, outcome);
            }
            let _either_way = timeout(TICK, agenda.has_news.notified()).await;
        }
    }

    async fn evict(self: Arc<Self>) {
        loop {
            sleep(TICK).await;
            self.replica.reader.expire();
            for partition in self.logs.all() {
                let (handle, replica) = (&partition.handle, self.replica.clone());
                let surplus = handle.log(Wait::No).map(|it| tiering::surplus(handle, it));
                if let Some(surplus) = surplus.ok().filter(|it| !it.is_empty()) {
                    let evict = move |it: &_, log: &_| tiering::evict(&replica, it, log, &surplus);
                    let _noted_and_tried_again = handle.with_log(evict).await;
                }
            }
        }
    }

    async fn bring_back(self: Arc<Self>) {
        loop {
            let mut pause = 4 * TICK;
            for partition in self.logs.all() {
                let handle = &partition.handle;
                let absent = handle.log(Wait::No).map(|it| tiering::absent(handle, it));
                for meta in absent.unwrap_or_default() {
                    let handle = handle.clone();
                    let brought = blocking(move || {
                        let is_wanted = !handle.config().remote_storage;
                        if !is_wanted || !handle.env.reserve.can_spare(meta.bytes()) {
                            return Ok(());
                        }
                        let log = handle.log(Wait::No)?;
                        tiering::bring_back(log, &meta, || handle.check_active())
                            .inspect_err(|error| handle.note_failure(Activity::Read, error))
                    });
                    if !matches!(brought.await, Ok(Ok(()))) {
                        pause = DOWNLOAD_RETRY;
                    }
                }
            }
            sleep(pause).await;
        }
    }
}

/// It runs from the moment of the claim, so that no standby takes a long start for silence.
pub async fn keep_head(disk: Arc<Disk>, dir: PathBuf, replica: Arc<Replica>) {
    let _fatal = disk.stop_on_panic("the bucket's head");
    let error = replica.ownership.keep(&replica.journal.client).await;
    stop(&disk, &dir, &replica, &error);
}

/// The prefix is no longer ours, or its head cannot be read: nothing more may be acknowledged.
fn stop(disk: &Disk, dir: &Path, replica: &Replica, error: &StorageError) {
    let dir = dir.display();
    disk.stop(format!(
        "{error}. {dir} still holds data, which no erasure will reach: delete it, or start on it \
         with --standby"
    ));
    replica.journal.close();
}
