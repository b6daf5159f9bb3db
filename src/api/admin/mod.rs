//! Topics, settings and the cluster.

mod acls;
mod alter_configs;
mod client_quotas;
mod create_partitions;
mod create_topics;
mod delete_records;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod describe_log_dirs;
mod describe_quorum;
mod describe_topic_partitions;
mod elect_leaders;
mod failure;
mod list_config_resources;
mod permissions;
mod reassignments;
mod replicas;
mod resource;

use std::collections::HashMap;
use std::hash::Hash;

use kafka_protocol::messages::*;

pub(super) use self::describe_cluster::cluster_operations;
pub(super) use self::failure::error_code;
use super::permission::{Anyone, Cluster, ClusterOr, EachResource, EachTopic, Topics};
use super::{Api, api};
use crate::auth::acl::Operation::{Alter, AlterConfigs, Create, Delete, Describe, DescribeConfigs};
use crate::catalog::Mode;

#[rustfmt::skip]
pub(super) const APIS: &[Api] = &[
    api!(CreateTopicsRequest, 2..=7, [ClusterOr(Create, EachTopic(Create))], create_topics::handle),
    api!(DeleteTopicsRequest, 1..=6, [ClusterOr(Delete, EachTopic(Delete))], delete_topics::handle),
    api!(CreatePartitionsRequest, 0..=3, [EachTopic(Alter)], create_partitions::handle),
    api!(DeleteRecordsRequest, 0..=2, [Topics(Delete)], delete_records::handle),
    api!(DescribeConfigsRequest, 1..=4, [EachResource(DescribeConfigs)], describe_configs::handle),
    api!(AlterConfigsRequest, 0..=2, [EachResource(AlterConfigs)], alter_configs::replace),
    api!(IncrementalAlterConfigsRequest, 0..=1, [EachResource(AlterConfigs)], alter_configs::edit),
    api!(ListConfigResourcesRequest, 0..=1, [Cluster(DescribeConfigs)], list_config_resources::handle),
    api!(DescribeClusterRequest, 0..=2, [Anyone], describe_cluster::handle),
    api!(DescribeQuorumRequest, 0..=2, [Cluster(Describe)], describe_quorum::handle),
    api!(DescribeLogDirsRequest, 1..=4, [Cluster(Describe)], describe_log_dirs::handle),
    api!(DescribeTopicPartitionsRequest, 0..=0, [Topics(Describe)], describe_topic_partitions::handle),
    api!(ElectLeadersRequest, 0..=2, [Cluster(Alter)], elect_leaders::handle),
    api!(ListPartitionReassignmentsRequest, 0..=0, [Cluster(Describe)], reassignments::list),
    api!(AlterPartitionReassignmentsRequest, 0..=1, [Cluster(Alter)], reassignments::alter),
    api!(DescribeAclsRequest, 1..=3, [Cluster(Describe)], acls::describe),
    api!(CreateAclsRequest, 1..=3, [Cluster(Alter)], acls::create),
    api!(DeleteAclsRequest, 1..=3, [Cluster(Alter)], acls::delete),
    api!(DescribeClientQuotasRequest, 0..=1, [Cluster(DescribeConfigs)], client_quotas::describe),
    api!(AlterClientQuotasRequest, 0..=1, [Cluster(AlterConfigs)], client_quotas::alter),
];

fn mode(validate_only: bool) -> Mode {
    if validate_only {
        Mode::ValidateOnly
    } else {
        Mode::Apply
    }
}

/// The first item of each key, in order, and whether the request repeated that key.
fn distinct<'a, T, K: Eq + Hash>(items: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<(&'a T, bool)> {
    let mut firsts = Vec::new();
    let mut positions = HashMap::new();
    for item in items {
        let position = *positions.entry(key(item)).or_insert(firsts.len());
        match firsts.get_mut(position) {
            Some((_, is_repeated)) => *is_repeated = true,
            None => firsts.push((item, false)),
        }
    }
    firsts
}
