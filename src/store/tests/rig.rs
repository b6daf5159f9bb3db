//! A store with one topic. Its scheduler runs only when a test says so, one task at a time.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Runtime;
use uuid::Uuid;

use crate::batch::testing::BatchBuilder;
use crate::batch::{self, Checked, Entry, Header, Marker};
use crate::clock::Clock;
use crate::config::{StorageConfig, TopicConfig};
use crate::fs::sim::{Call, Fault, SimFs};
use crate::log::names::is_set_aside;
use crate::log::{Log, Wait};
use crate::store::compaction::PassReport;
use crate::store::offline::Offline;
use crate::store::reserve::BALLAST_NAME;
use crate::store::*;

pub const WALL_MS: i64 = 1_800_000_000_000;
/// The tombstone retention of [`compacted`].
pub const RETENTION_MS: i64 = 60_000;
pub const DATA_DIR: &str = "/data";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Waits for what another thread brings about.
#[track_caller]
pub fn wait_until(is_so: impl Fn() -> bool) {
    let is_reached = (0..60_000).any(|_| {
        std::thread::sleep(Duration::from_millis(1));
        is_so()
    });
    assert!(is_reached, "it never happened");
}

/// Only deadlines and `compact` start a pass.
pub fn compacted() -> TopicConfig {
    TopicConfig {
        compact: true,
        delete: false,
        delete_retention_ms: RETENTION_MS,
        min_cleanable_dirty_ratio: 1.0,
        ..TopicConfig::default()
    }
}

pub fn batch() -> BatchBuilder {
    BatchBuilder::new().timestamp(WALL_MS)
}

pub fn marker(producer_id: i64, epoch: i16, commit: bool) -> Checked {
    let marker = Marker {
        commit,
        coordinator_epoch: 0,
    };
    Checked::marker(producer_id, epoch, marker, WALL_MS)
}

/// Where groups stand, and how often the store has asked.
#[derive(Default)]
pub struct Groups(pub Mutex<Vec<(String, i64)>>, pub AtomicUsize);

impl GroupPositions for Groups {
    fn committed(&self, _: &PartitionId) -> Vec<(Arc<str>, i64)> {
        self.1.fetch_add(1, Ordering::Relaxed);
        let groups = self.0.lock();
        Vec::from_iter(
            groups
                .iter()
                .map(|(group, offset)| (group[..].into(), *offset)),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    pub offset: i64,
    pub key: String,
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Clean,
    Kill,
    PowerCut,
}

/// What can keep a batch from being stored, for a while.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    /// The disk is down to its reserve, half of which is open to tombstones.
    Reserve,
    Fault(Fault),
}

impl Refusal {
    pub const ALL: [Self; 5] = [
        Self::Reserve,
        Self::Fault(Fault::NoSpace),
        Self::Fault(Fault::Io),
        Self::Fault(Fault::ShortWrite),
        Self::Fault(Fault::NoDescriptors),
    ];
}

/// All that outlasts a process.
#[derive(Clone)]
pub struct Machine {
    pub fs: SimFs,
    pub clock: Clock,
    pub storage: StorageConfig,
    pub topic: TopicConfig,
    pub groups: Arc<Groups>,
}

pub struct Rig {
    pub machine: Machine,
    pub store: Arc<Store>,
    pub partition: Arc<Partition>,
    /// Whether the catalog says that the topic exists, if it has heard of it.
    pub exists: Option<bool>,
    catalog: InternalLog,
}

impl Machine {
    pub fn new(seed: u64, topic: TopicConfig) -> Self {
        Self {
            fs: SimFs::new(seed),
            clock: Clock::manual(WALL_MS),
            storage: StorageConfig {
                data_dir: DATA_DIR.into(),
                journal_bytes: 65_536,
                ..StorageConfig::default()
            },
            topic,
            groups: Arc::default(),
        }
    }

    /// Opens the store, and makes the topic if it never existed.
    pub fn boot(&self) -> Result<Rig, StorageError> {
        let store = Store::open(Arc::new(self.fs.clone()), self.clock.clone(), &self.storage)?;
        *store.env.groups.lock() = Some(self.groups.clone());
        let catalog = store.logs.open_internal(CATALOG_LOG)?;
        let mut exists = None;
        catalog.replay(|_, value| {
            exists = Some(value == Some(b"yes"));
            Ok(())
        })?;
        let id = PartitionId {
            topic: "users".into(),
            topic_id: Uuid::from_u128(if exists == Some(false) { 2 } else { 1 }),
            index: 0,
        };
        let rig = Rig {
            machine: self.clone(),
            partition: store.logs.add_partition(id, Arc::new(self.topic.clone())),
            store,
            exists,
            catalog,
        };
        if exists.is_none() {
            rig.record_topic("yes")?;
        }
        if exists == Some(false) {
            rig.store.logs.claim_deleted(&[Uuid::from_u128(1)].into());
            wait(rig.store.logs.remove_deleted());
        }
        Ok(rig)
    }

