//! Starts that must fail in one line, and change nothing.

use crate::site::{HEAD, Site, URL, assert_no_keys, try_put};
use crate::support::Broker;
use crate::support::s3::{ACCESS_KEY, SECRET_KEY};
use crate::support::s3_proxy::Fault;
use crate::tools::{assert_mentions, table};

const TAKE_OVER: &[&str] = &["--take-over"];

/// A stopped broker that owns the prefix.
fn owner(site: &Site) -> Broker {
    let mut broker = site.broker().start();
    broker.client().create_topic("t", 1, &[]);
    broker.client().put("t", "k", "v");
    assert!(broker.stop().success());
    broker
}

#[test]
#[ignore = "needs MinIO"]
fn wrong_keys_and_a_missing_bucket() {
    let site = Site::new();
    let owner = owner(&site);
    let wrong = [
        ("AWS_ACCESS_KEY_ID", format!("{ACCESS_KEY}-2")),
        ("AWS_SECRET_ACCESS_KEY", format!("{SECRET_KEY}-2")),
    ];
    for (name, value) in wrong {
        let builder = || site.broker().env(name, &value);
        for broker in [builder(), builder().data_dir(owner.data_dir())] {
            site.assert_refuses(&broker.build(), &[], &[URL, "check AWS_ACCESS_KEY_ID"]);
        }
    }
    let astray = site.broker().set("bucket.url", "s3://absent/p").build();
    for flags in [&[], TAKE_OVER, &["--standby"]] {
        site.assert_refuses(&astray, flags, &["s3://absent/p", "no such bucket"]);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn another_clusters_prefix() {
    let (site, mut stranger) = (Site::new(), Broker::start());
    owner(&site);
    stranger.client().create_topic("own", 1, &[]);
    assert!(stranger.stop().success());
    let stranger = site.broker().data_dir(stranger.data_dir()).build();
    let named = site.broker().env("CLUSTER_ID", "5L6g3nShT-eMCtK--X86sw");
    for broker in [&stranger, &named.build()] {
        for flags in [&[], TAKE_OVER, &["--standby"]] {
            site.assert_refuses(broker, flags, &[URL, "holds the cluster"]);
        }
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_newer_format() {
    let site = Site::new();
    let owner = owner(&site);
    let mut head = site.s3.get(HEAD).unwrap().to_vec();
    head.truncate(head.len() - 4);
    head[4..6].copy_from_slice(&999_u16.to_be_bytes());
    head.extend(crc32c::crc32c(&head).to_be_bytes());
    site.s3.put(HEAD, head);
    let phrases = ["format version 999", "use a newer release"];
    site.assert_refuses(&owner, &[], &phrases);
    site.assert_refuses(&site.broker().build(), TAKE_OVER, &phrases);
}

#[test]
#[ignore = "needs MinIO"]
fn a_store_that_ignores_conditional_writes() {
    let site = Site::new();
    let owner = owner(&site);
    site.s3.allow_anonymous();
    site.proxy.set(Fault::StripConditions);
    let founder = site.broker().set("bucket.url", "s3://lastword/new");
    for broker in [&owner, &founder.build()] {
        site.assert_refuses(broker, &[], &["ignores conditional writes"]);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_versioned_bucket_unless_it_is_allowed() {
    let site = Site::new();
    site.s3.enable_versioning();
    let mut broker = site.broker().build();
    site.assert_refuses(&broker, &[], &["old versions", "bucket.allow.versioning"]);
    broker.set("bucket.allow.versioning", true);
    broker.restart();
    table(&broker, "t", 1, &[]).put("t", "k", "v");
    let receipt = broker.json(&["erase", "t", "k"], 0);
    assert_mentions(&receipt["cannot_reach"], &["old versions"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_directory_that_is_not_the_owners() {
    let site = Site::new();
    let mut former = owner(&site);
    let mut present = site.successor();
    present.client().put("t", "later", "v");
    let host = present.status()["bucket"]["owner"].to_string();
    assert!(present.stop().success());
    for broker in [&former, &site.broker().build()] {
        site.assert_refuses(broker, &[], &["owned by", &host, "--take-over"]);
    }
    former.take_over();
    assert_eq!(former.contents("t"), ["k=v", "later=v"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_claimed_directory_without_its_bucket() {
    let site = Site::new();
    let owner = owner(&site);
    let mistyped = site.broker().set("bucket.url", "s3://lastword/typo");
    for builder in [Broker::builder(), mistyped] {
        let broker = builder.data_dir(owner.data_dir()).build();
        site.assert_refuses(&broker, &[], &[URL, "Leaving the bucket"]);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_bucket_that_is_down_even_in_the_background() {
    let site = Site::new();
    let mut owner = owner(&site);
    owner.set("bucket.acks", "background");
    site.proxy.set(Fault::Error(503, "SlowDown"));
    site.assert_refuses(&owner, &[], &[URL, "SlowDown"]);
}

#[test]
#[ignore = "needs MinIO"]
fn no_key_reaches_the_most_talkative_log_or_any_report() {
    let site = Site::new();
    let mut broker = site.broker().env("RUST_LOG", "trace").start();
    let mut client = table(&broker, "t", 1, &[]);
    site.proxy.set(Fault::Error(403, SECRET_KEY));
    assert_ne!(try_put(&mut client, "t", "k", "v"), 0);
    assert_no_keys(&broker.status().to_string());
    assert_no_keys(&broker.http("GET /metrics", &[], "").body);
    site.proxy.set(Fault::None);
    broker.wait_for_bucket();
    assert!(broker.stop().success());
    assert_mentions(broker.log(), &["403 Forbidden"]);
    assert_no_keys(&broker.log());
    assert!(!site.holds(SECRET_KEY) && !site.holds(ACCESS_KEY));
}

#[test]
#[ignore = "needs MinIO"]
fn a_takeover_of_an_empty_prefix() {
    let site = Site::new();
    let broker = site.broker().build();
    site.assert_refuses(&broker, &["--take-over"], &["no cluster to take over"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_system_without_ca_certificates_unless_the_endpoint_has_no_tls() {
    let (site, empty) = (Site::new(), tempfile::tempdir().unwrap());
    let bare = || {
        let builder = site.broker().env("SSL_CERT_FILE", "/dev/null");
        builder.env("SSL_CERT_DIR", empty.path().to_str().unwrap())
    };
    let secure = format!("https://{}", site.s3.address());
    let secure = bare().env("AWS_ENDPOINT_URL", &secure).build();
    site.assert_refuses(&secure, &[], &["No CA certificates"]);
    assert!(bare().start().is_healthy());
}
