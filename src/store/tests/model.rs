//! A plain list of every write, and what the log must show given that list.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::rig::{Refusal, Rig, Seen, batch, marker, wait};
use crate::batch::{Checked, Codec};
use crate::store::{AppendError, ReadError, StorageError};

pub type Table = BTreeMap<String, String>;

/// Fails a check with a reason, so that a test can also expect the failure.
macro_rules! require {
    ($holds:expr, $($reason:tt)+) => {
        if !$holds {
            return Err(format!($($reason)+));
        }
    };
}
pub(super) use require;

#[derive(Clone, Debug)]
pub enum Write {
    /// Keys, each set to a new value or deleted, by a producer with an id or by one without.
    Records {
        keys: Vec<(u8, bool)>,
        codec: Codec,
        producer: Option<i64>,
    },
    End {
        producer: i64,
        commit: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Committed,
    Aborted,
    Open(i64),
}

#[derive(Clone, Debug)]
pub struct Written {
    pub seen: Seen,
    pub fate: Fate,
    /// On the test's own time line, which no restart or jump of the wall clock disturbs.
    pub at_ms: i64,
}

#[derive(Clone, Default)]
pub struct Model {
    pub history: Vec<Written>,
    pub end_offset: i64,
    pub now_ms: i64,
    /// The log's start lies between what was acknowledged and what was asked for.
    pub start_min: i64,
    pub start_max: i64,
    sequences: BTreeMap<i64, i32>,
    /// Writes that are not yet known to be delivered, oldest first.
    in_doubt: Vec<Sent>,
}

#[derive(Clone)]
struct Sent {
    write: Write,
    batch: Checked,
    /// Where it belongs.
    base_offset: i64,
}

impl Sent {
    fn send(&self, rig: &Rig) -> Result<crate::log::Written, AppendError> {
        let header = self.batch.header;
        if header.is_transactional() && !header.is_control() {
            wait(
                rig.partition
                    .admit_transaction(header.producer_id, 0, false),
            )?;
        }
        wait(rig.partition.append(self.batch.clone()))
    }
}

/// Producers from this id on are only idempotent.
pub const FIRST_IDEMPOTENT: i64 = 1000;

fn is_transactional(producer: i64) -> bool {
    producer < FIRST_IDEMPOTENT
}

pub fn apply(table: &mut Table, seen: &Seen) {
    match &seen.value {
        Some(value) => table.insert(seen.key.clone(), value.clone()),
        None => table.remove(&seen.key),
    };
}

impl Model {
    fn records(keys: &[(u8, bool)], base_offset: i64) -> impl Iterator<Item = Seen> {
        keys.iter()
            .zip(base_offset..)
            .map(|(&(key, deletes), offset)| Seen {
                offset,
                key: format!("key{key}"),
                value: (!deletes).then(|| format!("<value {offset}>")),
            })
    }

    pub fn write(&mut self, rig: &Rig, write: &Write) -> Result<(), StorageError> {
        self.pipeline(rig, std::slice::from_ref(write), || None)
    }

    /// Has a new producer go on at `sequence`, as one does that the partition has forgotten.
    pub fn resume_producer(&mut self, id: i64, sequence: i32) {
        self.sequences.entry(id).or_insert(sequence);
    }

    /// Sends one producer's batches as librdkafka does. None waits for the answer to the one
    /// before, a success counts for all earlier ones too, and the rest are sent again in order.
    pub fn pipeline(
        &mut self,
        rig: &Rig,
        writes: &[Write],
        mut refusal: impl FnMut() -> Option<Refusal>,
    ) -> Result<(), StorageError> {
        self.queue(writes);
        while !self.in_doubt.is_empty() {
            let send = |sent: &Sent| rig.refusing(refusal(), || sent.send(rig));
            let answers = Vec::from_iter(self.in_doubt.iter().map(send));
            let mut unanswered = 0;
            for answer in answers {
                unanswered += 1;
                match answer {
                    Ok(_) => {}
                    Err(_) if !rig.machine.fs.is_powered() => return Err(StorageError::Stopped),
                    Err(error) if error.is_retriable() => continue,
                    Err(error) => panic!("{writes:?} made the client give up: {error}"),
                }
                let delivered = Vec::from_iter(self.in_doubt.drain(..mem::take(&mut unanswered)));
                delivered.iter().for_each(|sent| self.take_in(&sent.write));
            }
        }
        Ok(())
    }

    /// Sends batches whose answers never arrive.
    pub fn send_unanswered(&mut self, rig: &Rig, writes: &[Write], stored: usize) {
        self.queue(writes);
        for sent in self.in_doubt.iter().take(stored) {
            sent.send(rig).unwrap();
        }
    }

    fn queue(&mut self, writes: &[Write]) {
        let mut base_offset = self.end_offset;
        for write in writes {
            let batch = match write {
                Write::End { producer, commit } => marker(*producer, 0, *commit),
                Write::Records {
                    keys,
                    codec,
                    producer,
                } => {
                    let mut builder = batch().codec(*codec);
                    if let Some(id) = *producer {
                        let sequence = self.sequences.entry(id).or_default();
                        builder = builder.producer(id, 0, *sequence);
                        *sequence += keys.len() as i32;
                    }
                    if producer.is_some_and(is_transactional) {
                        builder = builder.transactional();
                    }
                    for seen in Self::records(keys, base_offset) {
                        let value = seen.value.as_deref().map(str::as_bytes);
                        builder = builder.record(Some(seen.key.as_bytes()), value);
                    }
                    builder.checked()
                }
            };
            let (write, records) = (write.clone(), batch.header.record_count);
            self.in_doubt.push(Sent {
                write,
                batch,
                base_offset,
            });
            base_offset += i64::from(records);
        }
    }

