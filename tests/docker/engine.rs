//! The image under test, and containers and compose projects that clean up after themselves.

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use crate::support::{Finished, Port, Process, repository, wait_until};

/// The image with Kafka's own tools.
pub const KAFKA_IMAGE: &str = "apache/kafka:4.4.0";
/// Some Testcontainers modules read the tag as a Confluent version, and want 7.0.0 or more.
const IMAGE: &str = "lastword-test:7.0.0";
/// A command may have to pull images and compile.
const LIMIT: Duration = Duration::from_secs(1800);

#[track_caller]
pub fn finish(command: &mut Command) -> Finished {
    Process::spawn(command).wait_within(LIMIT)
}

#[track_caller]
pub fn docker(arguments: &[&str]) -> Finished {
    finish(Command::new("docker").args(arguments))
}

/// The name of the image, which the first call builds.
pub fn image() -> &'static str {
    static BUILT: LazyLock<String> = LazyLock::new(|| {
        let mut build = Command::new("docker");
        build.current_dir(repository("")).args([
            "build",
            "-f",
            "docker/Dockerfile",
            "-t",
            IMAGE,
            ".",
        ]);
        if let Ok(builder) = std::env::var("LASTWORD_BUILDER") {
            build.args(["--build-arg", &format!("BUILDER={builder}")]);
        }
        finish(&mut build).success()
    });
    LazyLock::force(&BUILT);
    IMAGE
}

/// A running container of the image.
pub struct Container(pub String);

impl Container {
    /// `docker run` with these options, until the image's own health check passes.
    #[track_caller]
    pub fn start(options: &[&str]) -> Container {
        let id = docker(&[&["run", "--detach"], options, &[image()]].concat()).success();
        let container = Container(id.trim().to_owned());
        wait_until("the container to be healthy", || {
            let state = container.inspect("{{.State.Status}} {{.State.Health.Status}}");
            assert!(
                state.starts_with("running"),
                "{:?}",
                docker(&["logs", &container.0])
            );
            state.ends_with(" healthy")
        });
        container
    }

    pub fn inspect(&self, format: &str) -> String {
        docker(&["inspect", "--format", format, &self.0])
            .success()
            .trim()
            .to_owned()
    }

    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        docker(&["exec", &self.0, "sh", "-ec", line]).success()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        docker(&["rm", "--force", "--volumes", &self.0]);
    }
}

/// A compose file, with a project name and a published port of its own.
pub struct Project {
    file: &'static str,
    pub port: Port,
    variables: Vec<(&'static str, String)>,
}

impl Project {
    pub fn new(file: &'static str) -> Project {
        Project {
            file,
            port: Port::reserve(),
            variables: Vec::new(),
        }
    }

    /// Sets a variable that the file reads.
    pub fn set(&mut self, name: &'static str, value: impl ToString) {
        self.variables.push((name, value.to_string()));
    }

    pub fn name(&self) -> String {
        format!("lastword-test-{}", self.port.number())
    }

    pub fn network(&self) -> String {
        format!("{}_default", self.name())
    }

    #[track_caller]
    pub fn compose(&self, arguments: &[&str]) -> Finished {
        let port = self.port.number().to_string();
        let mut command = Command::new("docker");
        command.envs([
            ("IMAGE", image()),
            ("PORT", &port),
            ("LASTWORD_PORT", &port),
        ]);
        command.envs(self.variables.iter().cloned());
        command.args(["compose", "--project-name", &self.name(), "--file"]);
        finish(command.arg(repository(self.file)).args(arguments))
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.compose(&["logs"]).stdout);
        }
        self.compose(&["down", "--volumes"]);
    }
}
