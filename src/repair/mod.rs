//! Verifying and repairing one log that no broker has open.

mod rebuild;
mod verify;

pub use rebuild::rebuild;
pub use verify::{Loss, Problem, VerifiedLog};
