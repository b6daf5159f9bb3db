//! Which broker this is, its health and its disk.

use super::seconds;
use crate::inspect::Measurements;
use crate::inspect::report::HealthState;
use crate::metrics::Exposition;

pub fn broker(out: &mut Exposition, measured: &Measurements) {
    let status = &measured.status;
    let address = measured
        .address
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    out.single("kafka_brokers", "Brokers in the cluster.", 1);
    out.family("kafka_broker_info", "The broker's address and id.")
        .sample(
            &[("address", &address), ("id", &measured.node_id.to_string())],
            1,
        );
    out.family("lastword_info", "The release and the cluster id.")
        .sample(
            &[
                ("version", &status.version),
                ("cluster_id", &status.broker.cluster_id),
            ],
            1,
        );
    let is_degraded = status.health.state != HealthState::Ready;
    out.single(
        "lastword_degraded",
        "1 if `lastword health` says degraded.",
        u8::from(is_degraded),
    );
    out.single(
        "lastword_topics_hidden",
        "1 if ACLs keep some topics out of this scrape.",
        u8::from(measured.hides_topics),
    );
}

pub fn disk(out: &mut Exposition, measured: &Measurements) {
    out.histograms(
        "lastword_sync_duration_seconds",
        "How long the syncs take that writes wait for.",
    )
    .latency(&[], &measured.syncs);
    out.single(
        "lastword_disk_stalled_seconds",
        "The age of the oldest write or sync under way, or 0.",
        seconds(measured.stalled_ms),
    );
    out.single(
        "lastword_disk_full",
        "1 if writes are refused for lack of disk space.",
        u8::from(measured.disk.is_full),
    );
    if let Some(disk) = measured.disk.space {
        out.single(
            "lastword_disk_available_bytes",
            "Free space on the file system of the data directory.",
            disk.available_bytes,
        );
        out.single(
            "lastword_disk_size_bytes",
            "The size of that file system.",
            disk.total_bytes,
        );
    }
}
