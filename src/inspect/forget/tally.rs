//! Adding up what the searches of many partitions found, and saying what they could not see.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::order::{Order, TopicPattern};
use crate::auth::acl::{Operation, ResourceType};
use crate::group::MetadataFilter;
use crate::inspect::Inspector;
use crate::inspect::report::{Row, Searched, Tally};
use crate::inspect::text::count;
use crate::selector::Matcher;
use crate::store::{self, Findings, Partition};

impl Searched {
    pub(in crate::inspect) fn add(&mut self, partition: store::Searched) {
        self.partitions += 1;
        self.files += partition.files;
        self.bytes += partition.bytes;
        self.records += partition.records;
        self.compressed_batches += partition.compressed_batches;
    }
}

impl Tally {
    /// Nothing is found yet in any of the order's rows.
    pub(super) fn new(order: &Order) -> Self {
        let rows = BTreeMap::from_iter(order.rows.iter().flatten().map(|&row| (row, 0)));
        Self {
            rows: Vec::from_iter(rows.into_iter().map(|(row, matches)| Row { row, matches })),
            fields_not_seen: order.matcher.paths().map(str::to_owned).collect(),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, order: &Order, findings: &Findings) {
        self.matching_records += findings.records;
        self.near_records += findings.near;
        self.bytes_only_records += findings.bytes_only;
        self.unjudged_records += findings.unjudged;
        self.fields_not_seen
            .retain(|path| !findings.fields_seen.contains(path));
        for (&selector, matches) in &findings.by_selector {
            let place = |row| self.rows.binary_search_by_key(&row, |it| it.row).ok();
            if let Some(place) = order.rows[selector].and_then(place) {
                self.rows[place].matches += matches;
            }
        }
    }
}

/// A reason, with the topic and the partition that it is about.
pub(super) fn at(partition: &Partition, reason: impl std::fmt::Display) -> String {
    let id = partition.id();
    format!("topic {}, partition {}: {reason}", id.topic, id.index)
}

pub(super) fn unjudged(findings: &Findings) -> Option<String> {
    Some(format!(
        "{} could not be read well enough to rule out a match, the first at offset {}",
        count(findings.unjudged, "record"),
        findings.first_unjudged?
    ))
}

/// The files of a log that no search reads.
pub(super) fn set_aside(damaged_files: Result<Vec<PathBuf>, store::StorageError>) -> Vec<String> {
    let doubt = |path: &PathBuf| {
        format!(
            "{} was set aside as damaged, and may hold a match. Removing it also destroys whatever \
             else could be recovered from it",
            path.display()
        )
    };
    match damaged_files {
        Ok(paths) => paths.iter().map(doubt).collect(),
        Err(store::StorageError::Removed) => Vec::new(),
        Err(error) => vec![format!("its files could not be listed: {error}")],
    }
}

impl Inspector {
    /// The directories that no search reads.
    pub(super) fn stray_dirs(&self, pattern: &TopicPattern) -> Vec<String> {
        let strays = self.broker.store.logs.strays().into_iter();
        let strays = strays.filter(|(_, id)| {
            (pattern.matches(&id.topic) || id.may_be_cut()) && self.caller.sees(&id.topic)
        });
        let doubt = |(dir, _)| {
            format!("{dir:?} belongs to no topic and was not searched: see `lastword verify`")
        };
        strays.map(doubt).collect()
    }

    /// Offsets in a deleted topic may still be in the groups' files, so they count too. So does
    /// metadata that only may match: it is no record, and no selector could single it out later.
    pub(super) fn metadata_filter(
        &self,
        matcher: &Arc<Matcher>,
        pattern: &TopicPattern,
        right_on_group: Operation,
    ) -> MetadataFilter {
        let (catalog, matcher, pattern) = (
            self.broker.catalog.clone(),
            matcher.clone(),
            pattern.clone(),
        );
        let caller = self.caller.clone();
        Arc::new(move |group, at, metadata| {
            let mut judge = matcher.judge();
            let verdict = judge.text(metadata.as_bytes());
            (verdict.unjudged || !verdict.selectors.is_empty())
                && caller.may(right_on_group, ResourceType::Group, group)
                && (catalog.topic_by_id(at.topic_id))
                    .is_none_or(|it| pattern.matches(&it.name) && caller.sees(&it.name))
        })
    }
}
