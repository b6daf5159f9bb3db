//! A transactional producer for one partition, whose batches the test lays out itself.

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest, ProducerId, TransactionalId,
};

use crate::ruins::TOPIC;
use crate::support::{BatchBuilder, Broker, Client, text, topic_name, wait_until};

pub struct Transactor {
    client: Client,
    partition: i32,
    name: TransactionalId,
    id: ProducerId,
    epoch: i16,
    sequence: i32,
}

impl Transactor {
    pub fn start(broker: &Broker, partition: i32) -> Transactor {
        let name: TransactionalId = text(&format!("writer-{partition}")).into();
        let mut client = broker.client();
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(name.clone()))
            .with_transaction_timeout_ms(900_000);
        let granted = client.call(4, &request);
        assert_eq!(granted.error_code, 0);
        Transactor {
            client,
            partition,
            name,
            id: granted.producer_id,
            epoch: granted.producer_epoch,
            sequence: 0,
        }
    }

    /// Writes a batch of `count` records, in the open transaction or a new one.
    pub fn write(&mut self, batch: BatchBuilder, count: usize) {
        let topic = AddPartitionsToTxnTopic::default()
            .with_name(topic_name(TOPIC))
            .with_partitions(vec![self.partition]);
        let add = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.name.clone())
            .with_v3_and_below_producer_id(self.id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(vec![topic]);
        self.client.call(3, &add);

        let batch = batch.producer(self.id.0, self.epoch, self.sequence);
        let produce = Client::produce_request(TOPIC, self.partition, batch.transactional().build())
            .with_transactional_id(Some(self.name.clone()));
        let answer = self.client.call(9, &produce);
        assert_eq!(answer.responses[0].partition_responses[0].error_code, 0);
        self.sequence += count as i32;
    }

    /// Ends the transaction, and waits for its marker.
    pub fn end(&mut self, commit: bool) {
        let end = EndTxnRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_committed(commit);
        assert_eq!(self.client.call(3, &end).error_code, 0);
        wait_until("the marker", || {
            let data = self.client.fetch(TOPIC, self.partition, 0);
            data.last_stable_offset == data.high_watermark
        });
    }
}
