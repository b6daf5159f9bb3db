//! Shorthands for the requests that most tests need on the way to what they test.

use std::io::{self, Read, Write};

use bytes::Bytes;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{
    CreateTopicsRequest, DeleteRecordsRequest, DeleteTopicsRequest, FetchRequest,
    IncrementalAlterConfigsRequest, InitProducerIdRequest, ListOffsetsRequest, OffsetCommitRequest,
    OffsetFetchRequest, ProduceRequest,
};

use super::{Batch, BatchBuilder, Client, Record, text, topic_name};

const TOPIC_RESOURCE: i8 = 2;
const LATEST: i64 = -1;

/// Requests as the shorthands send them, for tests that change a field first.
impl Client {
    /// One batch with acks=all. Topics go by name, so it suits versions 3 to 12.
    pub fn produce_request(topic: &str, partition: i32, batch: Bytes) -> ProduceRequest {
        let data = PartitionProduceData::default()
            .with_index(partition)
            .with_records(Some(batch));
        let topic = TopicProduceData::default()
            .with_name(topic_name(topic))
            .with_partition_data(vec![data]);
        ProduceRequest::default()
            .with_acks(-1)
            .with_timeout_ms(60_000)
            .with_topic_data(vec![topic])
    }

    /// Up to 1 MiB without waiting. Topics go by name, so it suits versions 4 to 12.
    pub fn fetch_request(topic: &str, partition: i32, offset: i64) -> FetchRequest {
        let partition = FetchPartition::default()
            .with_partition(partition)
            .with_fetch_offset(offset)
            .with_partition_max_bytes(1 << 20);
        let topic = FetchTopic::default()
            .with_topic(topic_name(topic))
            .with_partitions(vec![partition]);
        FetchRequest::default().with_topics(vec![topic])
    }
}

impl<S: Read + Write> Client<S> {
    #[track_caller]
    pub fn create_topic(&mut self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let settings = settings.iter().map(|(name, value)| {
            CreatableTopicConfig::default()
                .with_name(text(name))
                .with_value(Some(text(value)))
        });
        let topic = CreatableTopic::default()
            .with_name(topic_name(name))
            .with_num_partitions(partitions)
            .with_replication_factor(1)
            .with_configs(settings.collect());
        let request = CreateTopicsRequest::default().with_topics(vec![topic]);
        let result = self.call(7, &request).topics.remove(0);
        assert_eq!(result.error_code, 0, "{result:?}");
    }

    /// Changes these settings of a topic and leaves the others.
    #[track_caller]
    pub fn alter_topic(&mut self, name: &str, settings: &[(&str, &str)]) {
        let settings = settings.iter().map(|(name, value)| {
            AlterableConfig::default()
                .with_name(text(name))
                .with_value(Some(text(value)))
        });
        let resource = AlterConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(text(name))
            .with_configs(settings.collect());
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
        let result = self.call(1, &request).responses.remove(0);
        assert_eq!(result.error_code, 0, "{result:?}");
    }

    /// Deletes the records of partition 0 below `offset`.
    #[track_caller]
    pub fn delete_records(&mut self, topic: &str, offset: i64) {
        let topic = DeleteRecordsTopic::default()
            .with_name(topic_name(topic))
            .with_partitions(vec![DeleteRecordsPartition::default().with_offset(offset)]);
        let response = self.call(2, &DeleteRecordsRequest::default().with_topics(vec![topic]));
        assert_eq!(
            response.topics[0].partitions[0].error_code, 0,
            "{response:?}"
        );
    }

    /// Returns the error code.
    pub fn delete_topic(&mut self, name: &str) -> i16 {
        let request = DeleteTopicsRequest::default().with_topic_names(vec![topic_name(name)]);
        self.call(5, &request.with_timeout_ms(60_000)).responses[0].error_code
    }

    /// The id and epoch of a new idempotent producer.
    #[track_caller]
    pub fn init_producer(&mut self) -> (i64, i16) {
        let request = InitProducerIdRequest::default().with_transactional_id(None);
        let response = self.call(4, &request);
        assert_eq!(response.error_code, 0, "{response:?}");
        (response.producer_id.0, response.producer_epoch)
    }

    /// Writes a batch, and returns the answer whatever its error code.
    pub fn try_produce(
        &mut self,
        topic: &str,
        partition: i32,
        batch: Bytes,
    ) -> io::Result<PartitionProduceResponse> {
        let mut response = self.try_call(9, &Client::produce_request(topic, partition, batch))?;
        Ok(response.responses.remove(0).partition_responses.remove(0))
    }

    /// Writes a batch, and returns its base offset.
    #[track_caller]
    pub fn produce(&mut self, topic: &str, partition: i32, batch: Bytes) -> i64 {
        let result = self.try_produce(topic, partition, batch).unwrap();
        assert_eq!(result.error_code, 0, "{result:?}");
        result.base_offset
    }

