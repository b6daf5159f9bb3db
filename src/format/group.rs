//! The records of the groups' log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::record::Record;

#[derive(Serialize, Deserialize)]
pub struct Key {
    pub group: Arc<str>,
    pub item: Item,
}

#[derive(Serialize, Deserialize)]
pub enum Item {
    Group,
    Member(String),
    Offset(TopicPartition),
    PendingOffset(i64, TopicPartition),
    ExpiredOffset(TopicPartition),
}

#[derive(Serialize, Deserialize)]
pub enum Value {
    Classic(ClassicState),
    Consumer(ConsumerState),
    Member(Box<ConsumerMember>),
    Offset(Committed),
}

#[derive(Serialize, Deserialize)]
pub struct TopicPartition {
    pub topic_id: Uuid,
    pub index: i32,
}

#[derive(Serialize, Deserialize)]
pub struct Committed {
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: String,
    pub committed_ms: i64,
    pub expires_ms: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub host: String,
}

#[derive(Serialize, Deserialize)]
pub struct Protocol {
    pub name: String,
    pub metadata: Arc<[u8]>,
}

#[derive(Serialize, Deserialize)]
pub struct ClassicState {
    pub generation: i32,
    pub protocol_type: String,
    pub protocol: String,
    pub leader: String,
    pub empty_since_ms: i64,
    pub members: Vec<(String, ClassicMember)>,
}

#[derive(Serialize, Deserialize)]
pub struct ClassicMember {
    pub instance_id: Option<String>,
    pub client: Client,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    pub protocols: Vec<Protocol>,
    pub assignment: Arc<[u8]>,
}

#[derive(Serialize, Deserialize)]
pub struct ConsumerState {
    pub epoch: i32,
    pub assignment_epoch: i32,
    pub topics_hash: u64,
    pub empty_since_ms: i64,
}

#[derive(Serialize, Deserialize)]
pub struct ConsumerMember {
    pub instance_id: Option<String>,
    pub rack_id: Option<String>,
    pub client: Client,
    pub rebalance_timeout_ms: i32,
    pub subscription: Subscription,
    pub assignor: Option<Assignor>,
    pub classic: Option<ClassicSession>,
    pub epoch: i32,
    pub previous_epoch: i32,
    pub target: Vec<TopicPartition>,
    pub assigned: Vec<(TopicPartition, i32)>,
    pub revoking: Vec<(TopicPartition, i32)>,
}

#[derive(Serialize, Deserialize)]
pub struct Subscription {
    pub names: Vec<String>,
    pub regex: String,
}

#[derive(Serialize, Deserialize)]
pub struct ClassicSession {
    pub session_timeout_ms: i32,
    pub protocols: Vec<Protocol>,
}

#[derive(Serialize, Deserialize)]
pub enum Assignor {
    Uniform,
    Range,
}

impl Record for Key {
    const VERSION: u8 = 1;
}

impl Record for Value {
    const VERSION: u8 = 1;
}
