//! Searching every stored record of a log with selectors. It trusts no filter.

use std::sync::Arc;

use super::disposal::Disposal;
use super::findings::Findings;
use super::walk::{Pace, Searched, Walk};
use crate::log::{Log, StorageError};
use crate::selector::Matcher;

#[derive(Clone)]
pub struct Query {
    pub matcher: Arc<Matcher>,
    /// Records from this offset on match nothing. They can still supersede.
    pub end_offset: i64,
    /// How many matches, and how many near ones, to list.
    pub listed_max: usize,
}

pub struct Survey {
    query: Query,
    walk: Walk,
    pub findings: Findings,
    pub disposal: Disposal,
}

impl Survey {
    /// It has read nothing yet.
    pub fn new(query: Query, is_compacted: bool) -> Self {
        Self {
            query,
            walk: Walk::default(),
            findings: Findings::default(),
            disposal: Disposal::new(is_compacted),
        }
    }

    pub fn searched(&self) -> Searched {
        self.walk.searched
    }

    /// Reads on to the query's end, and to the log's if later records can supersede a match.
    pub fn advance(&mut self, log: &Log, pace: Pace<'_>) -> Result<(), StorageError> {
        self.read(log, self.query.end_offset, pace)?;
        match self.disposal.follows_keys() {
            true => self.read(log, i64::MAX, pace),
            false => Ok(()),
        }
    }

    fn read(&mut self, log: &Log, end: i64, pace: Pace<'_>) -> Result<(), StorageError> {
        let (query, findings, disposal) = (&self.query, &mut self.findings, &mut self.disposal);
        let mut judge = query.matcher.judge();
        self.walk
            .advance(log, end, pace, |standings, header, records| {
                if header.base_offset < query.end_offset {
                    judge.batch(records.bytes());
                }
                for record in records {
                    let record = record?;
                    let standing = || standings.of(header, record.offset);
                    if record.offset < query.end_offset {
                        let verdict = judge.record(&record);
                        findings.add(&record, verdict, standing, query.listed_max);
                        if !verdict.selectors.is_empty() {
                            let is_bare = disposal.add_match(&record, verdict, standing());
                            findings.bare_tombstones += u64::from(is_bare);
                            continue;
                        }
                    }
                    if disposal.follows_keys() {
                        disposal.add_other(&record, standing);
                    }
                }
                Ok(())
            })?;
        findings
            .fields_seen
            .extend(judge.paths_seen().map(str::to_owned));
        Ok(())
    }
}
