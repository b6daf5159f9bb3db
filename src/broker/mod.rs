//! Owns the parts, and starts and stops them.

use crate::clock::Clock;

/// Everything that a request can act on.
pub struct Broker {
    pub clock: Clock,
}
