//! Authentication and credentials.

use super::Api;

pub(super) const APIS: &[Api] = &[];
