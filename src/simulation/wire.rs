//! A bare Kafka client. Its calls give `None` once the machine is off.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::life::Life;
use crate::batch;

/// A topic and a partition's index.
pub type At = (&'static str, i32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: String,
    pub value: Option<String>,
}

pub struct Wire<'a> {
    life: &'a Life,
    socket: TcpStream,
    /// With 12, a batch adds its own partition to its transaction.
    pub produce_version: i16,
}

pub fn name<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}

impl<'a> Wire<'a> {
    pub async fn connect(life: &'a Life) -> Self {
        let socket = TcpStream::connect(life.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        Self {
            life,
            socket,
            produce_version: 9,
        }
    }

    pub async fn send<R: Request>(&mut self, version: i16, request: &R) -> Option<()> {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version);
        let mut frame = vec![0; 4];
        header
            .encode(&mut frame, R::header_version(version))
            .unwrap();
        request.encode(&mut frame, version).unwrap();
        let size = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        self.socket.write_all(&frame).await.unwrap();
        self.life.fs.is_powered().then_some(())
    }

    /// A machine that is off sends nothing. The simulator only fails its I/O.
    pub async fn receive<R: Request>(&mut self, version: i16) -> Option<R::Response> {
        let mut frame = vec![0; self.socket.read_u32().await.unwrap() as usize];
        self.socket.read_exact(&mut frame).await.unwrap();
        let mut frame = Bytes::from(frame);
        ResponseHeader::decode(&mut frame, R::Response::header_version(version)).unwrap();
        let response = R::Response::decode(&mut frame, version).unwrap();
        assert!(!frame.has_remaining());
        self.life.fs.is_powered().then_some(response)
    }

    pub async fn call<R: Request>(&mut self, version: i16, request: &R) -> Option<R::Response> {
        self.send(version, request).await?;
        self.receive::<R>(version).await
    }

    pub async fn send_batch(
        &mut self,
        (topic, index): At,
        batch: Bytes,
        transactional_id: Option<&str>,
    ) -> Option<()> {
        let data = PartitionProduceData::default()
            .with_index(index)
            .with_records(Some(batch));
        let topic = TopicProduceData::default()
            .with_name(name(topic))
            .with_partition_data(vec![data]);
        let request = ProduceRequest::default()
            .with_acks(-1)
            .with_transactional_id(transactional_id.map(name))
            .with_topic_data(vec![topic]);
        self.send(self.produce_version, &request).await
    }

    /// The batch's offset, or the error's code.
    pub async fn receive_ack(&mut self) -> Option<Result<i64, i16>> {
        let response = self.receive::<ProduceRequest>(self.produce_version).await?;
        let answer = &response.responses[0].partition_responses[0];
        Some(if answer.error_code == 0 {
            Ok(answer.base_offset)
        } else {
            Err(answer.error_code)
        })
    }

