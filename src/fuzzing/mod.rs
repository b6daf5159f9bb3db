//! What the fuzzer in `fuzz/` runs. `cargo test` runs the same on seeded random damage.
//!
//! Each target takes any bytes, and panics if the broker does or if a promise is broken.

mod avro;
mod batch;
mod bucket;
mod damage;
mod files;
mod imported;
mod journal;
mod logs;
mod receipts;
mod requests;
mod samples;
mod sandbox;
mod selectors;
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

/// Every target, by the name that `fuzz/run` takes.
pub const TARGETS: &[(&str, Target)] = &[
    ("avro", avro::AVRO),
    ("batches", batch::BATCHES),
    ("bucket", bucket::BUCKET),
    ("directories", files::DIRECTORIES),
    ("files", files::FILES),
    ("imported", imported::IMPORTED),
    ("journal", journal::JOURNAL),
    ("receipts", receipts::RECEIPTS),
    ("requests", requests::REQUESTS),
    ("selectors", selectors::SELECTORS),
    ("settings", settings::SETTINGS),
    ("stretches", requests::STRETCHES),
    ("takeovers", bucket::TAKEOVERS),
];

/// The time on the clock of every target.
const NOW_MS: i64 = 1_700_000_000_000;

/// True for one input in `shares`, and always for the same ones, so that a failure can be repeated.
fn is_one_in(shares: u64, input: &[u8]) -> bool {
    let hash = siphasher::sip::SipHasher13::new().hash(input);
    hash.is_multiple_of(shares)
}
