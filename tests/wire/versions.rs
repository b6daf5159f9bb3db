//! ApiVersions, and that what it advertises is served.

use kafka_protocol::ResponseError::{InvalidRequest, UnsupportedVersion};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, MetadataRequest};

use crate::assert_serves;
use crate::samples::{Filling, advertised};
use crate::support::{Broker, text};

#[test]
fn every_advertised_version_decodes_and_its_answer_encodes() {
    let broker = Broker::with(&["num.partitions=2"]);
    let mut client = broker.client();
    let all = advertised(&mut client);
    assert!(all.len() > 150, "only {} versions", all.len());
    for (kind, version) in all {
        // The topic `t` exists and `?` cannot, and the last letter is not UTF-8. The choices are
        // the kinds of resource, among others.
        for (letter, choice) in [(b't', 2), (b't', 1), (b'?', 4), (b'1', 4), (0xfc, 2)] {
            client.call(1, &crate::metadata::request(&["t"]));
            let sample = (kind.sample)(version, Filling { letter, choice });
            client.write_frame(&sample.frame).unwrap();
            if let Err(error) = (kind.receive)(&mut client, version) {
                panic!("API {} v{version}: {error}\n{}", kind.key, broker.log());
            }
        }
    }
    assert_serves(&broker);
}

#[test]
fn a_version_that_is_too_new_is_told_which_to_use() {
    let broker = Broker::start();
    let mut client = broker.client();
    client
        .write_frame(&[0, 18, 0, 99, 0, 0, 0, 7, 0xff])
        .unwrap();
    let (correlation_id, response) = client.receive::<ApiVersionsRequest>(0).unwrap();
    assert_eq!(
        (correlation_id, response.error_code),
        (7, UnsupportedVersion.code())
    );
    let [offered] = &response.api_keys[..] else {
        panic!("{response:?}")
    };
    assert_eq!(offered.api_key, ApiKey::ApiVersions as i16);

    let request = ApiVersionsRequest::default()
        .with_client_software_name(text("apache-kafka-java"))
        .with_client_software_version(text("4.4.0"));
    let response = client.call(offered.max_version, &request);
    assert_eq!(response.error_code, 0);
    let produce = &response.api_keys[0];
    assert_eq!(
        (produce.api_key, produce.min_version),
        (ApiKey::Produce as i16, 0)
    );

    let request = request.with_client_software_name(text("two words"));
    assert_eq!(client.call(3, &request).error_code, InvalidRequest.code());
}

#[test]
fn bytes_after_a_request_are_ignored() {
    let broker = Broker::start();
    let mut client = broker.client();
    let mut frame = client.encode(9, &MetadataRequest::default());
    frame.extend([0; 3]);
    client.write_frame(&frame).unwrap();
    assert_eq!(
        client
            .receive::<MetadataRequest>(9)
            .unwrap()
            .1
            .brokers
            .len(),
        1
    );
}

#[test]
fn the_log_names_the_api_and_the_client_of_a_version_that_is_not_served() {
    let mut broker = Broker::start();
    for (key, version, words) in [
        (
            19,
            1,
            "CreateTopics version 1, and only versions 2 to 7 are served, as in Kafka 4",
        ),
        (
            19,
            99,
            "CreateTopics version 99, and only versions 2 to 7 are served\n",
        ),
        (78, 1, "ShareFetch version 1, and that API is not served"),
        (255, 0, "API 255 version 0, and that API is not served"),
    ] {
        let mut client = broker.client();
        let frame = [0, key, 0, version, 0, 0, 0, 7, 0, 3, b'o', b'\n', b'd'];
        client.write_frame(&frame).unwrap();
        assert!(client.is_closed_by_broker());
        broker.wait_for_log(&format!("the client \"o\\nd\" sent {words}"));
    }
}
