//! The rules for one transactional id. Each takes the time and gives the next state, and does no I/O.
//!
//! ```text
//!            add          end, timeout or a new producer        markers written
//! Empty ──────────► Ongoing ────────────────────► Decided ──────────────────► Complete
//!   ▲                  ▲                add                                     │
//!   └── new producer ──┴────────────────────────────────────────────────────────┘
//! ```
//!
//! In version 2 of the protocol each end also raises the epoch. A request then belongs to one
//! transaction, and cannot act on the next however late it comes.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::TransactionError;
use crate::batch::Header;

/// The last epoch that a producer is given. One more is kept back, to fence that producer with.
const EPOCH_MAX: i16 = i16::MAX - 1;

/// How soon work that storage refused is tried again.
pub const RETRY_MS: i64 = 1000;

/// A topic's id and an index. By id, so that a topic made again under its name gets no stray marker.
pub type PartitionKey = (Uuid, i32);

/// One incarnation of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
}

impl Producer {
    pub fn of(batch: &Header) -> Self {
        Self {
            id: batch.producer_id,
            epoch: batch.producer_epoch,
        }
    }
}

/// How far an id's latest transaction has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The producer has not begun one.
    Empty,
    Ongoing,
    /// The outcome is fixed, and some markers may not be written yet.
    Decided {
        commit: bool,
    },
    Complete {
        commit: bool,
    },
}

/// A transactional id's producer and its latest transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub producer: Producer,
    /// What the producer was before its epoch rose, if it may still ask for the new one.
    pub previous: Option<Producer>,
    pub timeout_ms: i32,
    pub phase: Phase,
    /// Those that are owed a marker.
    pub partitions: BTreeSet<PartitionKey>,
    /// Whether it may hold offsets, in any group.
    pub has_offsets: bool,
    /// Wall time, like `updated_ms`.
    pub started_ms: Option<i64>,
    pub updated_ms: i64,
}

/// What a starting producer asks for.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    /// Who it has been until now, if it only wants a new epoch.
    pub claimed: Option<Producer>,
    pub timeout_ms: i32,
}

/// The next step in starting a producer.
#[derive(Debug, PartialEq, Eq)]
pub enum Starting {
    /// Finish this abort of the open transaction, then ask again.
    AbortFirst(Transaction),
    /// The epochs are used up.
    NeedsProducerId,
    Ready(Producer),
}

impl Start {
    /// The state once `producer` has the id.
    pub fn with(self, producer: Producer, wall_ms: i64) -> Transaction {
        Transaction {
            producer,
            previous: self.claimed,
            timeout_ms: self.timeout_ms,
            phase: Phase::Empty,
            partitions: BTreeSet::new(),
            has_offsets: false,
            started_ms: None,
            updated_ms: wall_ms,
        }
    }
}

impl Transaction {
    /// A producer with no past takes the id from whoever has it. One with a past must still own it.
    pub fn start(
        &self,
        claimed: Option<Producer>,
        wall_ms: i64,
    ) -> Result<Starting, TransactionError> {
        let is_repeat = claimed.is_some() && claimed == self.previous;
        let may_take = claimed.is_none_or(|claimed| claimed == self.producer);
        let epoch = self.producer.epoch.saturating_add(may_take.into());
        match self.phase {
            Phase::Decided { .. } => Err(TransactionError::StillEnding),
            Phase::Ongoing if may_take => Ok(Starting::AbortFirst(Self {
                previous: claimed,
                ..self.fence(wall_ms)
            })),
            Phase::Ongoing => Err(TransactionError::Fenced),
            _ if !may_take && !is_repeat => Err(TransactionError::Fenced),
            _ if epoch > EPOCH_MAX => Ok(Starting::NeedsProducerId),
            _ => Ok(Starting::Ready(Producer {
                epoch,
                ..self.producer
            })),
        }
    }

    /// Adds partitions or offsets, beginning a transaction if none is open. `None` if it has them.
    pub fn add(
        &self,
        producer: Producer,
        partitions: &BTreeSet<PartitionKey>,
        offsets: bool,
        wall_ms: i64,
    ) -> Result<Option<Self>, TransactionError> {
        self.check_owner(producer)?;
        let has_all = partitions.is_subset(&self.partitions) && (self.has_offsets || !offsets);
        let started_ms = match self.phase {
            Phase::Decided { .. } => return Err(TransactionError::StillEnding),
            Phase::Ongoing if has_all => return Ok(None),
            Phase::Ongoing => self.started_ms,
            Phase::Empty | Phase::Complete { .. } => Some(wall_ms),
        };
        Ok(Some(Self {
            phase: Phase::Ongoing,
            partitions: &self.partitions | partitions,
            has_offsets: self.has_offsets || offsets,
            started_ms,
            updated_ms: wall_ms,
            ..*self
        }))
    }

    /// Fixes the outcome. `None` if the request is a repeat, and the transaction ended that way.
    pub fn end(
        &self,
        producer: Producer,
        commit: bool,
        wall_ms: i64,
    ) -> Result<Option<Self>, TransactionError> {
        self.check_owner(producer)?;
        match self.phase {
            Phase::Ongoing => Ok(Some(self.decide(commit, wall_ms))),
            _ => self.check_ended(commit).map(|()| None),
        }
    }

