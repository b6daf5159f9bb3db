//! A coordinator with a clock, topics and a log that are all plain values.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use bytes::BufMut;
use parking_lot::Mutex;
use uuid::Uuid;

use super::consumer_protocol;
use super::coordinator::Coordinator;
use super::error::GroupError;
use super::record::{Protocol, Record, TopicPartition};
use super::request::{
    CommitOptions, CommitRequest, ConsumerHeartbeat, FetchRequest, HeartbeatAnswer, Join, Joined,
    Leaver, MemberIdentity, NewOffset, SyncRequest, Synced,
};
use super::step::{Answer, Now, TopicShape, Topics};
use crate::config::GroupConfig;

pub const GROUP: &str = "group";
pub const SESSION_MS: i64 = 10_000;
pub const REBALANCE_MS: i64 = 30_000;

#[derive(Default)]
pub struct FakeTopics(Mutex<(u64, BTreeMap<String, TopicShape>)>);

impl FakeTopics {
    /// Creates the topic or changes its size.
    pub fn set(&self, name: &str, partitions: i32) {
        let (version, topics) = &mut *self.0.lock();
        *version += 1;
        let id = topics
            .get(name)
            .map_or(Uuid::from_u128((*version).into()), |it| it.id);
        topics.insert(
            name.to_owned(),
            TopicShape {
                id,
                name: name.into(),
                partitions,
                is_compacted: name.starts_with("compacted"),
            },
        );
    }

    pub fn delete(&self, name: &str) {
        let (version, topics) = &mut *self.0.lock();
        *version += 1;
        topics.remove(name);
    }

    pub fn partitions(&self, name: &str) -> BTreeSet<TopicPartition> {
        let topic = self.by_name(name).unwrap();
        (0..topic.partitions)
            .map(|index| TopicPartition::new(topic.id, index))
            .collect()
    }
}

impl Topics for FakeTopics {
    fn by_name(&self, name: &str) -> Option<TopicShape> {
        self.0.lock().1.get(name).cloned()
    }

    fn by_id(&self, id: Uuid) -> Option<TopicShape> {
        self.0
            .lock()
            .1
            .values()
            .find(|topic| topic.id == id)
            .cloned()
    }

    fn is_deleted(&self, id: Uuid) -> bool {
        self.by_id(id).is_none()
    }

    fn all(&self) -> Vec<TopicShape> {
        self.0.lock().1.values().cloned().collect()
    }

    fn version(&self) -> u64 {
        self.0.lock().0
    }
}

pub struct Rig {
    pub coordinator: Coordinator,
    pub topics: Arc<FakeTopics>,
    pub now: Now,
    config: GroupConfig,
    log: Vec<Record>,
}

impl Rig {
    /// It starts with topic `a` of four partitions and topic `b` of two.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(configure: impl FnOnce(&mut GroupConfig)) -> Self {
        let mut config = GroupConfig {
            consumer_session_timeout_ms: SESSION_MS,
            ..GroupConfig::default()
        };
        configure(&mut config);
        let topics = Arc::new(FakeTopics::default());
        topics.set("a", 4);
        topics.set("b", 2);
        Self {
            coordinator: Coordinator::new(config.clone(), topics.clone()),
            topics,
            now: Now {
                liveness_ms: 0,
                wall_ms: 1_800_000_000_000,
            },
            config,
            log: Vec::new(),
        }
    }

    pub fn advance(&mut self, millis: i64) {
        self.now.liveness_ms += millis;
        self.now.wall_ms += millis;
        while self.coordinator.expire_next(self.now) {}
    }

    pub fn write(&mut self, records: Vec<Record>) {
        self.log.extend(mem::take(&mut self.coordinator.unsaved));
        for record in records {
            self.log.push(record.clone());
            self.coordinator.apply(record).unwrap();
        }
    }

    /// How many records there are, counting since the last restart's compaction.
    pub fn written(&mut self) -> usize {
        self.write(Vec::new());
        self.log.len()
    }

    /// Compacts the log, purges its tombstones and replays it into a new coordinator.
    pub fn restart(&mut self) {
        self.write(Vec::new());
        let mut seen = BTreeSet::new();
        self.log.reverse();
        self.log
            .retain(|(key, value)| seen.insert(key.clone()) && value.is_some());
        self.log.reverse();
        self.coordinator = Coordinator::new(self.config.clone(), self.topics.clone());
        for record in &self.log {
            self.coordinator.apply(record.clone()).unwrap();
        }
        self.coordinator.resume(self.now);
    }

    pub fn sweep(&mut self) {
        let records = self.coordinator.plan_expiry(&GROUP.into(), self.now);
        self.write(records);
    }

    /// The kind and state of the group, or nothing if it does not exist.
    pub fn state(&self) -> String {
        let listed = self
            .coordinator
            .list()
            .into_iter()
            .find(|it| &*it.name == GROUP);
        listed
            .map(|it| format!("{} {}", it.kind, it.state))
            .unwrap_or_default()
    }

    pub fn join(&mut self, join: Join) -> Result<Answer<Joined>, GroupError> {
        self.coordinator.join(GROUP, join, self.now)
    }

    pub fn sync(
        &mut self,
        member: MemberIdentity,
        assignments: Vec<(String, Arc<[u8]>)>,
    ) -> Result<Answer<Synced>, GroupError> {
        let sync = SyncRequest {
            member,
            protocol_type: None,
            protocol: None,
            assignments,
        };
        self.coordinator.sync(GROUP, sync, self.now)
    }

    pub fn heartbeat(&mut self, member: &MemberIdentity) -> Result<(), GroupError> {
        self.coordinator.heartbeat(GROUP, member, self.now)
    }

    pub fn leave(&mut self, member_id: &str, instance_id: Option<&str>) -> Result<(), GroupError> {
        let leaver = Leaver {
            member_id: member_id.to_owned(),
            instance_id: instance_id.map(str::to_owned),
        };
        self.coordinator
            .leave(GROUP, &[leaver], self.now)?
            .remove(0)
    }

    pub fn beat(&mut self, request: ConsumerHeartbeat) -> Result<HeartbeatAnswer, GroupError> {
        request.validate(GROUP, &self.config)?;
        Ok(self
            .coordinator
            .consumer_heartbeat(GROUP, request, self.now)?)
    }

    /// Commits an offset for partition 0 of `topic`.
    pub fn commit(
        &mut self,
        from: &MemberIdentity,
        topic: &str,
        offset: i64,
    ) -> Result<(), GroupError> {
        self.send(&commit_request(from, topic, offset))
    }

    pub fn send(&mut self, request: &CommitRequest) -> Result<(), GroupError> {
        let options = CommitOptions {
            retention_ms: None,
            knows_epochs: true,
        };
        let mut plan = self.coordinator.plan_commit(request, options, self.now);
        self.write(plan.records);
        plan.results.remove(0)
    }

    /// The stable offset of partition 0 of `topic`.
    pub fn committed(&self, topic: &str) -> Result<Option<i64>, GroupError> {
        let request = FetchRequest {
            group_id: GROUP.to_owned(),
            member_id: None,
            member_epoch: -1,
            topics: Some(vec![(topic.to_owned(), vec![0])]),
            require_stable: true,
        };
        let (_, fetched) = self
            .coordinator
            .fetch(&request)?
            .remove(0)
            .partitions
            .remove(0);
        Ok(fetched?.map(|committed| committed.offset))
    }
}

