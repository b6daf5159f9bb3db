//! The rights that a row of the table can name.
//!
//! They are checked, in the row's order, before the handler runs. A request that fails as a whole
//! never reaches it. From one with several items the forbidden ones are taken out, and their
//! refusals join the handler's answer. Each family's `permissions.rs` says how for its requests.

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::Request;

use super::Context;
use super::topics::Lookups;
use crate::auth::Caller;
use crate::auth::acl::{Operation, ResourceType};

/// Adds refusals to a handler's answer, or takes out what the user may not see.
pub(super) type Amendment<T> = Box<dyn FnOnce(&Caller, &mut T) + Send>;

/// The error is the whole answer.
pub(super) type Verdict<R> =
    Result<Option<Amendment<<R as Request>::Response>>, <R as Request>::Response>;

pub(super) trait Permission<R: Request> {
    fn check(&self, context: &mut Context, request: &mut R) -> Verdict<R>;
}

/// A request that can fail as a whole.
pub(super) trait Refuse: Request {
    fn refuse(&self, error: ResponseError, version: i16) -> Self::Response;
}

/// A request that is about one group, or one transactional id.
pub(super) trait Names<P> {
    fn name(&self) -> &str;
}

/// Whoever may connect. The topics that its handler looks up still need Describe.
pub(super) struct Anyone;
pub(super) struct Cluster(pub Operation);
/// On the group that the request names.
pub(super) struct Group(pub Operation);
/// On the transactional id that the request names.
pub(super) struct Transaction(pub Operation);
/// On each topic that the handler looks up. It gets an error in the place of a forbidden one.
pub(super) struct Topics(pub Operation);
/// The row's other permissions are enough to reach any topic.
pub(super) struct AnyTopic;
/// On each topic that the request names. The handler does not hear of a forbidden one.
pub(super) struct EachTopic(pub Operation);
/// Likewise for groups.
pub(super) struct EachGroup(pub Operation);
/// Likewise for transactional ids.
pub(super) struct EachTransaction(pub Operation);
/// Likewise for resources of several types.
pub(super) struct EachResource(pub Operation);
/// On each item that the answer lists.
pub(super) struct Listed(pub Operation);
/// The operation on the cluster, or else the other permission.
pub(super) struct ClusterOr<P>(pub Operation, pub P);

/// Checks a row's permissions, and gives what they want done to the answer.
pub(super) fn authorize<R: Request>(
    context: &mut Context,
    request: &mut R,
    permissions: &[&dyn Permission<R>],
) -> Result<Vec<Amendment<R::Response>>, R::Response> {
    let mut amendments = Vec::new();
    if context.caller.is_bound() {
        for permission in permissions {
            amendments.extend(permission.check(context, request)?);
        }
    }
    Ok(amendments)
}

pub(super) fn amend<T>(
    amendment: impl FnOnce(&Caller, &mut T) + Send + 'static,
) -> Result<Option<Amendment<T>>, T> {
    Ok(Some(Box::new(amendment)))
}

/// Takes out the items on whose resources the caller may not do `operation`.
pub(super) fn withhold<T>(
    context: &Context,
    (operation, resource_type): (Operation, ResourceType),
    items: &mut Vec<T>,
    name: impl Fn(&T) -> &str,
) -> Vec<T> {
    let caller = &context.caller;
    Vec::from_iter(items.extract_if(.., |it| !caller.check(operation, resource_type, name(it))))
}

/// Kafka's error for a denial.
pub(super) fn denial(resource_type: ResourceType) -> ResponseError {
    match resource_type {
        ResourceType::Topic => ResponseError::TopicAuthorizationFailed,
        ResourceType::Group => ResponseError::GroupAuthorizationFailed,
        ResourceType::TransactionalId => ResponseError::TransactionalIdAuthorizationFailed,
        _ => ResponseError::ClusterAuthorizationFailed,
    }
}

/// Refuses the whole request unless the caller may do `operation` on this resource.
pub(super) fn require<R: Refuse>(
    context: &Context,
    request: &R,
    (operation, resource_type): (Operation, ResourceType),
    name: &str,
) -> Verdict<R> {
    match context.caller.check(operation, resource_type, name) {
        true => Ok(None),
        false => Err(request.refuse(denial(resource_type), context.version)),
    }
}

impl<R: Request> Permission<R> for Anyone {
    fn check(&self, _: &mut Context, _: &mut R) -> Verdict<R> {
        Ok(None)
    }
}

impl<R: Refuse> Permission<R> for Cluster {
    fn check(&self, context: &mut Context, request: &mut R) -> Verdict<R> {
        let right = (self.0, ResourceType::Cluster);
        require(context, request, right, crate::auth::acl::CLUSTER)
    }
}

impl<R: Refuse + Names<Self>> Permission<R> for Group {
    fn check(&self, context: &mut Context, request: &mut R) -> Verdict<R> {
        let right = (self.0, ResourceType::Group);
        require(context, request, right, request.name())
    }
}

impl<R: Refuse + Names<Self>> Permission<R> for Transaction {
    fn check(&self, context: &mut Context, request: &mut R) -> Verdict<R> {
        let right = (self.0, ResourceType::TransactionalId);
        require(context, request, right, request.name())
    }
}

impl<R: Request> Permission<R> for Topics {
    fn check(&self, context: &mut Context, _: &mut R) -> Verdict<R> {
        context.lookups = Lookups::Need(self.0);
        Ok(None)
    }
}

impl<R: Request> Permission<R> for AnyTopic {
    fn check(&self, context: &mut Context, _: &mut R) -> Verdict<R> {
        context.lookups = Lookups::Granted;
        Ok(None)
    }
}

impl<R: Request, P: Permission<R>> Permission<R> for ClusterOr<P> {
    fn check(&self, context: &mut Context, request: &mut R) -> Verdict<R> {
        match context.caller.may_cluster(self.0) {
            true => AnyTopic.check(context, request),
            false => self.1.check(context, request),
        }
    }
}

/// Implements [`Names`] for requests that have the name in a field.
macro_rules! names {
    ($permission:ty, $field:ident: $($request:ty),+) => {$(
        impl $crate::api::permission::Names<$permission> for $request {
            fn name(&self) -> &str {
                &self.$field
            }
        }
    )+};
}
pub(super) use names;

/// Implements [`Refuse`] for requests whose answer then has only an error code.
macro_rules! refused_by_code {
    ($($request:ty),+) => {$(
        impl $crate::api::permission::Refuse for $request {
            fn refuse(&self, error: kafka_protocol::ResponseError, _: i16) -> Self::Response {
                Self::Response::default().with_error_code(error.code())
            }
        }
    )+};
}
pub(super) use refused_by_code;
