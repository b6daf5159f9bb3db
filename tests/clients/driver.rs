//! Runs a client library through a small program in its own language. Each takes two commands:
//!
//! - `write ADDRESS TOPIC CODEC...`: in each codec, four records. `CODEC-kept` and `CODEC-deleted`
//!   get the codec's name 100 times as their value, then `CODEC-deleted` gets a tombstone and
//!   `CODEC-empty` an empty value.
//! - `read ADDRESS TOPIC GROUP FETCH_BYTES ISOLATION_LEVEL`: reads from the start as a member of the
//!   group, commits, and prints `PARTITION OFFSET KEY SIZE VALUE` for each record, where a missing key
//!   is empty and a tombstone's size is -1. It leaves the group when its standard input ends.
//!
//! Whatever the library reports as an error goes to standard error.

use std::process::Command;

use crate::support::{Codec, Finished, Kafka, Process, run, run_with_input, toolchain};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Java(&'static str),
    Python(&'static str),
    Go(&'static str),
    KafkaJs,
    /// The system's librdkafka, which on Debian 12 is 2.0.2. Needs no program of ours.
    Kcat,
}

impl Driver {
    pub fn codecs(self) -> &'static [Codec] {
        match self {
            // The others are plug-ins by third parties.
            Driver::KafkaJs => &[Codec::None, Codec::Gzip],
            _ => &Codec::ALL,
        }
    }

    /// The level that the library reads at unless it is told otherwise.
    pub fn default_isolation(self) -> &'static str {
        match self {
            Driver::Python("confluent-kafka") | Driver::Kcat | Driver::KafkaJs => "read_committed",
            _ => "read_uncommitted",
        }
    }

    pub fn write(self, address: &str, topic: &str) {
        let codecs = self.codecs().iter().map(|codec| codec.name());
        if self == Driver::Kcat {
            codecs.for_each(|codec| write_with_kcat(address, topic, codec));
        } else {
            assert_no_error(run(self
                .program()
                .args(["write", address, topic])
                .args(codecs)));
        }
    }

    pub fn start_reading(
        self,
        address: &str,
        topic: &str,
        group: &str,
        fetch_bytes: usize,
        isolation: &str,
    ) -> Process {
        let mut command = self.program();
        if self == Driver::Kcat {
            command
                .args(["-q", "-u", "-b", address, "-f", "%p %o %k %S %s\n"])
                .args([
                    "-X",
                    "auto.offset.reset=earliest",
                    "-X",
                    "auto.commit.interval.ms=100",
                ])
                .args(["-X", &format!("max.partition.fetch.bytes={fetch_bytes}")])
                .args(["-X", &format!("isolation.level={isolation}")])
                .args(["-G", group, topic]);
        } else {
            let fetch_bytes = fetch_bytes.to_string();
            command.args(["read", address, topic, group, &fetch_bytes, isolation]);
        }
        Process::spawn(&mut command)
    }

    pub fn stop_reading(self, mut reader: Process) {
        assert_no_error(if self == Driver::Kcat {
            reader.terminate()
        } else {
            reader.wait()
        });
    }

    fn program(self) -> Command {
        let (mut command, library) = match self {
            Driver::Java(version) => (
                Kafka::version(version).java("tests/clients/Driver.java"),
                None,
            ),
            Driver::Python(library) => {
                (toolchain::python("tests/clients/driver.py"), Some(library))
            }
            Driver::Go(library) => (toolchain::go("tests/clients/go"), Some(library)),
            Driver::KafkaJs => (toolchain::node("tests/clients/driver.js"), None),
            Driver::Kcat => (Command::new("kcat"), None),
        };
        command.args(library);
        command
    }
}

fn write_with_kcat(address: &str, topic: &str, codec: &str) {
    let write = |flags: &[&str], lines: String| {
        let mut kcat = Command::new("kcat");
        kcat.args(["-P", "-K=", "-b", address, "-t", topic])
            .args(flags);
        assert_no_error(run_with_input(
            kcat.args(["-X", &format!("compression.type={codec}")]),
            &lines,
        ));
    };
    let value = codec.repeat(100);
    // With -Z an empty value is a tombstone.
    write(
        &["-Z"],
        format!("{codec}-kept={value}\n{codec}-deleted={value}\n{codec}-deleted=\n"),
    );
    write(&[], format!("{codec}-empty=\n"));
}

#[track_caller]
fn assert_no_error(finished: Finished) {
    assert!(
        finished.stderr.is_empty(),
        "{} complained:\n{}",
        finished.command,
        finished.stderr
    );
    finished.success();
}
