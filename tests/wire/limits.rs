//! No one client can take the broker down or keep it from serving another.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use bytes::Bytes;
use kafka_protocol::ResponseError::MessageTooLarge;
use kafka_protocol::messages::JoinGroupRequest;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::support::{BatchBuilder, Broker, Client, Codec, text, wait_until};
use crate::{answers, assert_serves, fetch};

const MIB: usize = 1 << 20;

/// Only Linux tells the peak, so elsewhere the callers check just that the broker goes on.
#[track_caller]
pub fn assert_peak_memory_under(broker: &mut Broker, mebibytes: usize) {
    if cfg!(target_os = "linux") {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", broker.process().pid())).unwrap();
        let (_, rest) = status.split_once("VmHWM:").unwrap();
        let peak = rest
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
            / 1024;
        println!("peak memory: {peak} MiB");
        assert!(peak < mebibytes, "the broker took {peak} MiB");
    }
}

fn allow_many_connections() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit
        .current
        .map(|current| current.max(limit.maximum.unwrap_or(u64::MAX).min(8192)));
    setrlimit(Resource::Nofile, limit).unwrap();
}

/// Writes and reads back a small record, and a batch as large as clients send by default.
#[track_caller]
fn assert_good_client_is_served(broker: &Broker) {
    let mut client = broker.client();
    client.call(12, &crate::metadata::request(&["good"]));
    for size in [10, 1_000_000] {
        let batch = BatchBuilder::new()
            .codec(Codec::Lz4)
            .put("k", noise(size))
            .build();
        let offset = client.produce("good", 0, batch.clone());
        assert_eq!(
            client.fetch("good", 0, offset).records.unwrap().len(),
            batch.len()
        );
    }
    assert_serves(broker);
}

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// Announces a Produce of `size` bytes, sends as much of `sent` as the socket takes, and stalls.
fn stall(broker: &Broker, size: usize, sent: usize) -> TcpStream {
    let mut stream = TcpStream::connect(broker.address()).unwrap();
    stream.write_all(&(size as u32).to_be_bytes()).unwrap();
    stream.set_nonblocking(true).unwrap();
    let _some = stream.write(&vec![0; sent]);
    stream
}

/// Asks for the start of `t` many times over, and reads none of it.
fn never_read(broker: &Broker, partitions: i32) -> Client {
    let mut client = broker.client();
    socket2::SockRef::from(&*client.stream())
        .set_recv_buffer_size(4096)
        .unwrap();
    let mut request = Client::fetch_request("t", 0, 0);
    let first = request.topics[0].partitions[0].clone();
    request.topics[0].partitions = (0..partitions)
        .map(|index| first.clone().with_partition(index))
        .collect();
    for _ in 0..12 {
        client.send(12, &request).unwrap();
    }
    client
}

fn bomb(codec: Codec, size: usize) -> Bytes {
    BatchBuilder::new()
        .codec(codec)
        .put("k", vec![0; size])
        .build()
}

#[test]
fn connections_beyond_a_limit_are_closed_until_there_is_room() {
    for setting in ["max.connections", "max.connections.per.ip"] {
        let mut broker = Broker::builder().set(setting, 2).start();
        let (mut first, mut parked) = (broker.client(), broker.client());
        assert!(answers(&mut first));
        parked.create_topic("t", 1, &[]);
        assert!(broker.client().is_closed_by_broker());
        broker.wait_for_log(&format!("`{setting}` allows no more than 2"));

        parked
            .send(12, &fetch::long_poll("t", 0, i32::MAX))
            .unwrap();
        drop(parked);
        wait_until("the long poll's place", || answers(&mut broker.client()));
    }
}

#[test]
fn silent_and_stalled_connections_are_closed_but_a_long_poll_is_not() {
    let mut broker = Broker::with(&[
        "connections.max.idle.ms=1000",
        "connections.max.stall.ms=200",
    ]);
    broker.client().create_topic("t", 1, &[]);
    let mut parked = broker.client();
    parked.send(12, &fetch::long_poll("t", 0, 1500)).unwrap();
    let stalled = [0, 10, 100_000].map(|sent| stall(&broker, MIB, sent));
    assert!(broker.client().is_closed_by_broker());
    for stream in stalled {
        stream.set_nonblocking(false).unwrap();
        assert!(Client::over(stream).is_closed_by_broker());
    }
    broker.wait_for_log("half sent for connections.max.stall.ms");
    assert!(parked.read_frame().is_ok());
}

#[test]
fn a_frame_larger_than_the_whole_budget_gets_through_and_one_over_the_limit_does_not() {
    let mut broker = Broker::with(&[
        "queued.max.request.bytes=1000",
        "socket.request.max.bytes=600000",
    ]);
    broker.client().create_topic("t", 1, &[]);
    let batch = |size| BatchBuilder::new().put("k", vec![0; size]).build();
    thread::scope(|scope| {
        for mut client in [broker.client(), broker.client(), broker.client()] {
            scope.spawn(move || client.produce("t", 0, batch(500_000)));
        }
    });
    assert_eq!(broker.client().read_all("t", 0).len(), 3);
    assert!(broker.client().try_produce("t", 0, batch(600_000)).is_err());
    broker.wait_for_log("socket.request.max.bytes allows 600000");
}

#[test]
fn a_good_client_is_served_beside_a_thousand_stalled_frames() {
    allow_many_connections();
    let mut broker = Broker::with(&["connections.max.stall.ms=3600000"]);
    let sent = |n: usize| [0, 6, 20_000, 300_000][n % 4];
    let _huge: Vec<_> = (0..1000)
        .map(|n| stall(&broker, 100 * MIB, sent(n)))
        .collect();
    // These fill the share that the good client's batch needs.
    let _ordinary: Vec<_> = (0..150).map(|_| stall(&broker, 2 * MIB, 300_000)).collect();
    assert_good_client_is_served(&broker);
    assert_peak_memory_under(&mut broker, 256);
}

