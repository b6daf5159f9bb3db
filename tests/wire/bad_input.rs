//! Bytes that are no request get a closed connection, and the broker keeps serving.

use std::io::Write;
use std::net::Shutdown;

use kafka_protocol::messages::ApiVersionsRequest;

use crate::assert_serves;
use crate::samples::{Filling, advertised};
use crate::support::{BatchBuilder, Broker, Client};

const FILLING: Filling = Filling {
    letter: b't',
    choice: 2,
};

#[test]
fn a_frame_that_is_no_request_closes_its_connection() {
    let mut broker = Broker::start();
    let cases: [(&[u8], &str); 10] = [
        (&[0, 0, 0, 0], "ends in the middle"),
        (&[0, 0, 0, 1, 0], "ends in the middle"),
        (&[0xff, 0xff, 0xff, 0xfe], "a frame of -2 bytes"),
        (&[0x7f, 0xff, 0xff, 0xff], "socket.request.max.bytes"),
        (&[1, 0, 0, 0, 0, 3], "other than Produce"),
        (
            &[0, 0, 0, 8, 0x27, 0x0f, 0, 0, 0, 0, 0, 1],
            "API 9999 version 0",
        ),
        (&[0, 0, 0, 8, 0, 0, 0, 2, 0, 0, 0, 1], "Produce version 2"),
        (
            &[0, 0, 0, 10, 0, 3, 0, 1, 0, 0, 0, 1, 0x7f, 0xff],
            "does not fit the frame",
        ),
        (b"GET / HTTP/1.1\r\n\r\n", "speaks HTTP"),
        (&[0x16, 3, 1, 2, 0], "speaks TLS"),
    ];
    for (bytes, logged) in cases {
        let mut client = broker.client();
        client.stream().write_all(bytes).unwrap();
        assert!(client.is_closed_by_broker(), "{bytes:?}");
        broker.wait_for_log(logged);
    }
    assert_serves(&broker);
}

#[test]
fn earlier_requests_are_answered_before_a_bad_one_closes_the_connection() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    let request = Client::produce_request("t", 0, BatchBuilder::new().put("k", "v").build());
    client.send(9, &request).unwrap();
    client.write_frame(&[0xff; 12]).unwrap();
    assert!(client.read_frame().is_ok());
    assert!(client.is_closed_by_broker());
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time_and_be_followed_by_a_half_close() {
    let broker = Broker::start();
    let mut client = broker.client();
    let frame = client.encode(0, &ApiVersionsRequest::default());
    for byte in (frame.len() as u32).to_be_bytes().into_iter().chain(frame) {
        client.stream().write_all(&[byte]).unwrap();
        std::thread::yield_now();
    }
    client.stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(
        client
            .receive::<ApiVersionsRequest>(0)
            .unwrap()
            .1
            .error_code,
        0
    );
}

/// Sends `frame` and then hangs up, so that the broker must either answer or close.
fn send_and_finish(broker: &Broker, frame: &[u8]) {
    let mut client = broker.client();
    client.write_frame(frame).unwrap();
    // The broker may have closed already.
    let _either = client.stream().shutdown(Shutdown::Write);
    if !client.is_closed_by_broker() {
        assert!(client.is_closed_by_broker(), "stalled on {frame:?}");
    }
}

#[test]
fn a_false_count_in_any_array_of_any_api_does_no_harm() {
    let mut broker = Broker::start();
    let all = advertised(&mut broker.client());
    let mut sent = 0;
    // The oldest version of each API has plain counts, and the newest has varints.
    for versions in all.chunk_by(|left, right| left.0.key == right.0.key) {
        for (kind, version) in [versions[0], versions[versions.len() - 1]] {
            let sample = (kind.sample)(version, FILLING);
            for place in sample.counts {
                let false_count: &[u8] = match place.len() {
                    4 => &[0x7f, 0xff, 0xff, 0xff],
                    _ => &[0xff, 0xff, 0xff, 0xff, 0x07],
                };
                let mut frame = sample.frame.clone();
                frame.splice(place, false_count.iter().copied());
                send_and_finish(&broker, &frame);
                sent += 1;
            }
        }
    }
    assert!(sent > 500, "only {sent} counts");
    assert_serves(&broker);
    crate::limits::assert_peak_memory_under(&mut broker, 128);
}

#[test]
fn requests_with_random_damage_do_no_harm() {
    let broker = Broker::start();
    broker.client().create_topic("t", 2, &[]);
    let mut random = fastrand::Rng::with_seed(1);
    for (kind, version) in advertised(&mut broker.client()) {
        for _ in 0..4 {
            let mut frame = (kind.sample)(version, FILLING).frame;
            let place = random.usize(4..frame.len());
            match random.u8(0..4) {
                0 => frame.truncate(place),
                1 => frame[place] = 0xff,
                2 => frame[place] = 0,
                _ => frame[place] ^= 1 << random.u8(0..8),
            }
            send_and_finish(&broker, &frame);
        }
    }
    assert_serves(&broker);
}

#[test]
fn the_work_of_mending_strings_is_bounded() {
    let broker = Broker::start();
    let name = crate::support::topic_name(&"~".repeat(10_000));
    let mut fetch = Client::fetch_request(&name, 0, 0);
    fetch.topics = vec![fetch.topics[0].clone(); 99];
    let mut produce = Client::produce_request(&name, 0, bytes::Bytes::new());
    produce.topic_data = vec![produce.topic_data[0].clone(); 99];
    let mut encoder = broker.client();
    for frame in [encoder.encode(12, &fetch), encoder.encode(9, &produce)] {
        let frame = Vec::from_iter(frame.iter().map(|&it| if it == b'~' { 0xfc } else { it }));
        let mut client = broker.client();
        client.write_frame(&frame).unwrap();
        assert!(client.is_closed_by_broker());
    }
}
