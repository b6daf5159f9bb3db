//! `compact`.

use std::thread;

use serde_json::{Value, json};

use crate::support::{BatchBuilder, Broker, wait_for};
use crate::tools::{assert_mentions, on_disk, table};

#[test]
fn compact_cleans_the_active_segment_and_keeps_tombstones_for_their_retention() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 2, &[]);
    let old = "old-value".repeat(100);
    for partition in 0..2 {
        let records = BatchBuilder::new()
            .put("a", &old)
            .put("b", &old)
            .put("a", "new")
            .delete("b");
        client.produce("t", partition, records.build());
    }

    let pass = broker.json(&["compact", "t"], 0);
    assert_eq!(
        json!([pass["records_removed"], pass["tombstones_kept"]]),
        json!([4, 2])
    );
    assert!(pass["bytes_freed"].as_u64().unwrap() >= 4 * 900, "{pass}");
    assert!(!on_disk(broker.data_dir(), "old-value"));

    let again = broker.cli(&["compact", "t"]).exits(0);
    let data_dir = broker.data_dir().to_str().unwrap();
    assert_mentions(
        again,
        &[pass["cluster_id"].as_str().unwrap(), data_dir, "0 records"],
    );
    assert_eq!(client.contents("t"), ["a=new", "b deleted"]);
}

#[test]
fn compact_exits_1_with_the_reason_when_it_may_not_clean() {
    let broker = Broker::start();
    let mut client = table(&broker, "young", 1, &[("min.compaction.lag.ms", "3600000")]);
    client.create_topic("plain", 1, &[]);
    for (topic, reason) in [
        ("young", "min.compaction.lag.ms"),
        ("plain", "not compacted"),
    ] {
        client.put(topic, "k", "1");
        client.put(topic, "k", "2");
        assert_mentions(broker.cli(&["compact", topic]).exits(1), &[reason]);
        assert_eq!(client.contents(topic), ["k=1", "k=2"]);
    }
}

#[test]
fn a_running_pass_reports_its_progress() {
    let broker = Broker::with(&["log.cleaner.io.max.bytes.per.second=500000"]);
    let mut client = table(&broker, "t", 1, &[]);
    for _ in 0..20 {
        client.put("t", "k", &"v".repeat(20_000));
    }
    let progress = || {
        let reply = broker.http("GET /api/progress?topic=t", &[], "");
        let progress: Value = serde_json::from_str(&reply.body).unwrap();
        (
            progress["done_bytes"].as_u64().unwrap(),
            progress["total_bytes"].as_u64().unwrap(),
        )
    };
    thread::scope(|scope| {
        let pass = scope.spawn(|| broker.cli(&["compact", "t"]).exits(0));
        wait_for("a pass in mid-course", || {
            assert!(!pass.is_finished(), "no progress was seen");
            let (done, total) = progress();
            (0 < done && done < total).then_some(())
        });
    });
    assert_eq!(progress(), (0, 0));
}
