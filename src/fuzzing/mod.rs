//! What the fuzzers in `fuzz/` run. `cargo test` runs the same on seeded random damage.
//!
//! Each target takes any bytes, and panics if the broker does or if a promise is broken.

mod batch;
mod files;
mod requests;
mod samples;
mod sandbox;
mod settings;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod walk;

/// One thing that the broker parses.
pub struct Target {
    /// Tries one input, and says whether the broker took it as sound.
    pub run: fn(&[u8]) -> bool,
    /// Sound inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub use batch::BATCHES;
pub use files::FILES;
pub use requests::REQUESTS;
pub use settings::SETTINGS;

/// The time on the clock of every target.
const NOW_MS: i64 = 1_700_000_000_000;
