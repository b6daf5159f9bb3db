//! What needs a right on the cluster, or none at all.

use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::*;

use super::trial::{ALLOWED, STILL, Trial, is_shared};
use crate::message::message;
use crate::requests::{BROKER, TOPIC};
use crate::scenarios::{acls, cluster, quotas, security};
use crate::support::access::acl;
use crate::support::text;

/// Everyone may describe the first, through `User:*`.
const NAMED: [(&str, &str); 3] = [
    (ALLOWED, "public"),
    ("a forbidden topic", "shut"),
    ("a forbidden topic that is missing", "shut-missing"),
];

pub fn api_versions(trial: &mut Trial) {
    let request = message!(ApiVersionsRequest {
        client_software_name: "test",
        client_software_version: "1"
    });
    trial.ask_edited(ALLOWED, &request, |it| {
        it.api_keys.retain(|it| it.api_key == 0)
    });
}

pub fn handshake(trial: &mut Trial) {
    trial.ask(
        ALLOWED,
        &message!(SaslHandshakeRequest { mechanism: "PLAIN" }),
    );
}

pub fn authenticate(trial: &mut Trial) {
    trial.ask(
        ALLOWED,
        &message!(SaslAuthenticateRequest {
            auth_bytes: "\0nobody\0secret"
        }),
    );
}

pub fn describe(trial: &mut Trial) {
    trial.ask(
        ALLOWED,
        &message!(DescribeClusterRequest {
            include_cluster_authorized_operations: true
        }),
    );
    trial.ask("no operations", &DescribeClusterRequest::default());
}

pub fn quorum(trial: &mut Trial) {
    let request = cluster::quorum_request(&[(cluster::METADATA, &[0])]);
    trial.ask_edited(ALLOWED, &request, cluster::level_quorum);
}

pub fn log_dirs(trial: &mut Trial) {
    let one = |name: &str| {
        Some(vec![message!(DescribableLogDirTopic {
            topic: name,
            partitions: [STILL]
        })])
    };
    let named = NAMED.map(|(case, name)| (case, one(name)));
    for (case, topics) in named.into_iter().chain([("all topics", None)]) {
        trial.ask_edited(
            case,
            &message!(DescribeLogDirsRequest { topics: topics }),
            |response| {
                for result in &mut response.results {
                    result.topics.retain(|it| is_shared(&it.name));
                    result
                        .topics
                        .iter_mut()
                        .for_each(|it| it.partitions.retain(|it| it.partition_index == STILL));
                    result.log_dir = text(&result.log_dir[..1]);
                    result.usable_bytes = result.usable_bytes.signum();
                }
            },
        );
    }
}

pub fn elect_leaders(trial: &mut Trial) {
    for (case, name) in NAMED {
        let topic = message!(TopicPartitions {
            topic: name,
            partitions: [0]
        });
        trial.ask(
            case,
            &message!(ElectLeadersRequest {
                topic_partitions: [topic]
            }),
        );
    }
    trial.ask_edited(
        "all topics",
        &message!(ElectLeadersRequest {
            topic_partitions: None
        }),
        |it| {
            it.replica_election_results
                .retain(|it| is_shared(&it.topic));
        },
    );
}

pub fn list_reassignments(trial: &mut Trial) {
    trial.ask(ALLOWED, &ListPartitionReassignmentsRequest::default());
}

pub fn alter_reassignments(trial: &mut Trial) {
    for (case, name) in NAMED {
        let partition = message!(ReassignablePartition { replicas: None });
        let topic = message!(ReassignableTopic {
            name: name,
            partitions: [partition]
        });
        trial.ask(
            case,
            &message!(AlterPartitionReassignmentsRequest { topics: [topic] }),
        );
    }
}

pub fn list_resources(trial: &mut Trial) {
    let of = |kind: i8| {
        message!(ListConfigResourcesRequest {
            resource_types: [kind]
        })
    };
    if trial.version == 0 {
        trial.ask(ALLOWED, &ListConfigResourcesRequest::default());
        return;
    }
    trial.ask(ALLOWED, &of(BROKER));
    trial.ask("an unknown type", &of(3));
    trial.ask_edited("all topics", &of(TOPIC), |it| {
        it.config_resources
            .retain(|it| is_shared(&it.resource_name))
    });
}

/// If it refuses, Kafka never answers a request that names no users, so that case is left out.
pub fn describe_credentials(trial: &mut Trial) {
    trial.ask(ALLOWED, &security::about(&["unknown", "other"]));
}

pub fn alter_credentials(trial: &mut Trial) {
    let user = trial.session.name("user");
    trial.ask(ALLOWED, &security::store(user, security::SHA_256, 4096));
    trial.ask(
        "too few iterations",
        &security::store(user, security::SHA_256, 1),
    );
}

pub fn describe_acls(trial: &mut Trial) {
    let filter = acls::anything().with_principal_filter(Some(text("User:*")));
    trial.ask_edited(ALLOWED, &acls::describing(filter), acls::sort_described);
}

pub fn create_acls(trial: &mut Trial) {
    let good = acl(trial.session.name("user"), "Allow Read Topic open");
    let bad = good.clone().with_resource_name(text(""));
    trial.ask(
        ALLOWED,
        &message!(CreateAclsRequest {
            creations: [good, bad]
        }),
    );
}

pub fn delete_acls(trial: &mut Trial) {
    let acl = acl(trial.session.name("user"), "Allow Read Topic open");
    let filter = acls::anything().with_principal_filter(Some(acl.principal.clone()));
    trial.session.client.create_acls([acl]);
    trial.ask(ALLOWED, &message!(DeleteAclsRequest { filters: [filter] }));
}

pub fn describe_quotas(trial: &mut Trial) {
    trial.ask(ALLOWED, &quotas::filter("user=unknown"));
    trial.ask("an unknown type", &quotas::filter("what=unknown"));
}

pub fn alter_quotas(trial: &mut Trial) {
    let entries =
        ["user=a", "user=b client-id"].map(|it| quotas::entry(it, "producer_byte_rate=1000"));
    trial.ask_edited(
        ALLOWED,
        &quotas::altering(entries).with_validate_only(true),
        quotas::sort_altered,
    );
}