    /// The machine after its process has ended. A new process has a new monotonic clock.
    pub fn after(&self, stop: Stop) -> Self {
        Self {
            fs: if let Stop::PowerCut = stop {
                self.fs.power_cut()
            } else {
                self.fs.kill()
            },
            clock: Clock::manual(self.clock.wall_ms()),
            ..self.clone()
        }
    }

    /// The stopped store, checked.
    pub fn offline(&self) -> Offline {
        Offline::read(
            Arc::new(self.fs.clone()),
            self.clock.clone(),
            Path::new(DATA_DIR),
        )
        .unwrap()
    }

    /// Whether any file holds these bytes, one that is unlinked but open included.
    pub fn stores(&self, text: &str) -> bool {
        self.everything_stored().contains(text)
    }

    /// The bytes of every file as text, but for the ballast's random ones and those that are set
    /// aside, which `erase` and `status` report.
    pub fn everything_stored(&self) -> String {
        let files = self.fs.contents();
        let wanted = files.iter().filter(|(path, _)| {
            !path.ends_with(BALLAST_NAME) && !is_set_aside(&path.to_string_lossy())
        });
        wanted
            .map(|(_, bytes)| String::from_utf8_lossy(bytes))
            .collect()
    }

    /// The topic's files that have this extension.
    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        let is_wanted = |path: &PathBuf| {
            let path = path.to_string_lossy();
            path.contains("users-0") && path.ends_with(extension)
        };
        let mut files: Vec<_> = self
            .fs
            .contents()
            .into_iter()
            .map(|(path, _)| path)
            .filter(is_wanted)
            .collect();
        files.sort();
        files
    }

    pub fn flip(&self, path: &Path, position: u64) {
        use crate::fs::Fs;
        let (file, mut byte) = (self.fs.open(path).unwrap(), [0]);
        file.read_at(&mut byte, position).unwrap();
        file.write_at(&[&[byte[0] ^ 1]], position).unwrap();
    }
}

impl Rig {
    pub fn new(topic: TopicConfig) -> Self {
        Machine::new(0, topic).boot().unwrap()
    }

    /// Another topic in the same store.
    pub fn beside(&self, name: &str, topic: TopicConfig) -> Self {
        let id = PartitionId {
            topic: name.into(),
            topic_id: Uuid::new_v4(),
            index: 0,
        };
        self.with(id, topic)
    }

    /// Another partition in the same store.
    pub fn with(&self, id: PartitionId, topic: TopicConfig) -> Self {
        Self {
            partition: self.store.logs.add_partition(id, Arc::new(topic.clone())),
            machine: Machine {
                topic,
                ..self.machine.clone()
            },
            store: self.store.clone(),
            exists: None,
            catalog: self.catalog.clone(),
        }
    }

    /// Lets the scheduler run by itself, until the store is stopped.
    pub fn start(&self) {
        wait(async { self.store.start(self.machine.groups.clone()) });
    }

    /// Moves the clock, and waits for nothing.
    pub fn advance(&self, ms: i64) {
        (self.machine.clock).advance(Duration::from_millis(ms.unsigned_abs()));
        self.store.env.scheduler.wake_all();
    }

    pub fn stop(self, stop: Stop) -> Machine {
        if let Stop::Clean = stop {
            wait(self.store.shutdown());
        }
        self.machine.after(stop)
    }

