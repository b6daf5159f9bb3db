use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::slice;

use super::*;
use crate::selector::text::Finder;

/// Strings as Avro, Protobuf, MessagePack and Java's serialization write them in a row.
fn encodings(strings: &[&str]) -> [Vec<u8>; 4] {
    let varint = |n: usize| match n {
        ..0x80 => vec![n as u8],
        _ => vec![n as u8 | 0x80, (n >> 7) as u8],
    };
    let mut all = [vec![2], vec![8, 1], vec![0x93], vec![0xac, 0xed, 0, 5]];
    for (string, number) in strings.iter().zip(6..) {
        let length = string.len();
        let prefixes = [
            varint(2 * length),
            [vec![number << 3 | 2], varint(length)].concat(),
            match length {
                ..32 => vec![0xa0 | length as u8],
                _ => vec![0xd9, length as u8],
            },
            vec![b't', 0, length as u8],
        ];
        for (bytes, prefix) in all.iter_mut().zip(prefixes) {
            bytes.extend(prefix);
            bytes.extend(string.as_bytes());
        }
    }
    all
}

/// `@` in each of `patterns` stands for Ann's address.
fn with_ann(patterns: &[&str]) -> Vec<String> {
    Vec::from_iter(patterns.iter().map(|it| it.replace('@', ANN)))
}

#[test]
fn an_address_stands_whole_between_punctuation() {
    #[rustfmt::skip]
    let whole = [
        "@", "Write to @.", "<@>", "'@'", "mailto:@", "user=@&x", "\"@\"|\"n\"", "a,@;b", "@'s",
        "/users/@/orders", "@_17", "@+1", "so...@...and", "b'@'", "请联系@谢谢", "“@”", "jo@ @",
        "a\n@\nb", "@. Next", "@ - x",
    ];
    expect(&text(ANN), Match, &with_ann(&whole));
    expect(&text(ANN), Match, &["[ann@example.com@1700/1760]"]);
    expect(&text("Ann@Example.com"), Match, &["aNN@exAMPLE.COM"]);
}

#[test]
fn a_longer_address_is_somebody_else() {
    #[rustfmt::skip]
    let longer = with_ann(&[
        "jo@", "jo.@", "jo-@", "jo_@", "jo+@", "o'@", "o’@", "'o'@'", "'o''@'", "é@", "e\u{301}@",
        "1@", "_@", "-@", "jo--@", "@.au", "@-x.org", "@munity", "@1", "@é",
    ]);
    expect(&text(ANN), Near, &longer);
    let partial = Trial {
        partial: true,
        ..Trial::default()
    };
    partial.expect(&text(ANN), Match, &longer);
    expect(
        &text(ANN),
        Nothing,
        &["", "ann@example.co", "an@example.com"],
    );
}

#[test]
fn numbers_and_names_stand_whole_too() {
    let id = text("1234");
    expect(
        &id,
        Match,
        &["1234", "[1,1234]", "#1234.", "id:1234", "+1234"],
    );
    expect(
        &id,
        Near,
        &["12345", "1234.5", "0.1234", "-1234", "a-1234-b"],
    );
    expect(&text("Ann Lee"), Match, &["Ann Lee's", "to ann lee, today"]);
    expect(&text("Ann Lee"), Near, &["Joann Lee", "Ann Lee-Smith"]);
    expect(&text("张小伟"), Near, &["张小伟明"]);
    expect(&text("example.com"), Near, &[ANN]);
}

#[test]
fn a_near_match_shows_its_word() {
    let near = |key: &str| Trial::default().key(&[text(ANN)], key).near.unwrap();
    assert_eq!(near("to jo.ann@example.com.au."), b"jo.ann@example.com.au");
    assert!(near(&format!("{0}{ANN}{0}", "é".repeat(500))).len() <= 100);
}

#[test]
fn every_overlapping_occurrence_is_tried() {
    expect(&text("a b a"), Match, &["xa b a b a"]);
    let texts = [
        text("ann@example.co"),
        text(ANN),
        text("ann@example.com.au"),
    ];
    let found = |key| Trial::default().key(&texts, key).selectors;
    assert_eq!(found("ann@example.com"), [1]);
    assert_eq!(found("ann@example.com.au ann@example.co"), [0, 2]);
}

#[test]
fn a_text_is_found_across_the_end_of_a_chunk() {
    for start in 16_366..16_386 {
        let key = " ".repeat(start) + ANN;
        for texts in [&[text(ANN)][..], &[text(ANN), text("bob")]] {
            assert_eq!(Trial::default().key(texts, &key).selectors, [0]);
        }
    }
}

