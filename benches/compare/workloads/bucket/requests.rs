//! The requests that make up a store's bill, from brokers that have little or nothing to do.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::SIDES;
use crate::broker::Broker;
use crate::bucket::Bucket;
use crate::figures::Row;
use crate::frames::{self, Frame};
use crate::session::Session;
use crate::support::s3_proxy::Request;
use crate::support::wait_until;
use crate::workloads::{Group, Workload};

const fn hourly(title: &'static str) -> Row {
    Row::cost(title, "an hour")
}

/// GETs, PUTs and the rest.
const IDLE: [Row; 3] = [
    hourly("Idle: GETs").at_most(999.0),
    hourly("Idle: PUTs").at_most(0.0),
    hourly("Idle: LISTs and DELETEs"),
];
const WATCHED: [Row; 3] = [
    hourly("Idle, with a standby: GETs of both"),
    hourly("Idle, with a standby: PUTs of both"),
    hourly("Idle, with a standby: LISTs and DELETEs"),
];
const SLOW: [Row; 3] = [
    hourly("1 write a second: GETs"),
    hourly("1 write a second: PUTs"),
    hourly("1 write a second: LISTs and DELETEs"),
];
const STEADY: [Row; 3] = [
    hourly("100 writes a second: GETs"),
    hourly("100 writes a second: PUTs"),
    hourly("100 writes a second: LISTs and DELETEs"),
];

/// The rows, whether there is a standby, and the writes in a second.
const CASES: [([Row; 3], bool, u32); 4] = [
    (IDLE, false, 0),
    (WATCHED, true, 0),
    (SLOW, false, 1),
    (STEADY, false, 100),
];

pub const REQUESTS: Workload = Workload {
    name: "bucket-requests",
    about: "requests an hour: idle, with a standby, and under a trickle of writes",
    group: Group::Bucket,
    rows: [IDLE, WATCHED, SLOW, STEADY].as_flattened(),
    run,
};

/// The cases run at the same time, since none needs much of the machine.
fn run(session: &mut Session) {
    let (warm_up, seconds) = session.size((10, 120), (0, 1));
    let server = Bucket::start(session);
    let mut running = Vec::new();
    for side in SIDES {
        for (rows, has_standby, rate) in CASES {
            let bucket = server.neighbour(side);
            let broker = session.fresh_broker(bucket.recipe("wait"));
            let standby = has_standby.then(|| broker.standby());
            let topic = broker.topic(1, &[]);
            running.push((side, rows, rate, topic, standby, broker, bucket));
        }
    }
    sleep(Duration::from_secs(warm_up));
    thread::scope(|scope| {
        for (_, _, rate, topic, _, broker, bucket) in &running {
            bucket.proxy.take_requests();
            scope.spawn(move || trickle(broker, topic, *rate, seconds));
        }
        sleep(Duration::from_secs(seconds.into()));
        for (side, rows, .., bucket) in &running {
            session.side = *side;
            let requests = bucket.proxy.take_requests();
            for (verb, row) in rows.iter().enumerate() {
                let count = requests.iter().filter(|it| verb_of(it) == verb).count();
                session.record(row, count as f64 * 3600.0 / f64::from(seconds));
            }
        }
    });
    for (.., standby, broker, _) in &mut running {
        // It would have exited if its standby had taken over.
        broker.client();
        // Only a standby that was watching can do this.
        if let Some(standby) = standby {
            let _frozen = broker.freeze();
            wait_until("a takeover", || {
                standby.acknowledges_a_write().unwrap_or(false)
            });
        }
    }
}

/// The place of its row. A LIST is a GET of the bucket with a query.
fn verb_of(request: &Request) -> usize {
    match &*request.method {
        "GET" if !request.target.contains("list-type") => 0,
        "PUT" => 1,
        _ => 2,
    }
}

/// Sends writes evenly, without waiting for the ack of one that is less than half a second old.
fn trickle(broker: &Broker, topic: &str, rate: u32, seconds: u32) {
    let (frame, start) = (
        Frame::produce(topic, 0..1, &frames::small_batch()),
        Instant::now(),
    );
    let paced = (0..rate * seconds).map(|number| {
        let due = start + Duration::from_secs(number.into()) / rate;
        sleep(due.saturating_duration_since(Instant::now()));
        &frame
    });
    let mut client = broker.client();
    frames::write_ahead(&mut client, paced, 1 + rate as usize / 2);
    assert_eq!(client.end_offset(topic, 0), i64::from(rate * seconds));
}
