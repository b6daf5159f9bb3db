//! `zookeeper-server-start`. Nothing needs ZooKeeper, but Testcontainers for Node waits for its port.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::Failure;
use crate::config::Sources;

const NOT_NEEDED: &str = "lastword needs no ZooKeeper.\n";

/// Holds the file's `clientPort` open for ever, and hangs up on whoever connects.
pub(super) fn run() -> Result<String, Failure> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let Some(path) = arguments.iter().find(|it| *it != "-daemon") else {
        return Ok(NOT_NEEDED.to_owned());
    };
    let mut file = Sources::default();
    let _kafkas_own_file_is_not_in_the_image = file.add_file(Path::new(path));
    let setting = |name| file.text_of(name).map(str::trim);
    let Some(port) = setting("clientport").and_then(|it| it.parse::<u16>().ok()) else {
        return Ok(NOT_NEEDED.to_owned());
    };
    if arguments.iter().any(|it| it == "-daemon") {
        let spawn = |program| {
            let mut command = Command::new(program);
            command.arg0("zookeeper-server-start").arg(path);
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        };
        let spawned = std::env::current_exe().and_then(spawn);
        spawned.map_err(|error| format!("cannot go to the background: {error}"))?;
        return Ok(NOT_NEEDED.to_owned());
    }
    let host = setting("clientportaddress").unwrap_or("0.0.0.0");
    let listener = TcpListener::bind((host, port))
        .map_err(|error| format!("cannot listen on {host}:{port}: {error}"))?;
    crate::cli::print(format!(
        "{NOT_NEEDED}Port {port} is open for those who wait for it.\n"
    ));
    loop {
        let _hung_up = listener.accept();
    }
}
