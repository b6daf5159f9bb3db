//! The commands as a shell runs them: with input, in pipes and on a terminal.

use std::process::Command;

use serde_json::Value;

use crate::support::{Broker, Finished, Process, lastword, run};

impl Broker {
    /// Runs `lastword LINE`, whose words have no spaces.
    #[track_caller]
    pub fn run(&self, line: &str) -> Finished {
        self.cli(&Vec::from_iter(line.split(' ')))
    }

    /// The same, without waiting.
    pub fn begin(&self, line: &str) -> Process {
        let http = ["--http", &self.http_address()];
        Process::spawn(lastword().args(line.split(' ')).args(http))
    }

    /// Starts a script in which `lastword` reaches this broker, and a pipe fails if any part does.
    pub fn script(&self, script: &str) -> Process {
        Process::spawn(&mut self.bash(script))
    }

    fn bash(&self, script: &str) -> Command {
        let binary = std::path::Path::new(env!("CARGO_BIN_EXE_lastword"));
        let (folder, path) = (binary.parent().unwrap(), std::env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail", "-c", script])
            .env_clear()
            .env("PATH", format!("{}:{path}", folder.display()))
            .env("LASTWORD_HTTP", self.http_address())
            .current_dir(self.scratch());
        bash
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Finished {
        run(&mut self.bash(script))
    }

    /// The JSON Lines that a command prints.
    #[track_caller]
    pub fn lines(&self, line: &str) -> Vec<Value> {
        json_lines(&self.run(line).success())
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    Vec::from_iter(text.lines().map(|it| serde_json::from_str(it).unwrap()))
}

/// Each as `key=value`, or `key deleted`.
pub fn pairs(records: &[Value]) -> Vec<String> {
    let pair = |it: &Value| match (it["key"].as_str().unwrap(), it["value"].as_str()) {
        (key, Some(value)) => format!("{key}={value}"),
        (key, None) => format!("{key} deleted"),
    };
    records.iter().map(pair).collect()
}
