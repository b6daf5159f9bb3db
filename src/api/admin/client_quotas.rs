//! DescribeClientQuotas, 0 and 1. There are no quotas, but `kafka-configs` asks for a user's before
//! it shows the user's credentials. AlterClientQuotas is not served: nothing would enforce it.

use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};

use crate::api::Context;

pub(super) async fn describe(
    _: &Context,
    _: DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    DescribeClientQuotasResponse::default().with_entries(Some(Vec::new()))
}
