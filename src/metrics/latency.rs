//! A histogram of how long something takes.

use std::time::Duration;

use prometheus::core::Metric;
use prometheus::{Histogram, HistogramOpts, proto};

/// In seconds: from an answer out of memory to the time at which clients give up.
const BOUNDS: [f64; 16] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5,
    10.0, 30.0,
];

/// Clones share their counts.
#[derive(Clone, Debug)]
pub struct Latency(Histogram);

impl Default for Latency {
    fn default() -> Self {
        // The crate wants a name, but the scrape gives its own.
        let options = HistogramOpts::new("latency", "-").buckets(BOUNDS.into());
        Self(Histogram::with_opts(options).expect("the bounds rise"))
    }
}

impl Latency {
    pub fn record(&self, took: Duration) {
        self.0.observe(took.as_secs_f64());
    }

    pub(super) fn snapshot(&self) -> proto::Metric {
        self.0.metric()
    }
}
