//! `/metrics`, and the alert rules and the dashboard that read it.

use std::collections::BTreeSet;
use std::fs;

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::{
    CreatePartitionsRequest, SaslAuthenticateRequest, SaslHandshakeRequest,
};

use crate::support::access::{self, acl};
use crate::support::batch::now_ms;
use crate::support::{
    BatchBuilder, Broker, Client, Port, queries, repository, text, topic_name, wait_until,
};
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

/// Only a broker on a bucket has the others, and the bucket's tests compare them.
fn needs_no_bucket(metric: &str) -> bool {
    !metric.starts_with("lastword_bucket_")
}

#[test]
#[cfg(target_os = "linux")]
fn the_manual_names_every_metric_and_no_other() {
    let names = |pattern: &str, text: &str| {
        let pattern = format!(r"{pattern}((kafka_log|lastword|process)_\w+)");
        let pattern = regex_lite::Regex::new(&pattern).unwrap();
        let names = pattern.captures_iter(text).map(|it| it[1].to_owned());
        BTreeSet::from_iter(names.filter(|name| needs_no_bucket(name)))
    };
    let scrape = Broker::start().http("GET /metrics", &[], "").body;
    let manual = fs::read_to_string(repository("docs/monitoring.md")).unwrap();
    assert_eq!(names(r"\b", &manual), names("# TYPE ", &scrape));
}

#[test]
#[cfg(target_os = "linux")]
fn the_alerts_and_the_dashboard_ask_only_for_what_is_served() {
    let (tls, mut broker) = (Port::reserve(), Broker::builder().build());
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::default();
    params.not_after = rcgen::date_time_ymd(2100, 1, 1);
    let key_store = broker.scratch().join("broker.pem");
    let certificate = params.self_signed(&key).unwrap().pem();
    fs::write(&key_store, key.serialize_pem() + &certificate).unwrap();
    let listeners = format!("PLAINTEXT://{},SSL://{}", broker.address(), tls.address());
    broker.set("listeners", listeners);
    broker.set("ssl.keystore.location", key_store.display());
    broker.set("tombstone.hold.max.ms", 0);
    broker.restart();
    let expiry = r#"lastword_certificate_expiry_timestamp_seconds{listener="SSL"}"#;
    assert_eq!(broker.metric(expiry), Some(4_102_444_800.0));

    let mut client = table(&broker, "t", 1, &[("delete.retention.ms", "0")]);
    client.put("t", "k", "v");
    client.commit("g", "t", 0, 1);
    client.delete("t", "k");
    client.fetch("missing", 0, 0);
    wait_until("a missed delete", || {
        broker.cli(&["compact", "t"]);
        let labels = r#"{consumergroup="g",topic="t",partition="0"}"#;
        broker.metric(&format!("lastword_group_missed_deletes{labels}")) == Some(1.0)
    });
    let scrape = broker.http("GET /metrics", &[], "").body;
    queries::assert_served(&scrape, needs_no_bucket);
}

