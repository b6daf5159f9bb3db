//! The simulation's clients. Each keeps to the protocol as a real one does, and notes what it is told.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use kafka_protocol::ResponseError;
use tokio::sync::Mutex;

use super::history::{Act, EVENTS, GROUP, History, Outcome, PARTITIONS};
use super::life::Life;
use super::wire::{At, Record, Wire};
use crate::batch::Codec;
use crate::batch::testing::BatchBuilder;

pub const COMMITTED_ON: At = (EVENTS, 0);
const KEYS: u8 = 4;

pub fn settings(rng: &mut Rng) -> Vec<(&'static str, &'static str)> {
    let mut pick = |choices: &[&'static str]| *rng.choice(choices).unwrap();
    vec![
        ("log.disk.reserve.bytes", "1048576"),
        ("log.retention.ms", "-1"),
        ("log.open.files.max", "8"),
        ("log.roll.ms", pick(&["1500", "604800000"])),
        ("log.cleaner.backoff.ms", pick(&["0", "15000"])),
        // With the least, most passes end early.
        ("log.cleaner.dedupe.buffer.size", pick(&["1024", "1048576"])),
        // With the second, the journal is often full and asks for checkpoints.
        ("log.journal.bytes", pick(&["0", "8000", "8000", "65536"])),
    ]
}

pub async fn dawdle(rng: &mut Rng) {
    tokio::time::sleep(Duration::from_millis(rng.u64(..3))).await;
}

/// Notes some new records of a writer, and makes their batch.
pub fn records(
    history: &mut History,
    writer: usize,
    at: At,
    act: Act,
    rng: &mut Rng,
) -> (Vec<Record>, BatchBuilder) {
    let codec = if rng.bool() {
        Codec::None
    } else {
        rng.choice(Codec::ALL).unwrap()
    };
    let (mut records, mut batch) = (Vec::new(), BatchBuilder::new().codec(codec));
    let only_deletes = at.0 != EVENTS && rng.u8(..4) == 0;
    for _ in 0..rng.u8(1..4) {
        let deletes = only_deletes || (at.0 != EVENTS && rng.u8(..5) == 0);
        let key = format!("w{writer}k{}", rng.u8(..KEYS));
        let value = (!deletes).then(|| format!("<value {}>", history.records.len()));
        batch = batch.record(Some(key.as_bytes()), value.as_deref().map(str::as_bytes));
        history.records.push((at, Record { key, value }, act));
        records.extend(history.records.last().map(|it| it.1.clone()));
    }
    (records, batch)
}

/// Sends as librdkafka does: five batches in flight, a success counts for all earlier ones too, and
/// the rest are sent again in order, after a restart too.
pub struct Idempotent {
    writer: usize,
    at: At,
    id: i64,
    sequence: i32,
    in_doubt: VecDeque<(Act, Vec<Record>, Bytes)>,
}

impl Idempotent {
    pub fn new(writer: usize) -> Self {
        Self {
            writer,
            at: PARTITIONS[0],
            id: -1,
            sequence: 0,
            in_doubt: VecDeque::new(),
        }
    }

    pub async fn run(
        &mut self,
        life: &Life,
        history: &RefCell<History>,
        mut rng: Rng,
    ) -> Option<()> {
        let mut wire = Wire::connect(life).await;
        for _ in 0..16 {
            // A producer that is new to its partition may start at any sequence.
            if self.id < 0 || rng.bool() {
                let Ok((id, _)) = wire.init_producer(None).await? else {
                    continue;
                };
                (self.id, self.sequence) = (id, rng.i32(0..2) * 77);
                self.at = rng.choice(PARTITIONS).unwrap();
            }
            for _ in 0..rng.u8(1..=5) {
                let history = &mut *history.borrow_mut();
                let act = history.begin(Outcome::Unknown);
                let (records, batch) = records(history, self.writer, self.at, act, &mut rng);
                let batch = batch.producer(self.id, 0, self.sequence).build();
                self.sequence += records.len() as i32;
                self.in_doubt.push_back((act, records, batch));
            }
            self.deliver(&mut wire, history).await?;
            dawdle(&mut rng).await;
        }
        Some(())
    }

    pub async fn deliver(&mut self, wire: &mut Wire<'_>, history: &RefCell<History>) -> Option<()> {
        while !self.in_doubt.is_empty() {
            for (.., batch) in &self.in_doubt {
                wire.send_batch(self.at, batch.clone(), None).await?;
            }
            let mut unanswered = 0;
            for _ in 0..self.in_doubt.len() {
                unanswered += 1;
                match wire.receive_ack().await? {
                    Ok(base_offset) => {
                        let history = &mut *history.borrow_mut();
                        for (offset, record) in
                            (base_offset..).zip(&self.in_doubt[unanswered - 1].1)
                        {
                            history.place(self.at, offset, record);
                        }
                        for (act, ..) in self.in_doubt.drain(..std::mem::take(&mut unanswered)) {
                            history.outcomes[act] = Outcome::Happened;
                        }
                    }
                    Err(code) => assert!(
                        unanswered > 1
                            || ResponseError::try_from_code(code).unwrap().is_retriable(),
                        "error {code} made the producer give up"
                    ),
                }
            }
            tokio::task::yield_now().await;
        }
        Some(())
    }
}

/// Commits offsets outside transactions, and checks that the group's never goes back.
pub async fn commit(
    life: &Life,
    history: &RefCell<History>,
    order: &Mutex<()>,
    mut rng: Rng,
) -> Option<()> {
    let mut wire = Wire::connect(life).await;
    for _ in 0..40 {
        if rng.u8(..8) == 0 {
            let _order = order.lock().await;
            let act = history.borrow_mut().begin(Outcome::Unknown);
            history.borrow_mut().offsets.push(act);
            let offset = history.borrow().offsets.len() as i64 - 1;
            let is_stored = wire.commit(GROUP, None, COMMITTED_ON, offset).await? == 0;
            history.borrow_mut().outcomes[act] = if is_stored {
                Outcome::Happened
            } else {
                Outcome::Failed
            };
        }
        let committed = wire.committed(GROUP, COMMITTED_ON).await?;
        history.borrow_mut().observe_offset(committed);
        dawdle(&mut rng).await;
    }
    Some(())
}

/// Reads each partition from its start, a little at a time.
pub async fn follow(life: &Life, history: &RefCell<History>, mut rng: Rng) -> Option<()> {
    let (mut wire, mut offsets) = (Wire::connect(life).await, [0; 4]);
    for _ in 0..60 {
        let place = rng.usize(..4);
        if let Ok((records, next)) = wire.poll(PARTITIONS[place], offsets[place]).await? {
            for (offset, record) in records {
                history
                    .borrow_mut()
                    .observe(PARTITIONS[place], offset, &record);
            }
            offsets[place] = next;
        }
        dawdle(&mut rng).await;
    }
    Some(())
}
