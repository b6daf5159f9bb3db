//! A client reads a topic with gaps in a group, rests at its end, and wakes for new records.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::driver::Driver;
use crate::holes;
use crate::ruins::{Ruins, TOPIC};
use crate::support::proxy::Proxy;
use crate::support::{Broker, Port, Process, wait_until};

/// With the second, each answer holds a single batch, so every batch gets to end one.
const FETCH_SIZES: [usize; 2] = [1 << 20, 1];

const REST: Duration = Duration::from_millis(1500);
/// A resting client fetches twice a second, at most once for each of up to six partitions. One
/// in a busy loop does so hundreds of times.
const FETCHES_PER_SECOND_MAX: f64 = 20.0;

pub fn check_compacted(driver: Driver) {
    for fetch_bytes in FETCH_SIZES {
        check(driver, fetch_bytes, driver.default_isolation(), |broker| {
            Ruins::build(&mut broker.client(), driver.codecs())
        });
    }
}

pub fn check_holes(driver: Driver) {
    for fetch_bytes in FETCH_SIZES {
        check(driver, fetch_bytes, "read_committed", |broker| {
            // kafka-go's Reader looks at neither markers nor the list of aborted transactions.
            holes::build(broker, driver.codecs(), driver == Driver::Go("kafka-go"))
        });
    }
}

fn check(driver: Driver, fetch_bytes: usize, isolation: &str, build: impl Fn(&Broker) -> Ruins) {
    let port = Port::reserve();
    let broker = Broker::builder()
        .set(
            "advertised.listeners",
            format!("PLAINTEXT://{}", port.address()),
        )
        .start();
    let proxy = Proxy::start(port, broker.address());
    let mut client = broker.client();
    let mut ruins = build(&broker);

    let mut reader =
        driver.start_reading(&proxy.address(), TOPIC, "readers", fetch_bytes, isolation);
    expect_lines(&mut reader, &ruins);
    assert_rests(&proxy);

    ruins.extend(&mut client);
    expect_lines(&mut reader, &ruins);
    for (partition, &end) in (0..).zip(&ruins.end_offsets) {
        wait_until("the commit", || {
            client.committed("readers", TOPIC, partition) == Some(end)
        });
    }
    driver.stop_reading(reader);
}

fn expect_lines(reader: &mut Process, ruins: &Ruins) {
    let count = ruins.lines.iter().map(Vec::len).sum();
    wait_until(&format!("{count} records"), || {
        assert!(
            reader.is_running() && reader.stderr().is_empty(),
            "the reader failed"
        );
        reader.stdout().matches('\n').count() >= count
    });
    let printed = reader.stdout();
    let mut lines: Vec<&str> = printed.lines().collect();
    // A stable sort, so each partition keeps its order.
    lines.sort_by_key(|line| line.split(' ').next());
    assert_eq!(lines, ruins.lines.concat());
}

/// A slow machine only lowers the rate. The client gets a few tries, as it may still be crossing
/// the removed records that follow the last one it printed.
fn assert_rests(proxy: &Proxy) {
    let mut rates = Vec::new();
    let rested = (0..3).any(|_| {
        let (start, before) = (Instant::now(), proxy.fetches());
        sleep(REST);
        let rate = (proxy.fetches() - before) as f64 / start.elapsed().as_secs_f64();
        rates.push(rate);
        rate <= FETCHES_PER_SECOND_MAX
    });
    assert!(proxy.fetches() > 0, "the client went round the proxy");
    assert!(
        rested,
        "a busy loop at the end of the log: {rates:.0?} fetches a second"
    );
}
