//! DescribeAcls, CreateAcls and DeleteAcls, 1 to 3. Version 3 adds the resource type of users.
//!
//! With no authorizer they are answered as Kafka does then: MirrorMaker 2 and user interfaces take
//! that to mean that there are no ACLs, while a missing API is an error to them.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::delete_acls_response::{
    DeleteAclsFilterResult, DeleteAclsMatchingAcl,
};
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{
    CreateAclsRequest, CreateAclsResponse, DeleteAclsRequest, DeleteAclsResponse,
    DescribeAclsRequest, DescribeAclsResponse,
};
use kafka_protocol::protocol::StrBytes;

use super::failure::Failure;
use crate::api::{Context, storage_error, text};
use crate::auth::acl::{
    Acl, AclError, Authorizer, CLUSTER, Effect, Filter, Operation, PatternType, Patterns,
    ResourceType, WILDCARD,
};
use crate::config::AddressRange;

/// In a filter, the code that passes every value.
const ANY: i8 = 1;
const MATCH: i8 = 2;
/// Every ACL stays in memory.
const TEXT_BYTES_MAX: usize = 1024;
/// Each filter is put to every ACL.
const FILTERS_MAX: usize = 10_000;

pub(super) async fn describe(
    context: &Context,
    request: DescribeAclsRequest,
) -> DescribeAclsResponse {
    let asked = DeleteAclsFilter::default()
        .with_resource_type_filter(request.resource_type_filter)
        .with_resource_name_filter(request.resource_name_filter)
        .with_pattern_type_filter(request.pattern_type_filter)
        .with_principal_filter(request.principal_filter)
        .with_host_filter(request.host_filter)
        .with_operation(request.operation)
        .with_permission_type(request.permission_type);
    let response = DescribeAclsResponse::default();
    let acls = match authorizer(context).and_then(|it| Ok(it.list(&filter(&asked)?))) {
        Ok(acls) => acls,
        Err(Failure { code, message }) => {
            return response.with_error_code(code).with_error_message(message);
        }
    };
    let pattern = |acl: &Acl| (acl.resource_type as i8, acl.pattern_type as i8);
    let by_pattern =
        acls.chunk_by(|one, other| (pattern(one), &one.name) == (pattern(other), &other.name));
    let resources = by_pattern.map(|acls| {
        let descriptions = acls.iter().map(|acl| {
            AclDescription::default()
                .with_principal(text(&acl.principal))
                .with_host(text(&acl.host))
                .with_operation(acl.operation as i8)
                .with_permission_type(acl.effect as i8)
        });
        DescribeAclsResource::default()
            .with_resource_type(acls[0].resource_type as i8)
            .with_resource_name(text(&acls[0].name))
            .with_pattern_type(acls[0].pattern_type as i8)
            .with_acls(descriptions.collect())
    });
    response.with_resources(resources.collect())
}

pub(super) async fn create(context: &Context, request: CreateAclsRequest) -> CreateAclsResponse {
    let parse = |creation| authorizer(context).and_then(|_| acl(creation));
    let parsed = Vec::from_iter(request.creations.iter().map(parse));
    let stored = async {
        let acls = Vec::from_iter(parsed.iter().flatten().cloned());
        Ok(authorizer(context)?.create(acls).await?)
    };
    let stored: Result<(), Failure> = stored.await;
    let results = parsed.into_iter().map(|acl| {
        let created = acl.and_then(|acl| stored.clone().map(|()| note_creation(context, &acl)));
        let failure = Failure::of(created);
        AclCreationResult::default()
            .with_error_code(failure.code)
            .with_error_message(failure.message)
    });
    CreateAclsResponse::default().with_results(results.collect())
}

pub(super) async fn delete(context: &Context, request: DeleteAclsRequest) -> DeleteAclsResponse {
    let parse = |asked| match request.filters.len() {
        ..=FILTERS_MAX => authorizer(context).and_then(|_| filter(asked)),
        _ => Err(Failure::invalid_request("There are too many filters.")),
    };
    let parsed = Vec::from_iter(request.filters.iter().map(parse));
    let deleted = async {
        let filters = Vec::from_iter(parsed.iter().flatten().cloned());
        Ok(authorizer(context)?.delete(filters).await?.into_iter())
    };
    let mut deleted: Result<_, Failure> = deleted.await;
    let results = parsed.into_iter().map(|filter| {
        let passed = filter.and_then(|_| match &mut deleted {
            Ok(by_filter) => Ok(by_filter.next().unwrap_or_default()),
            Err(failure) => Err(failure.clone()),
        });
        let acls = passed
            .iter()
            .flatten()
            .map(|acl| note_deletion(context, acl));
        let result = DeleteAclsFilterResult::default().with_matching_acls(acls.collect());
        let failure = Failure::of(passed.map(drop));
        (result.with_error_code(failure.code)).with_error_message(failure.message)
    });
    DeleteAclsResponse::default().with_filter_results(results.collect())
}

