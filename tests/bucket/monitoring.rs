//! What the broker says of its bucket, and what it asks of it while idle.

use std::collections::BTreeSet;
use std::fs;

use crate::site::{Site, URL};
use crate::support::{batch::now_ms, queries, repository, wait_for, wait_until};
use crate::tools::assert_mentions;

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    (words.filter(|it| it.starts_with("lastword_bucket_"))).collect()
}

#[test]
#[ignore = "needs MinIO"]
fn status_and_metrics_agree_with_the_docs_and_with_the_requests_made() {
    let (site, began_ms) = (Site::new(), now_ms());
    let broker = site.broker().start();
    broker.client().create_topic("t", 1, &[]);
    broker.client().put("t", "k", &"v".repeat(50_000));

    let docs = fs::read_to_string(repository("docs/monitoring.md")).unwrap();
    let scrape = broker.http("GET /metrics", &[], "").body;
    assert_eq!(metric_names(&scrape), metric_names(&docs));
    queries::assert_served(&scrape, |metric| metric.starts_with("lastword_bucket_"));
    let metric = |name: &str| broker.metric(&format!("lastword_bucket_{name}")).unwrap();
    let owner = broker.json(&["status"], 0)["bucket"]["owner"].to_string();
    let info = format!(r#"info{{url="{URL}",acks="wait",owner={owner}}}"#);
    assert_eq!([&*info, "epoch"].map(metric), [1.0; 2]);
    for name in [
        "standby",
        "lag_seconds",
        "buffered_bytes",
        "outage_seconds",
        "checkpoint_failing",
        r#"only_bytes{topic="t"}"#,
    ] {
        assert_eq!(metric(name), 0.0, "{name}");
    }
    let checkpoint_ms = (metric("checkpoint_timestamp_seconds") * 1000.0).round() as i64;
    assert!((began_ms..=now_ms()).contains(&checkpoint_ms));
    assert!(metric("sent_bytes_total") > 50_000.0 && metric("received_bytes_total") > 0.0);
    assert_mentions(
        broker.cli(&["status"]).exits(0),
        &[URL, &owner, "epoch 1", "no standby", "0 ms behind", "PUT"],
    );
    broker.cli(&["health"]).exits(0);

    let (verbs, mut seen) = (["get", "put", "list", "delete"], Vec::new());
    wait_until("the counts to be those of the proxy", || {
        let requests = site.proxy.take_requests().into_iter();
        seen.extend(requests.map(|it| match &*it.method {
            "GET" if it.target.contains("list-type") => "list",
            "GET" => "get",
            "PUT" => "put",
            _ => "delete",
        }));
        verbs.iter().all(|verb| {
            let count = seen.iter().filter(|it| *it == verb).count();
            metric(&format!(r#"requests_total{{verb="{verb}"}}"#)) == count as f64
        })
    });
}

#[test]
#[ignore = "needs MinIO"]
fn an_idle_broker_only_reads_the_head() {
    let site = Site::new();
    let builder = site.broker().set("bucket.checkpoint.interval.ms", 100);
    let broker = builder.set("log.retention.check.interval.ms", 100).start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    client.put("t", "k", "v");
    client.commit("g", "t", 0, 1);
    wait_until("a checkpoint", || site.s3.list("p/journal").is_empty());
    // The sweep ends with a listing, which may still be to come.
    site.proxy.take_requests();
    let mut requests = Vec::new();
    let heads = wait_for("two looks at the head", || {
        assert_eq!(client.contents("t"), ["k=v"]);
        requests.extend(site.proxy.take_requests());
        let heads = requests.iter().filter(|it| it.target.ends_with("/head"));
        Some(heads.count()).filter(|&it| it >= 2)
    });
    assert!(requests.iter().all(|it| it.method == "GET"), "{requests:?}");
    assert!(requests.len() <= heads + 1, "{requests:?}");
}