    /// Writes one record to partition 0, and returns its offset.
    #[track_caller]
    pub fn put(&mut self, topic: &str, key: &str, value: &str) -> i64 {
        self.produce(topic, 0, BatchBuilder::new().put(key, value).build())
    }

    /// Writes one tombstone to partition 0, and returns its offset.
    #[track_caller]
    pub fn delete(&mut self, topic: &str, key: &str) -> i64 {
        self.produce(topic, 0, BatchBuilder::new().delete(key).build())
    }

    /// Fetches once, and returns the answer whatever its error code. See [`Batch::parse_all`].
    #[track_caller]
    pub fn fetch(&mut self, topic: &str, partition: i32, offset: i64) -> PartitionData {
        let mut response = self.call(12, &Client::fetch_request(topic, partition, offset));
        assert_eq!(response.error_code, 0, "{response:?}");
        response.responses.remove(0).partitions.remove(0)
    }

    /// Every batch from offset 0 to the end, as served: markers and aborted ones too.
    #[track_caller]
    pub fn read_batches(&mut self, topic: &str, partition: i32) -> Vec<Batch> {
        let mut all: Vec<Batch> = Vec::new();
        loop {
            let offset = all.last().map_or(0, |batch| batch.last_offset + 1);
            let data = self.fetch(topic, partition, offset);
            assert_eq!(data.error_code, 0, "{data:?}");
            if offset >= data.high_watermark {
                return all;
            }
            let batches = Batch::parse_all(&data.records.unwrap_or_default());
            let advanced = batches
                .last()
                .is_some_and(|batch| batch.last_offset >= offset);
            assert!(
                advanced,
                "nothing covers offset {offset} of {}",
                data.high_watermark
            );
            all.extend(batches);
        }
    }

    /// Every record that a `read_uncommitted` consumer sees from offset 0.
    #[track_caller]
    pub fn read_all(&mut self, topic: &str, partition: i32) -> Vec<Record> {
        let batches = self.read_batches(topic, partition).into_iter();
        batches
            .filter(|batch| !batch.control)
            .flat_map(|batch| batch.records)
            .collect()
    }

    /// Partition 0 in the notation of [`Record`]'s `Display`: `["k=v", "k deleted"]`.
    #[track_caller]
    pub fn contents(&mut self, topic: &str) -> Vec<String> {
        self.read_all(topic, 0)
            .iter()
            .map(Record::to_string)
            .collect()
    }

    #[track_caller]
    pub fn end_offset(&mut self, topic: &str, partition: i32) -> i64 {
        let partition = ListOffsetsPartition::default()
            .with_partition_index(partition)
            .with_timestamp(LATEST);
        let topic = ListOffsetsTopic::default()
            .with_name(topic_name(topic))
            .with_partitions(vec![partition]);
        let request = ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_topics(vec![topic]);
        let result = self.call(7, &request).topics.remove(0).partitions.remove(0);
        assert_eq!(result.error_code, 0, "{result:?}");
        result.offset
    }

    /// Commits for a group that has no members, and returns the error code.
    pub fn try_commit(
        &mut self,
        group: &str,
        topic: &str,
        partition: i32,
        offset: i64,
    ) -> io::Result<i16> {
        let request = Self::commit_request(group, topic, partition, offset);
        Ok(self.try_call(8, &request)?.topics[0].partitions[0].error_code)
    }

    pub fn commit_request(
        group: &str,
        topic: &str,
        partition: i32,
        offset: i64,
    ) -> OffsetCommitRequest {
        let partition = OffsetCommitRequestPartition::default()
            .with_partition_index(partition)
            .with_committed_offset(offset);
        let topic = OffsetCommitRequestTopic::default()
            .with_name(topic_name(topic))
            .with_partitions(vec![partition]);
        OffsetCommitRequest::default()
            .with_group_id(text(group).into())
            .with_topics(vec![topic])
    }

    #[track_caller]
    pub fn commit(&mut self, group: &str, topic: &str, partition: i32, offset: i64) {
        assert_eq!(self.try_commit(group, topic, partition, offset).unwrap(), 0);
    }

    #[track_caller]
    pub fn committed(&mut self, group: &str, topic: &str, partition: i32) -> Option<i64> {
        let topic = OffsetFetchRequestTopic::default()
            .with_name(topic_name(topic))
            .with_partition_indexes(vec![partition]);
        let request = OffsetFetchRequest::default()
            .with_group_id(text(group).into())
            .with_topics(Some(vec![topic]));
        let response = self.call(7, &request);
        assert_eq!(response.error_code, 0, "{response:?}");
        let result = &response.topics[0].partitions[0];
        assert_eq!(result.error_code, 0, "{result:?}");
        (result.committed_offset >= 0).then_some(result.committed_offset)
    }
}
