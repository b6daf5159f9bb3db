//! ApiVersions, 0 to 4. Version 3 names the client's software and is flexible.
//!
//! A client opens with the newest version that it knows. One that is too new is answered in the
//! layout of version 0, with the range to try again in. No features are published, so clients keep
//! to the first transaction protocol.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ApiVersionsResponse};

use crate::api::{Api, Context, Refusal, Reply, table};

/// The body of a version that is too new cannot be read.
pub(super) async fn decode(
    context: &mut Context,
    body: Bytes,
) -> Result<ApiVersionsRequest, Refusal> {
    match own_row().versions.contains(&context.version) {
        true => context.decode(body).await,
        false => Ok(ApiVersionsRequest::default()),
    }
}

pub(super) async fn handle(
    context: &mut Context,
    request: ApiVersionsRequest,
) -> Result<Reply, Refusal> {
    let mut response = ApiVersionsResponse::default();
    if !own_row().versions.contains(&context.version) {
        context.version = 0;
        response.error_code = ResponseError::UnsupportedVersion.code();
        response.api_keys = vec![advertise(own_row())];
        return context.answer(response);
    }
    let software = [
        request.client_software_name,
        request.client_software_version,
    ];
    if context.version >= 3 && !software.iter().all(|name| is_software_name(name)) {
        response.error_code = ResponseError::InvalidRequest.code();
    } else {
        context.client.set_software(&software[0], &software[1]);
        response.api_keys = table::all().map(advertise).collect();
        response.api_keys.sort_by_key(|api| api.api_key);
    }
    context.answer(response)
}

fn own_row() -> &'static Api {
    table::find(ApiKey::ApiVersions as i16).expect("the table has it")
}

fn advertise(api: &Api) -> ApiVersion {
    // librdkafka before 2.11.1 silently stops compressing unless Produce starts at 0. Kafka 4
    // advertises those versions and refuses them too.
    let is_produce = api.key == ApiKey::Produce as i16;
    ApiVersion::default()
        .with_api_key(api.key)
        .with_min_version(if is_produce { 0 } else { *api.versions.start() })
        .with_max_version(*api.versions.end())
}

/// Letters and digits, with dots and dashes between them.
fn is_software_name(name: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric();
    name.starts_with(is_plain)
        && name.ends_with(is_plain)
        && name.chars().all(|c| is_plain(c) || c == '.' || c == '-')
}