    /// One fetch, as a `read_committed` consumer takes it: its records, and where to go on.
    pub async fn poll(
        &mut self,
        (topic, index): At,
        offset: i64,
    ) -> Option<Result<(Vec<(i64, Record)>, i64), i16>> {
        let partition = FetchPartition::default()
            .with_partition(index)
            .with_fetch_offset(offset)
            .with_partition_max_bytes(2000);
        let topic = FetchTopic::default()
            .with_topic(name(topic))
            .with_partitions(vec![partition]);
        let request = FetchRequest::default()
            .with_isolation_level(1)
            .with_topics(vec![topic]);
        let answer = self
            .call(12, &request)
            .await?
            .responses
            .remove(0)
            .partitions
            .remove(0);
        if answer.error_code != 0 {
            return Some(Err(answer.error_code));
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (mut records, mut next, mut scratch) = (Vec::new(), offset, Vec::new());
        let mut listed = answer
            .aborted_transactions
            .unwrap_or_default()
            .into_iter()
            .peekable();
        let mut aborting = Vec::new();
        for batch in batch::batches(&answer.records.unwrap_or_default()).map(Result::unwrap) {
            batch.verify_crc().unwrap();
            let header = batch.header();
            next = header.last_offset() + 1;
            while let Some(aborted) = listed.next_if(|it| it.first_offset < next) {
                aborting.push(*aborted.producer_id);
            }
            if let Some(marker) = batch.marker().unwrap() {
                aborting.retain(|&producer| marker.commit || producer != header.producer_id);
            } else if !(header.is_transactional() && aborting.contains(&header.producer_id)) {
                for record in batch.records(&mut scratch).unwrap().map(Result::unwrap) {
                    let (key, value) =
                        (text(record.key.unwrap_or_default()), record.value.map(text));
                    records.extend(
                        (record.offset >= offset).then_some((record.offset, Record { key, value })),
                    );
                }
            }
        }
        Some(Ok((records, next)))
    }

    /// It fails on an error.
    pub async fn read_all(&mut self, at: At) -> Option<Vec<(i64, Record)>> {
        let (mut all, mut offset) = (Vec::new(), 0);
        loop {
            let (records, next) = self.poll(at, offset).await?.unwrap();
            all.extend(records);
            if std::mem::replace(&mut offset, next) == next {
                return Some(all);
            }
        }
    }

    /// The producer's id and epoch, or the error's code.
    pub async fn init_producer(
        &mut self,
        transactional_id: Option<&str>,
    ) -> Option<Result<(i64, i16), i16>> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(transactional_id.map(name))
            .with_transaction_timeout_ms(60_000);
        let answer = self.call(2, &request).await?;
        let producer = (*answer.producer_id, answer.producer_epoch);
        Some(if answer.error_code == 0 {
            Ok(producer)
        } else {
            Err(answer.error_code)
        })
    }

    /// Commits for a member and its generation, or from outside the group. It gives the error's code.
    pub async fn commit(
        &mut self,
        group: &str,
        member: Option<(&str, i32)>,
        (topic, index): At,
        offset: i64,
    ) -> Option<i16> {
        let (member, generation) = member.unwrap_or(("", -1));
        let partition = OffsetCommitRequestPartition::default()
            .with_partition_index(index)
            .with_committed_offset(offset);
        let topic = OffsetCommitRequestTopic::default()
            .with_name(name(topic))
            .with_partitions(vec![partition]);
        let request = OffsetCommitRequest::default()
            .with_group_id(name(group))
            .with_member_id(name(member))
            .with_generation_id_or_member_epoch(generation)
            .with_topics(vec![topic]);
        Some(self.call(7, &request).await?.topics[0].partitions[0].error_code)
    }

    /// -1 for none.
    pub async fn committed(&mut self, group: &str, (topic, index): At) -> Option<i64> {
        let topic = OffsetFetchRequestTopic::default()
            .with_name(name(topic))
            .with_partition_indexes(vec![index]);
        let request = OffsetFetchRequest::default()
            .with_group_id(name(group))
            .with_topics(Some(vec![topic]));
        let answer = self
            .call(7, &request)
            .await?
            .topics
            .remove(0)
            .partitions
            .remove(0);
        assert_eq!(answer.error_code, 0);
        Some(answer.committed_offset)
    }

    /// Creates a topic of two partitions, unless it exists.
    pub async fn create_topic(&mut self, topic: &str, settings: &[(&str, &str)]) -> Option<()> {
        let config = |&(key, value): &(&str, &str)| {
            create_topics_request::CreatableTopicConfig::default()
                .with_name(name(key))
                .with_value(Some(name(value)))
        };
        let topic = create_topics_request::CreatableTopic::default()
            .with_name(name(topic))
            .with_num_partitions(2)
            .with_replication_factor(1)
            .with_configs(settings.iter().map(config).collect());
        let answer = self
            .call(5, &CreateTopicsRequest::default().with_topics(vec![topic]))
            .await?;
        assert!([0, 36].contains(&answer.topics[0].error_code), "{answer:?}");
        Some(())
    }

    /// Says whether the change was acknowledged.
    pub async fn alter_topic(&mut self, topic: &str, key: &str, value: &str) -> Option<bool> {
        let config = AlterableConfig::default()
            .with_name(name(key))
            .with_value(Some(name(value)));
        let resource = AlterConfigsResource::default()
            .with_resource_type(2)
            .with_resource_name(name(topic))
            .with_configs(vec![config]);
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
        Some(self.call(1, &request).await?.responses[0].error_code == 0)
    }
}
