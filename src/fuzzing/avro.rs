//! Avro schemas from a registry's topic, and data written with them.
//!
//! An input is a schema, the registry's record of another that it may refer to, and a datum, with the
//! byte 0xff between them. Each word that the Avro project's own reader sees in the datum must be found.

use std::sync::Arc;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use serde_json::json;

use super::Target;
use super::selectors::{BETWEEN, judge, split};
use crate::selector::{Schemas, Selector};

/// Schemas and their data.
pub const AVRO: Target = Target { run, seeds };

const KEY: &[u8] = br#"{"keytype":"SCHEMA"}"#;
const SCHEMA_ID_1: &[u8] = &[0, 0, 0, 0, 1];

fn run(input: &[u8]) -> bool {
    let [schema, other, datum] = split(input);
    let Ok(schema) = str::from_utf8(schema) else {
        return false;
    };
    let mut schemas = Schemas::default();
    let references = (!other.is_empty()).then(|| json!([{"subject": "o", "version": 1}]));
    let own =
        json!({"subject": "s", "version": 1, "id": 1, "schema": schema, "references": references});
    schemas.add(KEY, Some(other));
    schemas.add(KEY, Some(own.to_string().as_bytes()));
    let (schemas, value) = (Arc::new(schemas), [SCHEMA_ID_1, datum].concat());
    let judge = |selector| judge(&[selector], false, schemas.clone(), b"", &value).unwrap();

    let (path, number) = ("value.a".into(), "42".into());
    judge(Selector::Field {
        path,
        value: number,
    });
    // The other reader trusts counts, so it gets only what ours has taken.
    if judge(Selector::Text("420".into())).bytes_only {
        return false;
    }
    let mut words = Vec::new();
    if let Some(decoded) = other.is_empty().then(|| decode(schema, datum)).flatten() {
        add_strings(decoded, &mut words);
    }
    words.retain(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let texts = words.into_iter().map(Selector::Text);
    for text in texts.filter(|it| it.check().is_ok()).take(4) {
        assert_eq!(judge(text).selectors, [0], "a word was missed");
    }
    true
}

fn decode(schema: &str, mut datum: &[u8]) -> Option<Value> {
    let schema = apache_avro::Schema::parse_str(schema).ok()?;
    let reader = GenericDatumReader::builder(&schema).build().ok()?;
    reader.read_value(&mut datum).ok()
}

fn add_strings(value: Value, strings: &mut Vec<String>) {
    let inner = match value {
        Value::String(string) | Value::Enum(_, string) => return strings.push(string),
        Value::Int(number) => return strings.push(number.to_string()),
        Value::Long(number) => return strings.push(number.to_string()),
        Value::Union(_, value) => vec![*value],
        Value::Array(items) => items,
        // It may be one of Debezium's decimals, whose scale is no word.
        Value::Record(fields)
            if matches!(fields[..], [(_, Value::Int(_)), (_, Value::Bytes(_))]) =>
        {
            return;
        }
        Value::Record(fields) => fields.into_iter().map(|it| it.1).collect(),
        Value::Map(entries) => (entries.into_iter())
            .flat_map(|(key, value)| [Value::String(key), value])
            .collect(),
        _ => return,
    };
    inner.into_iter().for_each(|it| add_strings(it, strings));
}

fn seeds() -> Vec<Vec<u8>> {
    let record = |name, a| json!({"type": "record", "name": name, "fields": [{"name": "a", "type": a}, {"name": "b", "type": "string"}]});
    let fields: [(_, &[u8]); 10] = [
        (json!("long"), b"\xc8\x06"),
        (json!("float"), b"\0\0\x28\x42"),
        (json!(["null", "boolean", "n.R"]), b"\x04\x02\x01\x06bob"),
        (
            json!({"type": "array", "items": "string"}),
            b"\x02\x06bob\0",
        ),
        (
            json!({"type": "map", "values": "double"}),
            b"\x01\x18\x06bob\0\0\0\0\0\0\x45\x40\0",
        ),
        (
            json!({"type": "enum", "name": "E", "symbols": ["ONE", "TWO"]}),
            b"\x02",
        ),
        (
            json!({"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}),
            &[0xaa; 16],
        ),
        (
            json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}),
            b"\x04\x10\x68",
        ),
        (
            json!({"type": "record", "name": "io.debezium.data.VariableScaleDecimal",
                "fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]}),
            b"\0\x02\x2a",
        ),
        (json!("o.Other"), b"\x54\x06bob"),
    ];
    let other = record("o.Other", json!("int")).to_string();
    let other =
        json!({"subject": "o", "version": 1, "id": 2, "schemaType": "AVRO", "schema": other});
    let seeds = fields.map(|(a, datum)| {
        let other = if a == "o.Other" {
            other.to_string()
        } else {
            String::new()
        };
        let datum = [datum, b"\x06ann"].concat();
        [record("n.R", a).to_string().into(), other.into(), datum].join(&BETWEEN)
    });
    seeds.into()
}
