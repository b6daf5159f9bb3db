//! What a broker costs for being there: start-up time, memory, and CPU while nothing happens.

use std::thread::sleep;
use std::time::{Duration, Instant};

use kafka_protocol::messages::FetchRequest;

use super::{Group, Workload};
use crate::broker::Recipe;
use crate::figures::{MIB, Row, milliseconds};
use crate::frames::{self, FETCH_VERSION};
use crate::session::Session;
use crate::support::Client;

const FIRST_ACK: Row = Row::cost("Exec to first ack, new directory", "ms").times_kafka(150.0);
const IDLE_MEMORY: Row = Row::cost("Memory, idle", "MiB").at_most(15.0);
const PEAK_MEMORY: Row = Row::cost("Memory, peak under the loads above", "MiB").times_kafka(25.0);
const IDLE_CONSUMER_CPU: Row =
    Row::cost("Broker CPU, idle consumer of 1,000 partitions", "ms/s").times_kafka(1.0);

pub const START: Workload = Workload {
    name: "start",
    about: "exec to first ack, and idle memory",
    group: Group::BesideKafka,
    rows: &[FIRST_ACK, IDLE_MEMORY],
    run: |session| {
        session.repeat(3, |session| {
            let broker = session.fresh_broker(Recipe::default());
            session.record(&FIRST_ACK, milliseconds(broker.start_time));
            sleep(Duration::from_secs(session.size(2, 0)));
            session.record(&IDLE_MEMORY, broker.usage().memory() / MIB);
        });
    },
};

pub const PEAK: Workload = Workload {
    name: "peak",
    about: "peak memory over the five workloads above, which it runs",
    group: Group::BesideKafka,
    rows: &[PEAK_MEMORY],
    run: |session| {
        assert!(!session.has_failed, "this broker has not seen every load");
        let peak = session.broker().usage().peak_memory();
        session.record(&PEAK_MEMORY, peak / MIB);
    },
};

pub const IDLE_CONSUMER: Workload = Workload {
    name: "idle-consumer",
    about: "the broker's CPU while a consumer waits on 1,000 partitions",
    group: Group::BesideKafka,
    rows: &[IDLE_CONSUMER_CPU],
    run: idle_consumer,
};

fn idle_consumer(session: &mut Session) {
    let broker = session.broker();
    let partitions = session.size(1000, 20);
    let topic = broker.topic(partitions, &[]);
    let mut client = broker.client();
    frames::Frame::produce(&topic, 0..partitions, &frames::small_batch()).write(&mut client);
    let mut request = frames::fetch_request(&topic, 0..partitions, 1)
        .with_min_bytes(1)
        .with_max_wait_ms(500)
        .with_session_epoch(0);
    let polls = session.size(4, 2);
    session.rounds(3, |session| {
        let start = Instant::now();
        let cpu = broker.usage().exact_cpu_during(|| {
            (0..polls).for_each(|_| poll(&mut client, &mut request));
        });
        let seconds = start.elapsed().as_secs_f64();
        session.record(&IDLE_CONSUMER_CPU, milliseconds(cpu) / seconds);
    });
    broker.delete_topic(&topic);
}

/// Fetches as the Java consumer does: once the broker grants a session, it names no partitions.
fn poll(client: &mut Client, request: &mut FetchRequest) {
    let response = client.call(FETCH_VERSION, request);
    assert_eq!(response.error_code, 0, "{response:?}");
    for answer in response
        .responses
        .iter()
        .flat_map(|topic| &topic.partitions)
    {
        frames::assert_holds(answer, &[]);
    }
    if response.session_id != 0 {
        request.session_id = response.session_id;
        request.session_epoch += 1;
        request.topics.clear();
    }
}
