//! `--standby`.

use crate::site::Site;
use crate::support::s3_proxy::Fault;
use crate::support::{Broker, BrokerBuilder, Client, wait_until};
use crate::tools::on_disk;

fn standby(builder: BrokerBuilder, timeout_ms: u32) -> Broker {
    let builder = builder.set("bucket.standby.timeout.ms", timeout_ms);
    let mut broker = builder.set("bucket.standby", true).build();
    broker.spawn(&[]);
    broker.wait_for_log("standing by");
    broker
}

#[test]
#[ignore = "needs MinIO"]
fn a_standby_leaves_an_idle_owner_alone_and_replaces_a_dead_one() {
    let site = Site::new();
    let mut owner = site.broker().start();
    owner.client().create_topic("t", 1, &[]);
    owner.client().put("t", "k", "needle");
    let mut standby = standby(site.direct(), 3000);
    // Its next write makes the owner read the head.
    wait_until("the owner to hear of it", || {
        owner.client().commit("g", "t", 0, 1);
        owner.metric("lastword_bucket_standby") == Some(1.0)
    });
    site.proxy.take_requests();
    let mut beats = 0;
    // There are four to a timeout.
    wait_until("two timeouts of beats", || {
        assert!(!standby.is_ready());
        let requests = site.proxy.take_requests();
        beats += requests.iter().filter(|it| it.method == "PUT").count();
        beats > 8
    });
    for address in [standby.address(), standby.http_address()] {
        assert!(Client::try_connect(&address).is_err());
    }
    assert!(!on_disk(standby.data_dir(), "needle"));
    assert_eq!(owner.status()["bucket"]["epoch"], 1);
    owner.client().put("t", "k", "last");

    owner.kill();
    standby.wait_until_ready();
    assert_eq!(standby.contents("t"), ["k=needle", "k=last"]);
}

#[test]
#[ignore = "needs MinIO"]
fn an_owner_that_was_cut_off_is_emptied_and_becomes_the_standby() {
    let site = Site::new();
    let mut first = site.broker().start();
    first.client().create_topic("t", 1, &[]);
    first.client().put("t", "k", "needle");
    site.proxy.set(Fault::Outage);
    let mut second = standby(site.direct(), 500);
    second.wait_until_ready();
    second.client().put("t", "k", "second");
    site.proxy.set(Fault::None);
    first.process().wait().exits(1);

    first.set("bucket.standby.timeout.ms", 600_000);
    first.spawn(&["--standby"]);
    first.wait_for_log("standing by");
    assert!(!on_disk(first.data_dir(), "needle"));
    assert!(first.stop().success());

    // The owner's own directory waits for nobody.
    second.set("bucket.standby.timeout.ms", 600_000);
    second.restart();
    second.kill();
    first.set("bucket.standby.timeout.ms", 500);
    first.set("bucket.standby", true);
    first.restart();
    assert_eq!(first.contents("t"), ["k=needle", "k=second"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_standby_founds_no_cluster_unless_it_is_told_to() {
    let site = Site::new();
    let mut waiting = standby(site.broker(), 200);
    site.proxy.take_requests();
    let mut looks = 0;
    wait_until("several timeouts", || {
        looks += site.proxy.take_requests().len();
        looks > 24
    });
    assert!(!waiting.is_ready());
    assert_eq!(site.s3.list("p"), [""; 0]);

    waiting.set("bucket.bootstrap", true);
    waiting.restart();
    assert_eq!(waiting.status()["bucket"]["epoch"], 1);
}
