//! Consumer groups and their offsets.

use super::Api;

pub(super) const APIS: &[Api] = &[];
