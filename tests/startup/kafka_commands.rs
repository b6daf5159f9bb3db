//! The binary under the names of Kafka's tools, as the image links it.

use std::fs;
use std::os::unix::process::CommandExt;

use crate::support::{Broker, Finished, Port, Process, kafka, lastword, run};

/// Runs a command line in which `@` is the broker's address.
fn call(broker: &Broker, line: &str) -> Finished {
    let line = line.replace('@', &broker.address());
    let (program, arguments) = line.split_once(' ').unwrap();
    run(lastword().arg0(program).args(arguments.split_whitespace()))
}

#[test]
fn kafka_topics_creates_lists_describes_grows_and_deletes() {
    let broker = Broker::start();
    let topics = |arguments: &str| {
        call(
            &broker,
            &format!("/opt/kafka/bin/kafka-topics.sh --bootstrap-server @ {arguments}"),
        )
    };
    let create = "--create --topic users --partitions 2 --replication-factor 1 --config cleanup.policy=compact";
    assert_eq!(topics(create).success(), "Created topic users.\n");
    assert!(topics(create).failure().contains("already exists"));
    assert_eq!(topics(&format!("{create} --if-not-exists")).success(), "");
    assert!(
        topics("--create --topic bad --config retention.ms=soon")
            .failure()
            .contains("retention.ms")
    );
    topics("--create --topic orders").success();
    assert_eq!(topics("--list").success(), "orders\nusers\n");

    topics("--alter --topic users --partitions 3").success();
    let described = topics("--describe --topic users").success();
    assert!(
        described.contains(
            "\tPartitionCount: 3\tReplicationFactor: 1\tConfigs: cleanup.policy=compact\n"
        ),
        "{described}"
    );
    assert!(
        described.ends_with("\tTopic: users\tPartition: 2\tLeader: 1\tReplicas: 1\tIsr: 1\n"),
        "{described}"
    );

    topics("--delete --topic us.*").success();
    assert!(
        topics("--describe --topic users")
            .failure()
            .contains("does not exist")
    );
    topics("--delete --topic users --if-exists").success();
    assert_eq!(topics("--list").success(), "orders\n");
}

#[test]
fn kafka_configs_changes_and_shows_a_topics_settings() {
    let broker = Broker::start();
    broker
        .client()
        .create_topic("users", 1, &[("retention.ms", "5000")]);
    let configs = |arguments: &str| {
        call(
            &broker,
            &format!(
                "kafka-configs --bootstrap-server @ --entity-type topics --entity-name users {arguments}"
            ),
        )
    };
    configs("--alter --add-config cleanup.policy=[compact,delete],tombstone.hold.max.ms=9 --delete-config retention.ms").success();
    assert_eq!(
        configs("--describe").success(),
        "Dynamic configs for topic users are:\n  cleanup.policy=compact,delete\n  tombstone.hold.max.ms=9\n"
    );
    assert!(
        configs("--alter --add-config nonsense=1")
            .failure()
            .contains("nonsense")
    );
}

#[test]
fn health_checks_pass_while_the_broker_runs_and_fail_after() {
    let mut broker = Broker::with(&["cluster.id=aGVhbHRoLWNoZWNrcy1vaw"]);
    let impatient = broker.scratch().join("client.properties");
    fs::write(&impatient, "default.api.timeout.ms=1").unwrap();
    let port_check = format!("nc -zv -w 5 127.0.0.1 {}", broker.port());
    for (line, expected) in [
        (
            "kafka-cluster.sh cluster-id -b @",
            "Cluster ID: aGVhbHRoLWNoZWNrcy1vaw\n",
        ),
        (
            "kafka-broker-api-versions --bootstrap-server=PLAINTEXT://@",
            "\tFetch(1): ",
        ),
        (
            "kafka-metadata-quorum --bootstrap-server @ describe --status",
            "LeaderId:",
        ),
        (
            "kafka-metadata-quorum --bootstrap-server @ describe --replication --human-readable",
            " ms ago",
        ),
        (
            "kafka-features --bootstrap-server @ describe --node-id 1",
            "transaction.version",
        ),
        ("cub kafka-ready -b @ 1 60", ""),
        (&port_check, "succeeded"),
    ] {
        let printed = call(&broker, line).success();
        assert!(printed.contains(expected), "{line}: {printed}");
    }
    assert!(
        call(&broker, "cub kafka-ready -b @ 3 60")
            .failure()
            .contains("found only 1")
    );

    broker.kill();
    call(&broker, &port_check).failure();
    let list = format!(
        "kafka-topics --list --bootstrap-server @ --command-config {}",
        impatient.display()
    );
    assert!(call(&broker, &list).failure().contains("cannot connect"));
}

