//! Consumer groups: who is in them, what each member owns, and how far they have read.
//!
//! - `classic` and `consumer` are the two rebalance protocols, as state machines that take the
//!   time as an argument and do no I/O.
//! - `coordinator` is the table of all groups, with their offsets, timers and limits. It is as
//!   pure as they are.
//! - `driver` puts the coordinator behind a mutex, writes its `record`s to an internal log, and
//!   holds each answer back until what it reveals is on disk.
//! - `kafka_format` is how monitors see those records, in `__consumer_offsets`.

mod classic;
mod consumer;
mod consumer_protocol;
mod coordinator;
mod driver;
mod error;
mod kafka_format;
mod offsets;
mod record;
pub mod repair;
mod request;
#[cfg(test)]
mod simulation;
mod step;
#[cfg(test)]
mod testing;
mod view;

pub use consumer_protocol::{assigned_partitions, named_topics};
pub use driver::{Groups, MetadataFilter, OffsetsTopic};
pub use error::GroupError;
pub use record::{Client, Protocol, TopicPartition};
pub use request::{
    CommitOptions, CommitRequest, ConsumerHeartbeat, FetchRequest, Join, Joined, Leaver,
    MemberIdentity, NewOffset, Sight, SyncRequest,
};
pub use view::{
    AssignedTopic, ClassicDescription, ConsumerDescription, FetchedOffset, GroupListing,
    TopicOffsets,
};

const LOG_NAME: &str = "groups";
