//! A broker without a network, and one topic of three partitions.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use crate::batch::batches;
use crate::batch::testing::BatchBuilder;
use crate::catalog::{Catalog, NewTopic};
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::sim::{Call, Fault, SimFs};
use crate::group::{CommitRequest, Groups, MemberIdentity, NewOffset};
use crate::store::{FetchedRecords, Partition, ReadRequest, Store};
use crate::txn::transaction::Start;
use crate::txn::{Phase, Producer, TransactionError, Transactions};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub const ID: &str = "app";
pub const TOPIC: &str = "orders";
pub const TIMEOUT_MS: i32 = 60_000;

pub struct Rig {
    pub fs: SimFs,
    pub clock: Clock,
    pub store: Arc<Store>,
    pub catalog: Arc<Catalog>,
    pub groups: Arc<Groups>,
    pub transactions: Arc<Transactions>,
    pub partitions: Vec<Arc<Partition>>,
}

impl Rig {
    pub async fn new(settings: &[(&str, &str)]) -> Self {
        Self::open(SimFs::new(0), 1 << 40, settings).await.unwrap()
    }

    /// Starts on whatever `fs` holds. The store's background work stays off, so that all I/O is ours.
    pub async fn open(fs: SimFs, wall_ms: i64, settings: &[(&str, &str)]) -> Outcome<Self> {
        let (config, clock) = (Arc::new(Config::with(settings)), Clock::manual(wall_ms));
        let store = Store::open(Arc::new(fs.clone()), clock.clone(), &config.storage)?;
        let catalog = Catalog::open(store.clone(), config.clone())?;
        let groups = Groups::open(store.clone(), catalog.clone(), &config)?;
        let transactions =
            Transactions::open(store.clone(), catalog.clone(), groups.clone(), &config)?;
        transactions.resume().await;
        let topic = match catalog.topic(TOPIC) {
            Some(topic) => topic,
            None => {
                catalog
                    .create_topic(NewTopic {
                        partitions: Some(3),
                        ..NewTopic::named(TOPIC)
                    })
                    .await?
            }
        };
        let partitions = topic.partitions.clone();
        Ok(Self {
            fs,
            clock,
            store,
            catalog,
            groups,
            transactions,
            partitions,
        })
    }

    /// Cuts the power, and starts again after the wall clock has moved by `off_ms`.
    pub async fn restart(self, off_ms: i64) -> Self {
        Self::open(self.fs.power_cut(), self.clock.wall_ms() + off_ms, &[])
            .await
            .unwrap()
    }

    pub async fn pass(&self, ms: u64) {
        self.clock.advance(Duration::from_millis(ms));
        self.transactions.step().await;
    }

    pub async fn start(&self) -> Outcome<Producer> {
        Ok(self
            .transactions
            .start_producer(ID, TIMEOUT_MS, None)
            .await?)
    }

    /// A producer that has this many epochs left after its own.
    pub async fn start_late(&self, epochs_left: i16) -> Producer {
        let producer = Producer {
            epoch: i16::MAX - 1 - epochs_left,
            ..self.start().await.unwrap()
        };
        let start = Start {
            claimed: None,
            timeout_ms: TIMEOUT_MS,
        };
        let lock = self.transactions.locks.take(ID).await;
        let started = start.with(producer, self.clock.wall_ms());
        self.transactions.save(&lock, started).await.unwrap();
        producer
    }

    /// Ends a transaction as version 2 of the protocol does.
    pub async fn end(
        &self,
        producer: Producer,
        commit: bool,
    ) -> Result<Producer, TransactionError> {
        self.transactions.end_and_renew(ID, producer, commit).await
    }

    /// Fails the writes to each log whose directory's name holds `name`.
    pub fn fail_writes(&self, name: &'static str) {
        let data_dir = self.store.data_dir().to_owned();
        self.fs.fail_when(move |call, path| {
            let matches = path
                .strip_prefix(&data_dir)
                .is_ok_and(|path| path.to_string_lossy().contains(name));
            (call == Call::Write && matches).then_some(Fault::ShortWrite)
        });
    }

    pub fn phase(&self) -> Option<Phase> {
        self.transactions
            .describe(ID)
            .map(|transaction| transaction.phase)
    }

    /// Opens a transaction that writes `number` to every partition and as a group's offset.
    pub async fn write_everywhere(&self, producer: Producer, sequence: i32, number: u8) -> Outcome {
        for added in [&self.partitions[..1], &self.partitions[1..]] {
            self.transactions
                .add_partitions(ID, producer, added)
                .await?;
            for partition in added {
                write(partition, producer, sequence, number).await?;
            }
        }
        self.transactions.add_offsets(ID, producer).await?;
        let commit = || {
            self.groups
                .queue_commit(commit_request(producer, number.into()), Default::default())
        };
        let written = self.transactions.with_offsets(ID, producer, commit).await?;
        Ok(written.await.remove(0)?)
    }

    /// The group's committed offset.
    pub fn offset(&self) -> Option<i64> {
        let (group, _) = self.groups.sizes(None).pop()?;
        Some(self.groups.offsets_of(&group, None).first()?.1)
    }

    /// The numbers that a `read_committed` consumer sees in each partition.
    pub async fn committed(&self) -> Vec<Vec<u8>> {
        let mut all = Vec::new();
        for partition in &self.partitions {
            all.push(read_committed(partition).await);
        }
        all
    }

    /// Whether no partition has an open transaction.
    pub async fn is_stable(&self) -> bool {
        for partition in &self.partitions {
            let offsets = partition.offsets().await.unwrap();
            if offsets.last_stable != offsets.high_watermark {
                return false;
            }
        }
        true
    }
}

pub async fn write(
    partition: &Arc<Partition>,
    producer: Producer,
    sequence: i32,
    number: u8,
) -> Outcome {
    let batch = BatchBuilder::new()
        .producer(producer.id, producer.epoch, sequence)
        .transactional();
    partition
        .append(batch.put("key", [number]).checked())
        .await?;
    Ok(())
}

fn commit_request(producer: Producer, offset: i64) -> CommitRequest {
    CommitRequest {
        group_id: "readers".to_owned(),
        identity: MemberIdentity {
            member_id: String::new(),
            instance_id: None,
            generation: -1,
        },
        offsets: vec![NewOffset {
            topic: TOPIC.into(),
            partition: 0,
            offset,
            leader_epoch: -1,
            metadata: String::new(),
        }],
        transaction: Some(producer.id),
    }
}

async fn read_committed(partition: &Arc<Partition>) -> Vec<u8> {
    let (mut numbers, mut offset) = (Vec::new(), 0);
    while offset < partition.offsets().await.unwrap().last_stable {
        let request = ReadRequest {
            offset,
            max_bytes: 1 << 20,
            at_least_one: true,
            committed_only: true,
            copy: true,
        };
        let fetched = partition.read(request).await.unwrap();
        let FetchedRecords::Bytes(bytes) = &fetched.records else {
            panic!("a copy was asked for")
        };
        for batch in batches(bytes).map(Result::unwrap) {
            let header = batch.header();
            offset = header.last_offset() + 1;
            let is_aborted = fetched.aborted.iter().any(|range| {
                range.producer_id == header.producer_id
                    && (range.first_offset..range.last_offset).contains(&header.base_offset)
            });
            if !header.is_control() && !is_aborted {
                let scratch = &mut Vec::new();
                numbers.extend(
                    batch
                        .records(scratch)
                        .unwrap()
                        .map(|record| record.unwrap().value.unwrap()[0]),
                );
            }
        }
    }
    numbers
}
