//! Which of a broker's erasures a copy of its data has yet to undergo. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use serde::Deserialize;
use uuid::Uuid;

use super::order::TopicPattern;
use crate::auth::acl::{Operation, ResourceType};
use crate::auth::{Access, Caller};
use crate::inspect::InspectError;
use crate::inspect::report::Applied;
use crate::receipt::{Erasure, StoredJob};
use crate::store::PartitionId;

type Jobs = BTreeMap<Uuid, StoredJob>;

pub(super) struct Pending<'a> {
    pub erasure: &'a Erasure,
    /// Its receipt already says that some records could not be judged.
    pub admits_doubt: bool,
    /// Who asked for it, if ACLs bound them.
    pub user: Option<Caller>,
    /// Of selectors. A list of deleted keys has none.
    topics: Option<TopicPattern>,
    /// The copy knows nothing of the job.
    is_news: bool,
}

#[derive(Deserialize)]
struct Summary {
    cancelled: bool,
    unjudged_records: u64,
    #[serde(default)]
    limited_by_acls: bool,
    user: Option<String>,
    requested_from: IpAddr,
}

impl Pending<'_> {
    /// Below which offset it applies to a partition of the copy, if at all.
    pub fn end_offset(&self, id: &PartitionId) -> Option<i64> {
        let known = self.erasure.end_offsets.get(&(id.topic_id, id.index));
        let may_delete =
            |user: &Caller| user.may(Operation::Delete, ResourceType::Topic, &id.topic);
        match (&self.topics, known) {
            (_, Some(&Erasure::SPARED)) => None,
            (Some(topics), _) if topics.spares(&id.topic) => None,
            (_, None) if !self.user.as_ref().is_none_or(may_delete) => None,
            // The copy may have a topic that was deleted since, or records that a restore lost.
            (Some(topics), _) if self.is_news => topics.matches(&id.topic).then_some(i64::MAX),
            _ => known.copied(),
        }
    }
}

pub(super) fn has_ended(jobs: &Jobs, id: &Uuid) -> bool {
    jobs.get(id).is_some_and(|job| job.receipt.is_some())
}

/// It counts the receipts in `applied`, and adds the reasons why the list is not all.
pub(super) fn pending<'a>(
    ours: &'a Jobs,
    theirs: &Jobs,
    access: &Arc<Access>,
    applied: &mut Applied,
) -> Result<Vec<Pending<'a>>, InspectError> {
    let mut pending = Vec::new();
    for (id, job) in ours {
        let Some(receipt) = &job.receipt else {
            applied
                .reasons
                .push(format!("job {id} has not ended: run this again afterwards"));
            continue;
        };
        let known = theirs.get(id);
        if known
            .and_then(|it| it.receipt.as_ref())
            .is_some_and(|it| it.link == receipt.link)
        {
            continue;
        }
        let summary = serde_json::from_str::<Summary>(&receipt.json)
            .map_err(|error| InspectError::Failed(format!("receipt {id}: {error}")))?;
        if !job
            .erasures
            .keys()
            .copied()
            .eq(0..job.erasures.len().max(1) as u32)
        {
            applied
                .reasons
                .push(format!("a repair has lost what receipt {id} removed"));
        }
        applied.receipts_applied += u64::from(!summary.cancelled);
        applied.receipts_cancelled += u64::from(summary.cancelled);
        let user = summary.user.filter(|_| summary.limited_by_acls);
        let user = user.map(|user| access.caller(&user, summary.requested_from));
        // A cancelled job may have been a mistake, but the keys that it deleted are deleted.
        for (_, erasure) in job.erasures.range(u32::from(summary.cancelled)..) {
            let topics = erasure.topics.as_deref();
            pending.push(Pending {
                erasure,
                admits_doubt: summary.unjudged_records > 0,
                user: user.clone(),
                topics: topics.map(TopicPattern::new).transpose()?,
                is_news: known.is_none(),
            });
        }
    }
    applied.reasons.extend(break_in_chain(ours, theirs));
    Ok(pending)
}

/// Why the broker's receipts do not continue the copy's.
fn break_in_chain(ours: &Jobs, theirs: &Jobs) -> Option<String> {
    let chain = |jobs: &Jobs| {
        let links = jobs
            .values()
            .filter_map(|job| Some(job.receipt.as_ref()?.link.clone()));
        BTreeSet::from_iter(links.map(|it| (it.number, it.sha256)))
    };
    let (ours, theirs) = (chain(ours), chain(theirs));
    if let Some((number, _)) = theirs.difference(&ours).next() {
        return Some(format!(
            "the copy has a receipt, number {number}, that this broker lacks. If the broker was \
             restored from an older backup, somebody who was forgotten may be back in it"
        ));
    }
    let first = theirs.last().map_or(1, |it| it.0 + 1);
    let mut newer = ours
        .iter()
        .map(|it| it.0)
        .filter(|&it| it >= first)
        .zip(first..);
    let (_, lost) = newer.find(|(number, expected)| number != expected)?;
    Some(format!("a repair has lost receipt number {lost}"))
}
