//! Many partitions that are each seldom written, so that no two writes can share a sync.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Group, Workload};
use crate::broker::Recipe;
use crate::figures::Row;
use crate::frames::{self, Frame};
use crate::session::Session;

const PACE: Duration = Duration::from_millis(10);

const SYNCS: Row = Row::cost(
    "Syncs for each write, with 500 partitions that get one every 5 s",
    "syncs",
)
.at_most(1.3);

pub const TRICKLE: Workload = Workload {
    name: "trickle",
    about: "syncs for each write, when 500 partitions get one every 5 s",
    group: Group::Cost,
    rows: &[SYNCS],
    run,
};

fn run(session: &mut Session) {
    let broker = session.fresh_broker(Recipe {
        counts_syncs: true,
        ..Recipe::default()
    });
    let partitions = session.size(500, 50);
    let (warm_up_laps, laps) = session.size((2, 12), (1, 2));
    let (topic, batch) = (broker.topic(partitions, &[]), frames::small_batch());
    let mut client = broker.client();
    Frame::produce(&topic, 0..partitions, &batch).write(&mut client);

    let mut due = Instant::now();
    let mut lap = || {
        for partition in 0..partitions {
            Frame::produce(&topic, partition..partition + 1, &batch).write(&mut client);
            due += PACE;
            sleep(due.saturating_duration_since(Instant::now()));
        }
    };
    (0..warm_up_laps).for_each(|_| lap());
    let before = broker.syncs();
    (0..laps).for_each(|_| lap());
    let syncs = (broker.syncs() - before) as f64 / f64::from(laps * partitions);
    // Each write waits for its ack, so it needs a sync of its own.
    assert!(syncs >= 1.0, "a write was not synced, or not through libc");
    session.record(&SYNCS, syncs);
    for partition in 0..partitions {
        let end = client.end_offset(&topic, partition);
        assert_eq!(end, i64::from(1 + warm_up_laps + laps));
    }
}
