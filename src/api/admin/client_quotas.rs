//! DescribeClientQuotas, 0 and 1. There are no quotas, but `kafka-configs` asks for a user's before
//! it shows the user's credentials. AlterClientQuotas is not served: nothing would enforce it.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};

use crate::api::{Context, text};

const ENTITY_TYPES: [&str; 3] = ["user", "client-id", "ip"];

pub(super) async fn describe(
    _: &Context,
    request: DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    let mut types = request.components.iter().map(|it| it.entity_type.as_str());
    if let Some(unknown) = types.find(|it| !ENTITY_TYPES.contains(it)) {
        return DescribeClientQuotasResponse::default()
            .with_error_code(ResponseError::UnsupportedVersion.code())
            .with_error_message(Some(text(format!(
                "Custom entity type {unknown:?} not supported"
            ))))
            .with_entries(None);
    }
    DescribeClientQuotasResponse::default().with_entries(Some(Vec::new()))
}
