//! Moving the start of a log: retention by time and by size, and DeleteRecords.

use kafka_protocol::ResponseError;

use crate::requests::delete_records;
use crate::support::batch::now_ms;
use crate::support::{BatchBuilder, Broker, Client, wait_until};

const HOUR_MS: i64 = 3_600_000;

/// Holds one of the batches that [`write`] makes, and not two.
const ONE_BATCH: (&str, &str) = ("internal.segment.bytes", "300");

fn start() -> Broker {
    Broker::with(&["log.retention.check.interval.ms=20"])
}

/// Writes one batch of about 200 bytes, whose record is `age_ms` old.
fn write(client: &mut Client, topic: &str, key: &str, value: &str, age_ms: i64) {
    let batch = BatchBuilder::new()
        .timestamp(now_ms() - age_ms)
        .put(key, value);
    client.produce(topic, 0, batch.header("padding", Some(&[0; 110])).build());
}

/// Returns the new start, or the error.
fn trim(client: &mut Client, topic: &str, offset: i64) -> Result<i64, ResponseError> {
    let response = client.call(2, &delete_records(topic, 0, offset));
    let result = &response.topics[0].partitions[0];
    ResponseError::try_from_code(result.error_code).map_or(Ok(result.low_watermark), Err)
}

#[test]
fn old_segments_go_and_new_ones_stay() {
    let broker = start();
    let mut client = broker.client();
    client.create_topic("events", 1, &[ONE_BATCH, ("retention.ms", "3600000")]);
    write(&mut client, "events", "a", "expired-value", 3 * HOUR_MS);
    write(&mut client, "events", "b", "expired-value", 2 * HOUR_MS);
    write(&mut client, "events", "c", "recent", 0);

    wait_until("retention", || client.start_offset("events") == 2);
    assert_eq!(client.contents_from_start("events"), ["c=recent"]);
    let code = client.fetch("events", 0, 1).error_code;
    assert_eq!(code, ResponseError::OffsetOutOfRange.code());
    wait_until("the files to go", || !broker.stores("expired-value"));
}

#[test]
fn an_idle_log_expires_whole_and_keeps_its_end_across_a_kill() {
    let mut broker = start();
    let mut client = broker.client();
    client.create_topic("events", 1, &[]);
    write(&mut client, "events", "a", "expired-value", 0);
    client.alter_topic("events", &[("retention.ms", "100")]);
    wait_until("retention", || !broker.stores("expired-value"));
    client.alter_topic("events", &[("retention.ms", "-1")]);

    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.start_offset("events"), 1);
    assert_eq!(client.put("events", "b", "next"), 1);
}

#[test]
fn a_log_shrinks_to_its_size_limit_and_never_below_it() {
    let broker = start();
    let mut client = broker.client();
    client.create_topic("events", 1, &[ONE_BATCH, ("retention.bytes", "500")]);
    for key in ["a", "b", "c", "d", "e", "f"] {
        write(&mut client, "events", key, "1", 0);
    }
    wait_until("retention", || client.start_offset("events") >= 3);
    assert_eq!(client.contents_from_start("events"), ["d=1", "e=1", "f=1"]);
}

#[test]
fn retention_needs_the_delete_policy_and_starts_when_it_is_added() {
    let broker = start();
    let mut client = broker.client();
    let topics = [("table", "compact"), ("archive", ""), ("events", "delete")];
    for (topic, policy) in topics {
        let limits = [("retention.ms", "3600000"), ("retention.bytes", "1")];
        client.create_topic(
            topic,
            1,
            &[ONE_BATCH, ("cleanup.policy", policy), limits[0], limits[1]],
        );
        write(&mut client, topic, "a", "old", 2 * HOUR_MS);
        write(&mut client, topic, "b", "new", 0);
    }
    // The last topic shows that retention has run since the others were written.
    wait_until("retention", || client.start_offset("events") == 1);
    for topic in ["table", "archive"] {
        assert_eq!(client.contents(topic), ["a=old", "b=new"]);
        client.alter_topic(topic, &[("cleanup.policy", "delete")]);
        wait_until("retention", || client.start_offset(topic) == 1);
    }
}

#[test]
fn with_both_policies_a_key_loses_its_old_values_and_in_time_its_last() {
    let broker = start();
    let mut client = broker.client();
    let policy = ("cleanup.policy", "compact,delete");
    client.create_topic("windows", 1, &[policy, ("max.compaction.lag.ms", "1")]);
    write(&mut client, "windows", "a", "first", HOUR_MS);
    write(&mut client, "windows", "a", "last-value", HOUR_MS);
    wait_until("a pass", || client.contents("windows") == ["a=last-value"]);

    client.alter_topic("windows", &[("retention.ms", "60000")]);
    wait_until("retention", || client.start_offset("windows") == 2);
    wait_until("the file to go", || !broker.stores("last-value"));
}

#[test]
fn deleted_records_stay_deleted_across_a_kill() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("events", 1, &[ONE_BATCH]);
    write(&mut client, "events", "a", "trimmed-value", 0);
    let pair = BatchBuilder::new().put("b", [b'x'; 100]).put("c", "3");
    client.produce("events", 0, pair.build());

    assert_eq!(
        trim(&mut client, "events", 4),
        Err(ResponseError::OffsetOutOfRange)
    );
    assert_eq!(trim(&mut client, "events", 2), Ok(2));
    assert_eq!(trim(&mut client, "events", 1), Ok(2));
    wait_until("the first segment to go", || {
        !broker.stores("trimmed-value")
    });

    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.contents_from_start("events"), ["c=3"]);
    assert_eq!(trim(&mut client, "events", -1), Ok(3));
    assert_eq!(client.contents_from_start("events"), [""; 0]);
    assert_eq!(client.put("events", "d", "4"), 3);
}

#[test]
fn records_cannot_be_deleted_from_a_topic_that_is_only_compacted() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("table", 1, &[("cleanup.policy", "compact")]);
    client.put("table", "a", "1");
    assert_eq!(
        trim(&mut client, "table", 1),
        Err(ResponseError::PolicyViolation)
    );
    client.alter_topic("table", &[("cleanup.policy", "compact,delete")]);
    assert_eq!(trim(&mut client, "table", 1), Ok(1));
}
