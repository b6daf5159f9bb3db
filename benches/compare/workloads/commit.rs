//! Transactions, one after the other, each with one record for each of three partitions.

use std::time::Instant;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, EndTxnRequest, FindCoordinatorRequest, InitProducerIdRequest,
    ProducerId, TransactionalId,
};

use super::{Group, Workload};
use crate::figures::{Row, milliseconds};
use crate::frames::{self, PRODUCE_VERSION};
use crate::session::Session;
use crate::support::{BatchBuilder, Client, PATIENCE, text, topic_name, wait_for, wait_until};

const PARTITIONS: i32 = 3;
const TRANSACTION_KEY: i8 = 1;

const COMMIT_TIME: Row = Row::cost("Transaction over 3 partitions", "ms").times_kafka(1.0);

pub const COMMIT: Workload = Workload {
    name: "commit",
    about: "a transaction with one record for each of 3 partitions",
    group: Group::BesideKafka,
    rows: &[COMMIT_TIME],
    run,
};

fn run(session: &mut Session) {
    let broker = session.broker();
    let mut producer = Producer::new(broker.client(), broker.topic(PARTITIONS, &[]));
    let transactions = session.size(150, 5);
    session.rounds(5, |session| {
        let start = Instant::now();
        (0..transactions).for_each(|_| producer.commit_one());
        session.record(&COMMIT_TIME, milliseconds(start.elapsed() / transactions));
    });
    producer.check();
    broker.delete_topic(&producer.topic);
}

struct Producer {
    client: Client,
    topic: String,
    name: TransactionalId,
    id: ProducerId,
    epoch: i16,
    committed: i32,
}

impl Producer {
    fn new(mut client: Client, topic: String) -> Producer {
        let name = TransactionalId(text(&topic));
        let find = FindCoordinatorRequest::default()
            .with_key(name.0.clone())
            .with_key_type(TRANSACTION_KEY);
        wait_until("a coordinator", || client.call(3, &find).error_code == 0);
        let init = InitProducerIdRequest::default()
            .with_transactional_id(Some(name.clone()))
            .with_transaction_timeout_ms(60_000);
        let granted = wait_for("a producer id", || {
            Some(client.call(4, &init)).filter(|response| response.error_code == 0)
        });
        Producer {
            client,
            topic,
            name,
            id: granted.producer_id,
            epoch: granted.producer_epoch,
            committed: 0,
        }
    }

    fn commit_one(&mut self) {
        self.add_partitions();
        let batch = BatchBuilder::new()
            .producer(self.id.0, self.epoch, self.committed)
            .transactional()
            .put("key", crate::text::value(0, 100));
        let write = frames::produce_request(&self.topic, 0..PARTITIONS, &batch.build())
            .with_transactional_id(Some(self.name.clone()));
        frames::assert_acknowledged(&self.client.call(PRODUCE_VERSION, &write));
        let commit = EndTxnRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_committed(true);
        assert_eq!(self.client.call(3, &commit).error_code, 0);
        self.committed += 1;
    }

    /// Kafka answers a commit before it has written the markers, and refuses the next transaction
    /// until then. A client would back off; asking again at once charges Kafka only for its work.
    fn add_partitions(&mut self) {
        let topic = AddPartitionsToTxnTopic::default()
            .with_name(topic_name(&self.topic))
            .with_partitions((0..PARTITIONS).collect());
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.name.clone())
            .with_v3_and_below_producer_id(self.id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(vec![topic]);
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let topics = self.client.call(3, &request).results_by_topic_v3_and_below;
            match topics[0].results_by_partition[0].partition_error_code {
                0 => return,
                code => assert_eq!(code, ResponseError::ConcurrentTransactions.code()),
            }
        }
        panic!("the last transaction never ended");
    }

    /// Each partition must hold a record and a commit marker for each transaction.
    fn check(&mut self) {
        let committed = self.committed as usize;
        for partition in 0..PARTITIONS {
            wait_until("the last marker", || {
                self.client.end_offset(&self.topic, partition) == 2 * committed as i64
            });
            let batches = self.client.read_batches(&self.topic, partition);
            let commits = batches.iter().filter(|batch| batch.commits() == Some(true));
            assert_eq!(commits.count(), committed);
        }
    }
}
