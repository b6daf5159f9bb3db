//! The commands on a broker with a bucket.

use crate::shell::pairs;
use crate::support::s3::{self, S3};
use crate::support::s3_proxy::{Fault, Proxy};
use crate::support::wait_until;
use crate::tools::{assert_mentions, on_disk, table};

#[test]
#[ignore = "needs MinIO"]
fn records_that_are_only_in_the_bucket_are_read_and_a_write_waits_for_it() {
    let server = S3::start();
    let proxy = Proxy::to(&server.address());
    let mut broker = s3::broker(&proxy.address(), "p").start();
    let tiered = [
        ("remote.storage.enable", "true"),
        ("local.retention.bytes", "1"),
        ("internal.segment.bytes", "2500"),
    ];
    table(&broker, "t", 3, &tiered);
    let value = |number| format!("value-{number}-{}", ".".repeat(1000));
    for number in 0..8 {
        broker
            .run(&format!("put t k{number} {} --partition 2", value(number)))
            .success();
    }
    broker.run("compact t").success();
    wait_until("the eviction", || !on_disk(broker.data_dir(), "value-1-"));
    broker.restart();
    let all = Vec::from_iter((0..8).map(|it| format!("k{it}={}", value(it))));
    assert_eq!(pairs(&broker.lines("export t")), all);
    assert_eq!(pairs(&broker.lines("tail t --to-end --json")), all);
    assert_mentions(broker.run("delete t k0").success(), &["partition 2"]);
    assert_mentions(broker.run("put t k1 new").success(), &["partition 2"]);

    // What was acknowledged is in the bucket.
    broker.lose_disk();
    broker.spawn(&["--take-over"]);
    broker.wait_until_ready();
    assert_eq!(broker.run("get t k1 --raw").success(), "new");
    proxy.set(Fault::Outage);
    assert_mentions(broker.run("put t k v --partition 0").exits(2), &["bucket"]);
}
