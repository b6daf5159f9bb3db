//! Selectors, and a record to judge by them.
//!
//! An input is a text, a field as `PATH=VALUE`, a key and a value, with the byte 0xff between them.
//! The verdict must be the same from fingerprints, and must agree with a plain search.

use std::sync::Arc;

use serde_json::Value;

use super::Target;
use crate::batch::Batch;
use crate::batch::testing::BatchBuilder;
use crate::selector::{Matcher, Schemas, Selector, Verdict};

/// What `find` and `forget` look for, and where.
pub const SELECTORS: Target = Target { run, seeds };

pub(super) const SECRET: &[u8; 32] = &[7; 32];
/// UTF-8 never has it.
pub(super) const BETWEEN: u8 = 0xff;

fn run(input: &[u8]) -> bool {
    let [text, field, key, value] = split(input);
    let (Ok(text), Ok(field)) = (str::from_utf8(text), str::from_utf8(field)) else {
        return false;
    };
    let (path, wanted) = field.split_once('=').unwrap_or_default();
    let wanted = wanted.trim();
    let selectors = [
        Selector::Text(text.into()),
        Selector::Field {
            path: path.into(),
            value: wanted.into(),
        },
        Selector::Key(text.into()),
    ];
    let partial = input.len().is_multiple_of(2);
    let Some(verdict) = judge(&selectors, partial, Arc::default(), key, value) else {
        return false;
    };
    let [has_text, has_field, has_key] = [0, 1, 2].map(|it| verdict.selectors.contains(&it));
    assert_eq!(has_key, key == text.as_bytes());

    let holds = |part: &[u8], text: &str| {
        (part.windows(text.len())).any(|it| it.eq_ignore_ascii_case(text.as_bytes()))
    };
    let is_plain = |part: &[u8]| !part.iter().any(|byte| br"\%+&".contains(byte));
    if is_plain(key) && is_plain(value) {
        assert!(
            !has_text || holds(key, text) || holds(value, text),
            "a text was made up"
        );
    }
    let is_ascii = value.iter().all(|it| (b' '..=b'~').contains(it));
    let must_match =
        partial && holds(value, text) || is_ascii && holds(value, &format!(" {text} "));
    assert!(
        has_text || !must_match || !is_plain(value),
        "a text was missed"
    );
    assert!(
        has_field || string_at(path, value).as_deref() != Some(wanted),
        "a field was missed"
    );
    true
}

pub(super) fn split<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |&byte| byte == BETWEEN);
    [(); N].map(|()| parts.next().unwrap_or_default())
}

/// By another parser, for a path of plain names.
fn string_at(path: &str, json: &[u8]) -> Option<String> {
    let json: Value = serde_json::from_slice(json).ok()?;
    let mut names = path.strip_prefix("value.")?.split('.');
    let is_plain = |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric());
    let found = names.try_fold(&json, |json, name| {
        json.get(name).filter(|_| is_plain(name))
    })?;
    found.as_str().map(String::from)
}

/// `None` if a selector is refused.
pub(super) fn judge(
    selectors: &[Selector],
    partial: bool,
    schemas: Arc<Schemas>,
    key: &[u8],
    value: &[u8],
) -> Option<Verdict> {
    let clear = Matcher::new(selectors, partial, schemas.clone()).ok()?;
    let prints = Vec::from_iter(selectors.iter().map(|it| it.fingerprint(SECRET)));
    let hashed = Matcher::from_fingerprints(&prints, SECRET, partial, schemas);
    let (bytes, mut scratch) = (BatchBuilder::new().put(key, value).build(), Vec::new());
    let records = Batch::parse(&bytes).unwrap().records(&mut scratch).unwrap();
    let record = records.clone().next().unwrap().unwrap();
    let verdict = clear.judge().record(&record).clone();
    for matcher in [clear, hashed] {
        let mut judge = matcher.judge();
        judge.batch(records.bytes());
        assert_eq!(*judge.record(&record), verdict);
    }
    Some(verdict)
}

fn seeds() -> Vec<Vec<u8>> {
    let seeds: [[&[u8]; 4]; 8] = [
        [b"ann", b"key=ann", b"ann", b"to Ann and joann's b'ann'"],
        [
            b"ann@x.org",
            b"value.to.email=ann@x.org",
            b"7",
            br#"{"to":{"email":"ann@x.org"},"n":[1.5e3,null]}"#,
        ],
        [
            b"ann@x.org",
            b"value.a.id=42",
            b"{}",
            br#"{"a":"{\"id\":42.0,\"to\":\"ann\\u0040x.org\"}"}"#,
        ],
        [
            b"Ann Lee",
            b"header.h=1",
            b"/a?n=Ann+Lee&m=Ann%20Lee",
            b"<b>Ann&#32;Lee &amp; co</b>",
        ],
        [
            b"ann",
            b"key=ann",
            b"ann\0\0\x01\x9b\x55\x61\x7a\x30\0\0\0\0",
            b"\n\x03ann\x12\x05annie\x18\x01",
        ],
        [
            "Zoë".as_bytes(),
            b"key.id=7",
            br#"{"id":7}|"count""#,
            b"Zo\xc3\xab \xe9t\xe9",
        ],
        [
            b"4200",
            b"value.id=4200",
            b"-4200.5",
            b"\0\0\0\0\x01{\"id\":\"4200\"}",
        ],
        [
            b"fe80::1",
            b"value.payload.id=1",
            b"fe80::1:2",
            br#"{"schema":{},"payload":{"id":1}}"#,
        ],
    ];
    seeds.map(|parts| parts.join(&BETWEEN)).into()
}
