//! A directory of format 1 loses nothing, wherever the power fails while it becomes format 2.

use std::path::Path;

use super::life::{DATA_DIR, Life, Machine};
use super::wire::{At, Record, Wire};
use crate::batch::testing::BatchBuilder;
use crate::fs::{Fs, RealFs, create_dir_all, read_file};

const PARTITIONS: [At; 3] = [("users", 0), ("users", 1), ("orders", 0)];
const ADDED: &str = "added";

fn machine(seed: u64, fixture: &str) -> Machine {
    let machine = Machine::new(
        seed,
        &[
            ("offsets.retention.minutes", "2147483647"),
            ("log.retention.ms", "-1"),
        ],
    );
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/upgrade/fixtures")
        .join(fixture);
    copy(&fixture, &machine.fs, Path::new(DATA_DIR));
    machine.next(true)
}

fn copy(from: &Path, fs: &dyn Fs, to: &Path) {
    if from.is_dir() {
        create_dir_all(fs, to).unwrap();
        for name in RealFs.list(from).unwrap() {
            copy(&from.join(&name), fs, &to.join(&name));
        }
        fs.sync_dir(to).unwrap();
    } else {
        let file = fs.create(to).unwrap();
        file.write_at(&[&std::fs::read(from).unwrap()], 0).unwrap();
        file.sync().unwrap();
    }
}

/// A write to each log, and the checkpoints of a clean stop, replace every manifest.
async fn migrate(life: &Life) -> Option<()> {
    let mut wire = Wire::connect(life).await;
    wire.create_topic("new", &[]).await?;
    wire.init_producer(Some("new")).await?.unwrap();
    wire.commit("new", None, PARTITIONS[0], 1).await?;
    for at in PARTITIONS {
        wire.send_batch(at, BatchBuilder::new().put(ADDED, "v").build(), None)
            .await?;
        wire.receive_ack().await?.unwrap();
    }
    life.broker.shutdown().await;
    life.fs.is_powered().then_some(())
}

async fn contents(life: &Life) -> Option<(Vec<(i64, Record)>, Vec<i64>)> {
    let (mut wire, mut records, mut offsets) = (Wire::connect(life).await, Vec::new(), Vec::new());
    for at in PARTITIONS {
        records.extend(
            wire.read_all(at)
                .await?
                .into_iter()
                .filter(|it| it.1.key != ADDED),
        );
    }
    for group in ["classic", "consumer", "in-transaction"] {
        offsets.push(wire.committed(group, PARTITIONS[0]).await?);
    }
    Some((records, offsets))
}

#[test]
fn a_power_cut_at_any_call_of_the_migration_loses_nothing() {
    for fixture in ["format-1", "format-1-stopped"] {
        let expected = machine(0, fixture).live(contents).unwrap();
        assert!(
            expected.0.len() > 10 && expected.1 == [1, 1, 3],
            "{expected:?}"
        );
        let is_whole_life = |&call: &u64| {
            let machine = machine(call, fixture);
            machine.fs.cut_power_at(call);
            let is_whole = machine.live(migrate).is_some();
            let machine = machine.next(true);
            // An older release must refuse the directory as soon as any file is newer.
            let version = |path: &Path| read_file(&machine.fs, path).unwrap()[5];
            let files = machine.fs.contents().into_iter().map(|(path, _)| path);
            let versions = Vec::from_iter(
                files
                    .filter(|it| it.ends_with("manifest"))
                    .map(|it| version(&it)),
            );
            assert!(
                versions
                    .iter()
                    .all(|&it| it <= version("/data/lastword.meta".as_ref()))
            );
            assert!(
                !is_whole || versions.iter().all(|&it| it == 2),
                "{versions:?}"
            );
            machine.verify(DATA_DIR);
            assert!(
                machine.live(contents).unwrap() == expected,
                "{fixture}, call {call}"
            );
            is_whole
        };
        assert!((0..1000).find(is_whole_life).unwrap() > 40);
    }
}
