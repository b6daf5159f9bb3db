//! Patterns for names, against the RE2/J that Kafka ships. Transactional ids can hold the most.

use kafka_protocol::ResponseError::InvalidRegularExpression;
use kafka_protocol::messages::ListTransactionsRequest;

use crate::session::init_request;
use crate::support::{Broker, Kafka, kafka, run_with_input, text};

/// Beside these, each printable character of ASCII is a name.
const NAMES: &str = "\t a- a.b a1 a:b aA aa aaa ab";

const PIECES: &str = r"a a a b A k s 1 0 z - - _ . . é * * + ? ? | | ( ( ) ) ) [ [ [^ ] ] ] ^ $ { } , {2} {1,} {0,2}
    {,1} {01} {1001} && ~~ : (?i) (?i) (?-i) (?i: (?: (?s) (?mU) (?x) (?) (?P<n> (?<m> \ \Q \E \A \z \Z \b \B \d
    \D \s \S \w \W \. \- \_ \< \é \141 \55 \1 \0 \x61 \x{4B} \x{212a} \x{17f} \u0061 \t \pL \PL \pN \pP \p{Lu}
    \p{Ll} \P{^Pd} \p{Latin} \p{Common} \p{Han} \p{Any} \p{Alpha} [:alpha:] [:^lower:] [:punct:] [:xdigit:]
    [:word:] [:foo:] a-z A-Z +-- \pC \pS \pZ \p{Sc} \p{Sk} \p{Sm} \p{Pc} \p{Pe} \p{Po} \p{Ps} [:blank:]
    [:cntrl:] [:graph:] [:print:] [:space:] [:upper:]";

#[test]
#[ignore = "needs Java"]
fn random_patterns_match_what_re2j_matches() {
    let pieces = Vec::from_iter(PIECES.split_whitespace());
    let mut random = fastrand::Rng::with_seed(0);
    let mut patterns = Vec::from_iter((0..6000).map(|round| {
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
    // RE2/J never finishes folding the case of a range that goes so far.
    patterns.retain(|it| !it.contains(r"-\x{212a}"));
    let letters = (' '..='~').map(String::from);
    let mut names = Vec::from_iter(NAMES.split(' ').map(String::from).chain(letters));
    names.sort_unstable();
    let mut matcher = Kafka::version(kafka::CURRENT).java("tests/transactions/Matcher.java");
    let expected = run_with_input(matcher.args(&names), &(patterns.join("\n") + "\n")).success();
    assert_eq!(expected.lines().count(), patterns.len());

    let broker = Broker::start();
    let mut client = broker.client();
    for name in &names {
        assert_eq!(client.call(5, &init_request(name, 1000)).error_code, 0);
    }
    let mut differences = Vec::new();
    for (pattern, expected) in patterns.iter().zip(expected.lines()) {
        let request = ListTransactionsRequest::default();
        let answer = client.call(
            2,
            &request.with_transactional_id_pattern(Some(text(pattern))),
        );
        let listed = answer.transaction_states.iter();
        let mut names = Vec::from_iter(listed.map(|it| it.transactional_id.as_str()));
        if answer.error_code == InvalidRegularExpression.code() {
            names.push("refused");
        }
        if names.join(" ") != expected {
            differences.push(format!("{pattern}: {names:?}, not {expected}"));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
