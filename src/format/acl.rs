//! The records of the ACLs' log. An ACL is all key, and is in force while it has a value.

use serde::{Deserialize, Serialize};

use super::record::Record;

#[derive(Serialize, Deserialize)]
pub struct Key {
    pub resource_type: ResourceType,
    pub pattern_type: PatternType,
    pub name: String,
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub effect: Effect,
}

#[derive(Serialize, Deserialize)]
pub enum ResourceType {
    Topic,
    Group,
    Cluster,
    TransactionalId,
    DelegationToken,
    User,
}

#[derive(Serialize, Deserialize)]
pub enum PatternType {
    Literal,
    Prefixed,
}

#[derive(Serialize, Deserialize)]
pub enum Operation {
    All,
    Read,
    Write,
    Create,
    Delete,
    Alter,
    Describe,
    ClusterAction,
    DescribeConfigs,
    AlterConfigs,
    IdempotentWrite,
    CreateTokens,
    DescribeTokens,
    TwoPhaseCommit,
}

#[derive(Serialize, Deserialize)]
pub enum Effect {
    Deny,
    Allow,
}

impl Record for Key {
    const VERSION: u8 = 1;
}
