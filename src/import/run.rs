//! The steps of one run, in their order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::runtime::Handle;

use super::choice::is_chosen;
use super::fault::{Fault, apart};
use super::groups::GroupCopier;
use super::partition::{Copied, Copier, Job};
use super::progress::Progress;
use super::reader::Place;
use super::report::{CopiedTopic, Report};
use super::source::Source;
use super::survey::{self, SourceTopic, Survey};
use super::{Order, pool, settings, topics};
use crate::broker::Broker;
use crate::catalog::{NewTopic, Topic};
use crate::store::{ImportedTopic, Ledger};

const HAS_ACLS: &str =
    "the source has ACLs, which are not copied: without its own, the broker allows everything";
const MAY_HIDE: &str = "the user may not describe the cluster, so the source may hide groups, and its ACLs are not copied";

pub struct Run<'a> {
    pub order: &'a Order,
    pub broker: &'a Broker,
    pub runtime: &'a Handle,
    pub progress: &'a Progress,
    pub source: Source<'a>,
    pub ledger: Ledger,
    pub report: Report,
    pub started_ms: i64,
}

/// A topic that this run copies.
struct Work<'a> {
    theirs: &'a SourceTopic,
    ours: Arc<Topic>,
    was_cut: bool,
    /// Its `delete.retention.ms` before this run.
    earlier_retention_ms: Option<i64>,
}

/// By topic, then by partition.
type Copies = BTreeMap<String, Vec<Copied>>;

