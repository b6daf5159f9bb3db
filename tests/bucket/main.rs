//! The real binary on a real S3 server.

#![cfg(feature = "s3")]

#[path = "../support/mod.rs"]
mod support;

use support::s3::{self, S3};
use support::s3_proxy::Proxy;

#[test]
#[ignore = "needs MinIO"]
fn a_record_outlives_its_disk() {
    let s3 = S3::start();
    let proxy = Proxy::to(&s3.address());
    let mut broker = s3::broker(&proxy.address(), "a").start();
    broker.client().create_topic("t", 1, &[]);
    broker.client().put("t", "k", "needle");
    assert!(!s3.holding("needle").is_empty());
    broker.lose_disk();
    broker.spawn(&["--take-over"]);
    broker.wait_until_ready();
    assert_eq!(broker.client().contents("t"), ["k=needle"]);
    s3.allow_anonymous();
    s3.enable_versioning();
}
