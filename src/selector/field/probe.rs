//! Comparing the value at the end of a path with those that selectors ask for.

use super::{Path, number};
use crate::selector::VALUE_BYTES_MAX;
use crate::selector::table::Term;
use crate::selector::verdict::Findings;

/// A value is near one that is up to this much shorter at one end, as 420 is near 42.
const NEAR_EXTRA_BYTES_MAX: usize = 4;

pub struct Probe<'a, 'f> {
    path: &'a str,
    pub findings: &'a mut Findings<'f>,
    /// The way here was a guess, so an equal value is only a reason for doubt.
    pub is_guess: bool,
    /// The path has led to a value.
    pub has_arrived: bool,
}

impl<'a, 'f> Probe<'a, 'f> {
    pub fn new(path: &'a Path, findings: &'a mut Findings<'f>) -> Self {
        Self {
            path: path.as_str(),
            findings,
            is_guess: false,
            has_arrived: false,
        }
    }

    pub fn string(&mut self, value: &[u8]) {
        self.has_arrived |= !self.is_guess && !value.starts_with(b"{");
        // SQL pads a CHAR column with spaces.
        let value = &value[..value
            .iter()
            .rposition(|&it| it != b' ')
            .map_or(0, |last| last + 1)];
        if value.len() <= VALUE_BYTES_MAX && !self.try_match(Term::Field(self.path, value)) {
            self.try_near(value);
        }
    }

    /// `unscaled` is in two's complement.
    pub fn decimal(&mut self, unscaled: &[u8], scale: i64) {
        match number::from_twos_complement(unscaled) {
            Some(unscaled) => self.number(&format!("{unscaled}e{}", scale.saturating_neg())),
            None => self.findings.give_up(),
        }
    }

    /// `spelling` is as JSON would have it.
    pub fn number(&mut self, spelling: &str) {
        self.string(spelling.as_bytes());
        if let Some(shortest) = number::shortest(spelling) {
            self.try_match(Term::Loose(self.path, shortest.as_bytes()));
        }
    }

    fn try_match(&mut self, term: Term) -> bool {
        let row = self.findings.find(term);
        match row {
            Some(_) if self.is_guess => self.findings.verdict.unjudged = true,
            Some(row) => self.findings.add_match(row),
            None => {}
        }
        row.is_some()
    }

    fn try_near(&mut self, value: &[u8]) {
        if self.is_guess || !(self.findings.partial || self.findings.wants_near()) {
            return;
        }
        let cuts = 1..value.len().min(NEAR_EXTRA_BYTES_MAX + 1);
        let shorter = cuts.flat_map(|cut| [&value[cut..], &value[..value.len() - cut]]);
        for piece in shorter.chain([value]) {
            match self.findings.find(Term::Loose(self.path, piece)) {
                Some(row) if self.findings.partial => self.findings.add_match(row),
                Some(_) => return self.findings.add_near(value),
                None => {}
            }
        }
    }
}
