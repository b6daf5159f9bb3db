//! What clients ask of a group and what they are told, free of the wire format.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::record::{Client, Protocol, TopicPartition};

/// The member that a request claims to come from.
#[derive(Clone, Debug)]
pub struct MemberIdentity {
    pub member_id: String,
    pub instance_id: Option<String>,
    /// The generation of a classic group, or the member epoch. Negative for an outsider.
    pub generation: i32,
}

/// Which topics a member's user may know of, as the ACLs have it at each moment.
#[derive(Clone)]
pub struct Sight {
    /// Sights with one stamp see the same.
    pub stamp: u64,
    /// A later request has a higher one if the ACLs have changed.
    pub acls_version: u64,
    pub sees: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl fmt::Debug for Sight {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Sight({})", self.stamp)
    }
}

#[derive(Clone, Debug)]
pub struct Join {
    /// Empty for a member that has no id yet.
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client: Client,
    /// `None` if there are no ACLs.
    pub sight: Option<Sight>,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    pub protocol_type: String,
    pub protocols: Vec<Protocol>,
    /// The client can take an id first and join with it second.
    pub takes_id_first: bool,
    /// The client can lead without assigning.
    pub can_skip_assignment: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Joined {
    pub member_id: String,
    pub generation: i32,
    pub protocol_type: String,
    pub protocol: String,
    pub leader: String,
    pub skip_assignment: bool,
    /// Empty for all but the leader.
    pub members: Vec<JoinedMember>,
}

#[derive(Clone, Debug)]
pub struct JoinedMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub metadata: Arc<[u8]>,
}

#[derive(Clone, Debug)]
pub struct SyncRequest {
    pub member: MemberIdentity,
    pub protocol_type: Option<String>,
    pub protocol: Option<String>,
    /// By member id. Only the leader's count.
    pub assignments: Vec<(String, Arc<[u8]>)>,
}

impl SyncRequest {
    pub(super) fn contradicts(&self, protocol_type: &str, protocol: &str) -> bool {
        let differs = |claim: &Option<String>, fact| claim.as_deref().is_some_and(|it| it != fact);
        differs(&self.protocol_type, protocol_type) || differs(&self.protocol, protocol)
    }
}

#[derive(Clone, Debug)]
pub struct Synced {
    pub protocol_type: String,
    pub protocol: String,
    pub assignment: Arc<[u8]>,
}

/// A member to remove. An operator gives only the instance id.
#[derive(Clone, Debug)]
pub struct Leaver {
    pub member_id: String,
    pub instance_id: Option<String>,
}

/// The one request of the consumer protocol. `None` means "as before".
#[derive(Clone, Debug, Default)]
pub struct ConsumerHeartbeat {
    pub member_id: String,
    /// 0 to join, -1 to leave, -2 for a static member that means to come back.
    pub epoch: i32,
    pub instance_id: Option<String>,
    pub rack_id: Option<String>,
    pub client: Client,
    /// `None` if there are no ACLs.
    pub sight: Option<Sight>,
    pub rebalance_timeout_ms: Option<i32>,
    pub topic_names: Option<BTreeSet<String>>,
    pub topic_regex: Option<String>,
    pub assignor: Option<String>,
    pub owned: Option<BTreeSet<TopicPartition>>,
    /// Early clients leave it to the broker to name them.
    pub may_lack_id: bool,
}

#[derive(Clone, Debug)]
pub struct HeartbeatAnswer {
    pub member_id: String,
    pub epoch: i32,
    pub interval_ms: i32,
    /// In order. `None` when the member knows it already.
    pub assignment: Option<Vec<TopicPartition>>,
}

#[derive(Clone, Debug)]
pub struct CommitRequest {
    pub group_id: String,
    pub identity: MemberIdentity,
    pub offsets: Vec<NewOffset>,
    /// The producer id whose open transaction the offsets belong to.
    pub transaction: Option<i64>,
}

impl CommitRequest {
    /// From one who is no member, as an operator is.
    pub fn from_outside(group: &str, offsets: Vec<NewOffset>) -> Self {
        Self {
            group_id: group.to_owned(),
            identity: MemberIdentity {
                member_id: String::new(),
                instance_id: None,
                generation: -1,
            },
            offsets,
            transaction: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct NewOffset {
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: String,
}

/// What only some versions of OffsetCommit say.
#[derive(Clone, Copy, Debug, Default)]
pub struct CommitOptions {
    pub retention_ms: Option<i64>,
    /// The client knows the consumer protocol and its errors.
    pub knows_epochs: bool,
}

#[derive(Clone, Debug)]
pub struct FetchRequest {
    pub group_id: String,
    pub member_id: Option<String>,
    pub member_epoch: i32,
    /// `None` for every partition that has an offset.
    pub topics: Option<Vec<(String, Vec<i32>)>>,
    /// Refuse an offset that an open transaction may yet change.
    pub require_stable: bool,
}
