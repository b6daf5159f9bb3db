//! Skipping time, for tests of what the broker does as days pass.

use std::time::Duration;

use super::report::ClockMoved;
use super::{InspectError, Inspector};

impl Inspector {
    /// Moves the clock of a temporary broker. On any other, that would delete real data early.
    pub async fn advance_clock(&self, by_ms: u64) -> Result<ClockMoved, InspectError> {
        self.check_operator("advance-clock")?;
        if !self.broker.config.node.is_temporary {
            return Err(InspectError::Invalid(
                "only a broker that was started with `lastword serve --temporary` moves its clock"
                    .to_owned(),
            ));
        }
        (self.broker.advance_clock(Duration::from_millis(by_ms))).await;
        match self.broker.store.failure() {
            Some(failure) => Err(InspectError::Failed(failure.to_string())),
            None => Ok(ClockMoved {
                now_ms: self.broker.clock.wall_ms(),
            }),
        }
    }
}
