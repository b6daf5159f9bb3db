//! `lastword forget`, for tests of what comes after it.

use serde_json::Value;

use super::Broker;

/// Forgets what `selectors` match, asserts that the job is complete, and returns its receipt.
#[track_caller]
pub fn forget(broker: &Broker, selectors: &[&str]) -> Value {
    let arguments = [&["forget", "--yes", "--json"], selectors].concat();
    let receipt: Value = serde_json::from_str(&broker.cli(&arguments).success()).unwrap();
    assert_eq!(receipt["complete"], true, "{receipt:#}");
    receipt
}
