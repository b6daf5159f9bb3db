//! Counts a broker's calls to fsync and fdatasync, with `count_syncs.c`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::Broker;
use crate::support::{repository, run};

impl Broker {
    /// The calls so far, on files and directories alike.
    pub fn syncs(&self) -> u64 {
        fs::metadata(self.tally()).unwrap().len()
    }

    pub(super) fn preload_sync_counter(&self, command: &mut Command) {
        let library = self.directory.path().join("count_syncs.so");
        let source = repository("benches/compare/broker/count_syncs.c");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o"]).arg(&library);
        run(compile.arg(source)).success();
        command.env("LD_PRELOAD", library);
        command.env("SYNC_TALLY", self.tally());
    }

    fn tally(&self) -> PathBuf {
        self.directory.path().join("syncs")
    }
}
