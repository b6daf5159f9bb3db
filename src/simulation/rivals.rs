//! Up to three brokers at once on one bucket, each on a machine of its own.
//!
//! They are paused, killed, restarted on their disks and replaced, while their requests are delayed,
//! lost and delivered late. Whoever believes that it serves is written to. In the end a broker on an
//! empty disk takes over, and must have all that anyone acknowledged or showed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::life::{DATA_DIR, HANG, WALL_MS};
use super::seeds;
use crate::batch::{Batch, Checked, Entry};
use crate::broker::{Broker, StartError};
use crate::bucket::Rule;
use crate::bucket::faulty::{Bucket, Link, State};
use crate::catalog::NewTopic;
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::sim::SimFs;
use crate::store::{FetchedRecords, Partition, ReadRequest};

const MACHINES: usize = 3;
const MOVES: usize = 14;
/// Each writer goes round these. The last is compacted, and has one key for each writer.
const TOPICS: [&str; 3] = ["events", "tiered", "table"];

/// A writer, and how many of its writes came before. It waits for each before it sends the next.
type Write = (u64, u64);

struct World {
    bucket: Bucket,
    settings: Vec<(&'static str, &'static str)>,
    holds_acks: bool,
    broken_rule: Option<Rule>,
    told: Mutex<Told>,
    /// A write has been acknowledged.
    progress: Notify,
}

#[derive(Default)]
struct Told {
    /// By topic and offset, what was acknowledged or shown there.
    placed: Vec<((usize, i64), Write)>,
    faults: Vec<String>,
}

#[derive(Clone)]
struct Machine {
    fs: SimFs,
    link: Link,
}

