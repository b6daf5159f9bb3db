//! Following a path through a part, and comparing what is at its end.

mod json;
mod number;
mod path;
mod probe;

use std::borrow::Cow;

pub use self::path::{Path, Steps};
use self::probe::Probe;
use super::avro::Leaf;
use super::part::{Part, Place, REGISTRY_PREFIX_BYTES, before_state_name, before_window};
use super::verdict::Findings;

/// A selector's value as its loose term has it. Receipts hold digests of this.
pub fn loosen(value: &str) -> Cow<'_, str> {
    // `12e4` is far more likely an id in hexadecimal than a number.
    let number = number::shortest(value).filter(|_| !value.contains(['e', 'E']));
    number.unwrap_or(value.into())
}

/// Follows `steps`, which are what is left of `path` inside `part`, and says whether they led to
/// a value.
pub fn judge(path: &Path, steps: Steps, part: Part, place: Place, findings: &mut Findings) -> bool {
    let probe = &mut Probe::new(path, findings);
    probe.is_guess = steps.is_guess;
    match part {
        Part::Avro(schema, datum) => schema.walk(datum, Some(steps), &mut |leaf, steps| {
            if let Some(steps) = steps {
                probe.is_guess = steps.is_guess;
                judge_leaf(leaf, steps, probe);
            }
        }),
        Part::Text(bytes) | Part::Binary(bytes)
            if place == Place::Key
                && let Some(text) = before_state_name(bytes).or_else(|| before_window(bytes)) =>
        {
            judge_text(text, steps, probe);
            if steps.are_done() {
                probe.string(bytes);
            }
        }
        Part::Text(text) => {
            probe.findings.verdict.bytes_only |= part.is_opaque();
            judge_text(text, steps, probe);
        }
        // JSON needs no schema, so that of another registry can be read too.
        Part::Binary(bytes @ [0, ..])
            if let Some(body @ [b'{', ..]) = bytes.get(REGISTRY_PREFIX_BYTES..)
                && json::document(body, steps, probe) => {}
        Part::Binary(bytes) => {
            if steps.are_done() {
                probe.string(bytes);
            }
            probe.findings.give_up();
        }
    }
    probe.has_arrived
}

fn judge_text(text: &[u8], steps: Steps, probe: &mut Probe) {
    if steps.are_done() {
        probe.string(text);
        // JSON would read an id in hexadecimal, such as `12e4`, as a number.
        if !text.iter().all(u8::is_ascii_hexdigit) || text.iter().all(u8::is_ascii_digit) {
            json::document(text, steps, probe);
        }
    } else if !json::document(text, steps, probe) && !text.trim_ascii().is_empty() {
        probe.findings.give_up();
    }
}

fn judge_leaf(leaf: Leaf, steps: Steps, probe: &mut Probe) {
    match leaf {
        Leaf::String(string) => json::string(string, steps, probe),
        Leaf::Bytes(bytes) => {
            json::string(bytes, steps, probe);
            // A message in another format, as an outbox table holds them.
            if !steps.are_done() && matches!(Part::unframed(bytes), Part::Binary(_)) {
                probe.findings.give_up();
            }
        }
        _ if !steps.are_done() => {}
        Leaf::Symbol(symbol) => probe.string(symbol.as_bytes()),
        Leaf::Uuid(uuid) => probe.string(uuid.to_string().as_bytes()),
        Leaf::Long(number) => probe.number(&number.to_string()),
        Leaf::Float(number) => probe.number(&number.to_string()),
        Leaf::Double(number) => probe.number(&number.to_string()),
        Leaf::Decimal(unscaled, scale) => probe.decimal(unscaled, scale),
    }
}
