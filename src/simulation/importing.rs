//! An import loses nothing and serves no half of a topic, wherever the power fails.

use std::sync::Arc;
use std::time::Duration;

use super::life::{DATA_DIR, Life, Machine};
use super::wire::{At, Record, Wire};
use crate::batch::testing::BatchBuilder;
use crate::client::ClientSettings;
use crate::config::Config;
use crate::import::{Order, Progress, import};
use crate::store::Ledger;

const PARTITIONS: [At; 2] = [("users", 0), ("users", 1)];

type Contents = (Vec<(i64, Record)>, i64);

async fn contents(life: &Life) -> Option<Contents> {
    let (mut wire, mut records) = (Wire::connect(life).await, Vec::new());
    for at in PARTITIONS {
        records.extend(wire.read_all(at).await?);
    }
    Some((records, wire.committed("readers", PARTITIONS[0]).await?))
}

/// Whether it came to its end.
fn import_into(machine: &Machine, source: &str) -> bool {
    let order = Order {
        servers: vec![source.to_owned()],
        client: ClientSettings::plaintext(Duration::from_secs(60)),
        topics: Vec::new(),
        drop: Vec::new(),
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let config = Config::with(&[("log.dirs", DATA_DIR), ("log.journal.bytes", "65536")]);
    let fs = Arc::new(machine.fs.clone());
    let report = import(&order, config, fs, runtime.handle(), &Progress::default());
    report.is_ok_and(|it| it.refused.is_empty())
}

fn cut_at_every_call(source: &str, expected: &Contents) {
    let is_whole_run = |&call: &u64| {
        let machine = Machine::new(call, &[("log.cleaner.enable", "false")]);
        machine.fs.cut_power_at(call);
        let is_reported = import_into(&machine, source);
        let is_whole = machine.fs.is_powered();
        let machine = machine.next(true);
        let ledger = Ledger::read(&machine.fs, DATA_DIR.as_ref()).unwrap();
        let can_serve = ledger.is_some_and(|it| it.unfinished().is_none());
        assert!(can_serve || !is_reported, "call {call}");
        assert!(can_serve || import_into(&machine, source), "call {call}");
        let machine = machine.next(true);
        machine.verify(DATA_DIR);
        assert_eq!(
            machine.live(contents).as_ref(),
            Some(expected),
            "call {call}"
        );
        is_whole
    };
    assert!((0..1000).find(is_whole_run).unwrap() > 40);
}

#[test]
fn a_power_cut_at_any_call_of_an_import_loses_nothing() {
    let work = async |life: &Life| {
        let mut wire = Wire::connect(life).await;
        let settings = [
            ("cleanup.policy", "compact"),
            ("max.compaction.lag.ms", "1000"),
        ];
        wire.create_topic("users", &settings).await?;
        for (number, at) in PARTITIONS.into_iter().cycle().take(6).enumerate() {
            let batch = BatchBuilder::new()
                .put("hot", "1")
                .put(number.to_string(), "1");
            wire.send_batch(at, batch.build(), None).await?;
            wire.receive_ack().await?.unwrap();
        }
        wire.commit("readers", None, PARTITIONS[0], 3).await?;
        life.pass_time(2000).await;
        let (source, expected) = (life.address.to_string(), contents(life).await?);
        assert_eq!(expected.0.len(), 8);
        let cuts = tokio::task::spawn_blocking(move || cut_at_every_call(&source, &expected));
        cuts.await.ok()
    };
    Machine::new(0, &[]).live(work).unwrap();
}
