//! Kafka's own command-line tools, unchanged, against lastword.

use std::fs;

use kafka_protocol::messages::DescribeClusterRequest;

use crate::requests::TOPIC;
use crate::support::{Broker, Finished, Kafka, kafka, rd, run};

#[test]
#[ignore = "needs Java"]
fn the_current_tools_work() {
    use_every_tool(kafka::CURRENT);
}

#[test]
#[ignore = "needs Java"]
fn the_old_tools_work() {
    use_every_tool(kafka::OLD);
}

fn use_every_tool(version: &str) {
    let tools = Tools {
        kafka: Kafka::version(version),
        broker: Broker::start(),
    };
    tools.topics();
    tools.configs();
    tools.performance();
    tools.offsets_and_files();
    tools.consumer_groups();
    tools.cluster();
    tools.quorum_and_features();
    tools.run("kafka-topics --delete --topic users");
    assert_eq!(tools.run("kafka-topics --list"), "__consumer_offsets load");
}

struct Tools {
    kafka: Kafka,
    broker: Broker,
}

#[track_caller]
fn assert_shows(output: &str, expected: &[&str]) {
    for expected in expected {
        assert!(
            output.contains(expected),
            "{expected:?} is not in:\n{output}"
        );
    }
}

impl Tools {
    /// Runs a command line as it is.
    fn exactly(&self, line: &str) -> Finished {
        let mut words = line.split(' ');
        run(self.kafka.tool(words.next().unwrap()).args(words))
    }

    /// Runs a command line against the broker.
    fn attempt(&self, line: &str) -> Finished {
        self.exactly(&format!(
            "{line} --bootstrap-server {}",
            self.broker.address()
        ))
    }

