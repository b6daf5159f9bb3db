//! Memory goes back to the system once a burst of producers has left.

use std::io::Write;
use std::{fs, thread};

use kafka_protocol::messages::ProduceRequest;

use crate::support::{BatchBuilder, Broker, Client, Codec, wait_until};

/// Room for spare buffers, the ends of the allocator's arenas, and code that has been paged in.
const KEPT_MIB_MAX: usize = 24;

fn resident_mib(broker: &mut Broker) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", broker.process().pid())).unwrap();
    let (_, rest) = status.split_once("VmRSS:").unwrap();
    let kib: usize = rest.split_whitespace().next().unwrap().parse().unwrap();
    kib / 1024
}

/// A broker with the topic `t`, and its resident memory after a first write.
fn idle_broker(partitions: i32) -> (Broker, usize) {
    // Limits that let a whole burst in at once, however slow the machine. Each thread's arena may
    // keep a little, so their number must not follow the machine's cores.
    let mut broker = Broker::builder()
        .set("queued.max.request.bytes", 1 << 30)
        .set("connections.max.stall.ms", 600_000)
        .env("TOKIO_WORKER_THREADS", "2")
        .start();
    broker.client().create_topic("t", partitions, &[]);
    broker.client().put("t", "key", "value");
    let mib = resident_mib(&mut broker);
    (broker, mib)
}

fn wait_for_return(broker: &mut Broker, idle_mib: usize) {
    wait_until(&format!("a return to about {idle_mib} MiB"), || {
        resident_mib(broker) <= idle_mib + KEPT_MIB_MAX
    });
    println!("resident: {idle_mib} MiB, then {}", resident_mib(broker));
}

#[test]
fn memory_returns_after_batches_that_decompress_to_8_mb() {
    const PRODUCERS: i32 = 30;
    let (mut broker, idle_mib) = idle_broker(PRODUCERS);
    let batch = BatchBuilder::new().codec(Codec::Zstd);
    let batch = &batch.put("key", vec![7; 8_000_000]).build();
    thread::scope(|scope| {
        for partition in 0..PRODUCERS {
            let mut client = broker.client();
            scope.spawn(move || {
                for _ in 0..3 {
                    client.produce("t", partition, batch.clone());
                }
            });
        }
    });
    wait_for_return(&mut broker, idle_mib);
}

#[test]
fn memory_returns_after_many_ordinary_batches_at_once() {
    const PRODUCERS: i32 = 80;
    let (mut broker, idle_mib) = idle_broker(PRODUCERS);
    let batch = BatchBuilder::new().put("key", vec![7; 1_000_000]).build();
    // Each holds back its last byte, so that the broker has every frame in memory together.
    let producers = Vec::from_iter((0..PRODUCERS).map(|partition| {
        let mut client = broker.client();
        let mut frame = client.encode(9, &Client::produce_request("t", partition, batch.clone()));
        let length = (frame.len() as u32).to_be_bytes();
        let last = frame.pop().unwrap();
        client
            .stream()
            .write_all(&[&length, &frame[..]].concat())
            .unwrap();
        (client, last)
    }));
    wait_until("the frames to arrive", || {
        resident_mib(&mut broker) > idle_mib + 2 * KEPT_MIB_MAX
    });
    for (mut client, last) in producers {
        client.stream().write_all(&[last]).unwrap();
        let (_, response) = client.receive::<ProduceRequest>(9).unwrap();
        assert_eq!(response.responses[0].partition_responses[0].error_code, 0);
    }
    wait_for_return(&mut broker, idle_mib);
}
