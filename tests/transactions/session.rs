//! A transactional producer that sends exactly the requests it is told to, and returns error codes.

use std::collections::HashMap;

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest,
    TransactionalId, TxnOffsetCommitRequest,
};

use crate::support::{BatchBuilder, Broker, Client, text, topic_name};

pub const TOPIC: &str = "orders";
pub const GROUP: &str = "readers";

pub struct Session {
    pub client: Client,
    pub id: TransactionalId,
    pub producer_id: i64,
    pub epoch: i16,
    /// Each request goes at this version, or at its newest if that is lower.
    pub version: i16,
    /// Whether the newest are those of version 2 of the transaction protocol.
    is_renewing: bool,
    sequences: HashMap<i32, i32>,
}

/// A broker that has [`TOPIC`], compacted, with three partitions.
pub fn broker_with_topic() -> Broker {
    let broker = Broker::start();
    broker
        .client()
        .create_topic(TOPIC, 3, &[("cleanup.policy", "compact")]);
    broker
}

pub fn init_request(id: &str, timeout_ms: i32) -> InitProducerIdRequest {
    InitProducerIdRequest::default()
        .with_transactional_id(Some(text(id).into()))
        .with_transaction_timeout_ms(timeout_ms)
}

impl Session {
    /// A producer whose transactions will not time out during a test.
    pub fn start(broker: &Broker, id: &str) -> Self {
        Self::with_timeout(broker, id, 900_000)
    }

    pub fn with_timeout(broker: &Broker, id: &str, timeout_ms: i32) -> Self {
        let mut client = broker.client();
        let answer = client.call(5, &init_request(id, timeout_ms));
        assert_eq!(answer.error_code, 0);
        Self {
            client,
            id: text(id).into(),
            producer_id: answer.producer_id.0,
            epoch: answer.producer_epoch,
            version: i16::MAX,
            is_renewing: false,
            sequences: HashMap::new(),
        }
    }

    /// The same producer, in version 2 of the transaction protocol.
    pub fn renewing(self) -> Self {
        Self {
            is_renewing: true,
            ..self
        }
    }

    /// The version to send, given the last that version 1 of the transaction protocol has.
    fn version_up_to(&self, last: i16) -> i16 {
        self.version.min(last + i16::from(self.is_renewing))
    }

    pub fn renew(&mut self) -> i16 {
        let request = init_request(&self.id, 900_000)
            .with_producer_id(self.producer_id.into())
            .with_producer_epoch(self.epoch);
        self.client
            .call(self.version.clamp(3, 5), &request)
            .error_code
    }

    pub fn add(&mut self, partitions: &[i32]) -> Vec<i16> {
        let topic = AddPartitionsToTxnTopic::default()
            .with_name(topic_name(TOPIC))
            .with_partitions(partitions.to_vec());
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.id.clone())
            .with_v3_and_below_producer_id(self.producer_id.into())
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(vec![topic]);
        let answer = self.client.call(self.version.min(3), &request);
        let results = &answer.results_by_topic_v3_and_below[0].results_by_partition;
        results
            .iter()
            .map(|result| result.partition_error_code)
            .collect()
    }

    /// Writes one record, or a tombstone, without adding the partition.
    pub fn produce(&mut self, partition: i32, key: &str, value: Option<&str>) -> i16 {
        let sequence = self.sequences.get(&partition).copied().unwrap_or(0);
        let batch = BatchBuilder::new()
            .producer(self.producer_id, self.epoch, sequence)
            .transactional();
        let batch = batch
            .record(Some(key.as_bytes()), value.map(str::as_bytes))
            .build();
        let request = Client::produce_request(TOPIC, partition, batch)
            .with_transactional_id(Some(self.id.clone()));
        let code = self
            .client
            .call(self.version_up_to(11).max(3), &request)
            .responses[0]
            .partition_responses[0]
            .error_code;
        self.sequences
            .insert(partition, sequence + i32::from(code == 0));
        code
    }

    /// Adds the partition and writes to it.
    #[track_caller]
    pub fn write(&mut self, partition: i32, key: &str, value: Option<&str>) {
        assert_eq!(
            (self.add(&[partition]), self.produce(partition, key, value)),
            (vec![0], 0)
        );
    }

    pub fn add_offsets(&mut self) -> i16 {
        let request = AddOffsetsToTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer_id.into())
            .with_producer_epoch(self.epoch)
            .with_group_id(text(GROUP).into());
        self.client.call(self.version.min(4), &request).error_code
    }

    /// Commits an offset of partition 0 for [`GROUP`].
    pub fn commit_offset(&mut self, offset: i64) -> i16 {
        let partition = TxnOffsetCommitRequestPartition::default().with_committed_offset(offset);
        let topic = TxnOffsetCommitRequestTopic::default()
            .with_name(topic_name(TOPIC))
            .with_partitions(vec![partition]);
        let request = TxnOffsetCommitRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer_id.into())
            .with_producer_epoch(self.epoch)
            .with_group_id(text(GROUP).into())
            .with_topics(vec![topic]);
        self.client.call(self.version_up_to(4), &request).topics[0].partitions[0].error_code
    }

    pub fn end_request(&self, commit: bool) -> EndTxnRequest {
        EndTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(self.producer_id.into())
            .with_producer_epoch(self.epoch)
            .with_committed(commit)
    }

    pub fn end(&mut self, commit: bool) -> i16 {
        let answer = (self.client).call(self.version_up_to(4), &self.end_request(commit));
        if answer.producer_id.0 >= 0 {
            (self.producer_id, self.epoch) = (answer.producer_id.0, answer.producer_epoch);
            self.sequences.clear();
        }
        answer.error_code
    }
}
