//! A writer that speaks the protocol itself. It never backs off, so it is at work the moment the
//! broker is back, and a kill is likely to find one of its requests half done.

use fastrand::Rng;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest, ProducerId, TransactionalId,
};
use kafka_protocol::protocol::Request;

use crate::history::{Change, NUMBER};
use crate::support::{BatchBuilder, Client, Codec, text, topic_name, wait_for};
use crate::writers::{Writer, commits};
use crate::{EVENTS, STATE};

const CONCURRENT_TRANSACTIONS: i16 = 51;
/// What a fenced broker says until it has stopped: NOT_LEADER_OR_FOLLOWER, COORDINATOR_NOT_AVAILABLE.
const ASK_ANOTHER: [i16; 2] = [6, 15];

pub struct RawWriter {
    /// Separated by commas.
    addresses: String,
    client: Client,
    transactional_id: Option<TransactionalId>,
    producer_id: ProducerId,
    epoch: i16,
    sequence: i32,
}

fn connect(addresses: &str) -> Option<Client> {
    (addresses.split(',')).find_map(|address| Client::try_connect(address).ok())
}

impl RawWriter {
    pub fn new(addresses: &str, transactional_id: Option<&str>) -> RawWriter {
        let transactional_id = transactional_id.map(|id| TransactionalId(text(id)));
        let request = InitProducerIdRequest::default()
            .with_transactional_id(transactional_id.clone())
            .with_transaction_timeout_ms(600_000);
        let mut client = connect(addresses).unwrap();
        let response = client.call(4, &request);
        assert_eq!(response.error_code, 0, "{response:?}");
        RawWriter {
            addresses: addresses.to_owned(),
            client,
            transactional_id,
            producer_id: response.producer_id,
            epoch: response.producer_epoch,
            sequence: 0,
        }
    }

    /// Sends the same request until some broker has lived to answer it, and expects success.
    #[track_caller]
    fn insist<R: Request>(
        &mut self,
        version: i16,
        request: &R,
        error_code: fn(R::Response) -> i16,
    ) {
        let has_another = self.addresses.contains(',');
        let code = wait_for("an answer", || {
            match self.client.try_call(version, request).map(error_code) {
                Ok(CONCURRENT_TRANSACTIONS) => None,
                Ok(code) if !(has_another && ASK_ANOTHER.contains(&code)) => Some(code),
                _ => {
                    self.client = connect(&self.addresses)?;
                    None
                }
            }
        });
        assert_eq!(code, 0, "the error code of API {}", R::KEY);
    }

    fn begin(&mut self, id: TransactionalId, partition: i32) {
        let topics = [EVENTS, STATE].map(|topic| {
            AddPartitionsToTxnTopic::default()
                .with_name(topic_name(topic))
                .with_partitions(vec![partition])
        });
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(id)
            .with_v3_and_below_producer_id(self.producer_id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(topics.into());
        self.insist(3, &request, |response| {
            response.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
        });
    }

    fn send(&mut self, partition: i32, changes: &[Change], codec: Codec) {
        let mut batch = BatchBuilder::new().codec(codec).producer(
            self.producer_id.0,
            self.epoch,
            self.sequence,
        );
        if self.transactional_id.is_some() {
            batch = batch.transactional();
        }
        for change in changes {
            batch = batch
                .record(
                    Some(change.key.as_bytes()),
                    change.value.as_deref().map(str::as_bytes),
                )
                .header(NUMBER, Some(change.number.to_string().as_bytes()));
        }
        for topic in [EVENTS, STATE] {
            let request = Client::produce_request(topic, partition, batch.build())
                .with_transactional_id(self.transactional_id.clone());
            self.insist(9, &request, |response| {
                response.responses[0].partition_responses[0].error_code
            });
        }
        self.sequence += changes.len() as i32;
    }

    fn end(&mut self, id: TransactionalId, commit: bool) {
        let request = EndTxnRequest::default()
            .with_transactional_id(id)
            .with_producer_id(self.producer_id)
            .with_producer_epoch(self.epoch)
            .with_committed(commit);
        self.insist(3, &request, |response| response.error_code);
    }
}

impl Writer for RawWriter {
    fn write(&mut self, partition: i32, changes: &[Change], random: &mut Rng) -> bool {
        let codec = random.choice(Codec::ALL).unwrap();
        let Some(id) = self.transactional_id.clone() else {
            self.send(partition, changes, codec);
            return true;
        };
        let commit = commits(random);
        self.begin(id.clone(), partition);
        self.send(partition, changes, codec);
        self.end(id, commit);
        commit
    }
}