    /// The same under a new epoch, so a repeat is known by its old one.
    pub fn end_and_renew(
        &self,
        producer: Producer,
        commit: bool,
        wall_ms: i64,
    ) -> Result<Option<Self>, TransactionError> {
        let has_ended = matches!(self.phase, Phase::Decided { .. } | Phase::Complete { .. });
        if has_ended && self.previous == Some(producer) {
            return self.check_ended(commit).map(|()| None);
        }
        self.check_owner(producer)?;
        match self.phase {
            Phase::Ongoing => Ok(Some(self.renew(commit, wall_ms))),
            Phase::Decided { .. } => Err(TransactionError::StillEnding),
            _ if commit => Err(TransactionError::InvalidState),
            // The producer cannot know whether its first write has begun one, or is yet to come.
            _ => Ok(Some(Self {
                started_ms: Some(wall_ms),
                ..self.renew(false, wall_ms)
            })),
        }
    }

    fn check_ended(&self, commit: bool) -> Result<(), TransactionError> {
        match self.phase {
            phase if phase == Phase::Complete { commit } => Ok(()),
            phase if phase == Phase::Decided { commit } => Err(TransactionError::StillEnding),
            _ => Err(TransactionError::InvalidState),
        }
    }

    /// Who the producer is after [`Transaction::end_and_renew`]. `None` if it needs a new producer
    /// id, which must wait until no marker is owed under the old one.
    pub fn renewed(&self) -> Result<Option<Producer>, TransactionError> {
        match self.phase {
            _ if !self.is_retired() => Ok(Some(self.producer)),
            Phase::Decided { .. } => Err(TransactionError::StillEnding),
            _ => Ok(None),
        }
    }

    /// Aborts the open transaction. Its producer may go on once it has asked for the new epoch.
    pub fn time_out(&self, wall_ms: i64) -> Self {
        self.renew(false, wall_ms)
    }

    /// Aborts the open transaction under a new epoch, which shuts its producer out.
    pub fn fence(&self, wall_ms: i64) -> Self {
        Self {
            previous: None,
            ..self.renew(false, wall_ms)
        }
    }

    fn renew(&self, commit: bool, wall_ms: i64) -> Self {
        let mut next = self.decide(commit, wall_ms);
        next.producer.epoch = self.producer.epoch.saturating_add(1);
        next.previous = Some(self.producer);
        next
    }

    /// Shuts out the producer whatever epoch it has reached, and aborts its open transaction. No
    /// producer is given this epoch, and the next one to start gets a new producer id.
    pub fn retire(&self, wall_ms: i64) -> Self {
        let mut next = match self.phase {
            Phase::Ongoing => self.decide(false, wall_ms),
            _ => self.clone(),
        };
        (next.producer.epoch, next.previous) = (EPOCH_MAX + 1, None);
        next
    }

    /// Whether its producer id can begin no further transaction.
    pub fn is_retired(&self) -> bool {
        self.producer.epoch > EPOCH_MAX
    }

    fn decide(&self, commit: bool, wall_ms: i64) -> Self {
        Self {
            phase: Phase::Decided { commit },
            updated_ms: wall_ms,
            ..self.clone()
        }
    }

    /// The state once every marker is durable.
    pub fn complete(&self, commit: bool, wall_ms: i64) -> Self {
        Self {
            phase: Phase::Complete { commit },
            partitions: BTreeSet::new(),
            has_offsets: false,
            updated_ms: wall_ms,
            ..*self
        }
    }

    /// Whether `producer` has a transaction open under this id.
    pub fn check_open(&self, producer: Producer) -> Result<(), TransactionError> {
        self.check_owner(producer)?;
        match self.phase {
            Phase::Ongoing => Ok(()),
            _ => Err(TransactionError::NotAdded),
        }
    }

    fn check_owner(&self, producer: Producer) -> Result<(), TransactionError> {
        if producer.id != self.producer.id {
            Err(TransactionError::UnknownProducer)
        } else if producer.epoch != self.producer.epoch || self.is_retired() {
            Err(TransactionError::Fenced)
        } else {
            Ok(())
        }
    }

    /// How long until an open transaction times out, a decided one is tried again, or an idle id
    /// expires. A wall clock that went back cannot make it longer than the whole allowance.
    pub fn time_left_ms(&self, wall_ms: i64, id_expiration_ms: i64) -> i64 {
        let (since_ms, allowed_ms) = match self.phase {
            Phase::Ongoing => (
                self.started_ms.unwrap_or(self.updated_ms),
                self.timeout_ms.into(),
            ),
            Phase::Decided { .. } => return RETRY_MS,
            Phase::Empty | Phase::Complete { .. } => (self.updated_ms, id_expiration_ms),
        };
        allowed_ms - wall_ms.saturating_sub(since_ms).clamp(0, allowed_ms)
    }
}
