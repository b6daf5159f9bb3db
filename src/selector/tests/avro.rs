use serde_json::{Value, json};

use super::*;

const KEY: &[u8] = br#"{"keytype":"SCHEMA","subject":"s","version":1,"magic":1}"#;

/// A record of `_schemas`, in which the subject is named after the id.
fn registered(id: u8, schema: Value) -> Value {
    json!({"subject": format!("s{id}"), "version": 1, "id": id, "schema": schema.to_string()})
}

fn registry(values: &[Value]) -> Trial {
    let mut schemas = Schemas::default();
    schemas.add(br#"{"keytype":"NOOP","magic":0}"#, None);
    schemas.add(KEY, Some(b"not JSON"));
    for value in values {
        schemas.add(KEY, Some(value.to_string().as_bytes()));
        schemas.add(KEY, None);
    }
    Trial {
        partial: false,
        schemas: schemas.into(),
    }
}

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields = fields.iter().map(|it| json!({"name": it.0, "type": it.1}));
    json!({"type": "record", "name": name, "fields": Vec::from_iter(fields)})
}

fn framed(id: u8, pieces: &[&[u8]]) -> [Vec<u8>; 1] {
    [[&[0, 0, 0, 0, id], &pieces.concat()[..]].concat()]
}

fn string(text: &str) -> Vec<u8> {
    [&[2 * text.len() as u8], text.as_bytes()].concat()
}

#[test]
fn one_customer_is_found_under_each_version_of_a_key() {
    let key = |id| record("Key", &[("id", id)]);
    let trial = registry(&[
        registered(1, key(json!("int"))),
        registered(3, key(json!(["null", "long"]))),
        registered(4, json!("long")),
    ]);
    let id = field("key.id=42");
    trial.expect(&id, Match, &framed(1, &[b"\x54"]));
    trial.expect(&id, Match, &framed(3, &[b"\x02\x54"]));
    trial.expect(&id, Match, &framed(1, &[b"\x54", WINDOW]));
    trial.expect(&id, Near, &framed(1, &[b"\xc8\x06"]));
    trial.expect(&id, Nothing, &framed(3, &[b"\0"]));
    trial.expect(&id, Doubt, &framed(1, &[b"\x54\x54"]));
    trial.expect(&id, Doubt, &framed(2, &[b"\x54"]));
    trial.expect(&field("key=42"), Match, &framed(4, &[b"\x54"]));
}

