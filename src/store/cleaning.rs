//! The background task that replaces or removes one log's segments: compaction and retention.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::assessor::{Assessor, standing_obstacle};
use super::compaction::{Compaction, PassReport};
use super::control::Control;
use super::expiry::{Expiry, first_segment};
use super::handle::LogHandle;
use super::redactor::{Redacted, Redactor};
use super::retention;
use super::schedule::{Due, Lane, Priority};
use super::scheduler::Task;
use super::supervisor::Progress;
use crate::cleaner::Redaction;
use crate::config::TopicConfig;
use crate::log::{Log, StorageError, Wait};
use crate::search::FilterCache;

const SMALL_LOG_BYTES_MAX: u64 = 8 * 1024 * 1024;
/// Routine work in the small lane gets a deadline this far off, so that it cannot starve.
const SMALL_ROUTINE_MS: i64 = 30_000;
const RETRY_MS_MIN: i64 = 1000;
const RETRY_MS_MAX: i64 = 10_000;

pub struct Cleaning {
    pub assessor: Assessor,
    pub filters: FilterCache,
    pub progress: Progress,
    expiry: Expiry,
    /// Held through a pass, through retention, and by whatever must not overlap those.
    work: Mutex<()>,
    /// How many requests and searches a routine pass should end for.
    wanted: AtomicUsize,
    /// A routine pass ends for this too. It goes on for an erasure, which needs all that it does.
    purge_is_due: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    retention_is_due: bool,
    requests: Vec<(Priority, oneshot::Sender<Result<PassReport, StorageError>>)>,
    failure: Option<Retry>,
}

struct Retry {
    error: StorageError,
    retry_ms: i64,
    pause_ms: i64,
}

impl Cleaning {
    pub fn new(handle: Arc<LogHandle>) -> Self {
        Self {
            filters: FilterCache::new(handle.env.hasher),
            assessor: Assessor::new(handle),
            progress: Progress::default(),
            expiry: Expiry::default(),
            work: Mutex::new(()),
            wanted: AtomicUsize::new(0),
            purge_is_due: AtomicBool::new(false),
            state: Mutex::default(),
        }
    }

    /// Why its last try failed.
    pub fn failure(&self) -> Option<StorageError> {
        Some(self.state.lock().failure.as_ref()?.error.clone())
    }

    /// Has retention run if it would delete something.
    pub fn check_retention(&self) {
        let handle = &self.assessor.handle;
        let would_delete = |log: &Log| {
            retention::start_offset(handle, log) > log.offsets().start
                || self.expiry.may_be_late(handle, log)
        };
        if handle.log_if_open().is_none_or(would_delete) {
            self.state.lock().retention_is_due = true;
            handle.env.scheduler.wake(handle.cleaning_task);
        }
    }

    /// Has the scheduler compact all that is written to the log, which must be open.
    pub async fn request(&self, priority: Priority) -> Result<PassReport, StorageError> {
        let (handle, (sender, report)) = (&self.assessor.handle, oneshot::channel());
        {
            let mut state = self.state.lock();
            handle.check_active()?;
            self.wanted.fetch_add(1, Ordering::Relaxed);
            state.requests.push((priority, sender));
        }
        handle.env.scheduler.wake(handle.cleaning_task);
        let closed = || handle.check_active().and(Err(StorageError::Stopped));
        report.await.unwrap_or_else(|_| closed())
    }

    /// Runs `work` once no pass is under way, and keeps the next one waiting.
    pub fn between_passes<T>(&self, work: impl FnOnce() -> T) -> T {
        let _work = self.work.lock();
        work()
    }

    /// Like [`Cleaning::between_passes`], but ends a pass that has no deadline.
    pub fn ahead_of_routine<T>(&self, work: impl FnOnce() -> T) -> T {
        self.wanted.fetch_add(1, Ordering::Relaxed);
        self.between_passes(|| {
            self.wanted.fetch_sub(1, Ordering::Relaxed);
            work()
        })
    }

