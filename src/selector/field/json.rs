//! Following a path through JSON.
//!
//! Each level is split into raw values, and only those on the path are looked into. That keeps
//! every digit of a number and every one of duplicate names, and builds no tree.

use std::fmt;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex_lite::{Captures, Regex};
use serde::de::{Deserializer as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Probe, Steps};
use crate::selector::escape::unescape;

const DEPTH_MAX: usize = 48;
/// In base64, a number of 64 bits with its sign.
const DECIMAL_BYTES_MAX: usize = 12;

/// Follows `steps` through `bytes`, and says whether they are JSON.
pub fn document(bytes: &[u8], steps: Steps, probe: &mut Probe) -> bool {
    Walk::new(bytes, probe).document(bytes, steps)
}

/// Follows `steps` into a decoded string, which may hold JSON.
pub fn string(string: &[u8], steps: Steps, probe: &mut Probe) {
    Walk::new(string, probe).string(string, steps);
}

struct Walk<'w, 'a, 'f> {
    probe: &'w mut Probe<'a, 'f>,
    depth: usize,
    /// A value can be reached in two ways, so depth alone does not bound the work.
    bytes_left: usize,
}

impl<'w, 'a, 'f> Walk<'w, 'a, 'f> {
    fn new(bytes: &[u8], probe: &'w mut Probe<'a, 'f>) -> Self {
        Self {
            probe,
            depth: 0,
            bytes_left: bytes.len().saturating_mul(DEPTH_MAX),
        }
    }

    fn document(&mut self, bytes: &[u8], steps: Steps) -> bool {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut follow = |bytes: &[u8]| {
            let value = serde_json::from_slice::<&RawValue>(bytes);
            value.map(|value| self.value(value.get(), steps)).is_ok()
        };
        follow(bytes) || without_nan(bytes).is_some_and(|json| follow(json.as_bytes()))
    }

    fn string(&mut self, string: &[u8], steps: Steps) {
        if steps.are_done() {
            self.probe.string(string);
        }
        let start = string.trim_ascii_start();
        if let [b'{' | b'[' | b'"', ..] = start
            && !self.document(string, steps)
            && start.starts_with(b"{\"")
            && !steps.are_done()
        {
            self.probe.findings.give_up();
        }
    }

    fn value(&mut self, json: &str, steps: Steps) {
        if self.depth == DEPTH_MAX || self.bytes_left < json.len() {
            return self.probe.findings.give_up();
        }
        self.bytes_left -= json.len();
        self.depth += 1;
        match json.as_bytes() {
            [b'{', ..] => self.object(json, steps),
            [b'[', ..] => self.children(json, |walk, _, element| walk.value(element, steps)),
            [b'"', escaped @ .., b'"'] => {
                let string = unescape(escaped).unwrap_or_default();
                self.string(&string, steps);
                // Kafka Connect writes a NUMERIC column so, but other strings look the same.
                if steps.are_done()
                    && (1..=DECIMAL_BYTES_MAX).contains(&string.len())
                    && let Ok(unscaled) = BASE64_STANDARD.decode(string)
                {
                    self.guess(true, |walk| walk.probe.decimal(&unscaled, 0));
                }
            }
            _ if !steps.are_done() => {}
            b"null" => self.probe.has_arrived = true,
            word @ (b"true" | b"false") => self.probe.string(word),
            _ => self.probe.number(json),
        }
        self.depth -= 1;
    }

    fn object(&mut self, json: &str, steps: Steps) {
        let (mut count, mut has_schema, mut payload, mut branch) = (0, false, None, None);
        self.children(json, |walk, name, value| {
            count += 1;
            has_schema |= name == b"schema";
            if name == b"payload" {
                payload = Some(value);
            }
            match steps.enter(name) {
                Some(rest) => walk.guess(rest.is_guess, |walk| walk.value(value, rest)),
                None if count == 1 => branch = union_branch(name).zip(Some(value)),
                None => {}
            }
        });
        match (count, payload, branch) {
            // Kafka Connect's envelope.
            (2, Some(payload), _) if has_schema => self.value(payload, steps),
            (1, _, Some((branch, value))) => {
                self.guess(branch == Branch::Perhaps, |walk| walk.value(value, steps));
            }
            (2, ..)
                if steps.are_done()
                    && let Some((unscaled, scale)) = variable_decimal(json) =>
            {
                self.probe.decimal(&unscaled, scale);
            }
            _ => {}
        }
    }

    fn guess(&mut self, is_guess: bool, go: impl FnOnce(&mut Self)) {
        let was_guess = self.probe.is_guess;
        self.probe.is_guess |= is_guess;
        go(self);
        self.probe.is_guess = was_guess;
    }

    fn children<'j>(&mut self, json: &'j str, mut visit: impl FnMut(&mut Self, &[u8], &'j str)) {
        let children = Children(&mut |name, value| visit(self, name, value));
        let result = serde_json::Deserializer::from_str(json).deserialize_any(children);
        if result.is_err() {
            self.probe.findings.give_up();
        }
    }
}

/// Python writes `NaN` and `Infinity`, which JSON does not have.
fn without_nan(json: &[u8]) -> Option<String> {
    static STRING_OR_NAN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"("(?:[^"\\]|\\.)*"?)|NaN|-?Infinity"#).expect("it is sound")
    });
    let json = str::from_utf8(json).ok()?;
    let mend = |found: &Captures| found.get(1).map_or("null", |it| it.as_str()).to_owned();
    (json.contains("NaN") || json.contains("Infinity"))
        .then(|| STRING_OR_NAN.replace_all(json, mend).into_owned())
}

/// Debezium's form of a NUMERIC column that has no fixed scale.
fn variable_decimal(json: &str) -> Option<(Vec<u8>, i64)> {
    #[derive(serde::Deserialize)]
    struct Decimal {
        scale: i64,
        value: String,
    }
    let Decimal { scale, value } = serde_json::from_str(json).ok()?;
    Some((BASE64_STANDARD.decode(value).ok()?, scale))
}

#[derive(PartialEq)]
enum Branch {
    Surely,
    Perhaps,
}

/// Avro's JSON encoding wraps a union's value in an object, under the name of its type, and so
/// does MongoDB's. But `{"Manager": {"id": 42}}` can as well be somebody else's record.
fn union_branch(name: &[u8]) -> Option<Branch> {
    let last = name.rsplit(|&byte| byte == b'.').next()?;
    let has_namespace = last.len() < name.len();
    match (name, has_namespace, last.first()?.is_ascii_uppercase()) {
        (b"string" | b"bytes" | b"int" | b"long" | b"float" | b"double", ..)
        | (b"boolean" | b"array" | b"map", ..)
        | (b"$oid" | b"$uuid" | b"$numberInt" | b"$numberLong" | b"$numberDecimal", ..)
        | (_, true, true) => Some(Branch::Surely),
        (_, false, false) => None,
        _ => Some(Branch::Perhaps),
    }
}

/// Hands on each member of an object, or each element of an array with an empty name.
struct Children<'v, 'j>(&'v mut dyn FnMut(&[u8], &'j str));

impl<'j> Visitor<'j> for Children<'_, 'j> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'j>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some((name, value)) = members.next_entry::<&RawValue, &RawValue>()? {
            if let [b'"', name @ .., b'"'] = name.get().as_bytes() {
                self.0(&unescape(name).unwrap_or_default(), value.get());
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'j>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(element) = elements.next_element::<&RawValue>()? {
            self.0(b"", element.get());
        }
        Ok(())
    }
}
