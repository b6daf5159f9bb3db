//! Files as openssl and keytool make them, and Java's opinion of them.

use std::process::Command;

use tempfile::TempDir;

use super::certificates::STORE_PASSWORD;
use crate::support::{Broker, BrokerBuilder, Kafka, Port, kafka, repository, run, run_with_input};

pub struct Files(TempDir);

impl Files {
    /// Runs `script` in a new folder, with the functions of `tools.sh`.
    pub fn make(script: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut bash = Command::new("bash");
        bash.current_dir(&folder).env("PASSWORD", STORE_PASSWORD);
        bash.args(["-ec", &format!("source \"$0\"\n{script}")]);
        run(bash.arg(repository("tests/wire/security/tools.sh"))).success();
        Self(folder)
    }

    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// The answers of `Judge.java`, one for each question.
    pub fn ask_java(&self, questions: impl IntoIterator<Item = String>) -> Vec<String> {
        let questions = Vec::from_iter(questions);
        let mut java = Kafka::version(kafka::CURRENT).java("tests/wire/security/Judge.java");
        java.current_dir(&self.0).arg(STORE_PASSWORD);
        let output = run_with_input(&mut java, &questions.join("\n")).success();
        let answers = Vec::from_iter(output.lines().map(str::to_owned));
        assert_eq!(answers.len(), questions.len(), "{output}");
        answers
    }
}

/// A broker with an SSL listener for each list of settings, and their ports.
pub fn listeners(mut builder: BrokerBuilder, each: &[Vec<(&str, String)>]) -> (Broker, Vec<Port>) {
    let (mut ports, mut addresses, mut protocols) = (Vec::new(), Vec::new(), Vec::new());
    for (index, settings) in each.iter().enumerate() {
        ports.push(Port::reserve());
        addresses.push(format!("L{index}://{}", ports[index].address()));
        protocols.push(format!("L{index}:SSL"));
        for (name, value) in settings {
            builder = builder.set(&format!("listener.name.l{index}.{name}"), value);
        }
    }
    let builder = builder
        .set("listeners", addresses.join(","))
        .set("listener.security.protocol.map", protocols.join(","));
    (builder.start(), ports)
}
