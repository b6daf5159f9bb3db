//! How permissions apply to this family's requests, where looking up their topics is not enough.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ProduceRequest;

use crate::api::Context;
use crate::api::permission::{Permission, Verdict};
use crate::api::topics::Lookups;
use crate::auth::acl::{Operation, ResourceType};
use crate::batch::Header;

/// On the transactional id of a Produce, if one of its batches is transactional.
pub(super) struct TransactionIfAny(pub Operation);

impl Permission<ProduceRequest> for TransactionIfAny {
    /// The handler gives the refusal, since with `acks=0` that is to close the connection.
    fn check(
        &self,
        context: &mut Context,
        request: &mut ProduceRequest,
    ) -> Verdict<ProduceRequest> {
        let partitions = request.topic_data.iter().flat_map(|it| &it.partition_data);
        let mut batches = partitions.filter_map(|it| Header::parse(it.records.as_deref()?).ok());
        let is_allowed =
            |id: &str| (context.caller).check(self.0, ResourceType::TransactionalId, id);
        if batches.any(|batch| batch.is_transactional())
            && !(request.transactional_id.as_ref()).is_some_and(|id| is_allowed(id))
        {
            context.lookups = Lookups::Refused(ResponseError::TransactionalIdAuthorizationFailed);
        }
        Ok(None)
    }
}