    /// After a restart, a batch in doubt may or may not be stored. An idempotent producer sends it
    /// again, and it must then be there once, where it belongs.
    fn resolve_doubts(&mut self, rig: &Rig) -> Result<(), String> {
        let offsets = wait(rig.partition.offsets()).map_err(|error| error.to_string())?;
        for sent in mem::take(&mut self.in_doubt) {
            if let Write::Records {
                producer: Some(_), ..
            } = sent.write
            {
                let appended = sent.send(rig).map_err(|error| error.to_string())?;
                require!(
                    appended.base_offset == sent.base_offset,
                    "{appended:?} is out of place"
                );
            } else if offsets.high_watermark <= sent.base_offset {
                break;
            }
            self.take_in(&sent.write);
        }
        Ok(())
    }

    fn take_in(&mut self, write: &Write) {
        match write {
            Write::End { producer, commit } => {
                for written in self
                    .history
                    .iter_mut()
                    .filter(|written| written.fate == Fate::Open(*producer))
                {
                    written.fate = if *commit {
                        Fate::Committed
                    } else {
                        Fate::Aborted
                    };
                    written.at_ms = if *commit { written.at_ms } else { self.now_ms };
                }
                self.end_offset += 1;
            }
            Write::Records { keys, producer, .. } => {
                let open = producer.filter(|&id| is_transactional(id));
                let (fate, at_ms) = (open.map_or(Fate::Committed, Fate::Open), self.now_ms);
                let records = Self::records(keys, self.end_offset);
                (self.history).extend(records.map(|seen| Written { seen, fate, at_ms }));
                self.end_offset += keys.len() as i64;
            }
        }
    }

    pub fn delete_before(&mut self, rig: &Rig, offset: i64) -> Result<(), StorageError> {
        self.start_max = self.start_max.max(offset);
        match wait(rig.partition.delete_before(offset)) {
            Ok(start) => self.start_min = start,
            Err(ReadError::Storage(error)) => return Err(error),
            Err(error) => panic!("{error}"),
        }
        Ok(())
    }

    pub fn open_producers(&self) -> BTreeSet<i64> {
        let producer = |written: &Written| {
            if let Fate::Open(id) = written.fate {
                Some(id)
            } else {
                None
            }
        };
        self.history.iter().filter_map(producer).collect()
    }

    pub fn stable_end(&self) -> i64 {
        let first_open = self
            .history
            .iter()
            .find(|written| matches!(written.fate, Fate::Open(_)));
        first_open
            .map_or(self.end_offset, |written| written.seen.offset)
            .max(self.start_min)
    }

    /// The committed records that readers may see.
    pub fn visible(&self) -> impl Iterator<Item = &Written> {
        let range = self.start_min..self.stable_end();
        self.history.iter().filter(move |written| {
            written.fate == Fate::Committed && range.contains(&written.seen.offset)
        })
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new();
        self.visible()
            .for_each(|written| apply(&mut table, &written.seen));
        table
    }

    /// Nothing acknowledged is lost, no offset has moved, no aborted record shows, no live value
    /// is gone and no deleted key is back. Gives the records that a new consumer gets.
    pub fn check(&mut self, rig: &Rig) -> Result<Vec<Seen>, String> {
        self.resolve_doubts(rig)?;
        let offsets = wait(rig.partition.offsets()).map_err(|error| error.to_string())?;
        require!(
            offsets.high_watermark == self.end_offset,
            "the log ends at {offsets:?}, not {}",
            self.end_offset
        );
        require!(
            (self.start_min..=self.start_max).contains(&offsets.start),
            "the start moved: {offsets:?}"
        );
        (self.start_min, self.start_max) = (offsets.start, offsets.start);
        require!(
            offsets.last_stable == self.stable_end(),
            "{offsets:?} should be stable to {}",
            self.stable_end()
        );

        let records = rig.try_read_all().map_err(|error| error.to_string())?;
        let mut written = self.visible();
        let mut table = Table::new();
        for seen in &records {
            require!(
                written.any(|written| written.seen == *seen),
                "{seen:?} was not written there"
            );
            apply(&mut table, seen);
        }
        require!(
            table == self.table(),
            "the table is {table:?}, not {:?}",
            self.table()
        );
        Ok(records)
    }

    /// Ends the open transactions and lets every deadline pass. Only the live values may be left.
    pub fn check_settles(&mut self, rig: &Rig) -> Result<(), String> {
        for producer in self.open_producers() {
            self.write(
                rig,
                &Write::End {
                    producer,
                    commit: false,
                },
            )
            .map_err(|error| error.to_string())?;
        }
        let topic = &rig.machine.topic;
        rig.pass_time(topic.min_compaction_lag_ms);
        rig.compact();
        rig.pass_time(topic.delete_retention_ms + topic.tombstone_hold_max_ms);
        let (records, table) = (self.check(rig)?, self.table());
        require!(
            records.len() == table.len(),
            "more than the live values is left: {records:?}"
        );
        let dead = self
            .history
            .iter()
            .filter(|written| written.seen.offset >= self.start_min);
        let mut dead_values = dead
            .filter_map(|written| written.seen.value.as_ref())
            .filter(|&value| !table.values().any(|live| live == value));
        let everything = rig.machine.everything_stored();
        let lingering = dead_values.find(|&value| everything.contains(value));
        require!(lingering.is_none(), "{lingering:?} is still in a file");
        Ok(())
    }
}
