//! `receipts apply`: repeating this broker's erasures on a copy of its data directory.
//!
//! The copy is opened as a broker in which nothing happens by itself, so nothing else in it expires
//! or is compacted. It gets the receipts only once all that they promise is true of it, so a second
//! run repeats what a first one could not finish.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::clearing::{Cleared, Clearing, Method};
use super::jobs::Job;
use super::order::{TopicPattern, schemas_of};
use super::pending::{Pending, has_ended, pending};
use super::tally::{at, unjudged};
use crate::auth::acl::Operation;
use crate::broker::Broker;
use crate::config::Config;
use crate::inspect::report::{Applied, ApplyRequest};
use crate::inspect::{InspectError, Inspector};
use crate::receipt::Erasure;
use crate::selector::{Matcher, Schemas};
use crate::store::Query;

impl Inspector {
    pub async fn apply(&self, request: ApplyRequest) -> Result<Applied, InspectError> {
        self.check_operator("applying receipts to a copy")?;
        (self.caller).audit(format_args!(
            "began to apply the receipts to {:?}",
            request.directory
        ));
        let job = self.start_job("apply", request.job.as_deref())?;
        let copy = Inspector::new(self.open_copy(&request.directory).await?);
        copy.broker.transactions.resume().await;
        let applied = self.apply_to(&copy, &job).await;
        copy.broker.shutdown().await;
        if let Some(failure) = copy.broker.store.failure() {
            return Err(InspectError::Failed(format!(
                "the copy could not be written: {failure}"
            )));
        }
        Ok(Applied {
            directory: request.directory,
            ..applied?
        })
    }

    async fn open_copy(&self, directory: &str) -> Result<Arc<Broker>, InspectError> {
        let invalid = |why: &str| InspectError::Invalid(format!("{directory}: {why}"));
        let (broker, dir) = (self.broker.clone(), PathBuf::from(directory));
        if dir.is_relative() {
            return Err(invalid("the path must be absolute"));
        }
        let mut config = Config::clone(&broker.config);
        config.storage.data_dir = dir.clone();
        // It replays the internal logs without yielding.
        let runtime = tokio::runtime::Handle::current();
        let open = move || match broker.store.is_original_of(&dir)? {
            Some(true) => {
                let open = Broker::open(config, broker.store.fs().clone(), broker.clock.clone());
                runtime.block_on(open).map(Ok)
            }
            Some(false) => Ok(Err("it is a copy of another broker's data")),
            None => Ok(Err(
                "the broker sees no data directory or finished backup there",
            )),
        };
        tokio::task::spawn_blocking(open).await??.map_err(invalid)
    }

    async fn apply_to(&self, copy: &Inspector, job: &Job) -> Result<Applied, InspectError> {
        let (ours, theirs) = (
            self.broker.receipts.jobs().await?,
            copy.broker.receipts.jobs().await?,
        );
        let mut applied = Applied::default();
        let pending = pending(&ours, &theirs, &self.broker.access, &mut applied)?;
        for path in self.broker.receipts.damaged_files().await? {
            let path = path.display();
            applied.reasons.push(format!(
                "a repair set {path} aside, so a receipt may be lost"
            ));
        }
        let repetition = Repetition {
            copy,
            job,
            schemas: schemas_of(&[self, copy]).await,
            pending,
        };
        repetition.run(&mut applied).await?;
        applied.reasons.extend(
            job.control
                .is_cancelled()
                .then(|| "the job was cancelled".into()),
        );
        applied.complete = applied.reasons.is_empty();
        drop(repetition);
        if applied.complete {
            let missing = ours.into_iter().filter(|(id, _)| !has_ended(&theirs, id));
            copy.broker.receipts.adopt(missing.collect()).await?;
        }
        Ok(applied)
    }
}

struct Repetition<'a> {
    copy: &'a Inspector,
    job: &'a Job,
    schemas: Arc<Schemas>,
    pending: Vec<Pending<'a>>,
}

impl Repetition<'_> {
    async fn run(&self, applied: &mut Applied) -> Result<(), InspectError> {
        let (copy, control) = (self.copy, &self.job.control);
        let mut clearing = Clearing::new(copy, self.job, Method::Repeat);
        let topics = copy.broker.catalog.topics();
        for partition in Vec::from_iter(topics.iter().flat_map(|topic| &topic.partitions)) {
            let status = partition.status().await;
            let stored_end = status
                .as_ref()
                .map_or(i64::MAX, |it| it.offsets.high_watermark);
            // All that came after the copy was made share one search.
            let mut alike = BTreeMap::<_, Vec<_>>::new();
            for pending in &self.pending {
                if let Some(end) = pending.end_offset(partition.id()) {
                    let search = (
                        end.min(stored_end),
                        pending.erasure.partial,
                        pending.admits_doubt,
                    );
                    alike.entry(search).or_default().push(pending.erasure);
                }
            }
            for ((end_offset, partial, admits_doubt), erasures) in alike {
                control.expect(status.as_ref().map_or(0, |it| it.size_bytes));
                let query = Query {
                    matcher: self.matcher(&erasures, partial).await?,
                    end_offset,
                    listed_max: 0,
                };
                let mut cleared = Cleared::default();
                clearing.clear(partition, query, false, &mut cleared).await;
                cleared
                    .reasons
                    .extend(unjudged(&cleared.after).filter(|_| !admits_doubt));
                applied.records_removed += cleared.records_removed;
                applied.tombstones_written += cleared.tombstones_written;
                (applied.reasons).extend(cleared.reasons.iter().map(|it| at(partition, it)));
            }
        }

        let mut alike = BTreeMap::new();
        for Pending { erasure, user, .. } in &self.pending {
            if let Some(topics) = &erasure.topics {
                let who = user.as_ref().map(|it| (it.user(), it.address()));
                let search = alike.entry((topics, erasure.partial, who));
                search.or_insert((user, Vec::new())).1.push(*erasure);
            }
        }
        for ((topics, partial, _), (user, erasures)) in alike {
            let copy = copy.acting_for(user.as_ref().unwrap_or(&copy.caller).clone());
            let pattern = TopicPattern::new(topics)?;
            let filter = copy.metadata_filter(
                &self.matcher(&erasures, partial).await?,
                &pattern,
                Operation::Delete,
            );
            applied.offset_metadata_cleared +=
                copy.clear_metadata(filter, &mut applied.reasons).await;
            applied.reasons.extend(copy.stray_dirs(&pattern));
        }
        Ok(())
    }

    async fn matcher(
        &self,
        erasures: &[&Erasure],
        partial: bool,
    ) -> Result<Arc<Matcher>, InspectError> {
        let prints = Vec::from_iter(
            erasures
                .iter()
                .flat_map(|it| it.fingerprints.iter().cloned()),
        );
        let (key, schemas) = (
            self.copy.broker.receipts.fingerprint_key,
            self.schemas.clone(),
        );
        let build = move || Arc::new(Matcher::from_fingerprints(&prints, &key, partial, schemas));
        Ok(tokio::task::spawn_blocking(build).await?)
    }
}
