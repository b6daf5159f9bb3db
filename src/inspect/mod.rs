//! What an operator can ask of a running broker, answered as plain data that `http` and `cli`
//! present.
//!
//! A key is a key within its partition, and clients disagree on which partition that is. So every
//! question about a key is put to every partition.

mod backup;
mod clients;
mod clock;
mod compact;
mod erase;
mod explain;
mod follow;
mod forget;
mod get;
mod groups;
mod keys;
pub mod outline;
mod overview;
pub mod pages;
pub mod record;
mod removal;
pub mod report;
mod rights;
mod status;
mod strays;
mod tail;
pub mod text;
mod topics;
mod write;

use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinError;

pub use self::forget::verify;
use self::report::Identity;
pub use self::status::Measurements;
use self::text::{quoted, time};
pub use self::write::decode_as;
use crate::auth::acl::{Operation, ResourceType};
use crate::auth::{ANONYMOUS, Caller};
use crate::broker::Broker;
use crate::store::{Holder, Obstacle, Partition, StorageError};

/// Answers one caller for one broker. It keeps no state of the broker's own.
#[derive(Clone)]
pub struct Inspector {
    broker: Arc<Broker>,
    caller: Caller,
    forced_passes: Arc<Mutex<Vec<Weak<compact::ForcedPass>>>>,
    jobs: Arc<forget::Jobs>,
    listings: Arc<keys::Listings>,
    /// Readers of `tail` that wait for records.
    waiting: Arc<Semaphore>,
}

/// Why a question has no answer. The text never holds a key or a value.
#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Failed(String),
}

impl From<StorageError> for InspectError {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Removed => Self::NotFound(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<JoinError> for InspectError {
    fn from(error: JoinError) -> Self {
        Self::Failed(format!("the work ended early: {error}"))
    }
}

impl Inspector {
    /// For a caller on this machine who may do everything.
    pub fn new(broker: Arc<Broker>) -> Self {
        Self {
            caller: broker
                .access
                .operator(ANONYMOUS, Ipv4Addr::LOCALHOST.into()),
            broker,
            forced_passes: Arc::default(),
            jobs: Arc::default(),
            listings: Arc::default(),
            waiting: Arc::new(Semaphore::new(follow::WAITING_MAX)),
        }
    }

    /// One that knows of the same jobs, and has the rights of `caller`.
    pub fn acting_for(&self, caller: Caller) -> Self {
        Self {
            caller,
            ..self.clone()
        }
    }

    fn now_ms(&self) -> i64 {
        self.broker.clock.wall_ms()
    }

    fn identity(&self) -> Identity {
        let store = &self.broker.store;
        Identity {
            cluster_id: store.cluster_id().to_owned(),
            data_dir: store.data_dir().display().to_string(),
        }
    }

    /// The groups that have yet to read the record at `offset`, and where each stands.
    fn groups_before(&self, partition: &Partition, offset: i64) -> Vec<(Arc<str>, i64)> {
        let mut groups =
            crate::store::GroupPositions::committed(&*self.broker.groups, partition.id());
        groups.retain(|&(_, committed)| committed <= offset);
        groups.sort();
        groups
            .iter_mut()
            .for_each(|it| it.0 = self.group_name(&it.0));
        groups
    }

    fn transaction_name(&self, producer_id: i64) -> String {
        let id = self.broker.transactions.transactional_id(producer_id);
        match id
            .filter(|id| (self.caller).may(Operation::Describe, ResourceType::TransactionalId, id))
        {
            Some(id) => format!("transaction {} (producer {producer_id})", quoted(id)),
            None => format!("the transaction of producer {producer_id}"),
        }
    }

    /// An obstacle as a clause that can follow "because".
    fn describe(&self, obstacle: &Obstacle) -> String {
        match obstacle {
            Obstacle::NotCompacted => {
                "the topic is not compacted: its cleanup.policy lacks compact".into()
            }
            Obstacle::CleanerOff => {
                "the cleaner is off (log.cleaner.enable, log.cleaner.threads)".into()
            }
            Obstacle::Paused => "the topic has cleanup.paused=true".into(),
            Obstacle::MinLag { until_ms } => {
                format!(
                    "min.compaction.lag.ms protects recent records until {}",
                    time(*until_ms)
                )
            }
            Obstacle::OpenTransaction {
                producer_id,
                first_offset,
            } => {
                format!(
                    "{} has been open since offset {first_offset}",
                    self.transaction_name(*producer_id)
                )
            }
            Obstacle::Unconfirmed => "the bucket has yet to confirm the last writes".into(),
            Obstacle::DiskFull => "the disk is full".into(),
            Obstacle::NoRoom { bytes } => {
                format!(
                    "the disk has no room to rewrite a segment of {}",
                    text::size(*bytes)
                )
            }
            Obstacle::Failed(error) => {
                format!("the last pass failed and will be tried again: {error}")
            }
            Obstacle::RetiredFiles(files, holder) => {
                let files = text::count(*files as u64, "replaced file");
                match holder {
                    Holder::Backup => format!("a running backup has yet to copy {files}"),
                    Holder::Reader => format!("a stalled reader still holds {files}"),
                    Holder::Unlinking => format!("the disk has yet to remove {files}"),
                    Holder::Bucket => "the bucket has yet to delete its copy".into(),
                    Holder::Failure(error) => format!("{files} could not be removed: {error}"),
                }
            }
        }
    }
}

/// A reason, with the partition that it is about.
fn in_partition(partition: &Partition, reason: impl std::fmt::Display) -> String {
    format!("partition {}: {reason}", partition.id().index)
}
