//! The story as the README tells it, typed into Kafka's own console tools.

use std::process::Command;

use crate::stages::{self, TOPIC};
use crate::support::{Broker, Kafka, kafka, run, run_with_input};

const TYPED: &str = "user1:Alice\nuser2:Bob\nuser1:null\n";
/// Part of the advice that the broker logs on seeing the text `null` as a value.
const ADVICE: &str = "null.marker";

/// The tools of one release, pointed at a broker of their own.
struct Console {
    kafka: Kafka,
    broker: Broker,
}

impl Console {
    fn with_topic(version: &str) -> Console {
        let console = Console {
            kafka: Kafka::version(version),
            broker: Broker::start(),
        };
        let mut create = console
            .command("kafka-topics --create --config cleanup.policy=compact --bootstrap-server");
        assert!(
            run(&mut create)
                .success()
                .contains("Created topic users-demo.")
        );
        console
    }

    /// `line` ends in the flag that takes the broker's address.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = self.kafka.tool(words.next().unwrap());
        command.args(words).args([
            &format!("localhost:{}", self.broker.port()),
            "--topic",
            TOPIC,
        ]);
        command
    }

    fn produce(&self, flags: &str) {
        let line = format!(
            "kafka-console-producer --property parse.key=true --property key.separator=: {flags}"
        );
        let finished = run_with_input(&mut self.command(&line), TYPED);
        // It exits with 0 even when records were refused.
        assert!(!finished.stderr.contains("ERROR"), "{}", finished.stderr);
        finished.success();
    }

    fn consume(&self, count: usize) -> Vec<String> {
        let line = format!(
            "kafka-console-consumer --from-beginning --property print.key=true \
             --property print.value=true --max-messages {count} --bootstrap-server"
        );
        let printed = run(&mut self.command(&line)).success();
        // From 4.2 on, a notice about `--property` comes first.
        printed
            .lines()
            .filter(|line| !line.contains("deprecated"))
            .map(String::from)
            .collect()
    }
}

fn play(version: &str) {
    let console = Console::with_topic(version);
    console.produce("--property null.marker=null --bootstrap-server");
    stages::play(&console.broker, |count| {
        let lines = console.consume(count).into_iter();
        lines
            .map(|line| line.replace("\tnull", " deleted").replace('\t', "="))
            .collect()
    });
    assert!(!console.broker.log().contains(ADVICE));
}

#[test]
#[ignore = "needs Java"]
fn with_the_current_tools() {
    play(kafka::CURRENT);
}

#[test]
#[ignore = "needs Java"]
fn with_the_old_tools() {
    play(kafka::OLD);
}

/// Tutorials leave out `null.marker`, so what they call a tombstone is four letters of data.
#[test]
#[ignore = "needs Java"]
fn the_tutorial_as_it_stands_deletes_nothing_and_gets_one_warning() {
    let mut console = Console::with_topic(kafka::OLD);
    console.produce("--broker-list");
    assert_eq!(
        console.consume(3),
        ["user1\tAlice", "user2\tBob", "user1\tnull"]
    );
    console.broker.wait_for_log(ADVICE);

    console.broker.client().put(TOPIC, "user3", "null");
    stages::compact(
        &console.broker,
        TOPIC,
        &["user2=Bob", "user1=null", "user3=null"],
    );
    let log = console.broker.log();
    let warnings: Vec<&str> = log.lines().filter(|line| line.contains(ADVICE)).collect();
    assert!(
        matches!(warnings[..], [line] if line.contains("WARN") && line.contains(TOPIC)),
        "{log}"
    );
}
