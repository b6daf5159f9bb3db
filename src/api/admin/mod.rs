//! Topics, settings and the cluster.

use super::Api;

pub(super) const APIS: &[Api] = &[];
