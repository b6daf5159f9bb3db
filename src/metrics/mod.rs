//! What the broker counts as it works, and the text in which Prometheus reads it.
//!
//! There is no registry. Each count lives in what it is about, so recording looks up no label, and
//! a deleted topic or a closed connection leaves nothing behind.

mod activity;
mod api;
mod client;
mod count;
mod exposition;
mod latency;
mod topic;
mod traffic;

pub use activity::Usage;
pub use api::ApiTraffic;
pub use client::{Client, Connection, Meter};
pub use exposition::{CONTENT_TYPE, Exposition};
pub use latency::Latency;
pub use topic::TopicTraffic;
pub use traffic::Traffic;