#[test]
fn a_stalled_frame_gives_up_memory_that_others_wait_for() {
    let mut broker = Broker::with(&[
        "queued.max.request.bytes=100000",
        "connections.max.stall.ms=3600000",
    ]);
    let _stalled: Vec<_> = (0..12).map(|_| stall(&broker, MIB, 20_000)).collect();
    broker.wait_for_log("holding memory that others wait for");
    assert_serves(&broker);
}

#[test]
fn large_requests_that_wait_hold_up_no_write_and_give_way_to_each_other() {
    let mut broker = Broker::with(&[
        "queued.max.request.bytes=100000",
        "group.initial.rebalance.delay.ms=3600000",
    ]);
    let protocol = JoinGroupRequestProtocol::default()
        .with_name(text("p"))
        .with_metadata(noise(50_000).into());
    let join = JoinGroupRequest::default()
        .with_group_id(text("g").into())
        .with_protocol_type(text("any"))
        .with_session_timeout_ms(600_000)
        .with_rebalance_timeout_ms(3_600_000)
        .with_protocols(vec![protocol]);
    let mut first = broker.client();
    first.send(3, &join).unwrap();
    assert_good_client_is_served(&broker);

    let mut second = broker.client();
    second.send(3, &join).unwrap();
    broker.wait_for_log("waited while holding memory");
}

#[test]
fn a_reader_that_stalls_on_an_erased_file_is_cut_off() {
    let mut broker = Broker::with(&["connections.max.stall.ms=3600000"]);
    let mut client = broker.client();
    client.create_topic("t", 16, &[("cleanup.policy", "compact")]);
    let mut write_to_all = |batch: BatchBuilder| {
        (0..16).for_each(|partition| _ = client.produce("t", partition, batch.clone().build()));
    };
    // Enough for any socket's buffers, so that the broker is left holding a file.
    write_to_all(BatchBuilder::new().put("k", noise(1_000_000)));
    let mut greedy = broker.client();
    greedy
        .send(12, &crate::fetch::all_partitions(16, 1 << 20))
        .unwrap();
    greedy.stream().peek(&mut [0]).unwrap();

    write_to_all(BatchBuilder::new().delete("k"));
    client.alter_topic("t", &[("max.compaction.lag.ms", "1")]);
    broker.wait_for_log("whose file compaction or retention has removed");
    assert!(greedy.stream().read_to_end(&mut Vec::new()).is_err());
}

#[test]
fn writes_go_on_when_connections_would_take_every_descriptor() {
    let mut broker = Broker::builder()
        .wrapped_in(&["sh", "-c", "ulimit -n 128 && exec \"$@\"", "sh"])
        .start();
    let mut client = broker.client();
    client.create_topic("t", 200, &[]);
    let flood: Vec<_> = (0..200).map(|_| broker.client()).collect();
    broker.wait_for_log("`ulimit -n` allows no more than");
    for partition in 0..200 {
        client.produce("t", partition, BatchBuilder::new().put("k", "v").build());
    }
    drop(flood);
    wait_until("room for a connection", || answers(&mut broker.client()));
}

#[test]
fn a_compression_bomb_in_any_codec_is_refused() {
    let broker = Broker::with(&["max.decompressed.batch.bytes=2000000"]);
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    for codec in &Codec::ALL[1..] {
        let answer = client.try_produce("t", 0, bomb(*codec, 2_000_000)).unwrap();
        assert_eq!(answer.error_code, MessageTooLarge.code(), "{answer:?}");
    }
    assert_eq!(client.end_offset("t", 0), 0);
}

#[test]
#[ignore = "needs a gigabyte of memory"]
fn a_good_client_is_served_under_512_mib_beside_every_abuse_at_once() {
    allow_many_connections();
    let mut broker = Broker::with(&["connections.max.stall.ms=3600000"]);
    let mut client = broker.client();
    client.create_topic("t", 100, &[("max.message.bytes", "8000000")]);
    // Ranges this small are copied, so unread answers take memory.
    for partition in 0..100 {
        client.produce(
            "t",
            partition,
            BatchBuilder::new().put("k", noise(30_000)).build(),
        );
    }
    let bombs: Vec<_> = Codec::ALL[1..]
        .iter()
        .map(|&codec| bomb(codec, 70 * MIB))
        .collect();

    let _readers: Vec<_> = (0..100).map(|_| never_read(&broker, 100)).collect();
    let mut whole = stall(&broker, 100 * MIB, 0);
    whole.set_nonblocking(false).unwrap();
    whole.write_all(&vec![0; 99 * MIB]).unwrap();
    let _stalled: Vec<_> = (0..1000)
        .map(|_| stall(&broker, 100 * MIB, 100_000))
        .collect();
    let _ordinary: Vec<_> = (0..150).map(|_| stall(&broker, 2 * MIB, 300_000)).collect();
    thread::scope(|scope| {
        for bomb in bombs.iter().cycle().take(24) {
            let mut bomber = broker.client();
            scope.spawn(move || {
                // A bomb that is itself large may be cut off while it waits for memory.
                let request = Client::produce_request("t", 0, bomb.clone());
                if let Ok(response) = bomber.try_call(9, &request) {
                    assert_eq!(
                        response.responses[0].partition_responses[0].error_code,
                        MessageTooLarge.code()
                    );
                }
            });
        }
        assert_good_client_is_served(&broker);
    });
    assert_peak_memory_under(&mut broker, 512);
}