#[test]
fn an_init_job_outwaits_the_brokers_start() {
    let port = Port::reserve();
    let arguments = [
        "--create",
        "--topic",
        "users",
        "--bootstrap-server",
        &port.address(),
    ];
    let mut job = Process::spawn(lastword().arg0("kafka-topics").args(arguments));
    let _broker = Broker::with(&[&format!("listeners=PLAINTEXT://{}", port.address())]);
    assert_eq!(job.wait().success(), "Created topic users.\n");
}

#[test]
fn kafka_storage_makes_ids_and_refuses_to_lose_users() {
    let storage =
        |arguments: &str| run(lastword().arg0("kafka-storage").args(arguments.split(' ')));
    assert_eq!(storage("random-uuid").success().trim().len(), 22);
    storage("format --ignore-formatted -t id -c /etc/kafka/kafka.properties").success();
    assert!(
        storage("format --add-scram SCRAM-SHA-256=[name=a,password=b]")
            .failure()
            .contains("sasl.users")
    );
}

#[test]
fn the_older_tools_take_version_single_dashes_and_stray_words() {
    let mut broker = Broker::start();
    broker.client().create_topic("users", 1, &[]);
    let list = format!(
        "kafka-topics -list true -bootstrap-server :{}",
        broker.port()
    );
    assert_eq!(call(&broker, &list).success(), "users\n");
    broker.kill();
    for tool in ["broker-api-versions", "topics", "configs"] {
        for arguments in ["--version", "--bootstrap-server @ --version"] {
            let printed = call(&broker, &format!("kafka-{tool} {arguments}")).success();
            assert_eq!(printed.split(' ').next(), Some(kafka::CURRENT));
        }
    }
}

#[test]
fn kafka_topics_takes_assignments_and_narrows_its_description() {
    let broker = Broker::start();
    let topics = |it: &str| call(&broker, &format!("kafka-topics --bootstrap-server @ {it}"));
    topics("--create --topic a --replica-assignment 1,1").success();
    topics("--alter --topic a --partitions 3 --replica-assignment 1,1,1").success();
    topics("--create --topic b --config segment.bytes=100 --config message.format.version=3.0")
        .success();
    for bad in [
        "--create --topic c --replica-assignment 2",
        "--alter --topic b --partitions 2 --replica-assignment 1,2",
    ] {
        assert!(topics(bad).failure().contains("broker 2"));
    }
    let lines = |it: &str| {
        topics(&format!("--describe {it}"))
            .success()
            .lines()
            .count()
    };
    assert_eq!(lines("--partition-size-limit-per-response 1"), 6);
    assert_eq!(lines("--at-min-isr-partitions"), 4);
    assert_eq!(lines("--topics-with-overrides"), 1);
    assert_eq!(
        lines("--unavailable-partitions --under-replicated-partitions --under-min-isr-partitions"),
        0
    );
    assert_eq!(lines(r"--topic '\Qb\E'"), 2);
    let described = topics("--describe --topic a").success();
    let id = described.split_whitespace().nth(3).unwrap();
    assert_eq!(
        topics(&format!("--describe --topic-id={id}")).success(),
        described
    );
}

