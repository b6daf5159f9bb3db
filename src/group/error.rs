//! Why a group refuses a request.

/// A reason that the protocol has a code for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GroupError {
    #[error("the group id is empty or too long")]
    InvalidGroupId,
    #[error("the request contradicts itself or lacks a field")]
    InvalidRequest,
    #[error("the subscription is not a regular expression")]
    InvalidRegex,
    #[error("the session timeout is outside the broker's bounds")]
    InvalidSessionTimeout,
    #[error("the member shares no protocol with the group")]
    InconsistentProtocol,
    #[error("the broker has no such assignor")]
    UnsupportedAssignor,
    #[error("members of this group must commit with OffsetCommit version 9 or later")]
    UnsupportedVersion,
    /// The first half of a join. It carries the id to come back with.
    #[error("the member must join again with the id it was given")]
    MemberIdRequired(String),
    #[error("the group has no such member")]
    UnknownMember,
    #[error("the generation is not the group's")]
    IllegalGeneration,
    #[error("the member has moved on to a later epoch")]
    StaleMemberEpoch,
    #[error("the member must give up its partitions and join again")]
    FencedMemberEpoch,
    #[error("another member has taken over the instance id")]
    FencedInstance,
    #[error("the member that has the instance id has not left")]
    UnreleasedInstance,
    #[error("the group is rebalancing")]
    RebalanceInProgress,
    /// It names the setting.
    #[error("the limit {0} has been reached")]
    LimitReached(&'static str),
    #[error("there is no such group")]
    GroupNotFound,
    #[error("the group has members")]
    NonEmptyGroup,
    #[error("the group is subscribed to the topic")]
    SubscribedToTopic,
    #[error("there is no such topic or partition")]
    UnknownPartition,
    #[error("the offset's metadata is longer than offset.metadata.max.bytes")]
    MetadataTooLarge,
    #[error("the commit is too large")]
    CommitTooLarge,
    #[error("an open transaction is committing this offset")]
    UnstableOffset,
    /// Passing: the disk is full, or the broker is stopping.
    #[error("the change could not be stored")]
    Unavailable,
    /// Passing: the disk is stalled. The change may yet be stored.
    #[error("the disk did not finish in time")]
    TimedOut,
}

impl GroupError {
    pub(super) fn because(self, message: impl Into<String>) -> Refusal {
        Refusal {
            error: self,
            message: message.into(),
        }
    }
}

/// An error with a sentence for the client, for the answers that have room for one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub error: GroupError,
    pub message: String,
}

impl Refusal {
    pub(super) fn group_not_found(group: &str) -> Self {
        GroupError::GroupNotFound.because(format!("Group {group} not found."))
    }

    pub(super) fn wrong_kind(group: &str, kind: &str) -> Self {
        GroupError::GroupNotFound.because(format!("Group {group} is not a {kind} group."))
    }
}

impl From<GroupError> for Refusal {
    fn from(error: GroupError) -> Self {
        let message = error.to_string();
        Self { error, message }
    }
}

impl From<Refusal> for GroupError {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}
