//! Where RE2/J and `regex_lite` differ. `tests/transactions/patterns.rs` asks RE2/J itself.

use super::name_pattern;

#[test]
fn patterns_mean_what_they_mean_in_re2j() {
    for (pattern, matched, unmatched) in [
        (r"\Qpay.\E.*", "pay.eu", "payxeu"),
        (r"\Qa.b", "a.b", "axb"),
        (r"\Qab\E+", "abb", "abab"),
        (r"\pL+\p{Pd}\P{^Nd}", "eu-1", "eu_1"),
        (r"\p{Greek}|\p{Lu}", "A", "a"),
        (r"\141\x62\x{63}\_", "abc_", "141bc_"),
        (r"[a-c&&b]", "a", "d"),
        (r"[+--]", "-", "."),
        (r"[[a]", "a", "b"),
        (r"[\d-z]", "-", "y"),
        (r"[^\W\d]", "a", "1"),
        (r"a{,2}|b|{", "b", "a"),
        (r"a{01}|b", "b", "a"),
        (r"\<a|b", "b", "a"),
        (r"(?)a", "a", "b"),
        (r"a+(?i)?b", "B", "Ab"),
        (r"((?i)a)b", "Ab", "AB"),
        (r"(?i)[^\x{212a}]", "a", "k"),
        (r"(?s:.).", "\na", "\n\n"),
        (r"(?<1>a)", "a", "b"),
        (r"\Qbücher:\E\s[ä-ö][^ä]", "bücher: ö€", "bücher: öä"),
        (r"[\x{d800}-\x{e000}]|\x{dfff}", "\u{e000}", "\u{d7ff}"),
    ] {
        let regex = name_pattern(pattern).unwrap();
        assert!(regex.is_match(matched), "{pattern}");
        assert!(!regex.is_match(unmatched), "{pattern}");
    }
}

#[test]
fn what_re2j_refuses_is_refused() {
    let patterns = r"a** a*+ a{? a{1001} a{2,1} (?x)a (?-) (?=a) \u0061 \1 \E \Z \pX \p{Alpha} [[:foo:]]
        [a-\d] [z-a] [a [] \x6 \x{110000} (?P<a>x)(?P<a>y) (?P<a.b>x) (?i)* {2} a) (a a\";
    for pattern in patterns.split_whitespace() {
        assert!(name_pattern(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn a_long_or_deep_pattern_is_refused() {
    let deep = "(".repeat(10_000) + &")".repeat(10_000);
    for pattern in [
        deep,
        "(?i)".repeat(10_000),
        "a".to_owned() + &"*(?i)".repeat(5000),
    ] {
        assert!(name_pattern(&pattern).is_err());
    }
}