#[test]
fn kafka_configs_serves_the_broker_and_quotas() {
    let broker = Broker::start();
    let configs = |it: &str| call(&broker, &format!("kafka-configs --bootstrap-server @ {it}"));
    let file = broker.scratch().join("more.properties");
    fs::write(&file, "log.retention.ms=7\n").unwrap();
    configs(&format!(
        "--alter --broker 1 --force --add-config-file {}",
        file.display()
    ))
    .success();
    configs("--alter --entity-type brokers --entity-default --add-config log.roll.ms=9").success();
    assert_eq!(
        configs("--describe --entity-type brokers").success(),
        "Dynamic configs for broker 1 are:\n  log.retention.ms=7\n\
         Default configs for brokers in the cluster are:\n  log.roll.ms=9\n"
    );

    let both = "--entity-type clients --entity-default --entity-type users --entity-name ann";
    configs(&format!(
        "--alter {both} --add-config producer_byte_rate=1024"
    ))
    .success();
    let quota = || configs("--describe --user ann --client-defaults").success();
    assert_eq!(
        quota(),
        "Quota configs for user-principal 'ann', the default client-id are producer_byte_rate=1024.0\n"
    );
    configs(&format!(
        "--alter {both} --delete-config producer_byte_rate"
    ))
    .success();
    assert_eq!(quota(), "");

    for (line, reason) in [
        (
            "--alter --entity-type brokers --add-config a=1",
            "--entity-name",
        ),
        ("--alter --group g --add-config a=1", "single groups"),
        ("--describe --entity-type queues", "no entity type"),
        ("--describe --topic a --user b", "together"),
    ] {
        assert!(configs(line).failure().contains(reason), "{line}");
    }
}

#[test]
fn a_user_that_kafka_configs_adds_can_log_in() {
    let (open, guarded) = (Port::reserve(), Port::reserve());
    let (open, guarded) = (open.address(), guarded.address());
    let broker = Broker::with(&[&format!(
        "listeners=PLAINTEXT://{open},SASL_PLAINTEXT://{guarded}"
    )]);
    let ann = |it: &str| {
        call(
            &broker,
            &format!("kafka-configs --bootstrap-server {open} --user ann {it}"),
        )
    };
    let file = broker.scratch().join("client.properties");
    let login = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\nsasl.username=ann\nsasl.password=a,b";
    fs::write(&file, format!("{login}\nbootstrap.servers={guarded}")).unwrap();
    let log_in = || {
        call(
            &broker,
            &format!("cub kafka-ready -c {} 1 60", file.display()),
        )
    };

    ann("--alter --add-config SCRAM-SHA-256=[password=x],SCRAM-SHA-512=[iterations=4097,password=a,b]").success();
    log_in().success();
    ann("--alter --delete-config SCRAM-SHA-512").success();
    assert!(log_in().failure().contains("cannot log in"));
    assert_eq!(
        ann("--describe").success(),
        "SCRAM credential configs for user-principal 'ann' are SCRAM-SHA-256=iterations=4096\n"
    );
}

#[test]
fn the_other_probes_answer_or_say_why_not() {
    let broker = Broker::start();
    let file = broker.scratch().join("server.properties");
    fs::write(&file, format!("log.dirs={}", broker.data_dir().display())).unwrap();
    for (line, expected) in [
        (
            "kafka-cluster list-endpoints -b @ --include-fenced-brokers",
            "unfenced",
        ),
        (
            "kafka-cluster api-versions --bootstrap-server @",
            "Fetch(1)",
        ),
        (
            &format!("kafka-storage info -c {}", file.display()),
            "Found log directory",
        ),
        (
            &format!("nc -4nzv 127.0.0.1 {}", broker.port()),
            "succeeded",
        ),
        ("cub zk-ready @ 60", ""),
    ] {
        assert!(call(&broker, line).success().contains(expected), "{line}");
    }
    for line in [
        "kafka-cluster cluster-id --bootstrap-controller @",
        "kafka-configs --zookeeper @ --describe --entity-type users",
        "cub kafka-ready -z @ 1 60",
    ] {
        assert!(
            call(&broker, line).failure().contains("neither ZooKeeper"),
            "{line}"
        );
    }
}