impl World {
    fn new(rng: &mut Rng, broken_rule: Option<Rule>) -> Self {
        let holds_acks = broken_rule.is_some() || rng.u8(..4) > 0;
        let mut pick = |choices: &[&'static str]| *rng.choice(choices).unwrap();
        let settings = vec![
            ("log.dirs", DATA_DIR),
            ("log.retention.ms", "-1"),
            ("log.journal.bytes", pick(&["0", "65536"])),
            ("bucket.url", "s3://simulated"),
            (
                "bucket.acks",
                if holds_acks { "wait" } else { "background" },
            ),
            ("bucket.journal.interval.ms", pick(&["0", "0", "3"])),
            ("bucket.buffer.bytes", pick(&["1024", "1048576"])),
        ];
        Self {
            bucket: Bucket::default(),
            settings,
            holds_acks,
            broken_rule,
            told: Mutex::default(),
            progress: Notify::new(),
        }
    }

    fn machine(&self, fs: SimFs, seed: u64) -> Machine {
        let powered = fs.clone();
        let link = self.bucket.link(seed, move || powered.is_powered());
        Machine { fs, link }
    }

    async fn start(
        &self,
        on: &Machine,
        takes_over: bool,
        broken_rule: Option<Rule>,
    ) -> Result<Arc<Broker>, StartError> {
        let role = (
            "bucket.take.over",
            if takes_over { "true" } else { "false" },
        );
        let config = Config::with(&[&self.settings[..], &[role]].concat());
        let mut client = on.link.client();
        client.broken_rule = broken_rule;
        let (fs, clock) = (Arc::new(on.fs.clone()), Clock::manual(WALL_MS));
        Broker::start_on(Some(&client), config, fs, clock).await
    }

    /// One process, until it is killed or fenced.
    async fn live(self: Arc<Self>, on: Machine, takes_over: bool, mut rng: Rng) {
        let broker = match self.start(&on, takes_over, self.broken_rule).await {
            Ok(broker) => broker,
            Err(error) => {
                // A successor may delete what a start is reading. Nothing else may stop it.
                let (error, head) = (error.to_string(), self.bucket.objects().await);
                let is_contested = ["not by this data directory", "has taken the bucket over"];
                let is_fair = is_contested.iter().any(|it| error.contains(it));
                // With a rule broken, only a loss counts.
                if on.fs.is_powered() && !is_fair && self.broken_rule.is_none() {
                    let names = Vec::from_iter(head.into_iter().map(|it| it.0));
                    (self.told.lock().faults).push(format!("no start: {error} in {names:?}"));
                }
                return;
            }
        };
        let is_on = || on.fs.is_powered() && broker.store.failure().is_none();
        let [a, b, c] = [(); 3].map(|()| rng.fork());
        let work = async {
            tokio::join!(
                self.write(&broker, &is_on, a),
                self.write(&broker, &is_on, b),
                self.operate(&broker, &is_on, c)
            )
        };
        let end = async {
            while is_on() {
                sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::select! {
            _ = work => {}
            () = end => {}
        }
        let panic = broker.store.failure().filter(|it| it.contains("panicked"));
        self.told.lock().faults.extend(panic.map(String::from));
        on.fs.kill();
        broker.shutdown().await;
    }

    async fn write(&self, broker: &Broker, is_on: impl Fn() -> bool, mut rng: Rng) {
        let writer = rng.u64(..);
        for count in 0.. {
            let topic = count as usize % TOPICS.len();
            let entry = Entry {
                key: writer.to_string().into(),
                value: Some(format!("<{writer} {count}>").into()),
            };
            let batch = Checked::from_entries(&[entry], WALL_MS);
            let written = partition(broker, topic).append(batch).await;
            let Some(written) = written.ok().filter(|_| is_on()) else {
                return;
            };
            (self.told.lock().placed).push(((topic, written.base_offset), (writer, count)));
            self.progress.notify_waiters();
            sleep(Duration::from_millis(rng.u64(..2))).await;
        }
    }

    async fn operate(&self, broker: &Broker, is_on: impl Fn() -> bool, mut rng: Rng) {
        loop {
            match rng.u8(..4) {
                0 => drop(partition(broker, 2).compact_now().await),
                1 => drop(broker.store.settle_bucket().await),
                _ => {
                    let topic = rng.usize(..TOPICS.len());
                    let shown = read_all(&partition(broker, topic)).await;
                    let shown = shown.into_iter().flatten().filter(|_| is_on());
                    (self.told.lock().placed).extend(shown.map(|(at, it)| ((topic, at), it)));
                }
            }
            sleep(Duration::from_millis(rng.u64(..6))).await;
        }
    }

    async fn found(&self) {
        let broker = self
            .start(&self.machine(SimFs::new(0), 0), false, None)
            .await;
        let broker = broker.unwrap();
        let tiered = [
            ("remote.storage.enable", "true"),
            ("local.retention.bytes", "0"),
        ];
        let settings = [&[][..], &tiered, &[("cleanup.policy", "compact")]];
        for (name, settings) in TOPICS.into_iter().zip(settings) {
            let settings = settings.iter().chain(&[("internal.segment.bytes", "400")]);
            let topic = NewTopic {
                overrides: settings
                    .map(|&(key, value)| (key.into(), value.into()))
                    .collect(),
                ..NewTopic::named(name)
            };
            broker.catalog.create_topic(topic).await.unwrap();
        }
        broker.shutdown().await;
    }

    async fn contend(self: &Arc<Self>, rng: &mut Rng) {
        let mut machines = [(); MACHINES].map(|()| self.machine(SimFs::new(rng.u64(..)), 0));
        let mut lives = JoinSet::new();
        for round in 0..MOVES {
            let machine = &mut machines[rng.usize(..MACHINES)];
            let draw = if round == 0 { 0 } else { rng.u8(..10) };
            match draw {
                0..5 => {
                    let (killed, cut) = (machine.fs.kill(), rng.bool());
                    machine.link.set(State::Faulty);
                    let fs = match draw {
                        0 | 1 => SimFs::new(rng.u64(..)),
                        _ if cut => killed.power_cut(),
                        _ => killed,
                    };
                    *machine = self.machine(fs, rng.u64(..));
                    machine.link.set(State::Faulty);
                    lives.spawn(self.clone().live(machine.clone(), draw < 4, rng.fork()));
                }
                5 | 6 => machine.link.set(State::Paused),
                7 => machine.link.set(State::Down),
                _ => machine.link.set(State::Faulty),
            }
            // Some moves come in the middle of a start, and some after it.
            if rng.u8(..3) > 0 {
                let _either_way =
                    timeout(Duration::from_millis(60), self.progress.notified()).await;
            }
            sleep(Duration::from_millis(rng.u64(..20))).await;
            if rng.bool() {
                self.bucket.deliver_late(rng).await;
            }
        }
        machines.iter().for_each(|it| it.link.set(State::Sound));
        sleep(Duration::from_millis(10)).await;
        machines.iter().for_each(|it| drop(it.fs.kill()));
        lives.join_all().await;
    }

    async fn judge(&self, rng: &mut Rng) -> Result<usize, String> {
        let machine = self.machine(SimFs::new(0), 0);
        let broker = self
            .start(&machine, true, None)
            .await
            .map_err(|it| it.to_string())?;
        while self.bucket.deliver_late(rng).await {}
        let judged = async {
            partition(&broker, 2)
                .compact_now()
                .await
                .map_err(|it| it.to_string())?;
            // As `erase` does. A download may still hold a segment that the pass has replaced.
            let table = partition(&broker, 2);
            while table.retired_files().await.is_ok_and(|it| !it.is_empty()) {
                sleep(Duration::from_millis(1)).await;
            }
            broker
                .store
                .settle_bucket()
                .await
                .map_err(|it| it.to_string())?;
            let mut found = BTreeMap::new();
            for topic in 0..TOPICS.len() {
                let read = read_all(&partition(&broker, topic)).await?;
                found.extend(read.into_iter().map(|(offset, it)| ((topic, offset), it)));
            }
            let objects = self.bucket.objects().await;
            let stored = String::from_iter(objects.iter().map(|it| String::from_utf8_lossy(&it.1)));
            self.compare(&found, &stored)
        };
        let verdict = judged.await;
        broker.shutdown().await;
        verdict
    }

    /// Says how many answers it has checked.
    fn compare(
        &self,
        found: &BTreeMap<(usize, i64), Write>,
        stored: &str,
    ) -> Result<usize, String> {
        let told = self.told.lock();
        told.faults.first().cloned().map_or(Ok(()), Err)?;
        let mut by_writer = BTreeMap::<_, Vec<_>>::new();
        for &(writer, count) in found.values() {
            by_writer.entry(writer).or_default().push(count);
        }
        let is_replaced = |count: u64, last: u64| count % 3 == 2 && count + 3 <= last;
        for (writer, counts) in &mut by_writer {
            counts.sort();
            let last = counts[counts.len() - 1];
            if !(0..=last)
                .filter(|&it| !is_replaced(it, last))
                .eq(counts.iter().copied())
            {
                return Err(format!("no moment had just {counts:?} of writer {writer}"));
            }
            let is_stored = |count| stored.contains(&format!("<{writer} {count}>"));
            if let Some(count) = (0..last).find(|&it| is_replaced(it, last) == is_stored(it)) {
                return Err(format!(
                    "the bucket is wrong about write {count} of {writer}"
                ));
            }
        }
        for (at, write @ (writer, count)) in told.placed.iter().filter(|_| self.holds_acks) {
            let last = by_writer.get(writer).and_then(|it| it.last());
            let is_replaced = last.is_some_and(|&last| is_replaced(*count, last));
            if found.get(at) != Some(write).filter(|_| !is_replaced) {
                return Err(format!("{at:?} had {write:?}, and has {:?}", found.get(at)));
            }
        }
        Ok(told.placed.len())
    }
}

fn partition(broker: &Broker, topic: usize) -> Arc<Partition> {
    broker.catalog.topic(TOPICS[topic]).unwrap().partitions[0].clone()
}

pub(super) async fn read_all(partition: &Partition) -> Result<Vec<(i64, Write)>, String> {
    let (mut offset, mut writes, mut scratch) = (0, Vec::new(), Vec::new());
    let end = partition.offsets().await.map_err(|it| it.to_string())?;
    while offset < end.high_watermark {
        let request = ReadRequest {
            offset,
            max_bytes: 1 << 20,
            at_least_one: true,
            committed_only: false,
            copy: true,
        };
        let fetched = partition.read(request).await.map_err(|it| it.to_string())?;
        let FetchedRecords::Bytes(mut bytes) = fetched.records else {
            panic!("a copy was asked for");
        };
        if bytes.is_empty() {
            sleep(Duration::from_millis(1)).await;
        }
        while !bytes.is_empty() {
            let size = crate::batch::Header::parse(&bytes).unwrap().size;
            let batch = bytes.split_to(size);
            for record in Batch::parse(&batch).unwrap().records(&mut scratch).unwrap() {
                let record = record.unwrap();
                let value = std::str::from_utf8(record.value.unwrap()).unwrap();
                let (writer, count) = value.trim_matches(['<', '>']).split_once(' ').unwrap();
                writes.push((
                    record.offset,
                    (writer.parse().unwrap(), count.parse().unwrap()),
                ));
            }
        }
        offset = if fetched.only_cover {
            end.high_watermark
        } else {
            fetched.next_offset
        };
    }
    Ok(writes)
}

fn run(seed: u64, broken_rule: Option<Rule>) -> Result<usize, String> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let mut rng = Rng::with_seed(seed);
    let world = Arc::new(World::new(&mut rng, broken_rule));
    runtime.unwrap().block_on(async {
        let story = async {
            world.found().await;
            world.contend(&mut rng).await;
            world.judge(&mut rng).await
        };
        timeout(HANG, story).await.expect("it hangs")
    })
}

/// Seeds mostly wait, so several run at once.
#[test]
fn rivals_on_one_bucket_lose_nothing_that_was_acknowledged() {
    let (seeds, answers) = (Mutex::new(seeds(48)), Mutex::new(0));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Some(seed) = { seeds.lock().next() } {
                    println!("seed {seed}");
                    let checked = run(seed, None).unwrap_or_else(|it| panic!("seed {seed}: {it}"));
                    *answers.lock() += checked;
                }
            });
        }
    });
    println!("{} answers were checked", answers.lock());
    assert!(*answers.lock() > 0);
}

#[test]
fn without_any_one_fencing_rule_they_do() {
    use Rule::{CheckAfterPut, CheckpointBeforeServing, SpareLaterEpochs, SwapBeforeRead};
    std::thread::scope(|scope| {
        for rule in [
            CheckAfterPut,
            SwapBeforeRead,
            CheckpointBeforeServing,
            SpareLaterEpochs,
        ] {
            scope.spawn(move || {
                let loss = (0..1000).find_map(|seed| Some((seed, run(seed, Some(rule)).err()?)));
                println!("{rule:?}: {:?}", loss.expect("nothing was lost"));
            });
        }
    });
}
