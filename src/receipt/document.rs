//! Receipts as somebody hands them in to be verified.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// JSON in which no object repeats a name. The parser would keep only the last, so a person could be
/// shown a member that no signature covers.
#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct Document(pub Value);

impl TryFrom<Box<RawValue>> for Document {
    type Error = String;

    fn try_from(text: Box<RawValue>) -> Result<Self, String> {
        let value: Value = serde_json::from_str(text.get()).map_err(|it| it.to_string())?;
        match members(text.get()) == members(&value.to_string()) {
            true => Ok(Self(value)),
            false => Err("an object has two members of one name".to_owned()),
        }
    }
}

/// Each has one colon outside the strings.
fn members(json: &str) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b':' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
