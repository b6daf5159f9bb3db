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
    api!(CreateTopicsRequest, [ClusterOr(Create, EachTopic(Create))], create_topics::handle),
    api!(DeleteTopicsRequest, [ClusterOr(Delete, EachTopic(Delete))], delete_topics::handle),
    api!(CreatePartitionsRequest, [EachTopic(Alter)], create_partitions::handle),
    api!(DeleteRecordsRequest, [Topics(Delete)], delete_records::handle),
    api!(DescribeConfigsRequest, [EachResource(DescribeConfigs)], describe_configs::handle),
    api!(AlterConfigsRequest, [EachResource(AlterConfigs)], alter_configs::replace),
    api!(IncrementalAlterConfigsRequest, [EachResource(AlterConfigs)], alter_configs::edit),
    api!(ListConfigResourcesRequest, [Cluster(DescribeConfigs)], list_config_resources::handle),
    api!(DescribeClusterRequest, [Anyone], describe_cluster::handle),
    api!(DescribeQuorumRequest, [Cluster(Describe)], describe_quorum::handle).versions(0..=2),
    api!(DescribeLogDirsRequest, [Cluster(Describe)], describe_log_dirs::handle),
    api!(DescribeTopicPartitionsRequest, [Topics(Describe)], describe_topic_partitions::handle),
    api!(ElectLeadersRequest, [Cluster(Alter)], elect_leaders::handle),
    api!(ListPartitionReassignmentsRequest, [Cluster(Describe)], reassignments::list),
    api!(AlterPartitionReassignmentsRequest, [Cluster(Alter)], reassignments::alter),
    api!(DescribeAclsRequest, [Cluster(Describe)], acls::describe),
    api!(CreateAclsRequest, [Cluster(Alter)], acls::create),
    api!(DeleteAclsRequest, [Cluster(Alter)], acls::delete),
    api!(DescribeClientQuotasRequest, [Cluster(DescribeConfigs)], client_quotas::describe),
    api!(AlterClientQuotasRequest, [Cluster(AlterConfigs)], client_quotas::alter),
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
