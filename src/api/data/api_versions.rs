//! ApiVersions, 0 to 4. Version 3 names the client's software, lists features and is flexible.
//!
//! A client opens with the newest version that it knows. One that is too new is answered in the
//! layout of version 0, with the range to try again in.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::{
    ApiVersion, FinalizedFeatureKey, SupportedFeatureKey,
};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ApiVersionsResponse};

use crate::api::{Api, Context, Refusal, Reply, table, text};

/// KIP-848 groups and KIP-890 transactions. A level cannot be changed, so it is the only one supported.
const FEATURES: [(&str, i16); 2] = [("group.version", 1), ("transaction.version", 2)];
/// Clients take new levels only from a later epoch, so raise this when one changes.
const FEATURES_EPOCH: i64 = 0;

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
        list_features(&mut response);
    }
    context.answer(response)
}

fn list_features(response: &mut ApiVersionsResponse) {
    response.finalized_features_epoch = FEATURES_EPOCH;
    for (name, level) in FEATURES {
        let supported = SupportedFeatureKey::default()
            .with_min_version(level)
            .with_max_version(level);
        let finalized = FinalizedFeatureKey::default()
            .with_min_version_level(level)
            .with_max_version_level(level);
        (response.supported_features).push(supported.with_name(text(name)));
        (response.finalized_features).push(finalized.with_name(text(name)));
    }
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
