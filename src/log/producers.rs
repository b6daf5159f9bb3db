//! What a partition remembers of idempotent and transactional producers. It does no I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::aborted::AbortedRange;
use super::error::AppendError;
use crate::batch::{Header, Marker, is_later_sequence};
use crate::format::manifest::v1;
use crate::format::mirror;

/// A producer has at most five requests in flight, so a resent batch is among its last five.
const RECENT_BATCHES: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Producers {
    by_id: BTreeMap<i64, Producer>,
    /// The producer of each open transaction, by its first offset.
    open: BTreeMap<i64, i64>,
    /// Each producer whose coordinator has added this partition to a transaction.
    /// The coordinator repeats these after a restart.
    admitted: BTreeMap<i64, Admission>,
    /// Those that have changed or gone since the manifest last took them.
    pub(super) unsaved: BTreeSet<i64>,
}

#[derive(Clone, Copy, Debug)]
struct Admission {
    epoch: i16,
    /// Whether it must begin at sequence 0 even if it is unknown.
    from_zero: bool,
}

#[derive(Clone, Debug)]
pub struct Producer {
    epoch: i16,
    recent: VecDeque<RecentBatch>,
    pub(super) last_seen_ms: i64,
    last_timestamp: i64,
    coordinator_epoch: i32,
    transaction_start: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
struct RecentBatch {
    first_sequence: i32,
    last_sequence: i32,
    base_offset: i64,
}

mirror!(struct Producer = v1::Producer {
    epoch, recent, last_seen_ms, last_timestamp, coordinator_epoch, transaction_start,
});
mirror!(struct RecentBatch = v1::RecentBatch { first_sequence, last_sequence, base_offset });

/// One producer as DescribeProducers shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerInfo {
    pub producer_id: i64,
    pub epoch: i16,
    pub last_sequence: i32,
    pub last_timestamp: i64,
    pub coordinator_epoch: i32,
    /// The first offset of its open transaction.
    pub transaction_start: Option<i64>,
}

impl Producers {
    /// Decides whether a batch may be appended. For a resent one it gives the original's offset.
    ///
    /// An unknown producer may start at any sequence, since it may have expired. So only the
    /// caller can know that the batch `overtakes` one that was refused and will be sent again.
    ///
    /// The broker's leader epoch begins at the offset `epoch_start`. Acknowledged batches may be
    /// lost there, so a producer's first batch from there on may skip ahead.
    pub fn check(
        &self,
        header: &Header,
        overtakes: bool,
        epoch_start: i64,
    ) -> Result<Option<i64>, AppendError> {
        if header.producer_id < 0 {
            return Ok(None);
        }
        let known = self.by_id.get(&header.producer_id);
        if known.is_some_and(|producer| header.producer_epoch < producer.epoch) {
            return Err(AppendError::InvalidEpoch);
        }
        if header.is_control() {
            return Ok(None);
        }
        if let Some(original) = known.and_then(|producer| producer.original_of(header)) {
            return Ok(Some(original));
        }
        let open_epoch =
            known.and_then(|producer| producer.transaction_start.map(|_| producer.epoch));
        let mut from_zero = false;
        let belongs = if header.is_transactional() {
            let admitted = self.admitted.get(&header.producer_id);
            from_zero = admitted.is_some_and(|it| it.from_zero);
            open_epoch.or(admitted.map(|it| it.epoch)) == Some(header.producer_epoch)
        } else {
            open_epoch.is_none()
        };
        if !belongs {
            return Err(AppendError::NotInTransaction);
        }
        match known {
            Some(producer) if producer.expects(header) => Ok(None),
            _ if overtakes => Err(AppendError::Overtaking),
            Some(producer) if producer.may_skip_to(header, epoch_start) => Ok(None),
            None if !from_zero || header.base_sequence == 0 => Ok(None),
            _ => Err(AppendError::OutOfOrderSequence),
        }
    }

    /// Keeps the table within `max` by refusing newcomers: a producer that was forgotten early
    /// could have a resent batch stored twice. A marker must always be written.
    pub fn check_room(&self, header: &Header, max: usize) -> Result<(), AppendError> {
        let is_refused = self.by_id.len() >= max
            && header.producer_id >= 0
            && !header.is_control()
            && !self.by_id.contains_key(&header.producer_id);
        match is_refused {
            true => Err(AppendError::TooManyProducers),
            false => Ok(()),
        }
    }