    pub fn restart(self, stop: Stop) -> Self {
        self.stop(stop).boot().unwrap()
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut TopicConfig)) {
        change(&mut self.machine.topic);
        self.partition
            .set_config(Arc::new(self.machine.topic.clone()));
    }

    fn record_topic(&self, exists: &str) -> Result<(), StorageError> {
        let entry = Entry {
            key: b"users".to_vec(),
            value: Some(exists.into()),
        };
        wait(self.catalog.append(vec![entry]))
    }

    pub fn delete_topic(&self) -> Result<(), StorageError> {
        self.record_topic("no")?;
        wait(
            self.store
                .logs
                .remove_partitions(vec![self.partition.clone()]),
        );
        Ok(())
    }

    /// Runs `append` while the disk refuses. Syncs are spared, since one that fails stops the store.
    pub fn refusing<T>(&self, refusal: Option<Refusal>, append: impl FnOnce() -> T) -> T {
        let fs = &self.machine.fs;
        let lasts = Arc::new(());
        match refusal {
            None => {}
            Some(Refusal::Reserve) => {
                self.store.env.reserve.ran_out();
                let reserve = self.machine.storage.disk_reserve_bytes.unwrap();
                fs.set_capacity(Some(fs.used_bytes() + reserve * 3 / 4));
            }
            Some(Refusal::Fault(fault)) => {
                let lasts = Arc::downgrade(&lasts);
                fs.fail_when(move |call, _| {
                    let is_hit = matches!(call, Call::Write | Call::Create | Call::CreateDir);
                    (is_hit && lasts.strong_count() > 0).then_some(fault)
                });
            }
        }
        let result = append();
        if let Some(Refusal::Reserve) = refusal {
            fs.set_capacity(None);
        }
        result
    }

    /// Appends a batch and waits for its acknowledgement.
    pub fn try_append(&self, batch: Checked) -> Result<i64, AppendError> {
        Ok(wait(self.partition.append(batch))?.base_offset)
    }

    pub fn append(&self, batch: BatchBuilder) -> i64 {
        self.try_append(batch.checked()).unwrap()
    }

    pub fn put(&self, key: &str, value: &str) -> i64 {
        self.append(batch().put(key, value))
    }

    pub fn delete(&self, key: &str) -> i64 {
        self.append(batch().delete(key))
    }

    /// Moves the clock, and does the work that is then due.
    pub fn pass_time(&self, ms: i64) {
        self.advance(ms);
        wait(self.store.run_due());
    }

    pub fn try_compact(&self) -> Result<PassReport, StorageError> {
        wait(async {
            self.partition.offsets().await?;
            tokio::join!(
                self.partition.compact_now(),
                self.store.env.scheduler.drain()
            )
            .0
        })
    }

    pub fn compact(&self) -> PassReport {
        self.try_compact().unwrap()
    }

    pub fn log(&self) -> Result<&Log, StorageError> {
        self.partition.handle.log(Wait::Yes)
    }

    pub fn troubles(&self) -> Vec<String> {
        [wait(self.store.disk_troubles()), self.store.log_troubles()].concat()
    }

    /// The groups that are listed as having missed a delete.
    pub fn missed(&self) -> Vec<String> {
        wait(
            self.partition
                .missed(|it| it.keys().map(ToString::to_string).collect()),
        )
        .unwrap()
    }

    pub fn status(&self) -> PartitionStatus {
        wait(self.partition.status()).unwrap()
    }

    pub fn try_fetch(
        &self,
        offset: i64,
        max_bytes: usize,
    ) -> Result<(Fetched, Vec<u8>), ReadError> {
        let request = ReadRequest {
            offset,
            max_bytes,
            at_least_one: true,
            committed_only: true,
            copy: true,
        };
        let fetched = wait(self.partition.read(request))?;
        let FetchedRecords::Bytes(bytes) = &fetched.records else {
            panic!("a copy was asked for");
        };
        let bytes = bytes.to_vec();
        Ok((fetched, bytes))
    }

    pub fn headers(&self, offset: i64, max_bytes: usize) -> Vec<Header> {
        let (_, bytes) = self.try_fetch(offset, max_bytes).unwrap();
        batch::batches(&bytes)
            .map(|batch| *batch.unwrap().header())
            .collect()
    }

    /// One fetch, as a `read_committed` client takes it: its records, and where to go on.
    pub fn poll(&self, offset: i64, max_bytes: usize) -> Result<(Vec<Seen>, i64), ReadError> {
        let (fetched, bytes) = self.try_fetch(offset, max_bytes)?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (mut seen, mut next, mut scratch) = (Vec::new(), offset, Vec::new());
        let (mut listed, mut aborting) = (fetched.aborted.iter().peekable(), Vec::new());
        for batch in batch::batches(&bytes).map(Result::unwrap) {
            batch.verify_crc().unwrap();
            let header = batch.header();
            next = header.last_offset() + 1;
            while let Some(range) = listed.next_if(|range| range.first_offset < next) {
                aborting.push(range.producer_id);
            }
            if let Some(marker) = batch.marker().unwrap() {
                aborting.retain(|&producer| marker.commit || producer != header.producer_id);
            } else if !(header.is_transactional() && aborting.contains(&header.producer_id)) {
                let records = batch.records(&mut scratch).unwrap().map(Result::unwrap);
                seen.extend(
                    records
                        .filter(|record| record.offset >= offset)
                        .map(|record| Seen {
                            offset: record.offset,
                            key: text(record.key.unwrap_or(b"(none)")),
                            value: record.value.map(text),
                        }),
                );
            }
        }
        Ok((seen, next))
    }

    pub fn try_read_all(&self) -> Result<Vec<Seen>, ReadError> {
        let offsets = wait(self.partition.offsets())?;
        let (mut all, mut offset) = (Vec::new(), offsets.start);
        while offset < offsets.last_stable {
            let (seen, next) = self.poll(offset, 100_000)?;
            assert!(next > offset, "a reader is stuck at {offset}");
            all.extend(seen);
            offset = next;
        }
        Ok(all)
    }

    /// Every record that a new consumer gets, as `key=value`, or `key=-` for a tombstone.
    pub fn records(&self) -> Vec<String> {
        let show = |seen: Seen| format!("{}={}", seen.key, seen.value.as_deref().unwrap_or("-"));
        self.try_read_all().unwrap().into_iter().map(show).collect()
    }

    /// Writes keys `k0`, `k1`, ... with values of 1,000 bytes, fifty to a batch.
    pub fn fill(&self, keys: std::ops::Range<usize>) {
        for first in keys.clone().step_by(50) {
            let put = |batch: BatchBuilder, key| {
                batch.put(format!("k{key}"), format!("{:<1000}", format!("<v{key}>")))
            };
            self.append((first..keys.end.min(first + 50)).fold(batch(), put));
        }
    }
}
