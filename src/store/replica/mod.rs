//! The data directory's second copy, in a bucket. [`crate::bucket`] has the objects and the fencing.
//!
//! A start goes through `attach`, which `claim` advises, then `start` and `restore`. From then on `tasks` sends
//! the journal, has the `checkpointer` work through the `agenda`, and runs the `tiering`.

pub mod agenda;
pub mod attach;
pub mod checkpointer;
pub mod claim;
pub mod follower;
pub mod hold;
pub mod restore;
pub mod start;
pub mod summary;
pub mod tasks;
pub mod tiering;
pub mod upload;
