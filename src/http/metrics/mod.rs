//! The names of the metrics. Those that begin `kafka_` are the ones that kafka_exporter and the
//! JMX exporter give, so that existing dashboards work.

mod broker;
mod bucket;
mod cleaner;
mod groups;
mod process;
mod topics;
mod traffic;

use crate::inspect::Measurements;
use crate::metrics::Exposition;

pub fn render(measured: &Measurements) -> String {
    let (mut out, status) = (Exposition::default(), &measured.status);
    broker::broker(&mut out, measured);
    broker::disk(&mut out, measured);
    topics::partitions(&mut out, &status.topics, measured.node_id);
    groups::groups(&mut out, status);
    topics::topics(&mut out, status);
    topics::traffic(&mut out, measured);
    // Over some of the topics, these would pass for good news about all.
    if !measured.hides_topics {
        cleaner::backlog(&mut out, status);
    }
    cleaner::cleaner(&mut out, &measured.cleaner);
    bucket::bucket(&mut out, status);
    traffic::requests(&mut out, &measured.traffic);
    traffic::listeners(&mut out, measured);
    traffic::refusals(&mut out, &measured.traffic);
    process::process(&mut out);
    out.finish()
}

fn seconds(ms: i64) -> f64 {
    ms as f64 / 1000.0
}

fn oldest_age(times_ms: impl Iterator<Item = i64>, now_ms: i64) -> f64 {
    times_ms
        .min()
        .map_or(0.0, |at_ms| seconds(now_ms.saturating_sub(at_ms).max(0)))
}
