//! lastword on a bucket. Each row is measured on MinIO as it is, and with a delay on each request.

mod background;
mod large;
mod requests;
mod wait;

pub use background::BACKGROUND;
pub use large::LARGE;
pub use requests::REQUESTS;
pub use wait::WAIT;

use std::thread;

use crate::broker::Broker;
use crate::figures::{Row, Side};
use crate::session::Session;
use crate::stream::Stream;
use crate::support::Codec;

const PRODUCERS: u64 = 64;
/// Without the delay, and with it.
const SIDES: [Side; 2] = [Side::Baseline, Side::Subject];

fn on_each_side(session: &mut Session, mut measure: impl FnMut(&mut Session)) {
    for side in SIDES {
        session.side = side;
        measure(session);
    }
}

/// Records a figure, what it is held against in the same round, and the one as a share of the other.
fn record_share(session: &mut Session, rows: &[Row; 3], ours: f64, other: f64) {
    for (row, value) in rows.iter().zip([ours, other, 100.0 * ours / other]) {
        session.record(row, value);
    }
}

/// `bytes` in all, with a topic for each producer.
fn many_streams(broker: &Broker, bytes: u64) -> Vec<Stream> {
    let create = || Stream::create(broker, bytes / PRODUCERS, Codec::None, &[]);
    // Together, because each new topic waits for the bucket.
    thread::scope(|scope| {
        let creations = Vec::from_iter((0..PRODUCERS).map(|_| scope.spawn(create)));
        Vec::from_iter(creations.into_iter().map(|it| it.join().unwrap()))
    })
}
