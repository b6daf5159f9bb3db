mod avro;
mod field;
mod fingerprint;
mod text;

use std::sync::Arc;

use self::Outcome::*;
use super::{Matcher, Schemas, Selector, SelectorError, Verdict};
use crate::batch::Batch;
use crate::batch::testing::BatchBuilder;

const SECRET: &[u8; 32] = b"0123456789abcdef0123456789abcdef";
const ANN: &str = "ann@example.com";

/// What Kafka Streams puts after a key: the window's start and a sequence number.
const WINDOW: &[u8] = b"\0\0\x01\x9b\x55\x61\x7a\x30\0\0\0\0";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Match,
    Near,
    Doubt,
    Nothing,
}

fn outcome(verdict: &Verdict) -> Outcome {
    match verdict {
        _ if !verdict.selectors.is_empty() => Match,
        Verdict { unjudged: true, .. } => Doubt,
        Verdict { near: Some(_), .. } => Near,
        _ => Nothing,
    }
}

fn text(text: &str) -> Selector {
    Selector::Text(text.into())
}

fn field(selector: &str) -> Selector {
    let (path, value) = selector.split_once('=').unwrap();
    let (path, value) = (path.into(), value.into());
    Selector::Field { path, value }
}

#[derive(Default)]
struct Trial {
    partial: bool,
    schemas: Arc<Schemas>,
}

impl Trial {
    /// Each verdict must be the same from fingerprints, and without the scan of the whole batch.
    fn batch(&self, selectors: &[Selector], batch: BatchBuilder) -> Vec<Verdict> {
        let prints = Vec::from_iter(selectors.iter().map(|it| it.fingerprint(SECRET)));
        let clear = Matcher::new(selectors, self.partial, self.schemas.clone()).unwrap();
        let hashed =
            Matcher::from_fingerprints(&prints, SECRET, self.partial, self.schemas.clone());
        let (bytes, mut scratch) = (batch.build(), Vec::new());
        let records = Batch::parse(&bytes).unwrap().records(&mut scratch).unwrap();
        let ways = [(&clear, true), (&clear, false), (&hashed, true)];
        let [verdicts, unscanned, from_prints] = ways.map(|(matcher, scans)| {
            let mut judge = matcher.judge();
            if scans {
                judge.batch(records.bytes());
            }
            Vec::from_iter((records.clone()).map(|it| judge.record(&it.unwrap()).clone()))
        });
        assert_eq!(verdicts, unscanned);
        assert_eq!(verdicts, from_prints);
        verdicts
    }

    fn key(&self, selectors: &[Selector], key: impl AsRef<[u8]>) -> Verdict {
        let batch = BatchBuilder::new().delete(key);
        self.batch(selectors, batch).remove(0)
    }

    #[track_caller]
    fn expect(&self, selector: &Selector, expected: Outcome, keys: &[impl AsRef<[u8]>]) {
        let wrong = keys.iter().filter_map(|key| {
            let found = outcome(&self.key(std::slice::from_ref(selector), key));
            (found != expected).then(|| format!("{found:?}: {}", key.as_ref().escape_ascii()))
        });
        assert_eq!(Vec::from_iter(wrong), [""; 0], "expected {expected:?}");
    }
}

#[track_caller]
fn expect(selector: &Selector, expected: Outcome, keys: &[impl AsRef<[u8]>]) {
    Trial::default().expect(selector, expected, keys);
}

#[test]
fn selectors_that_could_match_anybody_or_nobody_are_refused() {
    let too_long = |what, limit| SelectorError::TooLong { what, limit };
    let mut refused = vec![
        (text("NULL"), SelectorError::JsonWord),
        (field("key.id= "), SelectorError::EmptyValue),
        (text(&"a".repeat(1025)), too_long("text", 1024)),
    ];
    for short in ["", "    ", "ab", " é1 ", "\",\""] {
        refused.push((text(short), SelectorError::ShortText));
    }
    for path in ["", "id", "keys.id", "header", "key.", "key..a", "key.a[0]"] {
        refused.push((field(&format!("{path}=1")), SelectorError::Path));
    }
    for (selector, error) in refused {
        assert_eq!(selector.check(), Err(error));
    }
    for selector in [text("Zoë"), field("key=1"), Selector::Key(Vec::new())] {
        assert_eq!(selector.check(), Ok(()));
    }
}

#[test]
fn a_key_is_its_exact_bytes() {
    let keys = [&b"Ann"[..], b"", b"\xff", b"Ann"].map(|key| Selector::Key(key.into()));
    let batch = BatchBuilder::new().put("Ann", "1").put("ann", "Ann");
    let batch = batch.delete("").record(None, Some(b"")).delete(b"\xff");
    let verdicts = Trial::default().batch(&keys, batch);
    let found = Vec::from_iter(verdicts.iter().map(|it| &it.selectors[..]));
    assert_eq!(found, [&[0, 3][..], &[], &[1], &[], &[2]]);
    assert!(verdicts[0].in_key && !verdicts[4].bytes_only);
}

#[test]
fn a_verdict_names_every_selector_and_place() {
    let selectors = [text(ANN), text("bob"), field("value.id=7"), text(ANN)];
    let batch = BatchBuilder::new()
        .put(ANN, r#"{"id":7,"cc":"joann@example.com"}"#)
        .header("bob", None)
        .delete("k")
        .header("to", Some(ANN.as_bytes()))
        .put("bobby", "not JSON");
    let verdict = |selectors: &[usize], [in_key, in_value, in_headers]: [bool; 3]| Verdict {
        selectors: selectors.into(),
        in_key,
        in_value,
        in_headers,
        ..Verdict::default()
    };
    let expected = [
        verdict(&[0, 2, 3], [true, true, false]),
        verdict(&[1], [false, false, true]),
        Verdict {
            bytes_only: true,
            ..verdict(&[0, 3], [false, false, true])
        },
    ];
    assert_eq!(Trial::default().batch(&selectors, batch), expected);
}

#[test]
fn a_lone_string_is_judged_by_texts_whatever_the_last_batch_was() {
    let selectors = [field(&format!("key={ANN}")), text(ANN)];
    let matcher = Matcher::new(&selectors, false, Arc::default()).unwrap();
    let mut judge = matcher.judge();
    judge.batch(b"nobody");
    assert_eq!(judge.text(ANN.as_bytes()).selectors, [1]);
    assert_eq!(*judge.text(b"bob"), Verdict::default());
}
