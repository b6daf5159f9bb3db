//! Groups as tools and operators see them.

use std::sync::Arc;

use uuid::Uuid;

use super::error::GroupError;
use super::record::{Assignor, Client, Committed, Subscription};

/// One line of a list of groups.
#[derive(Clone, Debug)]
pub struct GroupListing {
    pub name: Arc<str>,
    /// `classic` or `consumer`.
    pub kind: &'static str,
    pub protocol_type: String,
    pub state: &'static str,
}

#[derive(Clone, Debug)]
pub struct TopicOffsets {
    pub topic: Arc<str>,
    pub partitions: Vec<(i32, FetchedOffset)>,
}

pub type FetchedOffset = Result<Option<Committed>, GroupError>;

#[derive(Clone, Debug)]
pub struct ClassicDescription {
    pub state: &'static str,
    pub protocol_type: String,
    /// Empty unless the group is stable, as are the members' metadata and assignments.
    pub protocol: String,
    pub members: Vec<ClassicMemberDescription>,
}

#[derive(Clone, Debug)]
pub struct ClassicMemberDescription {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client: Client,
    pub metadata: Arc<[u8]>,
    pub assignment: Arc<[u8]>,
}

#[derive(Clone, Debug)]
pub struct ConsumerDescription {
    pub state: &'static str,
    pub epoch: i32,
    pub assignment_epoch: i32,
    pub assignor: Assignor,
    pub members: Vec<ConsumerMemberDescription>,
}

#[derive(Clone, Debug)]
pub struct ConsumerMemberDescription {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub rack_id: Option<String>,
    pub client: Client,
    pub epoch: i32,
    pub is_classic: bool,
    pub subscription: Subscription,
    pub assigned: Vec<AssignedTopic>,
    pub target: Vec<AssignedTopic>,
}

#[derive(Clone, Debug)]
pub struct AssignedTopic {
    pub id: Uuid,
    pub name: Arc<str>,
    pub partitions: Vec<i32>,
}
