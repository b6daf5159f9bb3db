//! The model test: seeded random writes, refusals, passes, clock steps, setting changes and restarts.

use fastrand::Rng;

use super::model::{FIRST_IDEMPOTENT, Fate, Model, Table, Write, apply, require};
use super::rig::{Machine, Refusal, Rig, Seen, Stop, compacted, wait};
use crate::batch::Codec;
use crate::config::TopicConfig;

const STEPS: usize = 150;
const KEYS: u8 = 12;

/// A consumer that builds a table, a little at a time.
struct Follower {
    table: Table,
    offset: i64,
    /// When it began or was last at the end, and the shortest retention since.
    since_ms: i64,
    retention_ms: i64,
}

struct Run {
    rng: Rng,
    model: Model,
    follower: Follower,
    /// The shortest retention that the topic has ever had.
    retention_ms_min: i64,
}

fn random_settings(rng: &mut Rng) -> TopicConfig {
    let lag_ms = [i64::MAX, i64::MAX, 3000, 20_000][rng.usize(..4)];
    TopicConfig {
        delete_retention_ms: [2000, 10_000, 30_000][rng.usize(..3)],
        max_compaction_lag_ms: lag_ms,
        min_compaction_lag_ms: if rng.u8(..5) == 0 { 2500 } else { 0 },
        min_cleanable_dirty_ratio: [0.0, 0.5, 1.0][rng.usize(..3)],
        segment_bytes: [200, 600, 1 << 20][rng.usize(..3)],
        segment_ms: [4000, 1 << 40][rng.usize(..2)],
        ..compacted()
    }
}

fn random_write(rng: &mut Rng, producer: Option<i64>) -> Write {
    let only_deletes = rng.u8(..8) == 0;
    let keys = (0..rng.u8(1..5))
        .map(|_| (rng.u8(..KEYS), only_deletes || rng.u8(..5) == 0))
        .collect();
    let codec = if rng.bool() {
        Codec::None
    } else {
        rng.choice(Codec::ALL).unwrap()
    };
    Write::Records {
        keys,
        codec,
        producer,
    }
}

fn random_stop(rng: &mut Rng) -> Stop {
    [Stop::Clean, Stop::Kill, Stop::PowerCut][rng.usize(..3)]
}

impl Run {
    fn new_follower(model: &Model, rig: &Rig) -> Follower {
        Follower {
            table: Table::new(),
            offset: model.start_min,
            since_ms: model.now_ms,
            retention_ms: rig.machine.topic.delete_retention_ms,
        }
    }

    fn step(&mut self, mut rig: Rig) -> Result<Rig, String> {
        let rng = &mut self.rng;
        match rng.u8(..100) {
            0..35 => {
                let producer = (rng.u8(..6) == 0).then(|| rng.i64(1..3));
                self.model
                    .write(&rig, &random_write(rng, producer))
                    .unwrap();
            }
            35..45 => {
                // Some are new to the partition, and some it knows.
                let producer = rng.i64(1..8) + FIRST_IDEMPOTENT * rng.i64(0..2);
                self.model.resume_producer(producer, rng.i32(0..2) * 77);
                let writes =
                    Vec::from_iter((0..rng.u8(2..=5)).map(|_| random_write(rng, Some(producer))));
                if rng.u8(..5) == 0 {
                    self.model
                        .send_unanswered(&rig, &writes, rng.usize(..=writes.len()));
                    rig = rig.restart(random_stop(rng));
                } else {
                    let refusal = || rng.choice(Refusal::ALL).filter(|_| rng.u8(..3) == 0);
                    self.model.pipeline(&rig, &writes, refusal).unwrap();
                }
                self.model.check(&rig)?;
            }
            45..57 => {
                if let Some(producer) = rng.choice(self.model.open_producers()) {
                    self.model
                        .write(
                            &rig,
                            &Write::End {
                                producer,
                                commit: rng.bool(),
                            },
                        )
                        .unwrap();
                }
            }
            57..77 => {
                let ms = rng.i64(0..6000);
                self.model.now_ms += ms;
                rig.pass_time(ms);
                let records = self.model.check(&rig)?;
                self.check_deadlines(&rig, &records)?;
            }
            77..81 => drop(rig.compact()),
            81..84 => {
                let settings = random_settings(rng);
                self.retention_ms_min = self.retention_ms_min.min(settings.delete_retention_ms);
                self.follower.retention_ms =
                    self.follower.retention_ms.min(settings.delete_retention_ms);
                rig.configure(|topic| *topic = settings);
            }
            84..86 => {
                rig.machine.clock.jump_wall(rng.i64(-1 << 36..1 << 36));
                rig.pass_time(0);
            }
            86..91 => {
                rig = rig.restart(random_stop(rng));
                self.model.check(&rig)?;
            }
            91 => {
                let offset = rng.i64(0..=self.model.stable_end());
                self.model.delete_before(&rig, offset).unwrap();
                self.follower = Self::new_follower(&self.model, &rig);
            }
            _ => self.follow(&rig)?,
        }
        Ok(rig)
    }

