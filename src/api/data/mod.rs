//! Finding, writing and reading partitions.

mod api_versions;

use super::Api;

pub(super) const APIS: &[Api] = &[api_versions::API];
