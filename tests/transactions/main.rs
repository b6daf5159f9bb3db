//! Transactions, and the programs that rest on them: Kafka Streams, Connect and MirrorMaker 2.

#[path = "../support/mod.rs"]
mod support;

mod clients;
mod connect;
mod mirror_maker;
mod patterns;
mod protocol;
mod renewal;
mod repair;
mod session;
mod streams;
mod tool;
mod worker;

use support::kafka::jvm_turn;
use support::{Record, rd};

/// What a `read_committed` consumer sees of a partition, as `["k=v", "k deleted"]`.
#[track_caller]
fn read_committed(address: &str, topic: &str, partition: i32) -> Vec<String> {
    let records = rd::read_all(
        address,
        topic,
        partition,
        &[("isolation.level", "read_committed")],
    );
    records.iter().map(Record::to_string).collect()
}
