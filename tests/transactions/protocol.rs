//! The transaction APIs on the wire, against the real binary.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    DescribeProducersRequest, DescribeTransactionsRequest, InitProducerIdRequest,
    ListTransactionsRequest, OffsetFetchRequest,
};

use crate::read_committed;
use crate::session::{GROUP, Session, TOPIC, broker_with_topic, init_request};
use crate::support::{Broker, text, topic_name, wait_until};

pub fn error(code: i16) -> Option<ResponseError> {
    ResponseError::try_from_code(code)
}

/// The group's offset, for a consumer that will not take one that a transaction may yet change.
pub fn stable_offset(broker: &Broker) -> Result<i64, ResponseError> {
    let topic = OffsetFetchRequestTopic::default()
        .with_name(topic_name(TOPIC))
        .with_partition_indexes(vec![0]);
    let request = OffsetFetchRequest::default()
        .with_group_id(text(GROUP).into())
        .with_topics(Some(vec![topic]))
        .with_require_stable(true);
    let answer = &broker.client().call(7, &request).topics[0].partitions[0];
    error(answer.error_code).map_or(Ok(answer.committed_offset), Err)
}

#[test]
fn a_commit_works_at_every_version() {
    let broker = broker_with_topic();
    for version in 0..=5 {
        assert_eq!(
            broker
                .client()
                .call(version, &init_request("app", 1000))
                .error_code,
            0
        );
        let mut session = Session::start(&broker, "app");
        session.version = version;
        session.write(1, &version.to_string(), Some("v"));
        assert_eq!(
            [session.add_offsets(), session.commit_offset(version.into())],
            [0, 0]
        );
        assert_eq!(stable_offset(&broker), Err(UnstableOffsetCommit));
        assert_eq!(session.end(true), 0);
        assert_eq!(stable_offset(&broker), Ok(version.into()));
    }
    assert_eq!(read_committed(&broker.address(), TOPIC, 1).len(), 6);
}

#[test]
fn a_fenced_producer_gets_the_code_that_its_version_knows() {
    let broker = broker_with_topic();
    let mut old = Session::start(&broker, "app");
    old.write(0, "k", Some("v"));
    Session::start(&broker, "app");
    for version in 0..=5 {
        old.version = version;
        let fenced_from = |first| {
            Some(if version >= first {
                ProducerFenced
            } else {
                InvalidProducerEpoch
            })
        };
        assert_eq!(
            [old.add(&[0])[0], old.add_offsets(), old.end(true)].map(error),
            [fenced_from(2); 3]
        );
        assert_eq!(error(old.renew()), fenced_from(4));
        // Partition 1 has no marker to tell it of the new epoch.
        let writes = [
            old.produce(0, "k", None),
            old.produce(1, "k", None),
            old.commit_offset(1),
        ];
        assert_eq!(writes.map(error), [Some(InvalidProducerEpoch); 3]);
    }
}

#[test]
fn what_was_not_added_is_refused() {
    let broker = broker_with_topic();
    let mut session = Session::start(&broker, "app");
    let added = session.add(&[0, 7]).into_iter().map(error);
    assert!(added.eq([Some(OperationNotAttempted), Some(UnknownTopicOrPartition)]));
    assert_eq!(
        [session.produce(0, "k", None), session.commit_offset(1)].map(error),
        [Some(TransactionAbortable); 2]
    );
    session.version = 3;
    let codes = [
        session.produce(0, "k", None),
        session.commit_offset(1),
        session.end(true),
    ];
    assert_eq!(codes.map(error), [Some(InvalidTxnState); 3]);
    session.producer_id += 1;
    assert_eq!(error(session.add_offsets()), Some(InvalidProducerIdMapping));
}

#[test]
fn a_bad_start_is_refused() {
    let mut broker = Broker::with(&["max.transactional.ids=1"]);
    let mut client = broker.client();
    let mut start = |request: InitProducerIdRequest| error(client.call(4, &request).error_code);
    assert_eq!(start(init_request("", 1000)), Some(InvalidRequest));
    assert_eq!(
        start(init_request("app", 1000).with_producer_epoch(3)),
        Some(InvalidRequest)
    );
    assert_eq!(
        start(init_request("app", 0)),
        Some(InvalidTransactionTimeout)
    );
    assert_eq!(
        start(init_request("app", 900_001)),
        Some(InvalidTransactionTimeout)
    );
    assert_eq!(start(init_request("app", 900_000)), None);
    assert_eq!(start(init_request("another", 1000)), Some(PolicyViolation));
    broker.wait_for_log("max.transactional.ids");
}

#[test]
fn an_abandoned_transaction_times_out_and_frees_the_readers() {
    let broker = broker_with_topic();
    let mut session = Session::with_timeout(&broker, "app", 200);
    assert_eq!(session.add(&[0]), [0]);
    // On a slow machine the timeout may come first, and then this is refused.
    session.produce(0, "abandoned", Some("v"));
    broker.client().put(TOPIC, "later", "v");
    wait_until("the timeout", || {
        broker.log().contains("aborted the transaction of \"app\"")
    });
    assert_eq!(read_committed(&broker.address(), TOPIC, 0), ["later=v"]);
    assert_eq!(error(session.end(true)), Some(ProducerFenced));
}