#[test]
fn requests_are_counted_and_timed_by_api_and_their_syncs_too() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    let produce = |name: &str| broker.metric(&format!(r#"lastword_{name}{{api="Produce"}}"#));
    let syncs = || broker.metric("lastword_sync_duration_seconds_count");
    assert_eq!(produce("requests_total"), None);
    let syncs_before = syncs().unwrap();

    let batch = BatchBuilder::new().put("k", "v").build();
    let (mut received, mut sent) = (0, 0);
    for partition in [0, 0, 7] {
        let frame = client.encode(9, &Client::produce_request("t", partition, batch.clone()));
        client.write_frame(&frame).unwrap();
        received += frame.len();
        sent += 4 + client.read_frame().unwrap().len();
    }
    let counts = [
        ("requests_total", 3),
        ("request_duration_seconds_count", 3),
        ("request_bytes_total", received),
        ("response_bytes_total", sent),
    ];
    for (name, count) in counts {
        assert_eq!(produce(name), Some(count as f64), "{name}");
    }
    assert!(produce("request_duration_seconds_sum") > Some(0.0));
    let errors =
        r#"lastword_request_errors_total{api="Produce",error="UNKNOWN_TOPIC_OR_PARTITION"}"#;
    assert_eq!(broker.metric(errors), Some(1.0));
    assert!(syncs() >= Some(syncs_before + 2.0));
}

#[test]
fn a_topics_traffic_outlives_changes_to_it_and_goes_with_it() {
    let broker = Broker::start();
    let mut client = table(&broker, "orders", 1, &[]);
    let counts = || {
        ["produced_bytes", "produced_records", "fetched_bytes"]
            .map(|name| broker.metric(&format!(r#"lastword_topic_{name}_total{{topic="orders"}}"#)))
    };
    assert_eq!(counts(), [None; 3]);
    let batch = BatchBuilder::new().put("a", "1").put("b", "2").build();
    let bytes = batch.len() as f64;
    client.produce("orders", 0, batch.clone());

    client.alter_topic("orders", &[("segment.ms", "7200000")]);
    let grown = CreatePartitionsTopic::default()
        .with_name(topic_name("orders"))
        .with_count(2)
        .with_assignments(None);
    let grow = CreatePartitionsRequest::default().with_topics(vec![grown]);
    assert_eq!(client.call(3, &grow).results[0].error_code, 0);
    client.produce("orders", 1, batch);
    client.fetch("orders", 1, 0);
    assert_eq!(counts(), [2.0 * bytes, 4.0, bytes].map(Some));

    assert_eq!(client.delete_topic("orders"), 0);
    assert!(!broker.http("GET /metrics", &[], "").body.contains("orders"));
    table(&broker, "orders", 1, &[]).put("orders", "k", "v");
    assert_eq!(counts()[1], Some(1.0));
}

#[test]
fn connections_failed_logins_denials_and_throttling_are_counted() {
    let (sasl, mut settings) = (Port::reserve(), access::settings(&["al"]));
    settings.push("http.token=correct-horse".to_owned());
    let broker = access::start_with_sasl(&sasl, &settings);
    let of_sasl =
        |name: &str| broker.metric(&format!(r#"lastword_{name}{{listener="SASL_PLAINTEXT"}}"#));
    assert_eq!(of_sasl("failed_logins_total"), Some(0.0));
    let opened = of_sasl("connections_opened_total").unwrap();
    let mut admin = table(&broker, "payroll", 1, &[]);
    admin.create_acls([acl("al", "Allow Write Topic payroll")]);
    admin.set_quota(("user", "al"), "producer_byte_rate", 10_000.0);

    let mut guesser = Client::connect(&sasl.address());
    let handshake = SaslHandshakeRequest::default().with_mechanism(text("PLAIN"));
    guesser.call(1, &handshake);
    let guess = SaslAuthenticateRequest::default().with_auth_bytes("\0al\0wrong".into());
    assert_ne!(guesser.call(2, &guess).error_code, 0);
    broker.http("GET /api/status", &["Authorization: Bearer wrong"], "");

    let mut al = Client::log_in(&sasl.address(), "al");
    assert_ne!(al.fetch("payroll", 0, 0).error_code, 0);
    let batch = BatchBuilder::new().put("k", "v".repeat(20_000)).build();
    let answer = al.call(9, &Client::produce_request("payroll", 0, batch));

    wait_until("only al to be left", || of_sasl("connections") == Some(1.0));
    assert_eq!(of_sasl("connections_opened_total"), Some(opened + 2.0));
    assert_eq!(of_sasl("failed_logins_total"), Some(1.0));
    let expected = [
        (r#"lastword_failed_logins_total{listener="http"}"#, 1.0),
        ("lastword_authorization_denials_total", 1.0),
        (r#"lastword_throttled_requests_total{quota="fetch"}"#, 0.0),
        (r#"lastword_throttled_requests_total{quota="produce"}"#, 1.0),
        (
            r#"lastword_throttled_seconds_total{quota="produce"}"#,
            f64::from(answer.throttle_time_ms) / 1000.0,
        ),
    ];
    for (series, value) in expected {
        assert_eq!(broker.metric(series), Some(value), "{series}");
    }

    let scrape = |headers| broker.http("GET /metrics", headers, "").body;
    assert!(!scrape(&[]).contains("payroll"));
    let records = r#"lastword_topic_produced_records_total{topic="payroll"} 1"#;
    assert!(scrape(&["Authorization: Bearer correct-horse"]).contains(records));
}

#[test]
#[cfg(target_os = "linux")]
fn the_process_is_measured_in_prometheuss_units() {
    let began = now_ms() as f64 / 1000.0;
    let broker = Broker::start();
    let metric = |name: &str| broker.metric(&format!("process_{name}")).unwrap();
    let memory = 1e6..metric("virtual_memory_bytes");
    assert!(memory.contains(&metric("resident_memory_bytes")));
    assert!((3.0..metric("max_fds")).contains(&metric("open_fds")));
    assert!(metric("cpu_seconds_total") > 0.0 && metric("threads") > 1.0);
    // The kernel gives the time of its boot in whole seconds.
    let life = began - 2.0..now_ms() as f64 / 1000.0 + 2.0;
    assert!(life.contains(&metric("start_time_seconds")));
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