impl Run<'_> {
    pub fn run(mut self) -> Result<Report, Fault> {
        let before = Survey::take(&mut self.source, &self.order.topics)?;
        self.check_patterns(&before)?;
        self.runtime.block_on(self.drop_topics())?;
        let work = self.runtime.block_on(self.prepare(&before))?;
        let copies = self.copy(&work)?;
        self.copy_groups(&before, &copies)?;
        let after = Survey::take(&mut self.source, &self.order.topics)?;
        self.conclude(&before, &after, copies)?;
        Ok(Report {
            source_cluster_id: self.ledger.cluster_id,
            data_dir: self.broker.store.data_dir().display().to_string(),
            ..self.report
        })
    }

    /// A misspelt name must not pass for a topic that has been dealt with.
    fn check_patterns(&self, survey: &Survey) -> Result<(), Fault> {
        let ours = self.broker.catalog.topics();
        let known = || {
            ours.iter()
                .map(|it| &*it.name)
                .chain(survey.topics.keys().map(String::as_str))
        };
        let imported = || self.ledger.topics.keys().map(String::as_str);
        let mut patterns = self.order.topics.iter().chain(&self.order.drop);
        match patterns.find(|it| !known().chain(imported()).any(|name| it.matches(name))) {
            None => Ok(()),
            Some(unmatched) => Err(Fault::Failed(format!(
                "{:?} matches no topic that this user can see in the source, and none in the copy",
                unmatched.text
            ))),
        }
    }

    async fn drop_topics(&mut self) -> Result<(), Fault> {
        let is_dropped = |name: &str| self.order.drop.iter().any(|it| it.matches(name));
        for topic in self
            .broker
            .catalog
            .topics()
            .iter()
            .filter(|it| is_dropped(&it.name))
        {
            self.broker.delete_topic(topic).await?;
            self.report
                .note("the earlier copy was dropped", &topic.name);
        }
        self.forget_absent();
        Ok(())
    }

    fn forget_absent(&mut self) {
        let catalog = &self.broker.catalog;
        (self.ledger.topics).retain(|name, _| catalog.topic(name).is_some());
    }

    /// Defines the topics that can be copied, once the ledger says that they are unfinished.
    async fn prepare<'s>(&mut self, survey: &'s Survey) -> Result<Vec<Work<'s>>, Fault> {
        let is_gone = |name: &&String| {
            is_chosen(&self.order.topics, name) && !survey.topics.contains_key(*name)
        };
        for name in self.ledger.topics.keys().filter(is_gone) {
            let reason = "the source no longer shows it. Delete the copy with --drop, or leave it out of --topics";
            self.report.refuse("topic", name, reason.to_owned());
        }
        let (mut wanted, mut sources) = (Vec::new(), Vec::new());
        for (name, theirs) in &survey.topics {
            let theirs = theirs.as_ref().map_err(Fault::refused);
            let planned = async { Ok((theirs.clone()?, self.plan(name, theirs?).await?)) };
            match apart(planned.await)? {
                Err(reason) => self.report.refuse("topic", name, reason),
                Ok((theirs, new)) => {
                    let imported = self.ledger.topics.entry(name.clone());
                    let imported = imported.or_insert_with(|| ImportedTopic {
                        since_ms: self.started_ms,
                        ..ImportedTopic::default()
                    });
                    let ours = self.broker.catalog.topic(name);
                    let retention_ms = ours.map(|it| it.config.delete_retention_ms);
                    sources.push((theirs, !imported.is_whole, retention_ms));
                    (imported.source_id, imported.is_whole) = (theirs.id, false);
                    wanted.push(new);
                }
            }
        }
        self.save()?;
        let (defined, mut work) = (topics::define(self.broker, &wanted).await, Vec::new());
        for ((new, source), ours) in wanted.iter().zip(sources).zip(defined) {
            let (theirs, was_cut, earlier_retention_ms) = source;
            match apart(ours)? {
                Ok(ours) => work.push(Work {
                    theirs,
                    ours,
                    was_cut,
                    earlier_retention_ms,
                }),
                Err(reason) => self.report.refuse("topic", &new.name, reason),
            }
        }
        // A topic that could not even be created must not keep a broker from starting.
        self.forget_absent();
        Ok(work)
    }

    async fn plan(&mut self, name: &str, theirs: &SourceTopic) -> Result<NewTopic, Fault> {
        let Broker {
            catalog, config, ..
        } = self.broker;
        let (imported, ours) = (self.ledger.topics.get(name), catalog.topic(name));
        let translated = settings::translate(&theirs.settings, config, &catalog.broker_overrides());
        let translated = translated.map_err(Fault::Refused)?;
        if topics::check(theirs, &translated.overrides, imported, ours.as_deref()).await? {
            let note = "retention has removed records from the copy sooner than from the source";
            self.report.note(note, name);
        }
        for note in translated.notes {
            self.report.note(note, name);
        }
        Ok(NewTopic {
            name: name.to_owned(),
            partitions: Some(theirs.partitions.len() as i32),
            overrides: translated.overrides,
        })
    }

    /// Gives the topics whose every partition was copied and found true.
    fn copy(&mut self, work: &[Work]) -> Result<Copies, Fault> {
        let jobs = Vec::from_iter(work.iter().flat_map(|it| jobs_of(it, &self.ledger)));
        for job in &jobs {
            let offsets = job.fresh().end - job.fresh().start;
            self.progress.expect(offsets.saturating_mul(2));
        }
        let copier = || Copier {
            source: self.source.fork(),
            progress: self.progress,
            catalog: &self.broker.catalog,
            runtime: self.runtime,
            clock: &self.broker.clock,
            producer_ids_end: 0,
        };
        let mut outcomes = pool::run(jobs, copier)?.into_iter();
        let mut copies = Copies::new();
        for Work { ours, .. } in work {
            let outcomes = Vec::from_iter(outcomes.by_ref().take(ours.partitions.len()));
            match outcomes.into_iter().collect() {
                Ok(copied) => drop(copies.insert(ours.name.to_string(), copied)),
                Err(reason) => self.report.refuse("topic", &ours.name, reason),
            }
        }
        Ok(copies)
    }

    fn copy_groups(&mut self, survey: &Survey, copies: &Copies) -> Result<(), Fault> {
        let has_acls = survey::has_acls(&mut self.source)?;
        let note = match has_acls {
            Some(false) => None,
            Some(true) => Some(HAS_ACLS),
            None => Some(MAY_HIDE),
        };
        (self.report.notes).extend(note.map(|it| (it.to_owned(), Vec::new())));
        let names = self.ledger.groups.iter().chain(survey.groups.keys());
        self.ledger.groups = Vec::from_iter(BTreeSet::from_iter(names.cloned()));
        self.save()?;
        let copier = GroupCopier {
            broker: self.broker,
            partitions: copies
                .iter()
                .map(|(name, it)| (&**name, it.len()))
                .collect(),
            may_delete: has_acls.is_some(),
        };
        (self.runtime).block_on(copier.copy_all(&self.ledger.groups, survey, &mut self.report))
    }

    /// Marks the copies as whole, and notes how the source has moved on meanwhile.
    fn conclude(&mut self, before: &Survey, after: &Survey, copies: Copies) -> Result<(), Fault> {
        for (name, copied) in copies {
            let [then, now] = [before, after].map(|it| it.topics.get(&name)?.as_ref().ok());
            let Some((then, now)) = then.zip(now).filter(|(then, now)| then.id == now.id) else {
                let reason = "it was deleted or made again during the import".to_owned();
                self.report.refuse("topic", &name, reason);
                continue;
            };
            let ends = Vec::from_iter(copied.iter().map(|it| it.end));
            let open = (0..)
                .zip(&copied)
                .filter_map(|(index, it)| Some((index, it.open_since?)));
            let pending = &mut self.report.pending;
            pending.extend(open.clone().map(|(index, offset)| {
                format!("a transaction is open in {name}-{index} since offset {offset}")
            }));
            if !now
                .partitions
                .iter()
                .map(|it| it.end)
                .eq(ends.iter().copied())
            {
                pending.push(format!("the topic {name} has grown"));
            }
            if now.settings != then.settings {
                pending.push(format!("the settings of {name} have changed"));
            }
            let imported = ImportedTopic {
                source_id: now.id,
                id: self.broker.catalog.topic(&name).map(|it| it.id),
                is_whole: true,
                ends: ends.clone(),
                in_transaction: open.map(|(index, _)| index).collect(),
                since_ms: self.started_ms,
            };
            self.ledger.topics.insert(name.clone(), imported);
            self.report.topics.push(CopiedTopic {
                topic: name,
                end_offsets: ends,
                records: copied.iter().map(|it| it.records).sum(),
                bytes: copied.iter().map(|it| it.bytes).sum(),
            });
        }
        let new = after
            .topics
            .keys()
            .filter(|it| !before.topics.contains_key(*it));
        (self.report.pending).extend(new.map(|name| format!("the topic {name} is new")));
        for name in BTreeSet::from_iter(before.groups.keys().chain(after.groups.keys())) {
            let [then, now] = [before, after].map(|it| it.groups.get(name)?.as_ref().ok());
            if then.map(|it| &it.positions) != now.map(|it| &it.positions) {
                (self.report.pending).push(format!("the group {name:?} has moved"));
            } else if now.is_some_and(|it| it.is_unstable) {
                (self.report.pending)
                    .push(format!("a transaction has offsets for the group {name:?}"));
            } else if now.is_some_and(|it| it.has_members) {
                self.report
                    .note("the group still has members in the source", name);
            }
        }
        self.save()
    }

    fn save(&self) -> Result<(), Fault> {
        let store = &self.broker.store;
        Ok(self.ledger.write(&**store.fs(), store.data_dir())?)
    }
}

fn jobs_of<'a>(work: &'a Work, ledger: &Ledger) -> Vec<Job<'a>> {
    let Work { theirs, ours, .. } = work;
    let ImportedTopic { ends, since_ms, .. } = &ledger.topics[&*ours.name];
    // A marker outlasts the last record of its transaction by this long.
    let retention_ms = ours.config.delete_retention_ms;
    let retention_ms = retention_ms.min(work.earlier_retention_ms.unwrap_or(retention_ms));
    let partitions = ours.partitions.iter().zip(&theirs.partitions).enumerate();
    let jobs = partitions.map(|(index, (partition, offsets))| Job {
        place: Place {
            topic: &ours.name,
            index: index as i32,
        },
        partition,
        offsets: offsets.clone(),
        compared: ends.get(index).copied().unwrap_or(0),
        was_cut: work.was_cut,
        markers_kept_ms: *since_ms..since_ms.saturating_add(retention_ms),
    });
    jobs.collect()
}
