//! Subscription patterns, against the RE2/J that Kafka ships.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, MetadataRequest};

use crate::support::{Broker, Kafka, kafka, run_with_input, text};
use crate::wire::{LONG_MS, error, group_id};

const NAMES: &str = "- 0 1 A K S _ a a- a.b a1 aA aa aaa ab b k s z";

const PIECES: &str = r"a a a b A k s 1 0 z - - _ . . é * * + ? ? | | ( ( ) ) ) [ [ [^ ] ] ] ^ $ { } , {2} {1,} {0,2}
    {,1} {01} {1001} && ~~ : (?i) (?i) (?-i) (?i: (?: (?s) (?mU) (?x) (?) (?P<n> (?<m> \ \Q \E \A \z \Z \b \B \d
    \D \s \S \w \W \. \- \_ \< \é \141 \55 \1 \0 \x61 \x{4B} \x{212a} \x{17f} \u0061 \t \pL \PL \pN \pP \p{Lu}
    \p{Ll} \P{^Pd} \p{Latin} \p{Common} \p{Han} \p{Any} \p{Alpha} [:alpha:] [:^lower:] [:punct:] [:xdigit:]
    [:word:] [:foo:] a-z A-Z +--";

#[test]
#[ignore = "needs Java"]
fn random_patterns_match_what_re2j_matches() {
    let pieces = Vec::from_iter(PIECES.split_whitespace());
    let mut random = fastrand::Rng::with_seed(0);
    let patterns = Vec::from_iter((0..6000).map(|round| {
        let count = random.usize(1..=5);
        let body: String = (0..count)
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        match round % 4 {
            0 => format!("[{body}]"),
            1 => format!("(?i)[^{body}]+"),
            _ => body,
        }
    }));
    let mut matcher = Kafka::version(kafka::CURRENT).java("tests/groups/Matcher.java");
    let expected = run_with_input(
        matcher.args(NAMES.split(' ')),
        &(patterns.join("\n") + "\n"),
    )
    .success();
    assert_eq!(expected.lines().count(), patterns.len());

    let broker = Broker::start();
    let mut client = broker.client();
    NAMES
        .split(' ')
        .for_each(|name| client.create_topic(name, 1, &[]));
    let topics = client
        .call(12, &MetadataRequest::default().with_topics(None))
        .topics;
    let mut differences = Vec::new();
    for (index, (pattern, expected)) in patterns.iter().zip(expected.lines()).enumerate() {
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(group_id(&index.to_string()))
            .with_member_id(text("m"))
            .with_rebalance_timeout_ms(LONG_MS)
            .with_subscribed_topic_regex(Some(text(pattern)))
            .with_topic_partitions(Some(Vec::new()));
        let answer = client.call(1, &request);
        let assigned = answer.assignment.unwrap_or_default().topic_partitions;
        let topics =
            (topics.iter()).filter(|topic| assigned.iter().any(|it| it.topic_id == topic.topic_id));
        let mut names = Vec::from_iter(topics.map(|it| it.name.as_ref().unwrap().as_str()));
        names.sort_unstable();
        if error(answer.error_code) == Some(ResponseError::InvalidRegularExpression) {
            names.push("!");
        }
        if names.join(" ") != expected {
            differences.push(format!("{pattern}: {names:?}, not {expected}"));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