    /// A reader that takes less than the retention ends with the right table.
    fn follow(&mut self, rig: &Rig) -> Result<(), String> {
        if self.model.now_ms - self.follower.since_ms >= self.follower.retention_ms {
            self.follower = Self::new_follower(&self.model, rig);
        }
        let follower = &mut self.follower;
        for _ in 0..self.rng.u8(..20) {
            let (records, next) = rig.poll(follower.offset, 150).unwrap();
            records
                .iter()
                .for_each(|seen| apply(&mut follower.table, seen));
            follower.offset = next;
        }
        if follower.offset == self.model.stable_end() {
            require!(
                follower.table == self.model.table(),
                "a prompt reader has {:?}",
                follower.table
            );
            follower.since_ms = self.model.now_ms;
            follower.retention_ms = rig.machine.topic.delete_retention_ms;
        }
        Ok(())
    }

    /// No tombstone goes early, and no value outlasts its deadline unless the status says why.
    fn check_deadlines(&self, rig: &Rig, records: &[Seen]) -> Result<(), String> {
        let (topic, now_ms) = (&rig.machine.topic, self.model.now_ms);
        let visible: Vec<_> = self.model.visible().collect();
        let later = |place: usize| {
            visible[place + 1..].iter().filter({
                let key = &visible[place].seen.key;
                move |later| later.seen.key == *key
            })
        };
        for (place, written) in visible.iter().enumerate() {
            let must_stay =
                now_ms - written.at_ms < self.retention_ms_min && later(place).next().is_none();
            require!(
                !must_stay || records.contains(&written.seen),
                "{written:?} went early"
            );
        }
        let status = rig.status();
        if status.overdue.is_some() {
            require!(
                !status.obstacles.is_empty(),
                "it is overdue for no reason: {status:?}"
            );
            return Ok(());
        }
        let is_due = |at_ms: i64, is_delete: bool| match topic.max_compaction_lag_ms {
            i64::MAX => is_delete && now_ms - at_ms >= topic.delete_retention_ms,
            lag_ms => now_ms - at_ms >= lag_ms,
        };
        let superseded = visible.iter().enumerate().filter(|&(place, _)| {
            later(place).any(|later| is_due(later.at_ms, later.seen.value.is_none()))
        });
        let aborted = self
            .model
            .history
            .iter()
            .filter(|written| written.fate == Fate::Aborted && is_due(written.at_ms, true));
        let everything = rig.machine.everything_stored();
        for written in superseded.map(|(_, written)| *written).chain(aborted) {
            let in_file = written
                .seen
                .value
                .as_ref()
                .is_some_and(|value| everything.contains(value));
            require!(
                !in_file && !records.contains(&written.seen),
                "{written:?} is there at {now_ms}"
            );
        }
        Ok(())
    }
}

fn run(seed: u64) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    let mut machine = Machine::new(seed, random_settings(&mut rng));
    // Room for three keys makes most passes end early.
    machine.storage.dedupe_buffer_bytes = if rng.bool() { 140 } else { 1 << 20 };
    machine.storage.open_files_max = Some(2);
    machine.storage.disk_reserve_bytes = Some(1 << 20);
    let mut rig = machine.boot().unwrap();
    let model = Model::default();
    let mut run = Run {
        follower: Run::new_follower(&model, &rig),
        retention_ms_min: rig.machine.topic.delete_retention_ms,
        rng,
        model,
    };
    for step in 0..STEPS {
        rig = run
            .step(rig)
            .map_err(|reason| format!("step {step}: {reason}"))?;
    }
    run.model.check(&rig)?;
    run.model.check_settles(&rig)?;
    wait(rig.store.shutdown());
    let problems = rig.machine.offline().found.problems;
    require!(problems.is_empty(), "{problems:?}");
    Ok(())
}

/// `MODEL_SEEDS=5000 cargo test random` tries more.
#[test]
fn any_order_of_events_agrees_with_a_plain_map() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(100, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        run(seed).unwrap_or_else(|reason| panic!("seed {seed}: {reason}"));
    }
}
