//! Producer ids and transactions.

use super::Api;

pub(super) const APIS: &[Api] = &[];
