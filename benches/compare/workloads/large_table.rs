//! The start of a broker with a table of 100 GB. A start does not read closed segments, so the
//! table has the files and the manifest of that size, and one record in each segment.

use std::fs::File;
use std::time::Instant;

use super::{Group, Workload};
use crate::broker::{Recipe, UNSYNCED};
use crate::figures::{Row, milliseconds};
use crate::frames::{self, Frame};
use crate::machine;
use crate::session::Session;
use crate::support::BatchBuilder;
use crate::table::{COMPACT, key_name};

const SEGMENT_BYTES: &str = "internal.segment.bytes";
/// A full segment has these files beside its `.log`, and a tiny one does not.
const SIBLINGS: [&str; 2] = ["idx", "keys"];

const READY: Row = Row::cost("A 100 GB table: ready after a start", "ms").at_most(1000.0);

pub const LARGE_TABLE: Workload = Workload {
    name: "large-table",
    about: "a start with the 12,000 segments of a table of 100 GB",
    group: Group::Scale,
    rows: &[READY],
    run,
};

fn run(session: &mut Session) {
    let mut broker = session.fresh_broker(Recipe::default());
    let segments = session.scaled(12_000, 500) as usize;
    // A segment of 100 bytes has room for one batch. The cleaner would merge them.
    let settings = [
        COMPACT,
        UNSYNCED,
        ("cleanup.paused", "true"),
        (SEGMENT_BYTES, "100"),
    ];
    let topic = broker.topic(1, &settings);
    let batch = |key| {
        BatchBuilder::new()
            .put(key_name(key as u32), "value")
            .build()
    };
    let batches = Vec::from_iter((0..segments).map(batch));
    let frames = batches
        .iter()
        .map(|batch| Frame::produce(&topic, 0..1, batch));
    let mut client = broker.client();
    frames::write_all(&mut client, frames);
    client.alter_topic(
        &topic,
        &[("flush.messages", "1"), (SEGMENT_BYTES, "8388608")],
    );

    let mut logs = broker.files_of(&topic);
    logs.retain(|(path, _)| path.extension() == Some("log".as_ref()));
    assert_eq!(logs.len(), segments);
    session.repeat(3, |session| {
        broker.restart_after(|directory| {
            for (log, _) in &logs {
                for extension in SIBLINGS {
                    File::create(log.with_extension(extension)).unwrap();
                }
            }
            machine::evict(directory);
        });
        let start = Instant::now();
        let mut client = broker.client();
        let mut request = frames::fetch_request(&topic, 0..1, segments as i64 / 2);
        request.topics[0].partitions[0].partition_max_bytes = 1;
        let response = client.call(frames::FETCH_VERSION, &request);
        frames::assert_holds(
            &response.responses[0].partitions[0],
            &[&batches[segments / 2]],
        );
        client.put(&topic, "key", "value");
        session.record(&READY, milliseconds(broker.start_time + start.elapsed()));
    });
}