    pub fn advance_start(&self, log: &Log, start: i64) -> Result<(), StorageError> {
        let handle = &self.assessor.handle;
        let advanced = self.ahead_of_routine(|| {
            self.expiry.note_cut(handle, log);
            retention::advance_start(handle, log, start)
        });
        self.filters.trim(log);
        handle.wake_tasks();
        advanced
    }

    /// Passes may run between its segments, so a deadline waits for one segment's work at most.
    pub fn redact(
        &self,
        log: &Log,
        redaction: &Redaction,
        is_compacted: bool,
        control: &Control,
        done: &mut Redacted,
    ) -> Result<(), StorageError> {
        let handle = &self.assessor.handle;
        let redactor = Redactor {
            handle,
            log,
            redaction,
            is_compacted,
            control,
        };
        let step =
            || self.ahead_of_routine(|| handle.check_active().and_then(|()| redactor.step(done)));
        let failure = std::iter::repeat_with(step).find(|it| !matches!(it, Ok(true)));
        self.expiry.note_redaction();
        self.filters.trim(log);
        (failure.transpose().map(drop)).inspect_err(|error| handle.note(error))
    }

    /// Compacts all that is written, without the scheduler. It is for a small log.
    pub fn compact_here(&self, log: &Log) -> Result<PassReport, StorageError> {
        let config = self.assessor.handle.config();
        self.ahead_of_routine(|| self.compaction(log, &config, Lane::Small).run_all())
    }

    /// Fails the requests that wait, once the log is no longer active.
    pub fn close(&self) {
        self.state.lock().requests.clear();
    }

    fn lane(&self, log: &Log) -> Lane {
        let handle = &self.assessor.handle;
        let is_large = || log.inspect(|state| state.version.bytes()) > SMALL_LOG_BYTES_MAX;
        match !handle.is_internal() && handle.config().compact && is_large() {
            true => Lane::Large,
            false => Lane::Small,
        }
    }

    /// A trim rewrites the first segment.
    fn trim_lane(log: &Log) -> Lane {
        match first_segment(log).is_some_and(|it| it.bytes() > SMALL_LOG_BYTES_MAX) {
            true => Lane::Large,
            false => Lane::Small,
        }
    }

    fn clean(&self, log: &Log, lane: Lane) {
        let handle = &self.assessor.handle;
        if handle.check_active().is_err() {
            return;
        }
        let has_lane = lane == self.lane(log);
        let requests = has_lane.then(|| mem::take(&mut self.state.lock().requests));
        let Some(requests) = requests.filter(|requests| !requests.is_empty()) else {
            let done = self.do_due(log, lane);
            return self.record(done.as_ref().err());
        };
        // Dropped before the requests, so that those who wait find the cause.
        let _fatal = handle.env.disk.stop_on_panic("a requested pass");
        self.wanted.fetch_sub(requests.len(), Ordering::Relaxed);
        let report = loop {
            match self.compaction(log, &handle.config(), lane).run_all() {
                Err(StorageError::Cancelled) => {}
                report => break report,
            }
        };
        self.record(report.as_ref().err());
        for (_, sender) in requests {
            let _no_longer_waiting = sender.send(report.clone());
        }
    }

    /// Applies retention, and runs a trim and a pass, each if it is due and belongs in this lane.
    fn do_due(&self, log: &Log, lane: Lane) -> Result<(), StorageError> {
        let handle = &self.assessor.handle;
        if mem::take(&mut self.state.lock().retention_is_due) {
            let _removing = handle.removing.blocking_lock();
            retention::advance_start(handle, log, retention::start_offset(handle, log))
                .and_then(|()| self.expiry.cut_late_records(handle, log))
                .inspect_err(|_| self.state.lock().retention_is_due = true)?;
        }
        let trimmed = match lane == Lane::Large || Self::trim_lane(log) == Lane::Small {
            true => self.expiry.trim_if_due(handle, log),
            false => Ok(()),
        };
        if lane != self.lane(log) {
            return trimmed;
        }
        let passed = self.compaction(log, &handle.config(), lane).run_if_due(|| {
            self.wanted.load(Ordering::Relaxed) > 0
                || (lane == Lane::Large && self.purge_is_due.load(Ordering::Relaxed))
        });
        passed.and(trimmed)
    }

