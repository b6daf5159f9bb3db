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
mod describe_topic_partitions;
mod elect_leaders;
mod failure;
mod list_config_resources;
mod reassignments;
mod replicas;
mod resource;

use std::collections::HashMap;
use std::hash::Hash;

use kafka_protocol::messages::{
    AlterConfigsRequest, AlterPartitionReassignmentsRequest, CreateAclsRequest,
    CreatePartitionsRequest, CreateTopicsRequest, DeleteAclsRequest, DeleteRecordsRequest,
    DeleteTopicsRequest, DescribeAclsRequest, DescribeClientQuotasRequest, DescribeClusterRequest,
    DescribeConfigsRequest, DescribeLogDirsRequest, DescribeTopicPartitionsRequest,
    ElectLeadersRequest, IncrementalAlterConfigsRequest, ListConfigResourcesRequest,
    ListPartitionReassignmentsRequest,
};

pub(super) use failure::error_code;

use super::{Api, api};
use crate::catalog::Mode;

pub(super) const APIS: &[Api] = &[
    api!(CreateTopicsRequest, create_topics::handle),
    api!(DeleteTopicsRequest, delete_topics::handle),
    api!(CreatePartitionsRequest, create_partitions::handle),
    api!(DeleteRecordsRequest, delete_records::handle),
    api!(DescribeConfigsRequest, describe_configs::handle),
    api!(AlterConfigsRequest, alter_configs::replace),
    api!(IncrementalAlterConfigsRequest, alter_configs::edit),
    api!(ListConfigResourcesRequest, list_config_resources::handle),
    api!(DescribeClusterRequest, describe_cluster::handle),
    api!(DescribeLogDirsRequest, describe_log_dirs::handle),
    api!(
        DescribeTopicPartitionsRequest,
        describe_topic_partitions::handle
    ),
    api!(ElectLeadersRequest, elect_leaders::handle),
    api!(ListPartitionReassignmentsRequest, reassignments::list),
    api!(AlterPartitionReassignmentsRequest, reassignments::alter),
    api!(DescribeAclsRequest, acls::describe),
    api!(CreateAclsRequest, acls::create),
    api!(DeleteAclsRequest, acls::delete),
    api!(DescribeClientQuotasRequest, client_quotas::describe),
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
