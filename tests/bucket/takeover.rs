//! Takeovers and restarts under `bucket.acks=wait`, and coming to a bucket and leaving it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, thread};

use kafka_protocol::ResponseError::{OffsetOutOfRange, UnknownTopicOrPartition};
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::{AlterUserScramCredentialsRequest, MetadataRequest, ProduceRequest};
use rustix::process::Signal;

use crate::login::{salted, scram};
use crate::monitor::Monitor;
use crate::requests::{self, BROKER, Resource, SET, describe_configs, edit_configs, grow_topic};
use crate::session::{GROUP, Session, TOPIC};
use crate::site::Site;
use crate::support::s3_proxy::Fault;
use crate::support::{BatchBuilder, Broker, Client, Codec, forget, s3, text, wait_until};
use crate::tools::{ANN, assert_mentions, on_disk, table};

fn setting(client: &mut Client, resource: Resource, name: &str) -> String {
    let response = client.call(4, &describe_configs(resource, &[name]));
    let value = response.results[0].configs[0].value.as_ref();
    value.unwrap().to_string()
}

#[test]
#[ignore = "needs MinIO"]
fn records_and_offsets_outlive_one_disk_after_another() {
    let site = Site::new();
    let mut broker = s3::broker(&site.proxy.address(), "p").start();
    let small = [("internal.segment.bytes", "300")];
    broker.client().create_topic("t", 2, &small);
    let metadata = MetadataRequest::default().with_topics(None);
    let identity = |client: &mut Client| {
        let response = client.call(12, &metadata);
        let topic = response.topics.iter().find(|it| !it.is_internal).unwrap();
        (response.cluster_id.clone(), topic.topic_id)
    };
    let first = identity(&mut broker.client());
    let mut monitor = Monitor::default();
    for round in 1..=3 {
        let mut client = broker.client();
        for (partition, codec) in [0, 1].into_iter().cycle().zip(Codec::ALL) {
            let batch = BatchBuilder::new().codec(codec).put("k", round.to_string());
            client.produce("t", partition, batch.header("h", None).delete("d").build());
        }
        client.commit("g", "t", 1, round);
        let before = [0, 1].map(|it| broker.client().read_batches("t", it));
        assert_eq!(before.concat().len(), round as usize * Codec::ALL.len());

        broker.replace();
        let mut client = broker.client();
        assert_eq!(
            [0, 1].map(|it| broker.client().read_batches("t", it)),
            before
        );
        assert_eq!(client.committed("g", "t", 1), Some(round));
        let commit = format!("g t-1 at {round} \"\" in epoch -1");
        assert_eq!(monitor.poll(&mut client), [commit]);
        assert_eq!(identity(&mut client), first);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn transactions_are_taken_over_as_they_stood() {
    let site = Site::new();
    let mut broker = site.broker().start();
    broker.client().create_topic(TOPIC, 1, &[]);
    let [mut ended, mut open] = ["ended", "open"].map(|id| Session::start(&broker, id));
    for (key, commits) in [("committed", true), ("aborted", false)] {
        ended.write(0, key, Some("v"));
        assert_eq!(ended.end(commits), 0);
    }
    open.write(0, "before", Some("v"));
    assert_eq!((open.add_offsets(), open.commit_offset(7)), (0, 0));

    broker.replace();
    let data = broker.client().fetch(TOPIC, 0, 0);
    assert_eq!((data.last_stable_offset, data.high_watermark), (4, 5));
    assert_eq!(broker.client().committed(GROUP, TOPIC, 0), None);
    open.client = broker.client();
    open.write(0, "after", Some("v"));
    assert_eq!(open.end(true), 0);

    broker.replace();
    wait_until("the commit", || {
        broker.client().committed(GROUP, TOPIC, 0) == Some(7)
            && broker.client().fetch(TOPIC, 0, 0).last_stable_offset >= 7
    });
    assert_eq!(
        broker.committed_contents(TOPIC),
        ["committed=v", "before=v", "after=v"]
    );
}

#[test]
#[ignore = "needs MinIO"]
fn settings_users_and_receipts_are_taken_over() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[("cleanup.policy", "compact")]);
    client.put("t", "k", ANN);
    forget(&broker, &["--text", ANN]);
    let receipts = broker.json(&["receipts", "list"], 0);
    client.alter_topic("t", &[("max.message.bytes", "12345")]);
    assert_eq!(client.call(3, &grow_topic("t", 3)).results[0].error_code, 0);
    let edit = edit_configs((BROKER, "1"), &[(SET, "log.retention.ms", "987654321")]);
    assert_eq!(client.call(1, &edit).responses[0].error_code, 0);
    let bob = ScramCredentialUpsertion::default()
        .with_name(text("bob"))
        .with_mechanism(1)
        .with_iterations(4096)
        .with_salt("salt".into())
        .with_salted_password(salted("made-up", b"salt", 4096).to_vec().into());
    let request = AlterUserScramCredentialsRequest::default().with_upsertions(vec![bob]);
    assert_eq!(client.call(0, &request).results[0].error_code, 0);

    broker.replace();
    let (mut client, topic) = (broker.client(), (requests::TOPIC, "t"));
    assert_eq!(setting(&mut client, topic, "cleanup.policy"), "compact");
    assert_eq!(setting(&mut client, topic, "max.message.bytes"), "12345");
    assert_eq!(setting(&mut client, topic, "retention.ms"), "987654321");
    assert_eq!(client.end_offset("t", 2), 0);
    assert_eq!(broker.json(&["receipts", "list"], 0), receipts);

    forget(&broker, &["--text", "bob@example.com"]);
    let list = broker.json(&["receipts", "list"], 0);
    assert_eq!(list["public_key"], receipts["public_key"]);
    let json = ["Content-Type: application/json"];
    let verdict = broker.http("POST /api/receipts/verify", &json, &list.to_string());
    assert_mentions(verdict.body, &["\"valid\":true"]);

    broker.set(
        "listeners",
        format!("SASL_PLAINTEXT://{}", broker.address()),
    );
    broker.set("sasl.enabled.mechanisms", "SCRAM-SHA-256");
    broker.replace();
    let logs_in = |password| {
        let (answer, _) = scram(&mut broker.client(), "bob", password);
        answer.error_code == 0
    };
    assert_eq!(["made-up", "wrong"].map(logs_in), [true, false]);
}

