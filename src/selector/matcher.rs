//! Putting every selector to every part of a record.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::field::{self, Path};
use super::fingerprint::Kind;
use super::part::{Part, Place};
use super::table::{Secret, Table, Term};
use super::text::{Finder, Search};
use super::verdict::Findings;
use super::{Fingerprint, Schemas, Selector, SelectorError, Verdict};
use crate::batch::Record;

/// Any number of selectors, ready to be looked for in one pass.
pub struct Matcher {
    table: Table,
    texts: Option<Finder>,
    paths: Vec<Path>,
    has_keys: bool,
    partial: bool,
    schemas: Arc<Schemas>,
}

impl Matcher {
    /// With `partial`, near matches are matches.
    pub fn new(
        selectors: &[Selector],
        partial: bool,
        schemas: Arc<Schemas>,
    ) -> Result<Self, SelectorError> {
        let (mut rows, mut texts, mut paths) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut spelling = Vec::new();
        for (selector, index) in selectors.iter().zip(0..) {
            selector.check()?;
            let mut add = |term: Term| rows.push((term.spell(&mut spelling).into(), index));
            match selector {
                Selector::Text(text) => {
                    add(Term::Text(text.as_bytes()));
                    texts.push(text.to_ascii_lowercase());
                }
                Selector::Field { path, value } => {
                    add(Term::Field(path, value.as_bytes()));
                    add(Term::Loose(path, field::loosen(value).as_bytes()));
                    paths.insert(path.as_str());
                }
                Selector::Key(key) => add(Term::Key(key)),
            }
        }
        Ok(Self {
            table: Table::clear(rows),
            texts: Finder::clear(texts)?,
            paths: paths.into_iter().filter_map(Path::parse).collect(),
            has_keys: selectors.iter().any(|it| matches!(it, Selector::Key(_))),
            partial,
            schemas,
        })
    }

    /// Gives the verdicts that the selectors behind `prints` would, more slowly.
    pub fn from_fingerprints(
        prints: &[Fingerprint],
        secret: &[u8; 32],
        partial: bool,
        schemas: Arc<Schemas>,
    ) -> Self {
        let secret = Secret::new(secret);
        let mut rows = Vec::with_capacity(prints.len());
        let (mut texts, mut paths) = (Vec::new(), BTreeSet::new());
        for (print, index) in prints.iter().zip(0..) {
            rows.push((print.digest(), index));
            match &print.kind {
                Kind::Text { length, rolling } => texts.push((*length, *rolling)),
                Kind::Field { path, loose } => {
                    rows.push((*loose, index));
                    paths.insert(path.as_str());
                }
                Kind::Key => {}
            }
        }
        Self {
            texts: Finder::hashed(texts, &secret),
            table: Table::hashed(rows, secret),
            paths: paths.into_iter().filter_map(Path::parse).collect(),
            has_keys: prints.iter().any(|print| print.kind == Kind::Key),
            partial,
            schemas,
        }
    }

    /// Those of its fields.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(Path::as_str)
    }

    pub fn judge(&self) -> Judge<'_> {
        Judge {
            matcher: self,
            findings: Findings::new(&self.table, self.partial),
            search: self.texts.as_ref().map(Search::new),
            text_ends: None,
            position: 0,
            may_hold_text: true,
            is_seen: vec![false; self.paths.len()],
        }
    }
}

/// One thread's scratch space.
pub struct Judge<'a> {
    matcher: &'a Matcher,
    findings: Findings<'a>,
    search: Option<Search<'a>>,
    /// Where texts end in the rest of the batch, if that is known, and where its next record starts.
    text_ends: Option<VecDeque<usize>>,
    position: usize,
    may_hold_text: bool,
    /// For each path, whether it has led to a value.
    is_seen: Vec<bool>,
}

impl Judge<'_> {
    /// Announces the decompressed records that [`Self::record`] gets next, in order. One scan of
    /// them all usually shows which few hold a text.
    pub fn batch(&mut self, plain: &[u8]) {
        self.text_ends = self.search.as_mut().and_then(|it| it.ends_in(plain));
        self.position = 0;
    }

    pub fn record(&mut self, record: &Record<'_>) -> &Verdict {
        self.position += record.raw.len();
        self.may_hold_text = self.text_ends.as_mut().is_none_or(|ends| {
            let inside = ends.iter().take_while(|&&end| end <= self.position).count();
            ends.drain(..inside).count() > 0
        });
        self.findings.begin();
        if let Some(key) = record.key {
            if self.matcher.has_keys
                && let Some(row) = self.findings.find(Term::Key(key))
            {
                self.findings.add_match(row);
            }
            self.part(Place::Key, key);
            self.findings.verdict.in_key = self.findings.take_has_matched();
        }
        if let Some(value) = record.value {
            self.part(Place::Value, value);
            self.findings.verdict.in_value = self.findings.take_has_matched();
        }
        for (name, value) in record.headers() {
            self.part(Place::HeaderName, name);
            if let Some(value) = value {
                self.part(Place::Header(name), value);
            }
        }
        self.findings.verdict.in_headers = self.findings.take_has_matched();
        self.findings.finish()
    }

    /// Judges a string that is no part of a record. Only texts can match it.
    pub fn text(&mut self, bytes: &[u8]) -> &Verdict {
        self.findings.begin();
        if let Some(search) = &mut self.search {
            search.part(Part::unframed(bytes), &mut self.findings);
        }
        self.findings.finish()
    }

    /// The paths that have led to a value in some record.
    pub fn paths_seen(&self) -> impl Iterator<Item = &str> {
        let paths = self.matcher.paths().zip(&self.is_seen);
        paths.filter_map(|(path, is_seen)| is_seen.then_some(path))
    }

    fn part(&mut self, place: Place, bytes: &[u8]) {
        let paths = self.matcher.paths.iter().zip(&mut self.is_seen);
        let mut paths = paths
            .filter_map(|(path, is_seen)| Some((path, path.within(place)?, is_seen)))
            .peekable();
        if self.search.is_none() && paths.peek().is_none() {
            return;
        }
        let part = Part::new(bytes, place, &self.matcher.schemas);
        if let Some(search) = &mut self.search {
            self.findings.verdict.bytes_only |= part.is_opaque();
            // Avro's numbers and UUIDs are not spelled out in its bytes.
            if self.may_hold_text || matches!(part, Part::Avro(..)) {
                search.part(part, &mut self.findings);
            }
        }
        for (path, steps, is_seen) in paths {
            *is_seen |= field::judge(path, steps, part, place, &mut self.findings);
        }
    }
}
