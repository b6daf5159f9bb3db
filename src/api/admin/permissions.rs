//! How permissions apply to this family's requests.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::create_topics_response::CreatableTopicResult;
use kafka_protocol::messages::delete_acls_response::DeleteAclsFilterResult;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use super::{client_quotas, resource};
use crate::api::permission::{
    EachResource, EachTopic, Permission, Refuse, Verdict, amend, denial, refused_by_code, withhold,
};
use crate::api::topics::{self, Lookups};
use crate::api::{Context, text};
use crate::auth::acl::ResourceType::{Cluster, Group, Topic};
use crate::auth::acl::{CLUSTER, Operation};

const TOPIC_DENIED: i16 = ResponseError::TopicAuthorizationFailed.code();

fn message() -> Option<StrBytes> {
    Some(StrBytes::from_static_str("Authorization failed."))
}

impl Permission<CreateTopicsRequest> for EachTopic {
    fn check(
        &self,
        context: &mut Context,
        request: &mut CreateTopicsRequest,
    ) -> Verdict<CreateTopicsRequest> {
        let denied = withhold(context, (self.0, Topic), &mut request.topics, |it| &it.name);
        amend(|_, response: &mut CreateTopicsResponse| {
            response.topics.extend(denied.into_iter().map(|topic| {
                CreatableTopicResult::default()
                    .with_name(topic.name)
                    .with_error_code(TOPIC_DENIED)
                    .with_error_message(message())
            }));
        })
    }
}

impl Permission<CreatePartitionsRequest> for EachTopic {
    fn check(
        &self,
        context: &mut Context,
        request: &mut CreatePartitionsRequest,
    ) -> Verdict<CreatePartitionsRequest> {
        let denied = withhold(context, (self.0, Topic), &mut request.topics, |it| &it.name);
        context.lookups = Lookups::Granted;
        amend(|_, response: &mut CreatePartitionsResponse| {
            response.results.extend(denied.into_iter().map(|topic| {
                CreatePartitionsTopicResult::default()
                    .with_name(topic.name)
                    .with_error_code(TOPIC_DENIED)
            }));
        })
    }
}

impl Permission<DeleteTopicsRequest> for EachTopic {
    /// One who may only describe a topic is told its name, or that it does not exist.
    fn check(
        &self,
        context: &mut Context,
        request: &mut DeleteTopicsRequest,
    ) -> Verdict<DeleteTopicsRequest> {
        let caller = &context.caller;
        let mut denied = Vec::new();
        let mut is_allowed = |asked: DeletableTopicResult| {
            let topic = match &asked.name {
                Some(name) => topics::unchecked_by_name(context, name),
                None => topics::unchecked_by_id(context, asked.topic_id),
            };
            let name = topic.as_ref().map(|topic| text(&topic.name).into());
            let name = asked.name.clone().or(name);
            // A name takes Describe too, which an ACL may deny to one who may delete.
            let is_denied = |name: &TopicName| {
                !caller.check(self.0, Topic, name)
                    || (asked.name.is_some() && !caller.check(Operation::Describe, Topic, name))
            };
            let Some(name) = name.filter(is_denied) else {
                return true;
            };
            denied.push(match (caller.sees(&name), topic) {
                (false, _) => asked.with_error_code(TOPIC_DENIED),
                (true, Some(_)) => asked.with_name(Some(name)).with_error_code(TOPIC_DENIED),
                (true, None) => {
                    asked.with_error_code(ResponseError::UnknownTopicOrPartition.code())
                }
            });
            false
        };
        let named = |name| DeletableTopicResult::default().with_name(name);
        (request.topic_names).retain(|name| is_allowed(named(Some(name.clone()))));
        (request.topics).retain(|it| is_allowed(named(it.name.clone()).with_topic_id(it.topic_id)));
        context.lookups = Lookups::Granted;
        amend(|_, response: &mut DeleteTopicsResponse| response.responses.extend(denied))
    }
}

