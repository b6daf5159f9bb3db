//! What clients have sent, and what they have been told.

use std::collections::BTreeMap;

use super::wire::{At, Record};

/// A compacted topic, and one that keeps every record.
pub const TABLE: &str = "table";
pub const EVENTS: &str = "events";
pub const PARTITIONS: [At; 4] = [(TABLE, 0), (TABLE, 1), (EVENTS, 0), (EVENTS, 1)];
pub const GROUP: &str = "readers";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Happened,
    Failed,
    Unknown,
}

/// Something that happens whole or not at all: a batch, a transaction or a commit.
pub type Act = usize;

#[derive(Default)]
pub struct History {
    pub outcomes: Vec<Outcome>,
    /// In the order of sending. Each key has one writer, and each value is unique.
    pub records: Vec<(At, Record, Act)>,
    /// What acknowledgements and fetches have placed at each offset.
    pub placed: BTreeMap<(At, i64), Record>,
    /// The group's offsets, in the order of sending. Each is its own place here.
    pub offsets: Vec<Act>,
    /// The last that a client has read.
    offset_seen: Option<usize>,
    /// Tombstones that were read after their retention was raised to a year, until it is lowered.
    pub kept_tombstones: Vec<(At, i64, Record)>,
    /// The keys of the people whom `forget` was run for, and whether a receipt was complete.
    pub forgotten: BTreeMap<String, bool>,
}

impl History {
    pub fn begin(&mut self, outcome: Outcome) -> Act {
        self.outcomes.push(outcome);
        self.outcomes.len() - 1
    }

    #[track_caller]
    pub fn place(&mut self, at: At, offset: i64, record: &Record) {
        let known = self
            .placed
            .entry((at, offset))
            .or_insert_with(|| record.clone());
        assert_eq!(
            known, record,
            "offset {offset} of {at:?} has had two records"
        );
    }

    /// The records of a partition that count, in the order of sending, but for forgotten keys.
    pub fn happened(&self, at: At) -> impl Iterator<Item = &Record> {
        let counts = move |it: &&(At, Record, Act)| {
            it.0 == at
                && self.outcomes[it.2] == Outcome::Happened
                && !self.forgotten.contains_key(&it.1.key)
        };
        self.records
            .iter()
            .filter(counts)
            .map(|(_, record, _)| record)
    }

    /// The offset that was sent last wins, so the group's never goes back. -1 stands for none.
    #[track_caller]
    pub fn observe_offset(&mut self, offset: i64) {
        let place = usize::try_from(offset).ok();
        assert!(
            place >= self.offset_seen,
            "the offset went from {:?} to {offset}",
            self.offset_seen
        );
        self.offset_seen = place;
        if let Some(outcome) = place.map(|place| &mut self.outcomes[self.offsets[place]]) {
            assert_ne!(
                *outcome,
                Outcome::Failed,
                "offset {offset} was never committed"
            );
            *outcome = Outcome::Happened;
        }
    }

    /// A reader has seen the record, so its act has happened.
    #[track_caller]
    pub fn observe(&mut self, at: At, offset: i64, record: &Record) {
        self.place(at, offset, record);
        if record.value.is_some() {
            let &(.., act) = self
                .records
                .iter()
                .find(|it| it.1 == *record)
                .expect("it was sent");
            assert_ne!(
                self.outcomes[act],
                Outcome::Failed,
                "{record:?} was never committed"
            );
            self.outcomes[act] = Outcome::Happened;
        }
    }
}