#[test]
#[ignore = "needs MinIO"]
fn deleted_topics_and_records_stay_deleted() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let mut client = broker.client();
    for topic in ["again", "gone", "cut"] {
        client.create_topic(topic, 1, &[]);
        client.put(topic, "first", "v");
        client.put(topic, "second", "v");
    }
    client.delete_records("cut", 1);
    assert_eq!(["again", "gone"].map(|it| client.delete_topic(it)), [0, 0]);
    client.create_topic("again", 1, &[]);
    client.put("again", "new", "v");

    broker.replace();
    let mut client = broker.client();
    assert_eq!(broker.contents("again"), ["new=v"]);
    assert_eq!(
        ["gone", "cut"].map(|it| client.fetch(it, 0, 0).error_code),
        [UnknownTopicOrPartition.code(), OffsetOutOfRange.code()]
    );
    assert_eq!(client.fetch("cut", 0, 1).log_start_offset, 1);
    assert_eq!(broker.committed_contents("cut"), ["second=v"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_batch_that_is_sent_again_is_stored_once() {
    let site = Site::new();
    let mut broker = site.broker().start();
    broker.client().create_topic("t", 1, &[]);
    let (id, epoch) = broker.client().init_producer();
    let send = |broker: &Broker, sequence: i32| {
        let batch = BatchBuilder::new().producer(id, epoch, sequence);
        (broker.client()).produce("t", 0, batch.put(sequence.to_string(), "v").build())
    };
    assert_eq!([0, 1].map(|it| send(&broker, it)), [0, 1]);
    // The first successor finds them in the journal, and the second in a checkpoint.
    for _ in 0..2 {
        broker.replace();
        assert_eq!([0, 1, 2].map(|it| send(&broker, it)), [0, 1, 2]);
        assert_eq!(broker.contents("t"), ["0=v", "1=v", "2=v"]);
    }
    assert_ne!(broker.client().init_producer().0, id);
}

#[test]
#[ignore = "needs MinIO"]
fn a_directory_with_data_is_copied_before_it_is_served() {
    let (site, mut local) = (Site::new(), Broker::start());
    let mut client = table(&local, "t", 1, &[("internal.segment.bytes", "200")]);
    for number in 0..10 {
        client.put("t", &format!("k{}", number % 4), &number.to_string());
    }
    local.cli(&["compact", "t"]).exits(0);
    client.delete("t", "k0");
    client.commit("g", "t", 0, 8);
    let before = local.records("t");
    local.kill();

    site.broker().data_dir(local.data_dir()).start().kill();
    let successor = site.successor();
    assert_eq!(successor.records("t"), before);
    assert_eq!(successor.client().committed("g", "t", 0), Some(8));
    assert_eq!(successor.json(&["get", "t", "k1"], 0)["value"], "9");
}

#[test]
#[ignore = "needs MinIO"]
fn the_owner_restarts_without_a_flag() {
    let site = Site::new();
    let mut broker = site.broker().start();
    broker.client().create_topic("t", 1, &[]);
    broker.client().put("t", "killed", "v");
    broker.restart();
    broker.client().put("t", "stopped", "v");
    assert!(broker.stop().success());
    assert_eq!(site.s3.list("p/journal"), [""; 0]);
    broker.restart();
    assert_eq!(broker.status()["bucket"]["epoch"], 3);
    assert_eq!(broker.client().put("t", "lost-disk", "v"), 2);
    broker.replace();
    broker.restart();
    assert_eq!(
        broker.contents("t"),
        ["killed=v", "stopped=v", "lost-disk=v"]
    );
}

#[test]
#[ignore = "needs MinIO"]
fn a_paused_broker_acknowledges_nothing_once_it_is_replaced() {
    let site = Site::new();
    let mut old = site.broker().start();
    let mut client = old.client();
    client.create_topic("t", 1, &[]);
    client.put("t", "before", "v");
    old.process().signal(Signal::STOP);
    let mut new = site.successor();
    assert_eq!(new.client().put("t", "after", "v"), 1);

    let batch = BatchBuilder::new().put("stale", "v").build();
    old.process().signal(Signal::CONT);
    let answer = client.try_produce("t", 0, batch);
    assert!(!answer.is_ok_and(|it| it.error_code == 0));
    assert_mentions(
        old.process().wait().exits(1),
        &["has taken the bucket over", "still holds data"],
    );
    new.replace();
    assert_eq!(new.contents("t"), ["before=v", "after=v"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_write_that_lands_after_the_takeover_is_not_acknowledged_and_is_swept_away() {
    const LATE: &str = "arrives-too-late";
    let site = Site::new();
    let mut old = site.broker().start();
    let mut client = old.client();
    client.create_topic("t", 1, &[]);
    site.proxy.set(Fault::Hold);
    let request = Client::produce_request("t", 0, BatchBuilder::new().put("k", LATE).build());
    site.proxy.take_requests();
    client.send(9, &request).unwrap();
    wait_until("the PUT", || {
        (site.proxy.take_requests().iter()).any(|it| it.method == "PUT")
    });
    let mut new = site.successor();
    new.client().put("t", "k", "new");
    assert!(new.stop().success());

    site.proxy.set(Fault::None);
    let answer = client.receive::<ProduceRequest>(9);
    assert!(!answer.is_ok_and(|(_, it)| it.responses[0].partition_responses[0].error_code == 0));
    old.process().wait().exits(1);
    assert!(on_disk(old.data_dir(), LATE));
    wait_until("the late object", || site.holds(LATE));
    new.replace();
    assert_eq!(new.contents("t"), ["k=new"]);
    wait_until("the sweep", || !site.holds(LATE));
}

#[test]
#[ignore = "needs MinIO"]
fn a_directory_moves_to_another_prefix_and_then_leaves_the_bucket() {
    let site = Site::new();
    let mut broker = site.broker().start();
    broker.client().create_topic("t", 1, &[]);
    let leave = |broker: &mut Broker, key| {
        broker.client().put("t", key, "v");
        assert!(broker.stop().success());
        fs::remove_file(broker.data_dir().join("lastword.claim")).unwrap();
    };
    leave(&mut broker, "first");
    broker.set("bucket.url", "s3://lastword/other");
    broker.restart();
    site.s3.list("p").iter().for_each(|it| site.s3.delete(it));
    broker.replace();
    wait_until("the downloads", || {
        broker.status()["topics"][0]["remote_bytes"] == 0
    });
    leave(&mut broker, "second");

    site.proxy.set(Fault::Outage);
    let local = Broker::builder().data_dir(broker.data_dir()).start();
    local.client().put("t", "third", "v");
    assert_eq!(local.contents("t"), ["first=v", "second=v", "third=v"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_takeover_from_a_busy_broker_keeps_all_that_it_acknowledged() {
    const WRITERS: i32 = 4;
    let site = Site::new();
    let mut old = site
        .broker()
        .set("bucket.checkpoint.interval.ms", 1)
        .start();
    let small = [("internal.segment.bytes", "20000")];
    old.client().create_topic("t", WRITERS, &small);
    let value = |number: i64| format!("{number:01000}");
    let write_until_fenced = |partition| {
        let mut client = old.client();
        let mut is_acknowledged = move |number: &i64| {
            let batch = BatchBuilder::new().put("k", value(*number)).build();
            (client.try_produce("t", partition, batch)).is_ok_and(|it| it.error_code == 0)
        };
        thread::spawn(move || (0..20_000).take_while(&mut is_acknowledged).count())
    };
    let writers = Vec::from_iter((0..WRITERS).map(write_until_fenced));
    wait_until("a checkpoint amid the writes", || {
        site.s3
            .list("p/segments")
            .iter()
            .any(|it| it.contains("/t-0."))
            && old.client().end_offset("t", 0) > 50
    });
    let new = site.successor();
    for (partition, writer) in (0..).zip(writers) {
        let acknowledged = writer.join().unwrap();
        let batches = new.client().read_batches("t", partition);
        assert!((acknowledged..=acknowledged + 1).contains(&batches.len()));
        for record in batches.iter().flat_map(|it| &it.records) {
            assert_eq!(record.to_string(), format!("k={}", value(record.offset)));
        }
    }
    old.process().wait().exits(1);
}

#[test]
#[ignore = "needs MinIO"]
fn a_takeover_that_is_killed_at_any_request_can_be_made_again() {
    let site = Site::new();
    let mut broker = site.broker().start();
    broker.client().create_topic("t", 1, &[]);
    broker.client().put("t", "checkpoint", "v");
    broker.restart();
    broker.client().put("t", "journal", "v");
    broker.lose_disk();
    for allowed in 0.. {
        let (mut count, is_stuck) = (0, Arc::new(AtomicBool::new(false)));
        let flag = is_stuck.clone();
        site.proxy.set_rule(move |_| {
            count += 1;
            flag.store(count > allowed, SeqCst);
            if count > allowed {
                Fault::Outage
            } else {
                Fault::None
            }
        });
        broker.spawn(&["--take-over"]);
        wait_until("the start to end or stick", || {
            assert!(broker.process().is_running());
            is_stuck.load(SeqCst) || broker.is_ready()
        });
        if broker.is_ready() {
            assert!(allowed > 10);
            break;
        }
        broker.kill();
    }
    site.proxy.set(Fault::None);
    broker.restart();
    assert_eq!(broker.contents("t"), ["checkpoint=v", "journal=v"]);
    assert_eq!(
        site.successor().contents("t"),
        ["checkpoint=v", "journal=v"]
    );
}