/// The error, unless the caller may do this to a thing that has settings.
fn config_denial(context: &Context, operation: Operation, kind: i8, name: &str) -> Option<i16> {
    let (resource_type, name) = match kind {
        resource::TOPIC => (Topic, name),
        resource::GROUP => (Group, name),
        _ => (Cluster, CLUSTER),
    };
    (!context.caller.check(operation, resource_type, name)).then(|| denial(resource_type).code())
}

/// The three config APIs have the same fields in types of their own.
macro_rules! each_config_resource {
    ($($request:ty => $response:ty, $results:ident: $result:ty;)+) => {$(
        impl Permission<$request> for EachResource {
            fn check(&self, context: &mut Context, request: &mut $request) -> Verdict<$request> {
                let mut denied = Vec::new();
                request.resources.retain(|it| {
                    let code = config_denial(context, self.0, it.resource_type, &it.resource_name);
                    denied.extend(code.map(|code| {
                        <$result>::default()
                            .with_resource_type(it.resource_type)
                            .with_resource_name(it.resource_name.clone())
                            .with_error_code(code)
                            .with_error_message(message())
                    }));
                    code.is_none()
                });
                context.lookups = Lookups::Granted;
                amend(|_, response: &mut $response| response.$results.extend(denied))
            }
        }
    )+};
}

each_config_resource! {
    DescribeConfigsRequest => DescribeConfigsResponse, results: DescribeConfigsResult;
    AlterConfigsRequest => AlterConfigsResponse,
        responses: alter_configs_response::AlterConfigsResourceResponse;
    IncrementalAlterConfigsRequest => IncrementalAlterConfigsResponse,
        responses: incremental_alter_configs_response::AlterConfigsResourceResponse;
}

refused_by_code!(
    DescribeAclsRequest,
    DescribeLogDirsRequest,
    DescribeQuorumRequest,
    ListConfigResourcesRequest,
    ListPartitionReassignmentsRequest
);

impl Refuse for DescribeClientQuotasRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> DescribeClientQuotasResponse {
        DescribeClientQuotasResponse::default()
            .with_error_code(error.code())
            .with_error_message(message())
            .with_entries(None)
    }
}

impl Refuse for AlterClientQuotasRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> AlterClientQuotasResponse {
        let refuse = |entry| client_quotas::result(entry, error.into());
        let entries = self.entries.iter().map(refuse);
        AlterClientQuotasResponse::default().with_entries(entries.collect())
    }
}

impl Refuse for CreateAclsRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> CreateAclsResponse {
        let refused = AclCreationResult::default()
            .with_error_code(error.code())
            .with_error_message(message());
        CreateAclsResponse::default().with_results(vec![refused; self.creations.len()])
    }
}

impl Refuse for DeleteAclsRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> DeleteAclsResponse {
        let refused = DeleteAclsFilterResult::default()
            .with_error_code(error.code())
            .with_error_message(message());
        DeleteAclsResponse::default().with_filter_results(vec![refused; self.filters.len()])
    }
}

impl Refuse for ElectLeadersRequest {
    fn refuse(&self, error: ResponseError, version: i16) -> ElectLeadersResponse {
        let topics = self.topic_partitions.iter().flatten().map(|topic| {
            let partitions = topic.partitions.iter().map(|&index| {
                PartitionResult::default()
                    .with_partition_id(index)
                    .with_error_code(error.code())
                    .with_error_message(message())
            });
            ReplicaElectionResult::default()
                .with_topic(topic.topic.clone())
                .with_partition_result(partitions.collect())
        });
        ElectLeadersResponse::default()
            .with_error_code(if version >= 1 { error.code() } else { 0 })
            .with_replica_election_results(topics.collect())
    }
}

impl Refuse for AlterPartitionReassignmentsRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> AlterPartitionReassignmentsResponse {
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|partition| {
                ReassignablePartitionResponse::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(error.code())
                    .with_error_message(message())
            });
            ReassignableTopicResponse::default()
                .with_name(topic.name.clone())
                .with_partitions(partitions.collect())
        });
        AlterPartitionReassignmentsResponse::default()
            .with_error_code(error.code())
            .with_error_message(message())
            .with_responses(topics.collect())
    }
}
