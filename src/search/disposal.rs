//! Decides what becomes of each record that matches. It takes a log's records in order, and does
//! no I/O.
//!
//! On a compacted log, removing a key's current value would bring an older one back. So that
//! value goes only once a tombstone follows it, and then all the key's values go.

use std::collections::HashMap;

use super::corpus::Standing;
use crate::batch::{Delete, Record};
use crate::cleaner::Redaction;
use crate::selector::Verdict;

/// With this much noted, further matches are left for another round.
const NOTED_BYTES_MAX: usize = 24 * 1024 * 1024;
const OFFSET_BYTES: usize = 16;
/// A key's share of the table, beside its own bytes.
const KEY_BYTES: usize = 128;

#[derive(Debug, Default)]
pub struct Disposal {
    pub is_compacted: bool,
    redaction: Redaction,
    /// The keys that have a committed value that matches.
    keys: HashMap<Vec<u8>, Noted>,
    noted_bytes: usize,
    /// Some matches were not noted.
    pub is_cut_short: bool,
    /// The producer of an open transaction that holds a match, and that match's offset.
    open: Option<(i64, i64)>,
    /// The last tombstone that deletes a match, and the last one whose own key matches.
    pub last_tombstone: Option<i64>,
    pub last_matching_tombstone: Option<i64>,
}

#[derive(Debug)]
struct Noted {
    last: LastWord,
    matches_itself: bool,
    column_family: Option<Vec<u8>>,
}

/// A key's newest committed record.
#[derive(Clone, Copy, Debug)]
enum LastWord {
    Match {
        offset: i64,
        /// An open transaction has written something else to the key, which a tombstone would
        /// delete. This is its producer.
        rival: Option<i64>,
    },
    OtherValue,
    Tombstone(i64),
}

impl Disposal {
    pub(super) fn new(is_compacted: bool) -> Self {
        Self {
            is_compacted,
            ..Self::default()
        }
    }

    /// Whether records that do not match can change anything.
    pub(super) fn follows_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Says whether the record is a tombstone that stays as it is.
    pub(super) fn add_match(
        &mut self,
        record: &Record<'_>,
        verdict: &Verdict,
        standing: Standing,
    ) -> bool {
        let key = record.key.filter(|_| self.is_compacted);
        match (standing, key, record.value) {
            (Standing::Open { producer_id }, ..) => {
                self.open.get_or_insert((producer_id, record.offset));
            }
            (Standing::Aborted | Standing::BeforeStart, ..) | (_, None, _) => {
                if self.has_room(OFFSET_BYTES) {
                    self.redaction.removed.insert(record.offset);
                }
            }
            (_, Some(_), None) => {
                self.add_other(record, || standing);
                if verdict.in_key {
                    self.note_tombstone(record.offset, true);
                }
                let needed = record.column_family().is_some() && !verdict.in_headers;
                if record.headers().count() == usize::from(needed) {
                    return true;
                } else if self.has_room(OFFSET_BYTES) {
                    self.redaction.stripped.insert(record.offset);
                }
            }
            (_, Some(key), Some(_)) => {
                let last = LastWord::Match {
                    offset: record.offset,
                    rival: None,
                };
                if self.keys.contains_key(key) {
                    self.supersede(key, last);
                } else if self.has_room(KEY_BYTES + key.len()) {
                    let family = record.column_family();
                    self.noted_bytes += family.map_or(0, <[u8]>::len);
                    let noted = Noted {
                        last,
                        matches_itself: verdict.in_key,
                        column_family: family.map(<[u8]>::to_vec),
                    };
                    self.keys.insert(key.to_vec(), noted);
                }
            }
        }
        false
    }

    pub(super) fn add_other(&mut self, record: &Record<'_>, standing: impl FnOnce() -> Standing) {
        let Some((key, noted)) = record.key.and_then(|it| Some((it, self.keys.get_mut(it)?)))
        else {
            return;
        };
        match (standing(), &mut noted.last, record.value) {
            (Standing::Committed | Standing::Unsynced, _, Some(_)) => {
                self.supersede(key, LastWord::OtherValue);
            }
            // That deletes somebody else's value, which is none of our business.
            (_, LastWord::OtherValue, None) => {}
            (Standing::Committed | Standing::Unsynced, _, None) => {
                self.deleted(key, record.offset);
            }
            (Standing::Open { producer_id }, LastWord::Match { rival, .. }, Some(_)) => {
                *rival = Some(producer_id);
            }
            _ => {}
        }
    }

    /// The keys whose current value matches, and which need a tombstone. They are in offset order.
    pub fn keys_to_delete(&self) -> Vec<Delete> {
        let due = self
            .keys
            .iter()
            .filter_map(|(key, noted)| match noted.last {
                LastWord::Match {
                    offset,
                    rival: None,
                } => Some((offset, key, &noted.column_family)),
                _ => None,
            });
        let mut due = Vec::from_iter(due);
        due.sort_unstable();
        let delete = |(_, key, family): (_, &Vec<u8>, &Option<Vec<u8>>)| Delete {
            key: key.clone(),
            column_family: family.clone(),
        };
        due.into_iter().map(delete).collect()
    }

    /// Notes a tombstone of one of those keys.
    pub fn deleted(&mut self, key: &[u8], offset: i64) {
        self.supersede(key, LastWord::Tombstone(offset));
        self.note_tombstone(offset, self.keys[key].matches_itself);
    }

    /// Whether the match at `offset` is its key's current value, if that key was noted.
    pub fn is_current(&self, key: &[u8], offset: i64) -> Option<bool> {
        Some(matches!(self.keys.get(key)?.last, LastWord::Match { offset: it, .. } if it == offset))
    }

    /// The producer of an open transaction that keeps a match from going, and that match's offset.
    pub fn open_transaction(&self) -> Option<(i64, i64)> {
        let rivals = self.keys.values().filter_map(|noted| match noted.last {
            LastWord::Match { offset, rival } => Some((rival?, offset)),
            _ => None,
        });
        self.open.or(rivals.min())
    }

    /// What may go now.
    pub fn take_redaction(&mut self) -> Redaction {
        let deleted = self
            .keys
            .iter()
            .filter_map(|(key, noted)| match noted.last {
                LastWord::Tombstone(offset) => Some((key.clone(), offset)),
                _ => None,
            });
        Redaction {
            deleted_keys: deleted.collect(),
            ..std::mem::take(&mut self.redaction)
        }
    }

    fn supersede(&mut self, key: &[u8], next: LastWord) {
        let noted = self.keys.get_mut(key).expect("the key is noted");
        let before = std::mem::replace(&mut noted.last, next);
        if let LastWord::Match { offset, .. } = before
            && self.has_room(OFFSET_BYTES)
        {
            self.redaction.removed.insert(offset);
        }
    }

    fn note_tombstone(&mut self, offset: i64, matches_itself: bool) {
        self.last_tombstone = self.last_tombstone.max(Some(offset));
        let matching = matches_itself.then_some(offset);
        self.last_matching_tombstone = self.last_matching_tombstone.max(matching);
    }

    fn has_room(&mut self, bytes: usize) -> bool {
        self.is_cut_short |= self.noted_bytes >= NOTED_BYTES_MAX;
        self.noted_bytes += bytes;
        !self.is_cut_short
    }
}
