//! What was found in one record.

use std::mem;

use super::table::{Row, Table, Term};

const NEAR_BYTES_MAX: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The index of each selector that matches, in order. Empty if none does.
    pub selectors: Vec<usize>,
    pub in_key: bool,
    pub in_value: bool,
    /// In a header's name or value.
    pub in_headers: bool,
    /// No match, but a near one: the longer word, or the field's value.
    pub near: Option<Vec<u8>>,
    /// A part could not be decoded, and was searched as bytes only.
    pub bytes_only: bool,
    /// No match, but there may be one that we cannot see.
    pub unjudged: bool,
}

/// A verdict in the making.
pub(super) struct Findings<'a> {
    pub verdict: Verdict,
    /// Near matches are matches.
    pub partial: bool,
    table: &'a Table,
    rows: Vec<Row>,
    has_new_match: bool,
    spelling: Vec<u8>,
}

impl<'a> Findings<'a> {
    pub fn new(table: &'a Table, partial: bool) -> Self {
        Self {
            partial,
            verdict: Verdict::default(),
            table,
            rows: Vec::new(),
            has_new_match: false,
            spelling: Vec::new(),
        }
    }

    pub fn begin(&mut self) {
        let mut selectors = mem::take(&mut self.verdict.selectors);
        selectors.clear();
        self.verdict = Verdict {
            selectors,
            ..Verdict::default()
        };
        self.has_new_match = false;
    }

    pub fn find(&mut self, term: Term) -> Option<Row> {
        self.table.find(term.spell(&mut self.spelling))
    }

    pub fn add_match(&mut self, row: Row) {
        self.has_new_match = true;
        if self.rows.last() != Some(&row) {
            self.rows.push(row);
        }
    }

    /// Whether anything matched since the last call.
    pub fn take_has_matched(&mut self) -> bool {
        mem::take(&mut self.has_new_match)
    }

    /// Only a record's first near match is shown.
    pub fn wants_near(&self) -> bool {
        self.verdict.near.is_none() && self.rows.is_empty()
    }

    pub fn add_near(&mut self, word: &[u8]) {
        if self.wants_near() {
            let length = match str::from_utf8(word) {
                Ok(word) => word.floor_char_boundary(NEAR_BYTES_MAX),
                Err(_) => word.len().min(NEAR_BYTES_MAX),
            };
            self.verdict.near = Some(word[..length].to_vec());
        }
    }

    /// Something that had to be decoded or searched to its end was not.
    pub fn give_up(&mut self) {
        self.verdict.bytes_only = true;
        self.verdict.unjudged = true;
    }

    pub fn finish(&mut self) -> &Verdict {
        let verdict = &mut self.verdict;
        if !self.rows.is_empty() {
            self.rows.sort_unstable();
            self.rows.dedup();
            for row in self.rows.drain(..) {
                self.table.add_selectors(row, &mut verdict.selectors);
            }
            verdict.selectors.sort_unstable();
            verdict.selectors.dedup();
            (verdict.near, verdict.unjudged) = (None, false);
        }
        verdict
    }
}