    /// Takes in a stored batch, for appends and recovery alike. Gives the range that it aborts.
    pub fn apply(
        &mut self,
        header: &Header,
        marker: Option<Marker>,
        now_ms: i64,
    ) -> Option<AbortedRange> {
        if header.producer_id < 0 {
            return None;
        }
        self.unsaved.insert(header.producer_id);
        let producer = self
            .by_id
            .entry(header.producer_id)
            .or_insert_with(|| Producer {
                epoch: header.producer_epoch,
                recent: VecDeque::new(),
                last_seen_ms: now_ms,
                last_timestamp: -1,
                coordinator_epoch: -1,
                transaction_start: None,
            });
        if producer.epoch != header.producer_epoch {
            producer.epoch = header.producer_epoch;
            producer.recent.clear();
        }
        producer.last_seen_ms = now_ms;
        producer.last_timestamp = header.max_timestamp;
        let Some(marker) = marker else {
            producer.remember(header);
            if header.is_transactional() && producer.transaction_start.is_none() {
                producer.transaction_start = Some(header.base_offset);
                self.open.insert(header.base_offset, header.producer_id);
            }
            return None;
        };
        producer.coordinator_epoch = marker.coordinator_epoch;
        self.admitted.remove(&header.producer_id);
        let first_offset = producer.transaction_start.take()?;
        self.open.remove(&first_offset);
        (!marker.commit).then_some(AbortedRange {
            producer_id: header.producer_id,
            first_offset,
            last_offset: header.base_offset,
        })
    }

    /// Lets a producer write transactional batches until its next marker.
    pub fn admit(&mut self, producer_id: i64, epoch: i16, from_zero: bool) {
        self.admitted
            .insert(producer_id, Admission { epoch, from_zero });
    }

    /// The first offset and the producer of the oldest open transaction.
    pub fn oldest_open(&self) -> Option<(i64, i64)> {
        self.open
            .first_key_value()
            .map(|(&offset, &id)| (offset, id))
    }

    /// The first offset of each open transaction, by its producer.
    pub fn open_transactions(&self) -> BTreeMap<i64, i64> {
        self.open
            .iter()
            .map(|(&offset, &id)| (id, offset))
            .collect()
    }

    /// Forgets producers with no open transaction that were last seen at or before `cutoff_ms`.
    pub fn expire(&mut self, cutoff_ms: i64) {
        let expired = self.by_id.extract_if(.., |_, producer| {
            producer.transaction_start.is_none() && producer.last_seen_ms <= cutoff_ms
        });
        self.unsaved.extend(expired.map(|(id, _)| id));
    }

    /// Forgets every producer, with its open transaction.
    pub fn clear(&mut self) {
        self.open.clear();
        self.unsaved
            .extend(std::mem::take(&mut self.by_id).into_keys());
    }

    pub fn describe(&self) -> Vec<ProducerInfo> {
        let describe = |(&producer_id, producer): (&i64, &Producer)| ProducerInfo {
            producer_id,
            epoch: producer.epoch,
            last_sequence: producer
                .recent
                .back()
                .map_or(-1, |recent| recent.last_sequence),
            last_timestamp: producer.last_timestamp,
            coordinator_epoch: producer.coordinator_epoch,
            transaction_start: producer.transaction_start,
        };
        self.by_id.iter().map(describe).collect()
    }

    pub(super) fn all(&self) -> &BTreeMap<i64, Producer> {
        &self.by_id
    }

    /// Sets or removes a producer, as the manifest has it.
    pub(super) fn restore(&mut self, id: i64, producer: Option<Producer>) {
        if let Some(start) = self.by_id.remove(&id).and_then(|old| old.transaction_start) {
            self.open.remove(&start);
        }
        if let Some(producer) = producer {
            (self.open).extend(producer.transaction_start.map(|start| (start, id)));
            self.by_id.insert(id, producer);
        }
    }
}

impl Producer {
    fn original_of(&self, header: &Header) -> Option<i64> {
        let sequences = (header.base_sequence, header.last_sequence());
        self.recent
            .iter()
            .find(|recent| (recent.first_sequence, recent.last_sequence) == sequences)
            .filter(|_| header.producer_epoch == self.epoch)
            .map(|recent| recent.base_offset)
    }

    /// Each epoch counts from 0, and sequences wrap to 0 after `i32::MAX`.
    fn expects(&self, header: &Header) -> bool {
        let last = self
            .recent
            .back()
            .filter(|_| header.producer_epoch == self.epoch);
        header.base_sequence
            == last.map_or(0, |last| last.last_sequence.checked_add(1).unwrap_or(0))
    }

    fn may_skip_to(&self, header: &Header, epoch_start: i64) -> bool {
        self.recent.back().is_some_and(|last| {
            let is_ahead = header.producer_epoch > self.epoch
                || is_later_sequence(header.base_sequence, last.last_sequence);
            is_ahead && last.base_offset < epoch_start
        })
    }

    fn remember(&mut self, header: &Header) {
        if self.recent.len() >= RECENT_BATCHES {
            self.recent.pop_front();
        }
        self.recent.push_back(RecentBatch {
            first_sequence: header.base_sequence,
            last_sequence: header.last_sequence(),
            base_offset: header.base_offset,
        });
    }
}