    fn compaction<'a>(
        &'a self,
        log: &'a Log,
        config: &'a TopicConfig,
        lane: Lane,
    ) -> Compaction<'a> {
        Compaction {
            assessor: &self.assessor,
            log,
            config,
            lane,
            progress: &self.progress,
        }
    }

    /// Notes how a try ended, and when to try again after a failure.
    fn record(&self, error: Option<&StorageError>) {
        use StorageError::{Cancelled, DiskFull, Removed, Stopped};
        let (handle, env) = (&self.assessor.handle, &self.assessor.handle.env);
        let previous = self.state.lock().failure.take();
        let Some(error) = error.filter(|it| !matches!(it, Stopped | Removed | Cancelled)) else {
            return;
        };
        let pause_ms = previous.map_or(RETRY_MS_MIN, |it| RETRY_MS_MAX.min(it.pause_ms * 2));
        let retry_ms = env.now_ms() + pause_ms;
        self.state.lock().failure = Some(Retry {
            error: error.clone(),
            retry_ms,
            pause_ms,
        });
        env.stats.lock().failures += 1;
        handle.note(error);
        if !matches!(error, DiskFull) && handle.damage.get().is_none() {
            tracing::warn!(
                "partition {}: cleaning failed and will be tried again: {error}",
                handle.id
            );
        }
    }
}

impl Task for Cleaning {
    fn due(&self, now_ms: i64) -> Due {
        let (handle, config) = (&self.assessor.handle, self.assessor.handle.config());
        let Some(log) = handle
            .log_if_open()
            .filter(|_| handle.check_active().is_ok() && !handle.is_held.load(Ordering::SeqCst))
        else {
            return Due::default();
        };
        let plan = standing_obstacle(handle, &config).is_none().then(|| {
            self.assessor.watch(log, &config);
            self.assessor.assess(log, &config, |deadlines| {
                (deadlines.plan(), deadlines.now_ms)
            })
        });
        let (plan, now_ms) = plan.unwrap_or((Default::default(), now_ms));
        (handle.awaits_marker).store(plan.awaits_marker, Ordering::SeqCst);
        let purge_is_due = plan.due_purge(now_ms).is_some();
        self.purge_is_due.store(purge_is_due, Ordering::Relaxed);
        let (lane, soon) = (
            self.lane(log),
            Priority::Deadline(now_ms + SMALL_ROUTINE_MS),
        );
        let routine = if lane == Lane::Small {
            soon
        } else {
            Priority::Routine
        };

        let trim_ms = self.expiry.trim_ms(handle, log);
        let trim = trim_ms
            .filter(|&at_ms| at_ms <= now_ms)
            .map(|_| Self::trim_lane(log));
        let state = self.state.lock();
        let requested = state
            .requests
            .iter()
            .map(|&(priority, _)| priority.min(routine))
            .min();
        let retry_ms = state.failure.as_ref().map(|it| it.retry_ms);
        if requested.is_none() && retry_ms > Some(now_ms) {
            return Due {
                ready: None,
                recheck_ms: retry_ms,
            };
        }
        let deadline = plan.due_deadline(now_ms).map(Priority::Deadline);
        let pass = [requested, deadline, plan.cleans(now_ms).then_some(routine)];
        let pass = pass
            .into_iter()
            .flatten()
            .min()
            .map(|priority| (lane, priority));
        // Expiry does not wait in line with the routine passes.
        let expiry = state.retention_is_due.then_some(Lane::Small).or(trim);
        let expiry = expiry.filter(|_| pass.is_none_or(|it| it.1 == Priority::Routine));
        Due {
            ready: expiry.map(|lane| (lane, soon)).or(pass),
            recheck_ms: (trim_ms
                .filter(|&at_ms| at_ms > now_ms)
                .into_iter()
                .chain(plan.recheck_ms))
            .min(),
        }
    }

    fn run(&self, lane: Lane) {
        let handle = &self.assessor.handle;
        if let Ok(log) = handle.log(Wait::No) {
            self.between_passes(|| self.clean(log, lane));
            self.filters.trim(log);
            handle.env.scheduler.wake(handle.upkeep_task);
        }
    }
}
