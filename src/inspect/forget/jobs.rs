//! The long jobs that are running, so that another request can follow or cancel one.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use uuid::Uuid;

use crate::inspect::report::RunningJob;
use crate::inspect::{InspectError, Inspector};
use crate::store::Control;

const NAME_BYTES_MAX: usize = 64;

#[derive(Default)]
pub struct Jobs(Mutex<Vec<Weak<Job>>>);

/// Dropping it cancels the work, as when the client of a `find` hangs up.
pub struct Job {
    pub id: Uuid,
    name: Option<String>,
    pub user: Option<String>,
    pub command: &'static str,
    pub control: Arc<Control>,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.control.cancel();
    }
}

impl Job {
    fn report(&self) -> RunningJob {
        let (done_bytes, total_bytes) = self.control.progress();
        RunningJob {
            id: self.id,
            job: self.name.clone(),
            command: self.command.to_owned(),
            done_bytes,
            total_bytes,
        }
    }
}

impl Inspector {
    pub(super) fn start_job(
        &self,
        command: &'static str,
        name: Option<&str>,
    ) -> Result<Arc<Job>, InspectError> {
        if name.is_some_and(|name| name.len() > NAME_BYTES_MAX) {
            let limit = format!("a job's name takes {NAME_BYTES_MAX} bytes at most");
            return Err(InspectError::Invalid(limit));
        }
        let job = Arc::new(Job {
            id: Uuid::new_v4(),
            name: name.map(str::to_owned),
            user: self.user(),
            command,
            control: Arc::default(),
        });
        let mut jobs = self.jobs.0.lock();
        jobs.retain(|job| job.strong_count() > 0);
        jobs.push(Arc::downgrade(&job));
        Ok(job)
    }

    /// Those that the caller may know of.
    fn running(&self) -> Vec<Arc<Job>> {
        let mut jobs = Vec::from_iter(self.jobs.0.lock().iter().filter_map(Weak::upgrade));
        jobs.retain(|job| self.owns(job.user.as_deref()));
        jobs
    }

    pub fn jobs(&self) -> Vec<RunningJob> {
        self.running().iter().map(|job| job.report()).collect()
    }

    /// `name` is a job's id, or its client's name for it.
    pub fn cancel(&self, name: &str) -> Result<RunningJob, InspectError> {
        let is_named =
            |job: &Arc<Job>| job.name.as_deref() == Some(name) || name.parse() == Ok(job.id);
        let job = self.running().into_iter().find(is_named);
        let job = job.ok_or_else(|| InspectError::NotFound("no such job is running".into()))?;
        job.control.cancel();
        Ok(job.report())
    }
}
