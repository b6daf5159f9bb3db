//! One broker's run of a group of workloads: sizes, repeats, warm-up and the broker they share.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::baton::Baton;
use crate::broker::{Broker, Kind, Recipe};
use crate::figures::{Figures, Row, Side};
use crate::options::Options;
use crate::workloads::{Group, Workload};
use crate::{machine, stream};

/// The JVM compiles a method fully after some ten thousand calls, which only small requests reach.
const KAFKA_GENERAL_WARM_UP: Duration = Duration::from_secs(12);
/// On top of that, each workload runs unrecorded on Kafka for at least this long.
const KAFKA_WORKLOAD_WARM_UP: Duration = Duration::from_secs(3);

pub struct Session<'a> {
    pub kind: Kind,
    pub directory: &'a Path,
    options: &'a Options,
    /// Where samples go. A workload on a bucket fills both sides, to load its data only once.
    pub side: Side,
    figures: Figures,
    /// Held back until the workload has passed all its checks.
    samples: Vec<(Row, Side, f64)>,
    is_warming_up: bool,
    shared: Option<Rc<Broker>>,
    /// A failure ends the shared broker.
    pub has_failed: bool,
    /// How much of this workload's time went to the other broker's turns.
    waited: Duration,
    /// Last, so that the broker is gone before the other session goes on.
    baton: Option<Baton>,
}

impl<'a> Session<'a> {
    /// With a baton, this waits for the first turn.
    pub fn new(
        options: &'a Options,
        directory: &'a Path,
        kind: Kind,
        side: Side,
        baton: Option<Baton>,
    ) -> Self {
        if let Some(baton) = &baton {
            baton.take();
        }
        Session {
            kind,
            directory,
            options,
            side,
            figures: Figures::new(options.smoke),
            samples: Vec::new(),
            is_warming_up: false,
            shared: None,
            has_failed: false,
            waited: Duration::ZERO,
            baton,
        }
    }

    pub fn into_figures(self) -> Figures {
        self.figures
    }

    pub fn run(&mut self, workload: &Workload) {
        let label = match (workload.group, self.side) {
            (Group::Scale, Side::Baseline) => format!("{} at a tenth", workload.name),
            _ => format!("{} on {}", workload.name, self.kind),
        };
        self.waited = Duration::ZERO;
        self.is_warming_up = false;
        let start = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| (workload.run)(self)));
        if outcome.is_ok() {
            eprintln!("{label}: {} s", (start.elapsed() - self.waited).as_secs());
            for (row, side, value) in self.samples.drain(..) {
                self.figures.add(&row, side, value);
            }
        } else {
            eprintln!("{label}: failed");
            self.samples.clear();
            self.has_failed = true;
            if let Some(broker) = self.shared.take() {
                eprintln!("{}", broker.last_output());
            }
        }
        self.figures.set_outcome(label, outcome.is_ok());
        if let Some(baton) = &mut self.baton {
            baton.finish_workload();
        }
        self.give_way();
    }

    /// Gives the other broker its turn. Ours is frozen meanwhile, so that work which it has put
    /// off, such as a checkpoint, cannot fall into the other's round.
    fn give_way(&mut self) {
        let Some(baton) = &self.baton else { return };
        let frozen = self.shared.as_deref().map(Broker::freeze);
        machine::settle_disk(self.directory);
        let start = Instant::now();
        baton.pass();
        self.waited += start.elapsed();
        drop(frozen);
    }

    /// Lets the timers that came due in the frozen broker run, before a round is timed.
    fn settle(&self) {
        if let Some(broker) = &self.shared {
            broker.usage().settle();
        }
        machine::settle_disk(self.directory);
    }

    pub fn record(&mut self, row: &Row, value: f64) {
        if !self.is_warming_up {
            self.samples.push((*row, self.side, value));
        }
    }

    /// The full size, or the one for a smoke run.
    pub fn size<T>(&self, full: T, smoke: T) -> T {
        if self.options.smoke { smoke } else { full }
    }

    /// [`Session::size`] for a scale workload, which runs at a tenth as well.
    pub fn scaled(&self, full: u64, smoke: u64) -> u64 {
        let size = self.size(full, smoke);
        match self.side {
            Side::Baseline => size / 10,
            Side::Subject => size,
        }
    }

    /// Runs `round` without recording it, for as long as this broker needs.
    pub fn warm_up(&mut self, mut round: impl FnMut(&mut Self)) {
        if self.options.smoke {
            return;
        }
        let start = Instant::now();
        self.is_warming_up = true;
        round(self);
        while self.kind == Kind::Kafka && start.elapsed() < KAFKA_WORKLOAD_WARM_UP {
            round(self);
        }
        self.is_warming_up = false;
    }

    /// Runs recorded rounds. Beside Kafka, each comes after one of the other broker's.
    pub fn repeat(&mut self, count: u32, mut round: impl FnMut(&mut Self)) {
        for _ in 0..self.options.repeats.unwrap_or(self.size(count, 1)) {
            self.give_way();
            self.settle();
            round(self);
        }
    }

    /// [`Session::warm_up`], then [`Session::repeat`].
    pub fn rounds(&mut self, count: u32, mut round: impl FnMut(&mut Self)) {
        self.warm_up(&mut round);
        self.repeat(count, round);
    }

    /// Measures a limit of the hardware within one of lastword's rounds, with the broker frozen.
    pub fn measure_limit(&mut self, measure: impl FnOnce(&mut Self)) {
        if self.kind == Kind::Lastword && !self.is_warming_up {
            let broker = self.shared.clone();
            let _frozen = broker.as_deref().map(Broker::freeze);
            machine::settle_disk(self.directory);
            measure(self);
        }
    }

    /// [`machine::touch_memory`] for a row that is held against a limit. A host that takes free
    /// pages back does so every 2 s for as long as there are any. So the memory is held until that
    /// has stopped, which leaves the next 2 s undisturbed.
    pub fn prime_memory(&self, bytes: u64) {
        let _held = machine::touch_memory(bytes);
        if !self.is_warming_up {
            sleep(Duration::from_millis(self.size(2100, 0)));
        }
    }

    /// A new broker on an empty directory, with the machine to itself.
    pub fn fresh_broker(&mut self, recipe: Recipe) -> Broker {
        self.shared = None;
        Broker::start(self.kind, &self.options.binary, self.directory, recipe)
    }

    /// The binary that is measured.
    pub fn lastword(&self) -> Command {
        Command::new(&self.options.binary)
    }

    /// A new broker with no settings, of the build that `--baseline` names or else of this one.
    pub fn baseline_broker(&self) -> Broker {
        let options = self.options;
        let binary = options.baseline.as_ref().unwrap_or(&options.binary);
        Broker::start(self.kind, binary, self.directory, Recipe::default())
    }

    /// A broker that consecutive workloads with the same recipe share, so that a JVM stays warm.
    pub fn broker_with(&mut self, recipe: Recipe) -> Rc<Broker> {
        if let Some(broker) = self.shared.clone().filter(|broker| broker.recipe == recipe) {
            return broker;
        }
        let broker = Rc::new(self.fresh_broker(recipe));
        self.shared.insert(broker).clone()
    }

    /// The shared broker with default settings, warmed up.
    pub fn broker(&mut self) -> Rc<Broker> {
        let earlier = self.shared.as_ref().map(|broker| broker.usage().pid());
        let broker = self.broker_with(Recipe::default());
        if earlier != Some(broker.usage().pid()) && self.kind == Kind::Kafka {
            stream::exercise(&broker, self.size(KAFKA_GENERAL_WARM_UP, Duration::ZERO));
        }
        broker
    }
}