/// Testcontainers for Node waits for ZooKeeper's port.
#[test]
fn zookeeper_server_start_opens_its_port() {
    let (port, file) = (Port::reserve(), tempfile::NamedTempFile::new().unwrap());
    let address = port.address();
    let (host, number) = address.split_once(':').unwrap();
    fs::write(
        &file,
        format!("clientPort={number}\nclientPortAddress={host}\n"),
    )
    .unwrap();
    let mut process = Process::spawn(lastword().arg0("zookeeper-server-start").arg(file.path()));
    process.wait_for_output("is open");
    std::net::TcpStream::connect(&address).unwrap();
}

/// The steps of the default module of Testcontainers for Rust.
#[test]
fn a_broker_that_names_a_zookeeper_can_be_readvertised() {
    let alter = "kafka-configs --alter --bootstrap-server @ --entity-type brokers --entity-name 1 --add-config advertised.listeners=";
    let readvertise = |broker: &Broker, to: &str| call(broker, &format!("{alter}[{to}]"));
    assert!(
        readvertise(&Broker::start(), "PLAINTEXT://127.0.0.1:1")
            .failure()
            .contains("dynamically")
    );

    let mut broker = Broker::builder()
        .env("LASTWORD_IMAGE", "1")
        .env("KAFKA_ZOOKEEPER_CONNECT", "localhost:2181")
        .start();
    broker.wait_for_log("Creating new log file");
    assert!(
        readvertise(&broker, "OTHER://127.0.0.1:1")
            .failure()
            .contains("not named in listeners")
    );
    readvertise(&broker, "PLAINTEXT://127.0.0.1:1").success();
    broker.wait_for_log("Checking need to trigger auto leader balancing");
    let told = call(&broker, "kafka-broker-api-versions --bootstrap-server @").success();
    assert!(told.starts_with("127.0.0.1:1 "), "{told}");
}

#[test]
fn an_address_that_has_lapsed_holds_up_no_other_change() {
    let alter = "kafka-configs --alter --bootstrap-server @ --broker 1 --add-config";
    let mut first = Broker::with(&["zookeeper.connect=localhost:2181"]);
    call(
        &first,
        &format!("{alter} advertised.listeners=PLAINTEXT://127.0.0.1:1"),
    )
    .success();
    first.stop();
    let second = Broker::builder().data_dir(first.data_dir()).start();
    call(&second, &format!("{alter} log.retention.ms=5000")).success();
    let left = call(
        &second,
        "kafka-configs --describe --bootstrap-server @ --broker 1",
    );
    assert_eq!(
        left.success(),
        "Dynamic configs for broker 1 are:\n  log.retention.ms=5000\n"
    );
}

#[test]
fn a_change_that_does_nothing_is_refused_or_warned_of() {
    let alter = "kafka-configs --alter --bootstrap-server @ --broker 1 --add-config";
    let mut broker = Broker::start();
    assert!(
        call(&broker, &format!("{alter}="))
            .failure()
            .contains("no setting")
    );
    call(&broker, &format!("{alter} max.connection.creation.rate=5")).success();
    broker.wait_for_log("max.connection.creation.rate has no effect");
}

#[test]
fn a_pattern_that_changes_topics_passes_over_the_internal_one() {
    let broker = Broker::start();
    let topics = |it: &str| call(&broker, &format!("kafka-topics --bootstrap-server @ {it}"));
    topics("--create --topic t").success();
    broker.client().commit("g", "t", 0, 1);
    topics("--alter --topic .* --partitions 2").success();
    topics("--delete --topic .*").success();
    assert_eq!(topics("--list").success(), "__consumer_offsets\n");
    assert!(
        topics("--delete --topic __consumer_offsets")
            .failure()
            .contains("internal")
    );
}
