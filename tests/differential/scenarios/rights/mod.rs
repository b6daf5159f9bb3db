//! What is asked of each API under ACLs. A scenario runs once for each version and user.

mod cluster;
mod groups;
mod topics;
mod transactions;
mod trial;

use kafka_protocol::messages::ApiKey;

pub use trial::{ALLOWED, Trial, World};

type Scenario = fn(&mut Trial);

/// The least rights that an API needs, as the name of the user who has them, and its scenario.
#[rustfmt::skip]
pub fn of(api: ApiKey, version: i16) -> Option<(&'static str, Scenario)> {
    use ApiKey::*;
    Some(match api {
        ApiVersions => ("nobody", cluster::api_versions),
        SaslHandshake => ("nobody", cluster::handshake),
        SaslAuthenticate => ("nobody", cluster::authenticate),
        DescribeCluster => ("ClusterDescribe", cluster::describe),
        DescribeQuorum => ("ClusterDescribe", cluster::quorum),
        DescribeLogDirs => ("ClusterDescribe", cluster::log_dirs),
        ElectLeaders => ("ClusterAlter", cluster::elect_leaders),
        ListPartitionReassignments => ("ClusterDescribe", cluster::list_reassignments),
        AlterPartitionReassignments => ("ClusterAlter", cluster::alter_reassignments),
        ListConfigResources => ("ClusterDescribeConfigs", cluster::list_resources),
        DescribeUserScramCredentials => ("ClusterDescribe", cluster::describe_credentials),
        AlterUserScramCredentials => ("ClusterAlter", cluster::alter_credentials),
        DescribeAcls => ("ClusterDescribe", cluster::describe_acls),
        CreateAcls => ("ClusterAlter", cluster::create_acls),
        DeleteAcls => ("ClusterAlter", cluster::delete_acls),
        DescribeClientQuotas => ("ClusterDescribeConfigs", cluster::describe_quotas),
        AlterClientQuotas => ("ClusterAlterConfigs", cluster::alter_quotas),

        Metadata => ("TopicDescribe", topics::metadata),
        DescribeTopicPartitions => ("TopicDescribe", topics::describe_partitions),
        Produce if version < 3 => ("nobody", |it| super::produce::retired_version(it.session)),
        Produce => ("TopicWrite", topics::produce),
        Fetch => ("TopicRead", topics::fetch),
        ListOffsets => ("TopicDescribe", topics::offsets),
        OffsetForLeaderEpoch => ("TopicDescribe", topics::epochs),
        DescribeProducers => ("TopicRead", topics::producers),
        CreateTopics => ("TopicCreate", topics::create),
        DeleteTopics => ("TopicDelete", topics::delete),
        CreatePartitions => ("TopicAlter", topics::grow),
        DeleteRecords => ("TopicDelete", topics::trim),
        DescribeConfigs => ("TopicDescribeConfigs", topics::describe_settings),
        AlterConfigs => ("TopicAlterConfigs", topics::replace_settings),
        IncrementalAlterConfigs => ("TopicAlterConfigs", topics::edit_settings),

        FindCoordinator => ("GroupDescribe", groups::find_coordinator),
        JoinGroup => ("GroupRead", groups::join),
        SyncGroup => ("GroupRead", groups::sync),
        Heartbeat => ("GroupRead", groups::heartbeat),
        LeaveGroup => ("GroupRead", groups::leave),
        ConsumerGroupHeartbeat => ("GroupRead-TopicDescribe", groups::subscribe),
        ConsumerGroupDescribe => ("GroupDescribe-TopicDescribe", groups::describe_consumers),
        OffsetCommit => ("GroupRead-TopicRead", groups::commit),
        OffsetFetch => ("GroupDescribe-TopicDescribe", groups::fetch_offsets),
        OffsetDelete => ("GroupDelete-TopicRead", groups::delete_offsets),
        DescribeGroups => ("GroupDescribe", groups::describe),
        ListGroups => ("GroupDescribe", groups::list),
        DeleteGroups => ("GroupDelete", groups::delete),

        InitProducerId => ("TxnWrite", transactions::init),
        AddPartitionsToTxn => ("TxnWrite-TopicWrite", transactions::add_partitions),
        AddOffsetsToTxn => ("TxnWrite-GroupRead", transactions::add_offsets),
        TxnOffsetCommit => ("TxnWrite-GroupRead-TopicRead", transactions::commit_offsets),
        EndTxn => ("TxnWrite", transactions::end),
        WriteTxnMarkers => ("ClusterAlter", transactions::write_markers),
        DescribeTransactions => ("TxnDescribe-TopicDescribe", transactions::describe),
        ListTransactions => ("TxnDescribe", transactions::list),
        _ => return None,
    })
}
