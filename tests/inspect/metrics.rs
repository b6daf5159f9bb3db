//! `/metrics`, and the alert rules that read it.

use std::collections::HashSet;
use std::fs;

use crate::support::{BatchBuilder, Broker, repository};
use crate::tools::{HOSTILE, assert_defused, table};

#[test]
fn metrics_have_the_exporters_names_and_follow_the_data() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 2, &[]);
    client.produce(
        "t",
        1,
        BatchBuilder::new()
            .put("a", "1")
            .put("a", "2")
            .put("b", "1")
            .delete("b")
            .build(),
    );
    client.commit("g", "t", 1, 1);
    client.commit("g", "t", 0, 0);
    assert!(
        broker
            .metric(r#"lastword_next_deadline_timestamp_seconds{topic="t"}"#)
            .unwrap()
            > 1e9
    );
    broker.cli(&["compact", "t"]).exits(0);

    let info = format!(
        r#"kafka_broker_info{{address="{}",id="1"}}"#,
        broker.address()
    );
    let expected = [
        ("kafka_brokers", 1),
        (&info, 1),
        (r#"kafka_topic_partitions{topic="t"}"#, 2),
        (
            r#"kafka_topic_partition_current_offset{topic="t",partition="1"}"#,
            4,
        ),
        (
            r#"kafka_topic_partition_oldest_offset{topic="t",partition="1"}"#,
            0,
        ),
        (
            r#"kafka_topic_partition_leader{topic="t",partition="0"}"#,
            1,
        ),
        (
            r#"kafka_topic_partition_under_replicated_partition{topic="t",partition="0"}"#,
            0,
        ),
        (
            r#"kafka_consumergroup_current_offset{consumergroup="g",topic="t",partition="1"}"#,
            1,
        ),
        (
            r#"kafka_consumergroup_lag{consumergroup="g",topic="t",partition="1"}"#,
            3,
        ),
        (
            r#"kafka_consumergroup_lag_sum{consumergroup="g",topic="t"}"#,
            3,
        ),
        (r#"kafka_consumergroup_members{consumergroup="g"}"#, 0),
        ("kafka_log_logcleanermanager_max_dirty_percent", 0),
        (
            "kafka_log_logcleanermanager_uncleanable_partitions_count",
            0,
        ),
        (r#"lastword_live_keys{topic="t"}"#, 1),
        (r#"lastword_tombstones{topic="t"}"#, 1),
        (r#"lastword_deadline_overdue_seconds{topic="t"}"#, 0),
        ("lastword_records_removed_total", 2),
        ("lastword_degraded", 0),
    ];
    for (series, value) in expected {
        assert_eq!(broker.metric(series), Some(f64::from(value)), "{series}");
    }
}

#[test]
fn a_hostile_group_name_stays_inside_its_label() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]).commit(HOSTILE, "t", 0, 0);
    let scrape = broker.http("GET /metrics", &[], "").body;
    assert_defused(&scrape);
    let sample =
        regex_lite::Regex::new(r#"^\w+(\{(\w+="([^"\\]|\\[\\"n])*",?)+\})? [0-9.]+$"#).unwrap();
    for line in scrape.lines().filter(|line| !line.starts_with('#')) {
        assert!(sample.is_match(line), "{line}");
    }
}

#[test]
fn the_alert_rules_and_the_manual_agree_with_what_is_served() {
    let scrape = Broker::start().http("GET /metrics", &[], "").body;
    let name = regex_lite::Regex::new(r"\b(kafka_log|lastword)_\w+").unwrap();
    let names = |text: &str| {
        name.find_iter(text)
            .map(|found| found.as_str().to_owned())
            // Only a broker on a bucket has these, and the bucket's tests compare them.
            .filter(|name| !name.starts_with("lastword_bucket_"))
            .collect::<HashSet<_>>()
    };
    let names_in = |path| names(&fs::read_to_string(repository(path)).unwrap());
    let alerts = names_in("config/alerts.yml");
    assert!(
        !alerts.is_empty() && alerts.is_subset(&names(&scrape)),
        "{alerts:?}"
    );
    assert_eq!(names_in("docs/monitoring.md"), names(&scrape));
}

#[test]
fn metrics_and_status_list_only_so_many_offsets_and_say_what_they_leave_out() {
    let broker = Broker::with(&["http.max.listed.offsets=4"]);
    let mut client = table(&broker, "t", 3, &[]);
    client.put("t", "k", "v");
    for group in ["a", "b", "c", "d", "e"] {
        (0..3).for_each(|partition| client.commit(group, "t", partition, 0));
    }
    let lag = |group| {
        broker.metric(&format!(
            r#"kafka_consumergroup_lag{{consumergroup="{group}",topic="t",partition="0"}}"#
        ))
    };
    let sum = |group| {
        broker.metric(&format!(
            r#"kafka_consumergroup_lag_sum{{consumergroup="{group}",topic="t"}}"#
        ))
    };
    assert_eq!(
        [lag("a"), lag("b"), sum("d"), sum("e")],
        [Some(1.0), None, Some(1.0), None]
    );
    let omitted = |kind| broker.metric(&format!(r#"lastword_omitted_entries{{kind="{kind}"}}"#));
    assert_eq!(
        [omitted("groups"), omitted("positions")],
        [Some(1.0), Some(9.0)]
    );
    let printed = broker.cli(&["status"]).success();
    assert!(
        printed.contains("http.max.listed.offsets: 1 group, 9 committed offsets"),
        "{printed}"
    );
}
