//! All that makes a life hard, short of ending it.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::clients::dawdle;
use super::history::{History, PARTITIONS, TABLE};
use super::life::Life;
use super::wire::Wire;
use crate::broker::repair::Examination;
use crate::fs::sim::{Call, Fault};

pub const RETENTION: &str = "delete.retention.ms";
pub const RETENTION_MS: u64 = 1000;
const YEAR_MS: &str = "31536000000";
const BACKUP_DIR: &str = "/backup";

/// Runs `clients` among faults.
pub async fn during(life: &Life, history: &RefCell<History>, mut rng: Rng, clients: impl Future) {
    // Any call may take a while, so that other threads' calls come between it and the one before.
    let delays = Mutex::new(rng.fork());
    life.fs.before_each(move |_, _| {
        let draw = delays.lock().u64(..400);
        if draw < 12 {
            std::thread::sleep(Duration::from_millis(draw));
        }
    });
    let (is_over, [a, b]) = (Cell::new(false), [(); 2].map(|()| rng.fork()));
    let is_on = || !is_over.get() && life.fs.is_powered();
    let clients = async {
        clients.await;
        is_over.set(true);
    };
    tokio::join!(
        clients,
        disturb(life, &is_on, a),
        administer(life, history, &is_on, b),
        operate(life, &is_on, rng)
    );
}

/// Moves the clock, and has the disk refuse. Syncs are spared, since one that fails stops the broker.
async fn disturb(life: &Life, is_on: impl Fn() -> bool, mut rng: Rng) {
    while is_on() {
        match rng.u8(..12) {
            0 | 1 => {
                let faults = [
                    Fault::NoSpace,
                    Fault::Io,
                    Fault::ShortWrite,
                    Fault::NoDescriptors,
                ];
                let (fault, lasts, mut draws) =
                    (rng.choice(faults).unwrap(), Arc::new(()), rng.fork());
                let has_lasted = Arc::downgrade(&lasts);
                life.fs.fail_when(move |call, _| {
                    let is_hit = matches!(
                        call,
                        Call::Write | Call::Create | Call::CreateDir | Call::RemoveFile
                    );
                    (is_hit && has_lasted.strong_count() > 0 && draws.bool()).then_some(fault)
                });
                dawdle(&mut rng).await;
            }
            2 => {
                // Down to the reserve, half of which is open to tombstones.
                life.fs
                    .set_capacity(Some(life.fs.used_bytes() + 768 * 1024));
                dawdle(&mut rng).await;
                life.fs.set_capacity(None);
            }
            _ => {
                life.broker
                    .clock
                    .advance(Duration::from_millis(rng.u64(..600)));
                let _goes_on_meanwhile =
                    tokio::time::timeout(Duration::ZERO, life.broker.store.run_due()).await;
            }
        }
        dawdle(&mut rng).await;
    }
}

/// Raises and lowers the tombstones' retention.
async fn administer(
    life: &Life,
    history: &RefCell<History>,
    is_on: impl Fn() -> bool,
    mut rng: Rng,
) -> Option<()> {
    let mut wire = Wire::connect(life).await;
    while is_on() {
        history.borrow_mut().kept_tombstones.clear();
        wire.alter_topic(TABLE, RETENTION, &RETENTION_MS.to_string())
            .await?;
        tokio::time::sleep(Duration::from_millis(rng.u64(..30))).await;
        if !wire.alter_topic(TABLE, RETENTION, YEAR_MS).await? {
            continue;
        }
        for at in &PARTITIONS[..2] {
            let tombstones = wire
                .read_all(*at)
                .await?
                .into_iter()
                .filter(|it| it.1.value.is_none());
            (history.borrow_mut().kept_tombstones)
                .extend(tombstones.map(|(offset, it)| (*at, offset, it)));
        }
        tokio::time::sleep(Duration::from_millis(rng.u64(..15))).await;
        super::checks::kept_tombstones(&mut wire, history).await?;
    }
    Some(())
}

/// Compacts, and takes backups, which must be sound whenever they say so.
async fn operate(life: &Life, is_on: impl Fn() -> bool, mut rng: Rng) {
    while is_on() {
        tokio::time::sleep(Duration::from_millis(rng.u64(..40))).await;
        let (broker, fs) = (life.broker.clone(), Arc::new(life.fs.clone()));
        if rng.bool() {
            let partition = broker.catalog.topic(TABLE).unwrap().partitions[rng.usize(..2)].clone();
            tokio::select! {
                _may_fail = partition.compact_now() => {}
                _ = broker.store.failed() => {}
            }
            continue;
        }
        let dir = Path::new(BACKUP_DIR).join(rng.u64(..).to_string());
        let back_up = move || {
            if broker
                .store
                .backup(&dir)
                .is_ok_and(|report| report.damage.is_empty())
                && let Ok(examined) = Examination::of(fs.clone(), broker.clock.clone(), &dir)
            {
                assert_eq!(examined.found().problems, []);
            }
            let _may_fail = crate::fs::remove_dir_all(&*fs, &dir);
        };
        tokio::task::spawn_blocking(back_up).await.unwrap();
    }
}