    /// The same for one that must succeed. Returns its output with single spaces between words.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let output = self.attempt(line).success();
        Vec::from_iter(output.split_whitespace()).join(" ")
    }

    fn topics(&self) {
        let create = "kafka-topics --create --topic users --config cleanup.policy=compact";
        assert_shows(&self.run(create), &["Created topic users."]);
        assert_shows(
            &self.attempt(create).failure(),
            &["Topic 'users' already exists."],
        );
        self.run("kafka-topics --alter --topic users --partitions 2");
        assert_shows(
            &self.run("kafka-topics --describe"),
            &[
                "PartitionCount: 2 ReplicationFactor: 1 Configs: cleanup.policy=compact Topic:",
                "Partition: 1 Leader: 1 Replicas: 1 Isr: 1",
            ],
        );
    }

    fn configs(&self) {
        self.run("kafka-configs --topic users --alter --add-config tombstone.hold.max.ms=5,cleanup.policy=[compact,delete]");
        self.run(
            "kafka-configs --broker 1 --alter --add-config log.cleaner.delete.retention.ms=7000",
        );
        let inherited = self
            .broker
            .client()
            .setting((TOPIC, "users"), "delete.retention.ms");
        assert_eq!(inherited.value.as_deref(), Some("7000"));

        let topics = self.run("kafka-configs --entity-type topics --describe");
        assert_shows(
            &topics,
            &["cleanup.policy=compact,delete", "tombstone.hold.max.ms=5"],
        );
        assert!(!topics.contains("delete.retention.ms"), "{topics}");
        assert_shows(
            &self.run("kafka-configs --broker 1 --describe --all"),
            &[
                "DYNAMIC_BROKER_CONFIG:log.cleaner.delete.retention.ms=7000",
                "num.partitions=1",
            ],
        );
    }

    /// Leaves 100 records in the topic `load`.
    fn performance(&self) {
        let produce = format!(
            "kafka-producer-perf-test --topic load --num-records 100 --record-size 10 --throughput -1 --producer-props bootstrap.servers={}",
            self.broker.address()
        );
        assert_shows(&self.exactly(&produce).success(), &["100 records sent"]);
        let report =
            self.run("kafka-consumer-perf-test --topic load --messages 100 --timeout 100000");
        assert_shows(&report, &[", 100, "]);
    }

    /// Moves the start of `load` to 40.
    fn offsets_and_files(&self) {
        // Before the trim, which rewrites the segment in the background.
        let is_segment = |path: &String| path.contains("/load-0") && path.ends_with(".log");
        let paths = self.broker.paths();
        let segment = paths
            .iter()
            .map(|path| path.display().to_string())
            .find(is_segment)
            .unwrap();
        let size = format!(
            r#""partition":"load-0","size":{}"#,
            fs::metadata(&segment).unwrap().len()
        );
        assert_shows(&self.run("kafka-log-dirs --describe"), &[&size]);
        let dump = self.exactly(&format!(
            "kafka-dump-log --deep-iteration --files {segment}"
        ));
        assert_shows(&dump.success(), &["isvalid: true", "| offset: 99 "]);

        let file = self.broker.scratch().join("offsets.json");
        let plan =
            r#"{"version": 1, "partitions": [{"topic": "load", "partition": 0, "offset": 40}]}"#;
        fs::write(&file, plan).unwrap();
        let trim = format!("kafka-delete-records --offset-json-file {}", file.display());
        assert_shows(&self.run(&trim), &["partition: load-0 low_watermark: 40"]);
        assert_eq!(
            self.run("kafka-get-offsets --time earliest"),
            "__consumer_offsets:0:0 load:0:40 users:0:0 users:1:0"
        );
    }

    fn consumer_groups(&self) {
        let mut client = self.broker.client();
        client.commit("readers", "load", 0, 70);
        client.commit("readers", "users", 0, 0);
        let group =
            |action: &str| self.run(&format!("kafka-consumer-groups --group readers {action}"));
        group("--reset-offsets --topic load --to-earliest --execute");
        assert_eq!(client.committed("readers", "load", 0), Some(40));
        group("--delete-offsets --topic users");
        assert_eq!(client.committed("readers", "users", 0), None);
        assert_shows(&group("--describe"), &["readers load 0 40 100 60"]);

        let member = rd::subscribe(&self.broker.address(), "busy", "load", &[]);
        rd::take(&member, 1);
        let listing = self.run("kafka-consumer-groups --list --state");
        assert_shows(&listing, &["busy Stable", "readers Empty"]);
        let members = self.run("kafka-consumer-groups --group busy --describe --members");
        assert_shows(&members, &["/127.0.0.1 rdkafka 1"]);
        assert_shows(&group("--delete"), &["was successful"]);
        assert_eq!(client.committed("readers", "load", 0), None);
    }

    fn cluster(&self) {
        let id = self
            .broker
            .client()
            .call(0, &DescribeClusterRequest::default())
            .cluster_id;
        assert_eq!(
            self.run("kafka-cluster cluster-id"),
            format!("Cluster ID: {id}")
        );
        assert_shows(
            &self.run("kafka-broker-api-versions"),
            &["Fetch(1): 4 to 18", "CreateTopics(19): 2 to 7"],
        );
    }

    fn quorum_and_features(&self) {
        // These tools take the address before their subcommand.
        let describe = |tool: &str, flags: &str| {
            let line = format!(
                "{tool} --bootstrap-server {} describe{flags}",
                self.broker.address()
            );
            let words = |printed: &str| Vec::from_iter(printed.split_whitespace()).join(" ");
            let original = words(&self.exactly(&line).success());
            let mut stand_in = crate::support::lastword();
            std::os::unix::process::CommandExt::arg0(&mut stand_in, tool);
            let ours = words(&run(stand_in.args(line.split(' ').skip(1))).success());
            // Ages differ from call to call, and only the old tool prints a missing id.
            let varying = regex_lite::Regex::new(r#"\d+ ms ago|"directoryId": null, "#).unwrap();
            assert_eq!(
                varying.replace_all(&ours, ""),
                varying.replace_all(&original, "")
            );
            original
        };
        let status = describe("kafka-metadata-quorum", " --status");
        let endpoint = format!(r#""endpoints": ["PLAINTEXT://{}"]"#, self.broker.address());
        assert_shows(
            &status,
            &[
                "LeaderId: 1 LeaderEpoch: 0",
                "MaxFollowerLag: 0",
                &endpoint,
                "CurrentObservers: []",
            ],
        );
        let (_, rest) = status.split_once("HighWatermark: ").unwrap();
        let end: i64 = rest.split(' ').next().unwrap().parse().unwrap();

        self.broker
            .client()
            .alter_topic("load", &[("retention.ms", "-1")]);
        let replicas = describe("kafka-metadata-quorum", " --replication --human-readable");
        let row = format!("Status 1 AAAAAAAAAAAAAAAAAAAAAA {} 0 ", end + 1);
        assert_shows(&replicas, &[&row, "ms ago Leader"]);

        let feature = |name: &str, level: i16| {
            format!(
                "Feature: {name} SupportedMinVersion: {level} SupportedMaxVersion: {level} \
                 FinalizedVersionLevel: {level} Epoch: 0"
            )
        };
        assert_eq!(
            describe("kafka-features", ""),
            [
                feature("group.version", 1),
                feature("transaction.version", 2)
            ]
            .join(" ")
        );
    }
}
