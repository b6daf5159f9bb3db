//! `kafka-metadata-quorum describe` and `kafka-features describe`, which health checks call.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clap::{ArgGroup, Args, Parser, Subcommand};
use kafka_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use kafka_protocol::messages::describe_quorum_response::ReplicaState;
use kafka_protocol::messages::{ApiVersionsRequest, DescribeQuorumRequest};

use super::Failure;
use super::client::Target;
use crate::catalog::METADATA_TOPIC;
use crate::client::{check, text};
use crate::clock::Clock;
use crate::config::HostPort;

/// Describe the one voter. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_long_args = true)]
pub(super) struct Quorum {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    command: QuorumCommand,
}

#[derive(Subcommand)]
enum QuorumCommand {
    /// Print the state of the log of topics and settings
    Describe(Report),
}

#[derive(Args)]
#[command(infer_long_args = true, group = ArgGroup::new("report").required(true))]
struct Report {
    /// A summary
    #[arg(long, group = "report")]
    status: bool,
    /// A row for the voter
    #[arg(long, group = "report")]
    replication: bool,
    /// Give its times as ages
    #[arg(long, conflicts_with = "status")]
    human_readable: bool,
}

impl Quorum {
    pub fn run(self) -> Result<String, Failure> {
        let (QuorumCommand::Describe(report), mut client) = (self.command, self.target.connect()?);
        let topic = TopicData::default()
            .with_topic_name(text(METADATA_TOPIC).into())
            .with_partitions(vec![PartitionData::default()]);
        let answer = client.call(
            2,
            &DescribeQuorumRequest::default().with_topics(vec![topic]),
        )?;
        check(answer.error_code, &answer.error_message)?;
        let log = answer.topics.iter().flat_map(|it| &it.partitions).next();
        let log = log.ok_or("the answer describes no log")?;
        check(log.error_code, &log.error_message)?;
        let ([voter], []) = (&log.current_voters[..], &log.observers[..]) else {
            return Err("this is a cluster of several nodes: use Kafka's own tool".to_owned());
        };
        if report.replication {
            return Ok(replication(voter, report.human_readable));
        }
        let listeners = answer.nodes.iter().flat_map(|it| &it.listeners);
        let endpoints = listeners.map(|it| {
            let (host, port) = (it.host.to_string(), it.port);
            format!("{}://{}", it.name, HostPort { host, port })
        });
        let (id, endpoints) = (voter.replica_id.0, Vec::from_iter(endpoints));
        let voters = format!(r#"[{{"id": {id}, "endpoints": {endpoints:?}}}]"#);
        let cluster_id = client.cluster()?.cluster_id.unwrap_or_default();
        let lines = [
            ("ClusterId:", cluster_id.to_string()),
            ("LeaderId:", log.leader_id.to_string()),
            ("LeaderEpoch:", log.leader_epoch.to_string()),
            ("HighWatermark:", log.high_watermark.to_string()),
            ("MaxFollowerLag:", "0".to_owned()),
            ("MaxFollowerLagTimeMs:", "0".to_owned()),
            ("CurrentVoters:", voters),
            ("CurrentObservers:", "[]".to_owned()),
        ];
        Ok(lines
            .map(|(name, value)| format!("{name:24}{value}\n"))
            .concat())
    }
}

fn replication(leader: &ReplicaState, as_ages: bool) -> String {
    let now_ms = Clock::system().wall_ms();
    let time = |ms: i64| match as_ages {
        true => format!("{} ms ago", now_ms.saturating_sub(ms).max(0)),
        false => ms.to_string(),
    };
    let columns = [
        ("NodeId", leader.replica_id.to_string()),
        (
            "DirectoryId",
            URL_SAFE_NO_PAD.encode(leader.replica_directory_id),
        ),
        ("LogEndOffset", leader.log_end_offset.to_string()),
        ("Lag", "0".to_owned()),
        ("LastFetchTimestamp", time(leader.last_fetch_timestamp)),
        (
            "LastCaughtUpTimestamp",
            time(leader.last_caught_up_timestamp),
        ),
        ("Status", "Leader".to_owned()),
    ];
    let (mut titles, mut row) = (String::new(), String::new());
    for (title, cell) in columns {
        let width = title.len().max(cell.len());
        titles += &format!("{title:width$}\t");
        row += &format!("{cell:width$}\t");
    }
    format!("{titles}\n{row}\n")
}

/// List the broker's features. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_long_args = true)]
pub(super) struct Features {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    command: FeaturesCommand,
}

#[derive(Subcommand)]
enum FeaturesCommand {
    /// Print each feature's level, which cannot be changed
    Describe {
        /// The node to ask, which can only be this one
        #[arg(long, value_name = "ID")]
        node_id: Option<i32>,
    },
}

impl Features {
    pub fn run(self) -> Result<String, Failure> {
        let request = ApiVersionsRequest::default()
            .with_client_software_name(text("lastword"))
            .with_client_software_version(text(env!("CARGO_PKG_VERSION")));
        let (FeaturesCommand::Describe { node_id }, mut client) =
            (self.command, self.target.connect()?);
        if let Some(id) = node_id
            && !client.cluster()?.brokers.iter().any(|it| it.node_id == id)
        {
            return Err(format!("there is no node {id}"));
        }
        let answer = client.call(4, &request)?;
        check(answer.error_code, &None)?;
        let lines = answer.supported_features.iter().map(|it| {
            let finalized = answer
                .finalized_features
                .iter()
                .find(|to| to.name == it.name);
            format!(
                "Feature: {:40}  SupportedMinVersion: {:<15}  SupportedMaxVersion: {:<15}  \
                 FinalizedVersionLevel: {:<15}  Epoch: {}\n",
                it.name.as_str(),
                it.min_version,
                it.max_version,
                finalized.map_or(0, |it| it.max_version_level),
                answer.finalized_features_epoch
            )
        });
        Ok(lines.collect())
    }
}