pub fn commit_request(from: &MemberIdentity, topic: &str, offset: i64) -> CommitRequest {
    CommitRequest {
        group_id: GROUP.to_owned(),
        identity: from.clone(),
        offsets: vec![NewOffset {
            topic: topic.into(),
            partition: 0,
            offset,
            leader_epoch: -1,
            metadata: String::new(),
        }],
        transaction: None,
    }
}

pub fn member(member_id: &str, generation: i32) -> MemberIdentity {
    MemberIdentity {
        member_id: member_id.to_owned(),
        instance_id: None,
        generation,
    }
}

pub fn outsider() -> MemberIdentity {
    member("", -1)
}

/// The answer to a request that must not be parked any more.
pub fn answered<T>(answer: &mut Answer<T>) -> Result<T, GroupError> {
    answer.try_recv().expect("the request is still parked")
}

/// A classic consumer's subscription, in version 1.
pub fn subscription(
    names: &[&str],
    owned: &BTreeSet<TopicPartition>,
    topics: &dyn Topics,
) -> Arc<[u8]> {
    let mut bytes = Vec::new();
    bytes.put_i16(1);
    bytes.put_i32(names.len() as i32);
    for name in names {
        bytes.put_i16(name.len() as i16);
        bytes.put_slice(name.as_bytes());
    }
    bytes.put_i32(-1);
    // Owned partitions are laid out as in an assignment, between its version and its user data.
    let assignment = consumer_protocol::encode_assignment(owned, &[], topics);
    bytes.put_slice(&assignment[2..assignment.len() - 4]);
    bytes.into()
}

/// A classic consumer of topic `a` that owns nothing.
pub fn join_as(member_id: &str) -> Join {
    let metadata = subscription(&["a"], &BTreeSet::new(), &FakeTopics::default());
    Join {
        sight: None,
        member_id: member_id.to_owned(),
        instance_id: None,
        client: Default::default(),
        session_timeout_ms: SESSION_MS as i32,
        rebalance_timeout_ms: REBALANCE_MS as i32,
        protocol_type: consumer_protocol::PROTOCOL_TYPE.to_owned(),
        protocols: vec![Protocol {
            name: "range".to_owned(),
            metadata,
        }],
        takes_id_first: false,
        can_skip_assignment: true,
    }
}

/// The first heartbeat of a member of the consumer protocol.
pub fn enter_as(member_id: &str, topics: &[&str]) -> ConsumerHeartbeat {
    ConsumerHeartbeat {
        member_id: member_id.to_owned(),
        rebalance_timeout_ms: Some(REBALANCE_MS as i32),
        topic_names: Some(topics.iter().map(|name| (*name).to_owned()).collect()),
        owned: Some(BTreeSet::new()),
        ..ConsumerHeartbeat::default()
    }
}
