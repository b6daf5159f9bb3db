//! The bucket, if there is one.

use super::seconds;
use crate::inspect::report::Status;
use crate::metrics::Exposition;

pub fn bucket(out: &mut Exposition, status: &Status) {
    let Some(bucket) = &status.bucket else {
        return;
    };
    let labels = [
        ("url", &*bucket.url),
        ("acks", &bucket.acks),
        ("owner", &bucket.owner),
    ];
    (out.family("lastword_bucket_info", "The bucket, and its owner's host.")).sample(&labels, 1);
    let (requests, flag) = (bucket.requests, |it| f64::from(u8::from(it)));
    let outage_ms = bucket.outage.as_ref().map_or(0, |it| it.for_ms);
    let singles = [
        (
            "lastword_bucket_epoch",
            "It rises with each start and takeover.",
            bucket.epoch as f64,
        ),
        (
            "lastword_bucket_standby",
            "1 if a standby has asked for signs of life lately.",
            flag(bucket.has_standby),
        ),
        (
            "lastword_bucket_lag_seconds",
            "The age of the oldest write that a takeover would not find.",
            seconds(bucket.lag_ms as i64),
        ),
        (
            "lastword_bucket_buffered_bytes",
            "Writes that wait in memory for the bucket.",
            bucket.buffered_bytes as f64,
        ),
        (
            "lastword_bucket_outage_seconds",
            "How long the bucket has been down, or 0.",
            seconds(outage_ms as i64),
        ),
        (
            "lastword_bucket_checkpoint_failing",
            "1 while checkpoints fail, so that nothing is erased in the bucket.",
            flag(bucket.failure.is_some()),
        ),
        (
            "lastword_bucket_checkpoint_timestamp_seconds",
            "When the last checkpoint was published.",
            seconds(bucket.last_checkpoint_ms.unwrap_or(0)),
        ),
        (
            "lastword_bucket_failed_requests_total",
            "Requests that failed or timed out.",
            requests.failed as f64,
        ),
        (
            "lastword_bucket_sent_bytes_total",
            "Bytes of objects sent.",
            requests.bytes_sent as f64,
        ),
        (
            "lastword_bucket_received_bytes_total",
            "Bytes of objects received.",
            requests.bytes_received as f64,
        ),
    ];
    for (name, help, value) in singles {
        out.single(name, help, value);
    }
    let mut family = out.family(
        "lastword_bucket_requests_total",
        "Requests, each try of them.",
    );
    let counts = [requests.get, requests.put, requests.list, requests.delete];
    for (verb, count) in ["get", "put", "list", "delete"].into_iter().zip(counts) {
        family.sample(&[("verb", verb)], count);
    }
    let mut family = out.family(
        "lastword_bucket_only_bytes",
        "Bytes of the topic that are not on the disk.",
    );
    for topic in &status.topics {
        family.sample(&[("topic", &topic.topic)], topic.remote_bytes);
    }
}
