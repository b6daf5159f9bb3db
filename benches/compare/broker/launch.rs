//! The command lines that start each broker.

use std::fs;
use std::process::Command;

use super::Broker;
use crate::support::{Kafka, kafka, run};

/// What Kafka's own `kafka-server-start.sh` gives the JVM.
const KAFKA_HEAP: &str = "-Xmx1G -Xms1G";
const KAFKA_JVM: &str = "-server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 \
    -XX:InitiatingHeapOccupancyPercent=35 -XX:+ExplicitGCInvokesConcurrent \
    -XX:MaxInlineLevel=15 -Djava.awt.headless=true";

const KAFKA_SETTINGS: &str = "\
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT
# lastword's default, so that both brokers make the same promise.
log.flush.interval.messages=1
# Deleted data leaves the disk before the next round, not a minute later.
log.initial.task.delay.ms=500
log.segment.delete.delay.ms=200
# Kafka is frozen during lastword's turns, and must not fence itself for that.
broker.session.timeout.ms=3600000
";

/// A stock tool or the broker of Kafka, with the JVM flags that Kafka ships.
pub fn kafka_tool(name: &str) -> Command {
    let mut command = Kafka::version(kafka::CURRENT).tool(name);
    command.env("KAFKA_JVM_PERFORMANCE_OPTS", KAFKA_JVM);
    command
}

impl Broker {
    /// Also formats the data directory, which is therefore not part of Kafka's start-up time.
    pub(super) fn kafka_command(&self) -> Command {
        let file = self.directory.path().join("server.properties");
        let (listeners, controller) = (self.listeners(), self.second_port.address());
        let properties = [
            kafka::one_node_properties(&self.port, &self.second_port, &self.data_directory()),
            KAFKA_SETTINGS.to_owned(),
            format!("listeners={listeners},CONTROLLER://{controller}"),
            format!("advertised.listeners={listeners}"),
            self.settings().join("\n"),
        ];
        fs::write(&file, properties.join("\n")).unwrap();
        let mut format = Kafka::version(kafka::CURRENT).tool("kafka-storage");
        format.args([
            "format",
            "--ignore-formatted",
            "-t",
            "bGFzdHdvcmQtYmVuY2gtMQ",
            "-c",
        ]);
        run(format.arg(&file)).success();

        let mut command = kafka_tool("kafka-server-start");
        command.env("KAFKA_HEAP_OPTS", KAFKA_HEAP).arg(file);
        command
    }

    pub(super) fn lastword_command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        if let Some(descriptors) = self.recipe.descriptors {
            command = Command::new("/bin/sh");
            let script = format!(r#"ulimit -n {descriptors} && exec "$0" "$@""#);
            command.args(["-c", &script]).arg(&self.binary);
        }
        command.env_clear().args(["serve", "--data-dir"]);
        command.arg(self.data_directory());
        command.envs(self.recipe.environment.iter().cloned());
        if self.recipe.counts_syncs {
            self.preload_sync_counter(&mut command);
        }
        let addresses = [
            format!("listeners={}", self.listeners()),
            format!("http.listen={}", self.second_port.address()),
        ];
        for setting in addresses.into_iter().chain(self.settings()) {
            command.args(["--override", &setting]);
        }
        command
    }

    fn listeners(&self) -> String {
        let mut listeners = vec![format!("PLAINTEXT://{}", self.address())];
        listeners.extend(self.tls.iter().map(|tls| tls.listener()));
        listeners.join(",")
    }

    fn settings(&self) -> Vec<String> {
        let mut settings = self.recipe.settings.clone();
        settings.extend(self.tls.iter().flat_map(|tls| tls.settings()));
        settings
    }
}
