//! `__consumer_offsets` obeys ACLs as any topic does.

use kafka_protocol::ResponseError::{InvalidTopicException, TopicAuthorizationFailed};
use kafka_protocol::messages::MetadataRequest;

use crate::guarded::Guarded;

const OFFSETS: &str = "__consumer_offsets";

#[test]
fn only_those_with_a_right_on_it_list_it_or_read_it() {
    let guarded = Guarded::start(&[
        ("stranger", &["Allow All Topic t", "Allow All Group *"]),
        ("watcher", &["Allow Describe Topic __consumer_offsets"]),
        ("owner", &["Allow All Topic __consumer_offsets"]),
    ]);
    guarded.broker.client().create_topic("t", 1, &[]);
    guarded.client("stranger").commit("g", "t", 0, 1);
    let (denied, refused) = (
        TopicAuthorizationFailed.code(),
        InvalidTopicException.code(),
    );
    for (user, expected) in [
        ("stranger", (false, denied, denied)),
        ("watcher", (true, denied, denied)),
        ("owner", (true, 0, refused)),
    ] {
        let mut client = guarded.client(user);
        let all = client.call(12, &MetadataRequest::default().with_topics(None));
        let is_listed = all.topics.iter().any(|it| it.is_internal);
        let read = client.fetch(OFFSETS, 0, 0).error_code;
        assert_eq!(
            (is_listed, read, client.delete_topic(OFFSETS)),
            expected,
            "{user}"
        );
    }
}
