//! One test's bucket, and ways to ask a broker about it.

use bytes::Bytes;
use kafka_protocol::messages::fetch_response::PartitionData;
use serde_json::Value;

use crate::support::s3::{self, ACCESS_KEY, S3, SECRET_KEY};
use crate::support::s3_proxy::Proxy;
use crate::support::{BatchBuilder, Broker, BrokerBuilder, Client, Record, rd, run, wait_until};
use crate::tools::{assert_mentions, snapshot};

pub const URL: &str = "s3://lastword/p";
pub const HEAD: &str = "p/head";

pub struct Site {
    pub proxy: Proxy,
    pub s3: S3,
}

impl Site {
    pub fn new() -> Site {
        let s3 = S3::start();
        let proxy = Proxy::to(&s3.address());
        Site { proxy, s3 }
    }

    /// A broker whose requests go through the proxy.
    pub fn broker(&self) -> BrokerBuilder {
        broker_at(&self.proxy.address())
    }

    pub fn background(&self) -> BrokerBuilder {
        self.broker().set("bucket.acks", "background")
    }

    /// A broker that the proxy's faults do not reach.
    pub fn direct(&self) -> BrokerBuilder {
        broker_at(&self.s3.address())
    }

    /// A broker that has taken over with an empty directory.
    #[track_caller]
    pub fn successor(&self) -> Broker {
        let mut broker = self.direct().build();
        broker.take_over();
        broker
    }

    pub fn holds(&self, text: &str) -> bool {
        !self.s3.holding(text).is_empty()
    }

    /// The one object with these bytes.
    #[track_caller]
    pub fn object_with(&self, text: &str) -> String {
        let mut keys = self.s3.holding(text);
        assert_eq!(keys.len(), 1, "{keys:?}");
        keys.remove(0)
    }

    /// Flips a bit in the middle of an object, and returns what it was.
    pub fn damage(&self, key: &str) -> Bytes {
        let sound = self.s3.get(key).unwrap();
        let mut bytes = sound.to_vec();
        bytes[sound.len() / 2] ^= 1;
        self.s3.put(key, bytes);
        sound
    }

    /// Asserts that a start fails in one line with these phrases, and changes no object or file.
    #[track_caller]
    pub fn assert_refuses(&self, broker: &Broker, flags: &[&str], phrases: &[&str]) {
        let before = (self.s3.objects(), snapshot(broker.data_dir()));
        let output = broker.failed_start(flags);
        assert_eq!(output.lines().count(), 1, "{output}");
        assert_mentions(&output, phrases);
        assert!(self.s3.objects() == before.0, "the bucket has changed");
        assert!(
            snapshot(broker.data_dir()) == before.1,
            "files have changed"
        );
    }
}

fn broker_at(address: &str) -> BrokerBuilder {
    s3::broker(address, "p").set("bucket.journal.interval.ms", 10)
}

#[track_caller]
pub fn assert_no_keys(output: &str) {
    let has_key = |line: &&str| line.contains(ACCESS_KEY) || line.contains(SECRET_KEY);
    assert_eq!(output.lines().find(has_key), None);
}

/// The name by which the broker calls an object.
pub fn name_of(key: &str) -> &str {
    key.strip_prefix("p/").unwrap()
}

/// Writes one record, and returns the error code.
pub fn try_put(client: &mut Client, topic: &str, key: &str, value: &str) -> i16 {
    let batch = BatchBuilder::new().put(key, value).build();
    client.try_produce(topic, 0, batch).unwrap().error_code
}

/// It has no time limit of its own, so one that is not woken fails the test.
#[track_caller]
pub fn fetch_waiting(
    client: &mut Client,
    topic: &str,
    partition: i32,
    offset: i64,
) -> PartitionData {
    let request = Client::fetch_request(topic, partition, offset)
        .with_min_bytes(1)
        .with_max_wait_ms(i32::MAX);
    let mut response = client.call(12, &request);
    response.responses.remove(0).partitions.remove(0)
}

impl Broker {
    #[track_caller]
    pub fn take_over(&mut self) {
        self.spawn(&["--take-over"]);
        self.wait_until_ready();
    }

    /// `kill -9`, and a takeover at the same address with an empty directory.
    #[track_caller]
    pub fn replace(&mut self) {
        self.lose_disk();
        self.take_over();
    }

    /// All that a start printed before it ended with status 1.
    #[track_caller]
    pub fn failed_start(&self, flags: &[&str]) -> String {
        let output = run(self.serve_command().args(flags)).exits(1);
        assert_no_keys(&output);
        output
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.http("GET /api/status", &[], "").body).unwrap()
    }

    pub fn is_healthy(&self) -> bool {
        self.http("GET /health", &[], "").code == 200
    }

    #[track_caller]
    pub fn wait_for_outage(&self) {
        wait_until("an outage", || {
            self.status()["bucket"]["outage"].is_object()
        });
    }

    /// Waits until a takeover would find every write so far.
    #[track_caller]
    pub fn wait_for_bucket(&self) {
        wait_until("the bucket to catch up", || {
            let bucket = &self.status()["bucket"];
            bucket["lag_ms"] == 0 && bucket["buffered_bytes"] == 0 && bucket["outage"].is_null()
        });
    }

    /// Those of partition 0. Its fetches ask for no wait, and must get the bucket's all the same.
    #[track_caller]
    pub fn records(&self, topic: &str) -> Vec<Record> {
        self.client().read_all(topic, 0)
    }

    #[track_caller]
    pub fn contents(&self, topic: &str) -> Vec<String> {
        self.client().contents(topic)
    }

    /// Partition 0 as a `read_committed` consumer sees it.
    pub fn committed_contents(&self, topic: &str) -> Vec<String> {
        let settings = [("isolation.level", "read_committed")];
        let records = rd::read_all(&self.address(), topic, 0, &settings);
        records.iter().map(ToString::to_string).collect()
    }
}