#[test]
fn a_change_event_is_read_string_by_string() {
    let row = record(
        "Value",
        &[("name", json!("string")), ("email", json!("string"))],
    );
    let trial = registry(&[registered(
        1,
        json!({"type": "record", "name": "Envelope", "namespace": "my-shop.customers", "fields": [
            {"name": "before", "type": ["null", row], "default": "of the wrong type"},
            {"name": "after", "type": ["null", "my-shop.customers.Value"]},
        ]}),
    )]);
    let event = |email| framed(1, &[b"\0\x02", &string("Ann"), &string(email)]);
    let long = "ann.henderson@example.com";
    trial.expect(&text(long), Match, &event(long));
    trial.expect(&text("ann"), Match, &event("bob.henderson@example.com"));
    trial.expect(&text("Ann2ann"), Nothing, &event(long));
    trial.expect(&text(ANN), Near, &event("joann@example.com"));
    trial.expect(&text(ANN), Match, &event(r#"["ann\u0040example.com"]"#));
    trial.expect(
        &field(&format!("key.after.email={ANN}")),
        Match,
        &event(ANN),
    );
    trial.expect(
        &field(&format!("key.before.email={ANN}")),
        Nothing,
        &event(ANN),
    );
    assert!(!trial.key(&[text(ANN)], &event("x")[0]).bytes_only);
}

#[test]
fn each_type_is_compared_by_its_meaning() {
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let uuid = json!({"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"});
    let map = json!({"type": "map", "values": "int"});
    let cases: [(Value, &[u8], &str); 11] = [
        (json!("boolean"), b"\x01", "=true"),
        (json!("float"), &0.1_f32.to_le_bytes(), "=0.1"),
        (json!("double"), &42_f64.to_le_bytes(), "=42"),
        (json!("bytes"), b"\x06ann", "=ann"),
        (json!("string"), b"\x0e{\"a\":1}", ".a=1"),
        (
            json!({"type": "int", "logicalType": "date"}),
            b"\x01",
            "=-1",
        ),
        (decimal, b"\x04\x10\x68", "=42"),
        (uuid, &[0xaa; 16], "=aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        (
            json!({"type": "enum", "name": "E", "symbols": ["A", "B"]}),
            b"\x02",
            "=B",
        ),
        (
            json!({"type": "array", "items": "int"}),
            b"\x02\x02\x01\x02\x54\0",
            "=42",
        ),
        (map.clone(), b"\x02\x06ann\x54\0", ".ann=42"),
    ];
    for (schema, datum, selector) in cases {
        let trial = registry(&[registered(1, record("R", &[("f", schema)]))]);
        trial.expect(
            &field(&format!("key.f{selector}")),
            Match,
            &framed(1, &[datum]),
        );
    }
    let trial = registry(&[registered(1, map)]);
    trial.expect(&text("ann"), Match, &framed(1, &[b"\x02\x06ann\x54\0"]));
}

#[test]
fn references_are_followed_in_any_order_of_records() {
    let refers = |id, schema, to: &[&str]| {
        let to = to
            .iter()
            .map(|it| json!({"name": "x", "subject": it, "version": 1}));
        let mut value = registered(id, schema);
        value["references"] = to.collect();
        value
    };
    let mut values = [
        registered(1, record("a.Id", &[("id", json!("int"))])),
        refers(2, record("b.User", &[("user", json!("a.Id"))]), &["s1"]),
        refers(3, json!(["a.Id", "b.User"]), &["s2", "s1"]),
        refers(4, json!("a.Id"), &["gone"]),
    ];
    for _ in 0..2 {
        let (trial, id) = (registry(&values), field("key.user.id=42"));
        trial.expect(&id, Match, &framed(3, &[b"\x02\x54"]));
        trial.expect(&id, Doubt, &framed(4, &[b"\x54"]));
        values.reverse();
    }
}

#[test]
fn an_id_with_two_meanings_is_trusted_only_where_one_fits() {
    let of = |name| registered(1, record("R", &[(name, json!("int"))]));
    let (id, key) = (field("key.id=42"), framed(1, &[b"\x54"]));
    registry(&[of("id"), of("id")]).expect(&id, Match, &key);
    registry(&[of("id"), registered(1, json!("string"))]).expect(&id, Match, &key);
    registry(&[of("age"), of("id")]).expect(&id, Doubt, &key);
}

#[test]
fn a_registrys_other_formats_are_json_or_bytes() {
    let of = |id, kind: &str| {
        let mut value = registered(id, json!("int"));
        value["schemaType"] = kind.into();
        value
    };
    let trial = registry(&[of(1, "JSON"), of(2, "PROTOBUF")]);
    trial.expect(&field("key=42"), Match, &framed(1, &[b"42"]));
    trial.expect(&field("key=42"), Doubt, &framed(2, &[b"\x54"]));
    assert!(!trial.key(&[text(ANN)], &framed(1, &[b"{}"])[0]).bytes_only);
}

#[test]
fn hostile_schemas_and_data_end_as_bytes_only() {
    let huge: &[u8] = b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f";
    let doubling = (1..30).fold(record("R0", &[]), |inner, level| {
        let again = json!(format!("R{}", level - 1));
        record(&format!("R{level}"), &[("a", inner), ("b", again)])
    });
    let copy = || json!({"type": "record"});
    let copying = vec![record("record", &[("a", copy()), ("b", copy())]); 60];
    let nested =
        |depth| (0..depth).fold(json!("int"), |it, _| json!({"type": "array", "items": it}));
    let cases: [(Value, &[u8]); 10] = [
        (json!("string"), huge),
        (json!("long"), &[0xff; 20]),
        (json!({"type": "array", "items": "null"}), huge),
        (
            json!({"type": "fixed", "name": "F", "size": u64::MAX}),
            b"1",
        ),
        (record("R", &[("r", json!("R"))]), b""),
        (record("R", &[("r", json!(["null", "R"]))]), &[2; 100_000]),
        (doubling, b""),
        (json!(copying), b""),
        (nested(126), b"\x02"),
        (nested(200), b"\0"),
    ];
    for (schema, datum) in cases {
        let trial = registry(&[registered(1, schema)]);
        let [key] = framed(1, &[datum]);
        assert!(trial.key(&[text(ANN)], &key).bytes_only);
        assert!(trial.key(&[field("key.id=1")], &key).unjudged);
    }
}

#[test]
fn a_text_is_found_in_numbers_and_uuids() {
    let uuid = json!({"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"});
    let trial = registry(&[registered(1, json!("long")), registered(2, uuid)]);
    trial.expect(&text("420"), Match, &framed(1, &[b"\xc8\x06"]));
    let spelled = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa";
    trial.expect(&text(spelled), Match, &framed(2, &[&[0xaa; 16]]));
}

#[test]
fn a_record_that_only_has_the_name_of_a_decimal_is_read_as_a_record() {
    let parts = [("scale", json!("int")), ("value", json!("string"))];
    let named = record("io.debezium.data.VariableScaleDecimal", &parts);
    let trial = registry(&[registered(1, record("Key", &[("id", named)]))]);
    trial.expect(
        &field("key.id.value=bob"),
        Match,
        &framed(1, &[b"\0\x06bob"]),
    );
}

#[test]
fn names_that_only_some_serializers_allow_are_read() {
    let parts = [("scale", json!("int")), ("value", json!("bytes"))];
    let decimal = record("io.debezium.data.VariableScaleDecimal", &parts);
    let trial = registry(&[registered(
        1,
        record("my-db.2024_orders.Key", &[("the-id", decimal)]),
    )]);
    trial.expect(&field("key.the-id=42"), Match, &framed(1, &[b"\0\x02\x2a"]));
}

#[test]
fn a_schema_that_is_both_deep_and_wide_is_not_used() {
    let names = Vec::from_iter((0..3000).map(|index| format!("f{index}")));
    let fields = Vec::from_iter(names.iter().map(|name| (&**name, json!("null"))));
    let wrap = |inner, level| record(&format!("R{level}"), &[("a", inner)]);
    let nested = |levels| (0..levels).fold(record("Wide", &fields), wrap);
    let trial = registry(&[
        registered(1, json!(["long", nested(2)])),
        registered(2, json!(["long", nested(20)])),
    ]);
    trial.expect(&field("key=42"), Match, &framed(1, &[b"\0\x54"]));
    trial.expect(&field("key=42"), Doubt, &framed(2, &[b"\0\x54"]));
}
