use super::*;

#[test]
fn a_path_looks_through_what_wraps_a_value() {
    let wrapped = [
        r#"{"id":42}"#,
        r#" { "x" : [1], "\u0069d" : "42" } "#,
        r#"{"id":7,"id":42,"id":8}"#,
        r#"{"schema":{"type":"struct"},"payload":{"id":42}}"#,
        r#"{"payload":"{\"id\":42}","schema":null}"#,
        r#"{"id":{"long":42}}"#,
        r#"{"shop.customers.Key":{"id":{"array":[1,42]}}}"#,
        r#"[{"id":1},{"id":[[42]]}]"#,
        r#""{\"id\":42}""#,
        "\u{feff}{\"id\":42}",
        "\0\0\0\0\x09{\"id\":42}",
    ];
    expect(&field("key.id=42"), Match, &wrapped);
    expect(&field("key.payload.id=42"), Match, &wrapped[3..5]);
    let dotted = [r#"{"a.b":{"c":true}}"#, r#"{"a":"{\"b.c\":true}"}"#];
    expect(&field("key.a.b.c=true"), Match, &dotted);
}

#[test]
fn the_value_elsewhere_is_somebody_else() {
    let others = [
        r#"{"id":7,"age":42}"#,
        r#"{"id2":42,"i":{"d":42},"":{"id":42}}"#,
        r#"{"manager":{"id":42}}"#,
        r#"{"id":{"shop":42}}"#,
        r#"{"id":{"long":42,"short":1}}"#,
        r#"{"payload":{"id":42}}"#,
        r#"{"id":7,"schema":1,"payload":{"id":42}}"#,
        r#"{"id":null}"#,
        "42",
        "",
    ];
    expect(&field("key.id=42"), Nothing, &others);
    expect(&field("key.id=null"), Nothing, &others);
}

#[test]
fn numbers_are_compared_exactly() {
    let cases: [(&str, Outcome, &[&str]); 10] = [
        ("42", Match, &["42", "42.0", "4.2e1", "4200E-2", "\"42\""]),
        ("42", Near, &["420", "142", "-42", "42.5", "\"042\""]),
        ("42", Nothing, &["43", "4", "1e999999999999", "1e99999"]),
        ("42.0", Match, &["42", "\"42.0\""]),
        ("0.05", Match, &["5e-2", "0.050"]),
        ("0", Match, &["-0.0"]),
        ("042", Nothing, &["42"]),
        ("12e4", Nothing, &["120000"]),
        ("9007199254740993", Match, &["9007199254740993.0"]),
        ("9007199254740993", Nothing, &["9007199254740992"]),
    ];
    for (value, expected, ids) in cases {
        let keys = Vec::from_iter(ids.iter().map(|id| format!(r#"{{"id":{id}}}"#)));
        expect(&field(&format!("key.id={value}")), expected, &keys);
    }
}

#[test]
fn letter_case_counts_except_in_an_address() {
    expect(
        &field("key=Ann@x.org"),
        Match,
        &["aNN@X.org", "\"ann@x.org\""],
    );
    expect(
        &field("key=ann@x.org"),
        Near,
        &["joann@x.org", "ann@x.org.au"],
    );
    expect(&field("key=aB3"), Match, &["aB3"]);
    expect(&field("key=aB3"), Near, &["ab3"]);
}

#[test]
fn a_bare_path_names_a_scalar() {
    let scalars = ["42", "\"42\"", r#"{"schema":{},"payload":42}"#];
    expect(&field("key=42"), Match, &scalars);
    expect(&field("key=42"), Nothing, &["ann", r#"{"id":42}"#]);
    expect(&field("key=120000"), Nothing, &["12e4"]);
}

#[test]
fn a_window_is_taken_off_keys_only() {
    for length in [8, 12] {
        let key = |key: &str| [[key.as_bytes(), &WINDOW[..length]].concat()];
        expect(&field("key.id=42"), Match, &key(r#"{"id":42}"#));
        expect(&field("key.id=42"), Nothing, &key(r#"{"id":7}"#));
        expect(&field("key=ann"), Match, &key("ann"));
        let batch = BatchBuilder::new().put("k", &key("ann")[0]);
        assert!(Trial::default().batch(&[field("value=ann")], batch)[0].unjudged);
    }
}

#[test]
fn a_header_is_named_by_the_path() {
    let selectors = ["header.app.user=ann", "header.who.id=1", "value.id=1"].map(field);
    let batch = BatchBuilder::new()
        .header("app.user", Some(b"bob"))
        .header("app.user", Some(b"ann"))
        .header("who", Some(br#"{"id":1}"#))
        .delete("k")
        .header("user", Some(b"ann"))
        .header("who", None)
        .header("trace", Some(b"\xff"))
        .delete(b"\xff");
    let verdicts = Trial::default().batch(&selectors, batch);
    assert!(verdicts[0].in_headers && verdicts[0].selectors == [0, 1]);
    assert_eq!(verdicts[1], Verdict::default());
}

#[test]
fn what_cannot_be_followed_is_in_doubt() {
    let deep = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let unreadable = [
        "id=42",
        r#"{"id":42"#,
        r#""{\"id\":4""#,
        "\0\0\0\0\x01\x54",
        r#"{"Manager":{"id":42}}"#,
        &deep(100),
        &deep(100_000),
    ];
    expect(&field("key.id=42"), Doubt, &unreadable);
    expect(&field("key=42"), Doubt, &[42_i64.to_be_bytes()]);

    let beside = format!(r#"{{"x":{},"id":42}}"#, deep(100_000));
    let verdict = Trial::default().key(&[field("key.id=42")], beside);
    assert!(verdict.bytes_only && verdict.selectors == [0]);

    let wrap = |inner, _| format!(r#"{{"schema":0,"payload":{inner}}}"#);
    let path = format!("key{}=1", ".payload".repeat(20));
    expect(&field(&path), Doubt, &[(0..40).fold("0".to_owned(), wrap)]);
}

#[test]
fn a_key_of_quix_is_judged_without_its_suffix() {
    let keys = [
        &br#""42"|"n""#[..],
        br#"42|"a|b""#,
        b"42|\0\0\x01\x9b\x55\x61\x7a\x30",
    ];
    expect(&field("key=42"), Match, &keys);
    expect(&field("key=42"), Match, &["42|__latest_timestamp__"]);
    expect(&field("key=42"), Nothing, &[r#"7|"42""#, "42|1234567"]);
    expect(
        &field("key.id=42"),
        Match,
        &[r#"{"id":42}|"n""#, r#"{"id":42,"a":"|"}"#],
    );
    expect(&field("key.id=42"), Nothing, &[r#"{"id":7}|"n""#]);
}

#[test]
fn ids_are_found_as_databases_and_python_write_them() {
    let forms = [
        r#"{"id":{"scale":0,"value":"Kg=="}}"#,
        r#"{"id":{"scale":2,"value":"EGg="}}"#,
        r#"{"id":{"$numberLong":"42"}}"#,
        r#"{"id":"42      "}"#,
        r#"{"id":42,"x":[NaN,-Infinity]}"#,
    ];
    expect(&field("key.id=42"), Match, &forms);
    expect(
        &field("key.id=42"),
        Doubt,
        &[r#"{"id":"Kg=="}"#, r#"{"ID":42}"#],
    );
    expect(&field("key.id=42"), Nothing, &[r#"{"id":"Kw==","x":NaN}"#]);
    expect(&field("key.id=NaN"), Match, &[r#"{"id":"NaN","x":NaN}"#]);
    let uuid = "550E8400-E29B-41D4-A716-446655440000";
    expect(
        &field(&format!("key={uuid}")),
        Match,
        &[uuid.to_lowercase()],
    );
}

#[test]
fn partial_takes_the_near_matches_and_no_more() {
    let partial = Trial {
        partial: true,
        ..Trial::default()
    };
    partial.expect(&field("key.id=42"), Match, &[r#"{"id":420}"#]);
    partial.expect(&field("key.id=42"), Nothing, &[r#"{"id":1420}"#]);
}
