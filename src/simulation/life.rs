//! A simulated machine, and one life of the broker's process on it.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::broker::Broker;
use crate::broker::repair::Examination;
use crate::bucket::faulty::{Bucket, State};
use crate::clock::Clock;
use crate::config::Config;
use crate::embed::Running;
use crate::fs::sim::SimFs;

pub const DATA_DIR: &str = "/data";
pub const WALL_MS: i64 = 1_800_000_000_000;
/// Far more than a life takes, so that a hang fails and does not wait for ever.
pub const HANG: Duration = Duration::from_secs(120);

/// All that outlasts a process.
pub struct Machine {
    pub fs: SimFs,
    pub clock: Clock,
    config: Config,
    /// It is used if the settings name one.
    bucket: Bucket,
}

pub struct Life {
    pub fs: SimFs,
    pub broker: Arc<Broker>,
    pub address: SocketAddr,
    pub bucket: Bucket,
}

impl Machine {
    pub fn new(seed: u64, settings: &[(&str, &str)]) -> Self {
        let fixed = [
            ("log.dirs", DATA_DIR),
            ("listeners", "PLAINTEXT://127.0.0.1:0"),
            ("http.listen", "off"),
            ("log.journal.bytes", "65536"),
        ];
        Self {
            fs: SimFs::new(seed),
            clock: Clock::manual(WALL_MS),
            config: Config::with(&[&fixed, settings].concat()),
            bucket: Bucket::default(),
        }
    }

    /// Starts the broker, runs `work`, and turns the machine off. It gives `None` if the power
    /// failed first.
    ///
    /// The runtime has one worker, this thread, and the test fails if that ever waits for the disk.
    pub fn live<T>(&self, work: impl AsyncFnOnce(&Life) -> Option<T>) -> Option<T> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        runtime.unwrap().block_on(async {
            let (config, fs) = (self.config.clone(), self.fs.clone());
            let powered = fs.clone();
            let link = (self.bucket).link(fs.used_bytes(), move || powered.is_powered());
            link.set(State::Faulty);
            let client = config.bucket.url.is_some().then(|| link.client());
            let running =
                match Running::start_on(client, config, Arc::new(fs.clone()), self.clock.clone())
                    .await
                {
                    Ok(running) => running,
                    Err(error) if fs.is_powered() => panic!("the broker does not start: {error}"),
                    Err(_) => return None,
                };
            let (worker, has_blocked) = (thread::current().id(), Arc::new(AtomicBool::new(false)));
            let blocked = has_blocked.clone();
            fs.before_each(move |call, path| {
                if thread::current().id() == worker && !blocked.swap(true, Ordering::Relaxed) {
                    println!("a worker waits for {call:?} of {path:?}");
                }
            });
            let (broker, address) = (running.broker().clone(), running.listeners()[0].bound);
            let life = Life {
                fs,
                broker,
                address,
                bucket: self.bucket.clone(),
            };
            let done = tokio::time::timeout(HANG, work(&life))
                .await
                .expect("it hangs");
            let failure = life
                .broker
                .store
                .failure()
                .filter(|it| life.fs.is_powered() || it.contains("panicked"));
            assert_eq!(failure, None);
            assert!(
                !has_blocked.load(Ordering::Relaxed),
                "a worker waited for the disk"
            );
            life.fs.kill();
            let _fails_with_no_power = running.shutdown().await;
            done
        })
    }

    /// The machine after a kill or a power cut. A new process has a new monotonic clock.
    pub fn next(&self, is_power_cut: bool) -> Self {
        Self {
            fs: if is_power_cut {
                self.fs.power_cut()
            } else {
                self.fs.kill()
            },
            clock: Clock::manual(self.clock.wall_ms()),
            config: self.config.clone(),
            bucket: self.bucket.clone(),
        }
    }

    /// The same machine, with another data directory.
    pub fn serving(mut self, dir: &str) -> Self {
        self.config.storage.data_dir = dir.into();
        self
    }

    #[track_caller]
    pub fn verify(&self, dir: &str) {
        let examined = Examination::of(
            Arc::new(self.fs.clone()),
            self.clock.clone(),
            Path::new(dir),
        );
        assert_eq!(examined.unwrap().found().problems, []);
    }
}

impl Life {
    /// Moves the clock, and waits for all that is then due.
    pub async fn pass_time(&self, ms: u64) {
        self.broker.clock.advance(Duration::from_millis(ms));
        self.broker.store.run_due().await;
    }
}