fn authorizer(context: &Context) -> Result<&Arc<Authorizer>, Failure> {
    let message = "No Authorizer is configured on the broker";
    let authorizer = context.broker.access.authorizer.as_ref();
    authorizer.ok_or_else(|| Failure::new(ResponseError::SecurityDisabled, message))
}

fn note_creation(context: &Context, acl: &Acl) {
    context.caller.audit(format_args!("added the ACL: {acl}"));
    if acl.host != WILDCARD && AddressRange::parse(&acl.host).is_none() {
        let host = &acl.host;
        tracing::warn!("the host of that ACL, {host:?}, is no IP address, so it matches no client");
    }
}

fn note_deletion(context: &Context, acl: &Acl) -> DeleteAclsMatchingAcl {
    let failure = if authorizer(context).is_ok_and(|it| it.is_declared(acl)) {
        let message = "The broker's settings declare this ACL. Remove it there, and restart.";
        Failure::new(ResponseError::PolicyViolation, message)
    } else {
        context.caller.audit(format_args!("removed the ACL: {acl}"));
        Failure::NONE
    };
    DeleteAclsMatchingAcl::default()
        .with_error_code(failure.code)
        .with_error_message(failure.message)
        .with_resource_type(acl.resource_type as i8)
        .with_resource_name(text(&acl.name))
        .with_pattern_type(acl.pattern_type as i8)
        .with_principal(text(&acl.principal))
        .with_host(text(&acl.host))
        .with_operation(acl.operation as i8)
        .with_permission_type(acl.effect as i8)
}

fn acl(asked: &AclCreation) -> Result<Acl, Failure> {
    let acl = Acl {
        resource_type: known(
            "resource type",
            asked.resource_type,
            ResourceType::from_code,
        )?,
        pattern_type: known(
            "pattern type",
            asked.resource_pattern_type,
            PatternType::from_code,
        )?,
        name: asked.resource_name.to_string(),
        principal: asked.principal.to_string(),
        host: asked.host.to_string(),
        operation: known("operation", asked.operation, Operation::from_code)?,
        effect: known("permission type", asked.permission_type, Effect::from_code)?,
    };
    let texts = [&acl.name, &acl.principal, &acl.host];
    Err(Failure::invalid_request(if acl.name.is_empty() {
        "Resource name should not be empty".to_owned()
    } else if acl.resource_type == ResourceType::Cluster && acl.name != CLUSTER {
        format!("The only valid name for the CLUSTER resource is {CLUSTER}")
    } else if !acl.principal.contains(':') {
        format!("The principal {:?} is not like User:NAME", acl.principal)
    } else if acl.host.is_empty() {
        "Host pattern cannot be null or empty".to_owned()
    } else if acl.host.contains('/') && AddressRange::parse(&acl.host).is_none() {
        format!("Invalid CIDR notation {:?}", acl.host)
    } else if texts.iter().any(|text| text.len() > TEXT_BYTES_MAX) {
        format!("An ACL's name, principal and host may have {TEXT_BYTES_MAX} bytes each")
    } else {
        return Ok(acl);
    }))
}

fn filter(asked: &DeleteAclsFilter) -> Result<Filter, Failure> {
    let owned = |text: &Option<StrBytes>| text.as_deref().map(str::to_owned);
    Ok(Filter {
        resource_type: unless_any(
            "resource type",
            asked.resource_type_filter,
            ResourceType::from_code,
        )?,
        patterns: match asked.pattern_type_filter {
            ANY => Patterns::Any,
            MATCH => Patterns::Covering,
            code => Patterns::Only(known("pattern type", code, PatternType::from_code)?),
        },
        name: owned(&asked.resource_name_filter),
        principal: owned(&asked.principal_filter),
        host: owned(&asked.host_filter),
        operation: unless_any("operation", asked.operation, Operation::from_code)?,
        effect: unless_any("permission type", asked.permission_type, Effect::from_code)?,
    })
}

fn known<T>(field: &str, code: i8, parse: fn(i8) -> Option<T>) -> Result<T, Failure> {
    parse(code).ok_or_else(|| Failure::invalid_request(format!("Invalid {field} {code}")))
}

fn unless_any<T>(field: &str, code: i8, parse: fn(i8) -> Option<T>) -> Result<Option<T>, Failure> {
    (code != ANY).then(|| known(field, code, parse)).transpose()
}

impl From<AclError> for Failure {
    fn from(error: AclError) -> Self {
        let code = match &error {
            AclError::TooMany => ResponseError::PolicyViolation,
            AclError::Storage(cause) => storage_error(cause),
        };
        Self::new(code, error.to_string())
    }
}