#[test]
fn an_open_transaction_survives_kill_9() {
    let mut broker = broker_with_topic();
    let mut session = Session::start(&broker, "app");
    session.write(0, "before", Some("v"));
    assert_eq!(
        [
            session.add(&[1])[0],
            session.add_offsets(),
            session.commit_offset(5)
        ],
        [0; 3]
    );
    broker.restart();
    session.client = broker.client();
    assert_eq!(session.client.fetch(TOPIC, 0, 0).last_stable_offset, 0);
    assert_eq!(stable_offset(&broker), Err(UnstableOffsetCommit));
    assert_eq!(
        [session.produce(1, "after", Some("v")), session.end(true)],
        [0, 0]
    );

    broker.restart();
    assert_eq!(read_committed(&broker.address(), TOPIC, 0), ["before=v"]);
    assert_eq!(read_committed(&broker.address(), TOPIC, 1), ["after=v"]);
    assert_eq!(stable_offset(&broker), Ok(5));
    assert!(broker.client().init_producer().0 > session.producer_id);
}

#[test]
fn compaction_and_get_honour_only_what_is_committed() {
    let broker = broker_with_topic();
    let mut session = Session::start(&broker, "app");
    session.write(0, "kept", Some("Alice"));
    session.write(0, "gone", Some("Bob"));
    assert_eq!(session.end(true), 0);
    session.write(0, "kept", None);
    session.write(0, "never", Some("Carol"));
    assert_eq!(session.end(false), 0);
    session.write(0, "gone", None);
    assert_eq!(session.end(true), 0);
    session.write(0, "kept", Some("Dave"));

    assert!(
        broker
            .cli(&["get", TOPIC, "kept"])
            .success()
            .contains("Alice")
    );
    assert_eq!(session.end(false), 0);
    broker.cli(&["compact", TOPIC]).success();
    assert_eq!(
        broker.client().contents(TOPIC),
        ["kept=Alice", "gone deleted"]
    );
    assert_eq!(
        read_committed(&broker.address(), TOPIC, 0),
        ["kept=Alice", "gone deleted"]
    );
}

#[test]
fn transactions_and_producers_can_be_described() {
    let broker = broker_with_topic();
    let mut session = Session::start(&broker, "app");
    session.client.put(TOPIC, "plain", "v");
    session.write(2, "k", Some("v"));
    session.write(0, "k", Some("v"));

    let ids = ["app", "app", "unknown"].map(|id| text(id).into());
    let request = DescribeTransactionsRequest::default().with_transactional_ids(ids.into());
    let [open, unknown] = &session.client.call(0, &request).transaction_states[..] else {
        panic!("one answer an id")
    };
    assert_eq!(
        (&*open.transaction_state, open.producer_id.0),
        ("Ongoing", session.producer_id)
    );
    assert_eq!(
        (
            open.topics[0].topic.as_str(),
            &open.topics[0].partitions[..]
        ),
        (TOPIC, &[0, 2][..])
    );
    assert_eq!(error(unknown.error_code), Some(TransactionalIdNotFound));

    let topic = TopicRequest::default()
        .with_name(topic_name(TOPIC))
        .with_partition_indexes(vec![0, 9]);
    let answer = session.client.call(
        0,
        &DescribeProducersRequest::default().with_topics(vec![topic]),
    );
    let [known, unknown] = &answer.topics[0].partitions[..] else {
        panic!("one answer a partition")
    };
    let producer = &known.active_producers[0];
    assert_eq!(
        (producer.producer_id.0, producer.current_txn_start_offset),
        (session.producer_id, 1)
    );
    assert_eq!(error(unknown.error_code), Some(UnknownTopicOrPartition));
}

#[test]
fn the_list_of_transactions_can_be_filtered() {
    let broker = broker_with_topic();
    let idle = Session::start(&broker, "app-idle");
    Session::start(&broker, "app-open").write(0, "k", Some("v"));
    let list = |request: ListTransactionsRequest| {
        let answer = broker.client().call(2, &request);
        let ids = answer
            .transaction_states
            .iter()
            .map(|state| state.transactional_id.as_str());
        let unknown = answer
            .unknown_state_filters
            .iter()
            .map(|state| state.as_str());
        error(answer.error_code)
            .map_or_else(|| Ok(ids.chain(unknown).collect::<Vec<_>>().join(" ")), Err)
    };
    let all = ListTransactionsRequest::default;
    let matching = |pattern| list(all().with_transactional_id_pattern(Some(text(pattern))));
    assert_eq!(list(all()).unwrap(), "app-idle app-open");
    assert_eq!(
        list(all().with_state_filters(["Ongoing", "Dead", "Odd"].map(text).into())).unwrap(),
        "app-open Odd"
    );
    assert_eq!(
        list(all().with_producer_id_filters(vec![idle.producer_id.into()])).unwrap(),
        "app-idle"
    );
    assert_eq!(
        list(all().with_duration_filter(3_600_000)).unwrap(),
        "app-idle"
    );
    assert_eq!(matching("app|.*-o.*").unwrap(), "app-open");
    assert_eq!(matching("a)(b"), Err(InvalidRegularExpression));
}

#[test]
fn of_two_transactions_offsets_the_one_sent_later_wins_whichever_commits_last() {
    let mut broker = broker_with_topic();
    let [mut earlier, mut later] = ["a", "b"].map(|id| Session::start(&broker, id));
    assert_eq!([earlier.add_offsets(), earlier.commit_offset(5)], [0; 2]);
    assert_eq!(
        [
            later.add_offsets(),
            later.commit_offset(10),
            later.end(true)
        ],
        [0; 3]
    );
    broker.restart();
    earlier.client = broker.client();
    assert_eq!(earlier.end(true), 0);
    assert_eq!(stable_offset(&broker), Ok(10));
}