#[test]
fn json_strings_are_compared_unescaped() {
    #[rustfmt::skip]
    let whole = with_ann(&[
        r#""\n@""#, r#"{"a":"\"@\""}"#, r#""\u003c@\u003e""#, r#""CORP\\@""#, r#""\ud83d @""#,
        r#"5" INFO {"a":"\t@"}"#, r#"{"cut":"short\n@"#, r#""{\"a\":\"\\n@\"}""#, r#""C:\x\@""#,
    ]);
    expect(&text(ANN), Match, &whole);
    let longer = [r#""jo\u00e9@""#, r#""@\u002eau""#, r#""[\"@\\u0061\"]""#];
    expect(&text(ANN), Near, &with_ann(&longer));
    let hidden = [
        r#""ann\u0040example.com""#,
        r#""[\"\\u0041nn@example.com\"]""#,
    ];
    expect(&text(ANN), Match, &hidden);
    expect(&text("José"), Match, &[r#"{"Jos\u00E9":1}"#]);
    expect(&text("ann😀"), Match, &[r#""ann\ud83d\ude00""#]);
    expect(&text("a/b/c"), Match, &[r#""a\/b\/c""#]);
    let account = [r"CORP\tom", r#""CORP\\tom""#, r#"1,"CORP\tom""#];
    expect(&text(r"CORP\tom"), Match, &account);
    expect(&text("nancy"), Near, &[r#""\nancy""#]);
    expect(&text("om@x.org"), Doubt, &[r"CORP\tom@x.org"]);
}

#[test]
fn a_windowed_key_is_judged_without_its_window() {
    let windowed = |key: &str| [key.as_bytes(), WINDOW].concat();
    expect(
        &text(ANN),
        Match,
        &[ANN, "\"\\nann@example.com\""].map(windowed),
    );
    expect(
        &text(ANN),
        Near,
        &["joann@example.com", "jann@example.com"].map(windowed),
    );
    expect(&text("1234"), Near, &["12345", "01234"].map(windowed));
}

#[test]
fn no_length_or_tag_hides_a_text_or_fakes_one() {
    let (mut all, mut doubts) = (0, 0);
    for length in 7..140 {
        let address = format!("{}@x.org", "n".repeat(length - 6));
        let selector = text(&address);
        for [before, after] in [
            ["", ""],
            ["Ann", "Lee"],
            ["Ann", "a street in a town by the sea"],
        ] {
            let row = |middle: &str| encodings(&[before, middle, after]);
            for bytes in row(&address) {
                let found = outcome(&Trial::default().key(slice::from_ref(&selector), &bytes));
                assert!(matches!(found, Match | Doubt), "{}", bytes.escape_ascii());
                (all, doubts) = (all + 1, doubts + u32::from(found == Doubt));
            }
            for other in ["jo{}", "jo.{}", "j{}", "j.{}", "x2{}", "{}.au", "{}2"] {
                for bytes in row(&other.replace("{}", &address)) {
                    let found = outcome(&Trial::default().key(slice::from_ref(&selector), &bytes));
                    assert!(matches!(found, Near | Doubt), "{}", bytes.escape_ascii());
                }
            }
        }
    }
    // A letter of a neighbouring string can happen to be a length that fits too.
    assert!(doubts * 100 < all, "{doubts} of {all}");
    for other in [
        "joann@example.com",
        "ann@example.com.au",
        "jann@example.com",
    ] {
        expect(&text(ANN), Near, &encodings(&["Jo", other, "Lee"]));
    }
    expect(&text("1234"), Near, &[b"\x0a\x0812345678"]);
}

#[test]
fn binary_data_that_reads_both_ways_is_in_doubt() {
    let doubtful: [&[u8]; 3] = [
        b"\x01\x9cjann@example.com\0",
        b"\xe9ann@example.com",
        b"\xa1eemailoann@example.com",
    ];
    expect(&text(ANN), Doubt, &doubtful);
    expect(&text(ANN), Near, &[b"\xff\0joann@example.com\0"]);
    expect(&text(ANN), Match, &[b"\0\xffann@example.com\xff"]);

    let long = text("ann.henderson@example.com");
    expect(&long, Doubt, &["2ann.henderson@example.com"]);
    expect(&long, Near, &[r#"["x2ann.henderson@example.com"]"#]);
    expect(&long, Match, &[b"\0\0\0\0\x63T2ann.henderson@example.com"]);
}

#[test]
fn what_is_not_decoded_is_counted() {
    let bytes_only = |key: &[u8]| Trial::default().key(&[text(ANN)], key).bytes_only;
    assert!(bytes_only(b"\0\0\0\0\x07\x54") && bytes_only(b"caf\xe9"));
    assert!(!bytes_only("{\n\t\"café\": 1}".as_bytes()));
    assert!(!bytes_only("[{}],".repeat(1000).as_bytes()));
}

#[test]
fn hostile_text_ends_as_bytes_only() {
    let deep = format!("{}\"{ANN}\"", "[".repeat(100_000));
    let verdict = Trial::default().key(&[text(ANN)], deep);
    assert!(verdict.bytes_only && verdict.selectors == [0]);

    let quote = |inner: String, _| {
        let escaped = inner.replace('\\', r"\u005c").replace('"', r"\u0022");
        format!("\"{escaped}\"")
    };
    let nested = |levels| (0..levels).fold("\"x\"".to_owned(), quote);
    expect(&text(ANN), Nothing, &[nested(32)]);
    expect(&text(ANN), Doubt, &[nested(33)]);

    let texts = Vec::from_iter((3..40).map(|length| text(&"a".repeat(length))));
    let verdict = Trial::default().key(&texts, format!("\x01{}", "a".repeat(10_000)));
    assert!(verdict.bytes_only && verdict.unjudged);
}

#[test]
fn urls_and_forms_are_compared_decoded() {
    let encoded = [
        "GET /u?email=ann%40example.com HTTP/1.1",
        "/s?q=orders+of+ann%40example.com",
        "/login?next=%2Fu%3Femail%3Dann%2540example.com",
        r#"{"url":"/u?a=1\u0026q=from%20ann@example.com"}"#,
    ];
    expect(&text(ANN), Match, &encoded);
    expect(
        &text(ANN),
        Near,
        &["jo%2Bann%40example.com", "%20jo+ann@example.com"],
    );
    expect(
        &text("José Lee"),
        Match,
        &["?name=Jos%C3%A9+Lee", "José%20Lee"],
    );
    let both = [text("Ann Lee"), text(ANN)];
    for end in ["", "&amp;", "%2520"] {
        let key = format!("Ann+Lee jo+ann@example.com{end}");
        assert_eq!(Trial::default().key(&both, &key).selectors, [0], "{key}");
    }
    expect(&text(ANN), Doubt, &[format!("%{}40", "25".repeat(100_000))]);
}

#[test]
fn a_text_is_found_in_what_programs_log() {
    let escaped = [r#"got b'{"name": "Jos\\u00e9"}'"#, r"name=Jos\u00e9"];
    expect(&text("José"), Match, &escaped);
    let coloured = [
        "\x1b[1;35mann@example.com\x1b[0m",
        r#""\u001b[35mann@example.com""#,
    ];
    expect(&text(ANN), Match, &coloured);
    expect(
        &text(ANN),
        Doubt,
        &[r"{'body': 'Regards\nann@example.com'}"],
    );
    expect(
        &text(ANN),
        Match,
        &[
            r"{\x22to\x22:\x22ann@example.com\x22}",
            "&lt;ann&#64;example.com",
        ],
    );
    expect(
        &text("José O'Hara"),
        Match,
        &[r"Jos\xC3\xA9 O'Hara", "Jos&#xE9; O&apos;Hara"],
    );
    expect(&text("d@x.org"), Doubt, &["r&d@x.org"]);
    expect(&text("Ann Lee"), Near, &["Ann Lee\u{2011}Smith"]);
    expect(&text("2001:db8::1"), Near, &["2001:db8::1:5"]);
    expect(&text("2001:db8::1"), Match, &["[2001:db8::1]:443"]);
    expect(&text("10.0.0.1"), Match, &["10.0.0.1:443"]);
}

#[test]
fn tags_and_noise_make_no_match() {
    expect(&text("12342"), Doubt, &[b"*\x0412342\x05Paris"]);
    expect(&text("1234"), Match, &[b"*\x0412342\x05Paris"]);
    expect(&text("peter"), Doubt, &[b"\n\x04peter\x01x"]);
    expect(&text("ann"), Doubt, &[b"\x91\x01\xfeaNn\x9c\x07"]);
    expect(
        &text("ann"),
        Match,
        &[
            &b"\x91\x01\x06ann\x9c"[..],
            b"\x01a letter to ann, who left",
        ],
    );
    expect(
        &text(ANN),
        Match,
        &[b"*\x16mailto:ann@example.com2$550e\x01"],
    );
    expect(&text(ANN), Doubt, &[b"\0\0\0\x07order-1ann@example.com"]);
}

#[test]
fn many_texts_are_found_wherever_a_plain_search_finds_them() {
    let mut random = fastrand::Rng::with_seed(1);
    for length in 1..40 {
        let bytes = Vec::from_iter((0..200).map(|_| random.u8(b'a'..b'e')));
        let last = bytes.len() - length;
        let starts = (0..last - 2).step_by(13).map(|at| at..at + length + at % 3);
        let texts = Vec::from_iter(starts.chain(Some(last..bytes.len())).map(|at| &bytes[at]));
        let places = (0..=last).flat_map(|at| texts.iter().map(move |text| (at, *text)));
        let places = places.filter(|(at, text)| bytes[*at..].starts_with(text));
        let expected = BTreeSet::from_iter(places.map(|(at, text)| (at, at + text.len())));

        let texts = texts.iter().map(|text| text.escape_ascii().to_string());
        let finder = Finder::clear(texts.collect()).unwrap().unwrap();
        let mut found = Vec::new();
        let _ = finder.scan(&bytes, &mut Vec::new(), &mut |at| {
            found.push((at.start, at.end));
            ControlFlow::Continue(())
        });
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter(expected), "texts of {length} bytes");
    }
}
