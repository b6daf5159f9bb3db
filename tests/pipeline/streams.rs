//! Runs `Orders.java`.

use std::collections::BTreeMap;

use tempfile::TempDir;

use crate::support::{Broker, Kafka, Process, kafka};

pub const CHANGELOG: &str = "orders-hourly-changelog";
pub const REPARTITION: &str = "orders-by-address-repartition";
pub const OUTPUT: &str = "hourly-orders";

pub struct Streams {
    pub application: Process,
    _state: TempDir,
}

impl Streams {
    /// Starts with no local state, so all that it knows comes from the broker.
    pub fn start(broker: &Broker) -> Streams {
        let state = TempDir::new().unwrap();
        let mut java = Kafka::version(kafka::CURRENT).java("tests/pipeline/Orders.java");
        // RocksDB unpacks its library here, and a killed JVM leaves it behind.
        java.env("ROCKSDB_SHAREDLIB_DIR", state.path());
        Streams {
            application: Process::spawn(java.arg(broker.address()).arg(state.path())),
            _state: state,
        }
    }

    /// Stops it, and returns each address's count of orders over all the windows in its store.
    pub fn stop(mut self) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::new();
        for line in self.application.wait().success().lines() {
            let (address, count) = line.split_once(' ').unwrap();
            *totals.entry(address.to_owned()).or_default() += count.parse::<u64>().unwrap();
        }
        totals
    }
}
