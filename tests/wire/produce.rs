//! Produce: codecs, acks, pipelining, idempotence and refusals.

use bytes::Bytes;
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_response::PartitionProduceResponse;

use crate::support::{BatchBuilder, Broker, Client, Codec, wait_until};

fn with_topic(settings: &[(&str, &str)]) -> (Broker, Client) {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 2, settings);
    (broker, client)
}

fn one_record() -> BatchBuilder {
    BatchBuilder::new().put("k", "v")
}

fn call(client: &mut Client, version: i16, request: &ProduceRequest) -> PartitionProduceResponse {
    client
        .call(version, request)
        .responses
        .remove(0)
        .partition_responses
        .remove(0)
}

#[test]
fn batches_of_every_codec_and_size_come_back_as_sent() {
    let (_broker, mut client) = with_topic(&[("max.message.bytes", "8000000")]);
    // These take the small path, a buffer that grows, a reused one, and the blocking pool.
    for size in [10, 16_300, 200_000, 150_000, 3_000_000] {
        for codec in Codec::ALL {
            let sent = BatchBuilder::new()
                .codec(codec)
                .put("k", vec![7; size])
                .build();
            let offset = client.produce("t", 0, sent.clone());
            let served = client.fetch("t", 0, offset).records.unwrap();
            assert_eq!(served[..8], offset.to_be_bytes());
            assert!(served[16..] == sent[16..], "{} of {size}", codec.name());
        }
    }
}

#[test]
fn every_version_and_every_acks_stores_the_batch() {
    let (_broker, mut client) = with_topic(&[]);
    let mut request = Client::produce_request("t", 0, one_record().build());
    request.topic_data[0].topic_id = crate::metadata::topic_id(&mut client, "t");
    let mut end = 0;
    for version in 3..=13 {
        for acks in [1, -1] {
            let answer = call(&mut client, version, &request.clone().with_acks(acks));
            assert_eq!((answer.error_code, answer.base_offset), (0, end));
            end += 1;
        }
        client.send(version, &request.clone().with_acks(0)).unwrap();
        end += 1;
        assert_eq!(client.end_offset("t", 0), end);
    }
}

#[test]
fn a_failed_write_without_acks_closes_the_connection() {
    let (_broker, mut client) = with_topic(&[]);
    let request = Client::produce_request("t", 9, one_record().build()).with_acks(0);
    client.send(9, &request).unwrap();
    assert!(client.is_closed_by_broker());
}

#[test]
fn pipelined_requests_are_answered_in_order_and_see_earlier_writes() {
    let (_broker, mut client) = with_topic(&[]);
    let write = |partition| Client::produce_request("t", partition, one_record().build());
    // Partition 2 does not exist, so its answers are ready before those that wait for a sync.
    let sent: Vec<_> = (0..900)
        .map(|n| client.send(9, &write(n % 3)).unwrap())
        .collect();
    client.send(12, &Client::fetch_request("t", 1, 0)).unwrap();
    for (n, correlation_id) in (0..).zip(sent) {
        let (answered, response) = client.receive::<ProduceRequest>(9).unwrap();
        let offset = response.responses[0].partition_responses[0].base_offset;
        assert_eq!(
            (answered, offset),
            (correlation_id, if n % 3 == 2 { -1 } else { n / 3 })
        );
    }
    let (_, fetched) = client
        .receive::<kafka_protocol::messages::FetchRequest>(12)
        .unwrap();
    assert_eq!(fetched.responses[0].partitions[0].high_watermark, 300);
}

#[test]
fn a_resent_batch_is_stored_once_even_after_a_crash() {
    let (mut broker, mut client) = with_topic(&[]);
    let (id, epoch) = client.init_producer();
    let batch = |epoch, sequence| one_record().producer(id, epoch, sequence).build();
    let code = |client: &mut Client, batch| client.try_produce("t", 0, batch).unwrap().error_code;
    assert_eq!(
        [0, 1, 0].map(|n| client.produce("t", 0, batch(epoch, n))),
        [0, 1, 0]
    );

    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.produce("t", 0, batch(epoch, 1)), 1);
    assert_eq!(
        code(&mut client, batch(epoch, 3)),
        OutOfOrderSequenceNumber.code()
    );
    assert_eq!(client.produce("t", 0, batch(epoch + 1, 0)), 2);
    assert_eq!(
        code(&mut client, batch(epoch, 2)),
        InvalidProducerEpoch.code()
    );
    assert_eq!(client.end_offset("t", 0), 3);
}

#[test]
fn a_bad_write_gets_kafkas_error_and_stores_nothing() {
    let (_broker, mut client) = with_topic(&[("max.message.bytes", "1000")]);
    let good = one_record().build();
    let mut flipped = good.to_vec();
    *flipped.last_mut().unwrap() ^= 1;
    let write = |batch: Bytes| Client::produce_request("t", 0, batch);
    let cases: [(i16, ProduceRequest, ResponseError); 10] = [
        (9, write(flipped.into()), CorruptMessage),
        (9, write(Bytes::new()), InvalidRecord),
        (9, write([&good[..], &good].concat().into()), InvalidRecord),
        (
            9,
            write(BatchBuilder::new().put("k", [0; 1000]).build()),
            MessageTooLarge,
        ),
        (
            6,
            write(one_record().codec(Codec::Zstd).build()),
            UnsupportedCompressionType,
        ),
        (
            9,
            write(one_record().producer(1, 0, 0).transactional().build()),
            TransactionalIdAuthorizationFailed,
        ),
        (9, write(good.clone()).with_acks(2), InvalidRequiredAcks),
        (
            9,
            Client::produce_request("t", -1, good.clone()),
            UnknownTopicOrPartition,
        ),
        (
            9,
            Client::produce_request("other", 0, good.clone()),
            UnknownTopicOrPartition,
        ),
        (13, write(good), UnknownTopicId),
    ];
    for (version, request, error) in cases {
        let answer = call(&mut client, version, &request);
        assert_eq!(
            (answer.error_code, answer.base_offset),
            (error.code(), -1),
            "{error}"
        );
    }
    assert_eq!(client.end_offset("t", 0), 0);
}

#[test]
fn a_compacted_topic_says_which_records_have_no_key() {
    let (_broker, mut client) = with_topic(&[("cleanup.policy", "compact")]);
    let request = Client::produce_request("t", 0, one_record().record(None, Some(b"v")).build());
    assert_eq!(
        call(&mut client, 7, &request).error_code,
        InvalidRecord.code()
    );
    let answer = call(&mut client, 8, &request);
    let indexes: Vec<_> = answer
        .record_errors
        .iter()
        .map(|error| error.batch_index)
        .collect();
    assert_eq!(
        (answer.error_code, indexes),
        (InvalidRecord.code(), vec![1])
    );
}

#[test]
fn the_text_null_is_data_and_gets_one_warning_for_each_compacted_topic() {
    let (broker, mut client) = with_topic(&[("cleanup.policy", "compact")]);
    client.create_topic("plain", 1, &[]);
    client.create_topic("last", 1, &[("cleanup.policy", "compact")]);
    for (topic, partition) in [("t", 1), ("t", 0), ("t", 1), ("plain", 0), ("last", 0)] {
        client.produce(
            topic,
            partition,
            BatchBuilder::new().put("secret-key", "null").build(),
        );
    }
    wait_until("the last warning", || {
        broker.log().contains("topic last got")
    });
    assert_eq!(broker.log().matches("null.marker=null").count(), 2);
    assert!(!broker.log().contains("secret-key"));
    assert_eq!(client.contents("t"), ["secret-key=null"]);
}
