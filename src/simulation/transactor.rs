//! The simulation's transactional producer. Each time it starts, it picks a version of the protocol.

use std::cell::RefCell;

use fastrand::Rng;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, TxnOffsetCommitRequest,
};
use tokio::sync::Mutex;

use super::clients::{COMMITTED_ON, dawdle, records};
use super::history::{Act, GROUP, History, Outcome, PARTITIONS};
use super::life::Life;
use super::wire::{At, Wire, name};

pub fn transactional_id(writer: usize) -> String {
    format!("writer-{writer}")
}

/// After an error it aborts what it had begun: in version 2 by asking, and else by starting afresh.
/// `order` is held while an offset is sent, so that the history has their order.
pub async fn transact(
    life: &Life,
    history: &RefCell<History>,
    order: &Mutex<()>,
    writer: usize,
    mut rng: Rng,
) -> Option<()> {
    let (mut wire, id) = (Wire::connect(life).await, transactional_id(writer));
    for _ in 0..3 {
        let Ok(producer) = wire.init_producer(Some(&id)).await? else {
            continue;
        };
        let mut session = Session {
            wire: &mut wire,
            history,
            order,
            writer,
            producer,
            sequences: [0; 4],
            is_version_2: rng.bool(),
            last_end: None,
        };
        for _ in 0..4 {
            if !session.transact(&mut rng).await? {
                break;
            }
        }
    }
    Some(())
}

struct Session<'a, 'w> {
    wire: &'a mut Wire<'w>,
    history: &'a RefCell<History>,
    order: &'a Mutex<()>,
    writer: usize,
    producer: (i64, i16),
    sequences: [i32; 4],
    is_version_2: bool,
    /// The request that gave it its epoch, of which the network may still hold a copy.
    last_end: Option<EndTxnRequest>,
}

impl Session<'_, '_> {
    /// Says whether the producer can go on.
    async fn transact(&mut self, rng: &mut Rng) -> Option<bool> {
        let act = self.history.borrow_mut().begin(Outcome::Failed);
        if !self.fill(act, rng).await? {
            return Some(self.is_version_2 && self.end(false).await?);
        }
        for _ in 0..rng.u8(..4) {
            dawdle(rng).await;
        }
        if rng.u8(..4) == 0 {
            return self.end(false).await;
        }
        self.history.borrow_mut().outcomes[act] = Outcome::Unknown;
        let is_ended = self.end(true).await? || self.end(true).await?;
        if is_ended {
            self.history.borrow_mut().outcomes[act] = Outcome::Happened;
        }
        Some(is_ended)
    }

    /// Says whether every step succeeded.
    async fn fill(&mut self, act: Act, rng: &mut Rng) -> Option<bool> {
        // The events, which are never compacted, show later whether it was committed.
        for place in [rng.usize(2..4), rng.usize(..4), rng.usize(..4)] {
            if !self.write(place, act, rng).await? {
                return Some(false);
            }
            if let Some(late) = self.last_end.take_if(|_| rng.bool()) {
                let code = self.wire.call(5, &late).await?.error_code;
                assert_ne!(code, 0, "the end of one transaction was taken for the next");
            }
        }
        Some(rng.u8(..3) == 0 || self.send_offset(act).await?)
    }

    async fn end(&mut self, commit: bool) -> Option<bool> {
        let request = EndTxnRequest::default()
            .with_transactional_id(name(&transactional_id(self.writer)))
            .with_producer_id(self.producer.0.into())
            .with_producer_epoch(self.producer.1)
            .with_committed(commit);
        let version = if self.is_version_2 { 5 } else { 3 };
        let answer = self.wire.call(version, &request).await?;
        if answer.error_code == 0 && self.is_version_2 {
            self.producer = (*answer.producer_id, answer.producer_epoch);
            (self.sequences, self.last_end) = ([0; 4], Some(request));
        }
        Some(answer.error_code == 0)
    }

    async fn add(&mut self, at: At) -> Option<bool> {
        let (id, (producer_id, epoch)) = (transactional_id(self.writer), self.producer);
        let topic = AddPartitionsToTxnTopic::default()
            .with_name(name(at.0))
            .with_partitions(vec![at.1]);
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(name(&id))
            .with_v3_and_below_producer_id(producer_id.into())
            .with_v3_and_below_producer_epoch(epoch)
            .with_v3_and_below_topics(vec![topic]);
        let added = self
            .wire
            .call(3, &request)
            .await?
            .results_by_topic_v3_and_below;
        Some(added[0].results_by_partition[0].partition_error_code == 0)
    }

    async fn write(&mut self, place: usize, act: Act, rng: &mut Rng) -> Option<bool> {
        let (id, (producer_id, epoch)) = (transactional_id(self.writer), self.producer);
        let at = PARTITIONS[place];
        if !self.is_version_2 && !self.add(at).await? {
            return Some(false);
        }
        let (records, batch) = records(&mut self.history.borrow_mut(), self.writer, at, act, rng);
        let batch = batch
            .producer(producer_id, epoch, self.sequences[place])
            .transactional();
        self.sequences[place] += records.len() as i32;
        self.wire.produce_version = if self.is_version_2 { 12 } else { 11 };
        self.wire.send_batch(at, batch.build(), Some(&id)).await?;
        let acked = self.wire.receive_ack().await?;
        for (offset, record) in acked
            .iter()
            .flat_map(|&base_offset| base_offset..)
            .zip(&records)
        {
            self.history.borrow_mut().place(at, offset, record);
        }
        Some(acked.is_ok())
    }

    async fn send_offset(&mut self, transaction: Act) -> Option<bool> {
        let (id, (producer_id, epoch)) = (transactional_id(self.writer), self.producer);
        let request = AddOffsetsToTxnRequest::default()
            .with_transactional_id(name(&id))
            .with_producer_id(producer_id.into())
            .with_producer_epoch(epoch)
            .with_group_id(name(GROUP));
        if !self.is_version_2 && self.wire.call(3, &request).await?.error_code != 0 {
            return Some(false);
        }
        let _order = self.order.lock().await;
        // The transaction is committed only if this succeeds.
        self.history.borrow_mut().offsets.push(transaction);
        let partition = TxnOffsetCommitRequestPartition::default()
            .with_partition_index(COMMITTED_ON.1)
            .with_committed_offset(self.history.borrow().offsets.len() as i64 - 1);
        let topic = TxnOffsetCommitRequestTopic::default()
            .with_name(name(COMMITTED_ON.0))
            .with_partitions(vec![partition]);
        let request = TxnOffsetCommitRequest::default()
            .with_transactional_id(name(&id))
            .with_group_id(name(GROUP))
            .with_producer_id(producer_id.into())
            .with_producer_epoch(epoch)
            .with_topics(vec![topic]);
        let version = if self.is_version_2 { 5 } else { 2 };
        Some(self.wire.call(version, &request).await?.topics[0].partitions[0].error_code == 0)
    }
}
