//! What is asked of each API. A scenario runs once for each version, on each broker.

pub mod acls;
mod classic_groups;
mod cluster;
mod commits;
mod configs;
mod consumer_groups;
mod fetch;
mod group_admin;
mod metadata;
pub mod offsets_topic;
mod produce;
mod quotas;
mod renewal;
pub mod rights;
mod security;
mod topics;
mod transaction_admin;
mod transactions;

use kafka_protocol::messages::ApiKey;

use crate::session::Session;

pub fn of(api: ApiKey) -> Option<fn(&mut Session)> {
    Some(match api {
        ApiKey::ApiVersions => metadata::api_versions,
        ApiKey::Metadata => metadata::metadata,
        ApiKey::DescribeTopicPartitions => metadata::describe_topic_partitions,
        ApiKey::FindCoordinator => metadata::find_coordinator,

        ApiKey::Produce => produce::produce,
        ApiKey::Fetch => fetch::fetch,
        ApiKey::ListOffsets => fetch::offsets,
        ApiKey::OffsetForLeaderEpoch => fetch::offset_for_leader_epoch,

        ApiKey::CreateTopics => topics::create,
        ApiKey::DeleteTopics => topics::delete,
        ApiKey::CreatePartitions => topics::create_partitions,
        ApiKey::DeleteRecords => topics::trim,

        ApiKey::DescribeConfigs => configs::describe,
        ApiKey::AlterConfigs => configs::replace,
        ApiKey::IncrementalAlterConfigs => configs::edit,
        ApiKey::ListConfigResources => configs::list_resources,

        ApiKey::DescribeCluster => cluster::describe,
        ApiKey::DescribeQuorum => cluster::quorum,
        ApiKey::DescribeLogDirs => cluster::log_dirs,
        ApiKey::ElectLeaders => cluster::elect_leaders,
        ApiKey::ListPartitionReassignments => cluster::list_reassignments,
        ApiKey::AlterPartitionReassignments => cluster::alter_reassignments,

        ApiKey::JoinGroup => classic_groups::join,
        ApiKey::SyncGroup => classic_groups::sync,
        ApiKey::Heartbeat => classic_groups::heartbeat,
        ApiKey::LeaveGroup => classic_groups::leave,
        ApiKey::ConsumerGroupHeartbeat => consumer_groups::heartbeat,
        ApiKey::ConsumerGroupDescribe => consumer_groups::describe,
        ApiKey::OffsetCommit => commits::commit,
        ApiKey::OffsetFetch => commits::fetch,
        ApiKey::OffsetDelete => commits::delete,
        ApiKey::DescribeGroups => group_admin::describe,
        ApiKey::ListGroups => group_admin::list,
        ApiKey::DeleteGroups => group_admin::delete,

        ApiKey::InitProducerId => transactions::init_producer_id,
        ApiKey::AddPartitionsToTxn => transactions::add_partitions,
        ApiKey::AddOffsetsToTxn => transactions::add_offsets,
        ApiKey::TxnOffsetCommit => transactions::commit_offsets,
        ApiKey::EndTxn => transactions::end,
        ApiKey::WriteTxnMarkers => transaction_admin::write_markers,
        ApiKey::DescribeProducers => transaction_admin::describe_producers,
        ApiKey::DescribeTransactions => transaction_admin::describe,
        ApiKey::ListTransactions => transaction_admin::list,

        ApiKey::SaslHandshake => security::handshake,
        ApiKey::SaslAuthenticate => security::authenticate,
        ApiKey::DescribeUserScramCredentials => security::describe_credentials,
        ApiKey::AlterUserScramCredentials => security::alter_credentials,
        ApiKey::DescribeAcls => security::describe_acls,
        ApiKey::CreateAcls => security::create_acls,
        ApiKey::DeleteAcls => security::delete_acls,
        ApiKey::DescribeClientQuotas => quotas::describe,
        ApiKey::AlterClientQuotas => quotas::alter,
        _ => return None,
    })
}
