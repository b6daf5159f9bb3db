//! What a search with selectors found in one log.

use std::collections::{BTreeMap, BTreeSet};

use super::corpus::Standing;
use crate::batch::Record;
use crate::selector::Verdict;

/// A list ends early once its keys take this much.
const LISTED_BYTES_MAX: usize = 1024 * 1024;

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The records that match, and how many of them have a value.
    pub records: u64,
    pub values: u64,
    /// Of `records`, the tombstones that must stay and hold nothing but a key that matches.
    pub bare_tombstones: u64,
    /// How many records each selector matches, by its index.
    pub by_selector: BTreeMap<usize, u64>,
    pub near: u64,
    pub bytes_only: u64,
    pub unjudged: u64,
    pub first_unjudged: Option<i64>,
    /// The paths that led to a value in some record.
    pub fields_seen: BTreeSet<String>,
    /// The first of the matches, of the near matches, and of the records that were not judged.
    pub listed: Vec<Hit>,
    pub listed_near: Vec<Hit>,
    pub listed_unjudged: Vec<Hit>,
    listed_bytes: [usize; 3],
}

/// A record that matches, nearly does, or may.
#[derive(Clone, Debug)]
pub struct Hit {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub has_value: bool,
    pub standing: Standing,
    pub selector: Option<usize>,
    pub in_key: bool,
    pub in_value: bool,
    pub in_headers: bool,
    pub near: Option<Vec<u8>>,
}

impl Findings {
    /// The records that match, and should be gone or changed.
    pub fn unwanted(&self) -> u64 {
        self.records - self.bare_tombstones
    }

    pub(super) fn add(
        &mut self,
        record: &Record<'_>,
        verdict: &Verdict,
        standing: impl FnOnce() -> Standing,
        listed_max: usize,
    ) {
        self.bytes_only += u64::from(verdict.bytes_only);
        let (list, bytes) = if !verdict.selectors.is_empty() {
            self.records += 1;
            self.values += u64::from(record.value.is_some());
            for &selector in &verdict.selectors {
                *self.by_selector.entry(selector).or_default() += 1;
            }
            (&mut self.listed, &mut self.listed_bytes[0])
        } else if verdict.unjudged {
            self.unjudged += 1;
            self.first_unjudged.get_or_insert(record.offset);
            (&mut self.listed_unjudged, &mut self.listed_bytes[2])
        } else if verdict.near.is_some() {
            self.near += 1;
            (&mut self.listed_near, &mut self.listed_bytes[1])
        } else {
            return;
        };
        if list.len() < listed_max && *bytes < LISTED_BYTES_MAX {
            *bytes += record.key.map_or(0, <[u8]>::len);
            list.push(Hit {
                offset: record.offset,
                timestamp: record.timestamp,
                key: record.key.map(<[u8]>::to_vec),
                has_value: record.value.is_some(),
                standing: standing(),
                selector: verdict.selectors.first().copied(),
                in_key: verdict.in_key,
                in_value: verdict.in_value,
                in_headers: verdict.in_headers,
                near: verdict.near.clone(),
            });
        }
    }
}
