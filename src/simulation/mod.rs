//! The whole broker on the simulated disk and a manual clock, behind real sockets.
//!
//! A seed gives several lives of one machine. In each, `clients` send real requests while the
//! `nemesis` moves the clock, refuses and stalls I/O calls and changes settings, until the process
//! is stopped or killed, or the power fails. The next life begins by checking the `history` of all
//! that was acknowledged.
//!
//! The seed fixes what each party does, and what a power cut leaves. Threads still race, so a
//! failing seed may need a few runs to fail again.

mod checks;
mod clients;
mod damage;
mod enrolling;
mod forgetting;
mod history;
#[cfg(feature = "cli")]
mod importing;
mod life;
mod migration;
mod nemesis;
mod repairing;
mod rivals;
mod stalls;
mod takeover;
mod transactor;
mod wire;

use std::cell::RefCell;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::clients::Idempotent;
use self::history::History;
use self::life::{Life, Machine};
use crate::fs::sim::SimFs;

const LIVES: usize = 4;
const ON_BUCKET: [(&str, &str); 5] = [
    ("bucket.url", "s3://simulated"),
    ("bucket.bootstrap", "true"),
    ("bucket.take.over", "true"),
    ("bucket.journal.interval.ms", "0"),
    ("bucket.checkpoint.interval.ms", "1"),
];

fn run(seed: u64, has_bucket: bool) {
    let mut rng = Rng::with_seed(seed);
    let mut settings = clients::settings(&mut rng);
    settings.extend(ON_BUCKET.iter().filter(|_| has_bucket));
    let mut machine = Machine::new(seed, &settings);
    let history = RefCell::new(History::default());
    let mut producers = [0, 1].map(Idempotent::new);
    for _ in 0..LIVES {
        // Some lives end during their recovery.
        if rng.u8(..4) == 0 {
            machine.fs.cut_power_at(rng.u64(..40));
        }
        machine.live(async |life| {
            checks::after_restart(life, &history, &mut producers).await?;
            if rng.u8(..4) > 0 {
                life.fs.cut_power_at(life.fs.calls() + rng.u64(..700));
            }
            work(life, &history, &mut producers, &mut rng).await
        });
        machine = machine.next(rng.bool());
        if has_bucket && rng.bool() {
            machine.fs = SimFs::new(rng.u64(..));
        }
    }
    let checked = machine.live(async |life| {
        checks::after_restart(life, &history, &mut producers).await?;
        checks::deadlines(life, &history).await
    });
    assert!(checked.is_some(), "the last life had no faults, and failed");
    machine.next(true).verify(life::DATA_DIR);
}

async fn work(
    life: &Life,
    history: &RefCell<History>,
    producers: &mut [Idempotent; 2],
    rng: &mut Rng,
) -> Option<()> {
    let ([first, second], order) = (producers, tokio::sync::Mutex::new(()));
    let [a, b, c, d, e, f, g, h] = [(); 8].map(|()| rng.fork());
    let clients = async {
        tokio::join!(
            first.run(life, history, a),
            second.run(life, history, b),
            transactor::transact(life, history, &order, 2, c),
            transactor::transact(life, history, &order, 3, d),
            clients::commit(life, history, &order, e),
            clients::follow(life, history, f),
            forgetting::come_and_go(life, history, h),
        )
    };
    nemesis::during(life, history, g, clients).await;
    // Without this the process is killed.
    if rng.u8(..3) == 0 {
        life.broker.shutdown().await;
    }
    Some(())
}

/// `SIMULATION_SEED=1000 SIMULATION_SECONDS=3600 cargo test simulation::every` tries more than `count`.
fn seeds(count: u64) -> impl Iterator<Item = u64> + Send {
    let number = |name| Some(std::env::var(name).ok()?.parse::<u64>().unwrap());
    let first = number("SIMULATION_SEED").unwrap_or(0);
    let end = number("SIMULATION_SECONDS").map(|it| Instant::now() + Duration::from_secs(it));
    (first..).take_while(move |seed| end.map_or(*seed < first + count, |end| Instant::now() < end))
}

#[test]
fn every_acknowledged_answer_holds_through_faults_and_power_cuts() {
    for seed in seeds(16) {
        println!("seed {seed}");
        run(seed, false);
    }
}

#[test]
fn on_a_bucket_they_hold_through_lost_disks_too() {
    for seed in seeds(6) {
        println!("seed {seed}");
        run(seed, true);
    }
}
