//! RE2/J's classes of characters. Beyond ASCII, Unicode's classes are empty and no case is folded.

use std::ops::RangeInclusive;

/// Ranges of code points, in any order.
pub type Set = Vec<RangeInclusive<u32>>;

const CODE_MAX: u32 = char::MAX as u32;
const SYMBOLS: &[u8] = b"$+<=>|~^`";

/// The long s and the Kelvin sign, which are an `s` and a `k` when case is ignored.
const FOLDED_INTO_ASCII: [(u32, u8); 2] = [(0x17f, b's'), (0x212a, b'k')];

/// The categories and scripts that RE2/J knows, and that have no character of ASCII.
const OTHER_UNICODE_CLASSES: &str = "\
    Cf Co Cs Lm Lo Lt M Mc Me Mn Nl No Pf Pi So Zl Zp Arabic Armenian \
    Avestan Balinese Bamum Batak Bengali Bopomofo Brahmi Braille Buginese Buhid \
    Canadian_Aboriginal Carian Cham Cherokee Coptic Cuneiform Cypriot Cyrillic Deseret Devanagari \
    Egyptian_Hieroglyphs Ethiopic Georgian Glagolitic Gothic Greek Gujarati Gurmukhi Han Hangul \
    Hanunoo Hebrew Hiragana Imperial_Aramaic Inherited Inscriptional_Pahlavi \
    Inscriptional_Parthian Javanese Kaithi Kannada Katakana Kayah_Li Kharoshthi Khmer Lao Lepcha \
    Limbu Linear_B Lisu Lycian Lydian Malayalam Mandaic Meetei_Mayek Mongolian Myanmar New_Tai_Lue \
    Nko Ogham Ol_Chiki Old_Italic Old_Persian Old_South_Arabian Old_Turkic Oriya Osmanya Phags_Pa \
    Phoenician Rejang Runic Samaritan Saurashtra Shavian Sinhala Sundanese Syloti_Nagri Syriac \
    Tagalog Tagbanwa Tai_Le Tai_Tham Tai_Viet Tamil Telugu Thaana Thai Tibetan Tifinagh Ugaritic \
    Unknown Vai Yi";

pub fn range(codes: RangeInclusive<u32>, ignores_case: bool) -> Set {
    let has = |letter: u8| codes.contains(&letter.into());
    let is_folded = |it: &u8| {
        let lower = it.to_ascii_lowercase();
        let is_named = |(code, letter): &(u32, u8)| *letter == lower && codes.contains(code);
        has(lower) || has(it.to_ascii_uppercase()) || FOLDED_INTO_ASCII.iter().any(is_named)
    };
    let mut set = match ignores_case {
        true => ascii(is_folded),
        false => Set::new(),
    };
    set.push(codes);
    set
}

pub fn perl(letter: char) -> Option<Set> {
    match letter {
        'd' => posix("digit", false),
        's' => Some(ascii(u8::is_ascii_whitespace)),
        'w' => posix("word", false),
        _ => None,
    }
}

pub fn posix(name: &str, ignores_case: bool) -> Option<Set> {
    Some(match name {
        "alnum" => ascii(u8::is_ascii_alphanumeric),
        "alpha" => ascii(u8::is_ascii_alphabetic),
        "ascii" => ascii(u8::is_ascii),
        "blank" => listed(b" \t"),
        "cntrl" => ascii(u8::is_ascii_control),
        "digit" => ascii(u8::is_ascii_digit),
        "graph" => ascii(u8::is_ascii_graphic),
        "lower" | "upper" if ignores_case => ascii(u8::is_ascii_alphabetic),
        "lower" => ascii(u8::is_ascii_lowercase),
        "print" => ascii(|it| !it.is_ascii_control()),
        "punct" => ascii(u8::is_ascii_punctuation),
        "space" => listed(b" \t\n\x0b\x0c\r"),
        "upper" => ascii(u8::is_ascii_uppercase),
        "word" => ascii(|it| it.is_ascii_alphanumeric() || *it == b'_'),
        "xdigit" => ascii(u8::is_ascii_hexdigit),
        _ => return None,
    })
}

pub fn unicode(name: &str, ignores_case: bool) -> Option<Set> {
    Some(match name {
        "Any" => vec![0..=CODE_MAX],
        "C" | "Cc" => ascii(u8::is_ascii_control),
        "Common" => ascii(|it| !it.is_ascii_alphabetic()),
        "L" | "Latin" => ascii(u8::is_ascii_alphabetic),
        // RE2/J's table for this lacks the other capitals.
        "Ll" if ignores_case => ascii(|it| it.is_ascii_lowercase() || b"KS".contains(it)),
        "Ll" => ascii(u8::is_ascii_lowercase),
        "Lu" => posix("upper", ignores_case)?,
        "N" | "Nd" => ascii(u8::is_ascii_digit),
        "P" => ascii(|it| it.is_ascii_punctuation() && !SYMBOLS.contains(it)),
        "Pc" => listed(b"_"),
        "Pd" => listed(b"-"),
        "Pe" => listed(b")]}"),
        "Po" => listed(b"!\"#%&'*,./:;?@\\"),
        "Ps" => listed(b"([{"),
        "S" => listed(SYMBOLS),
        "Sc" => listed(b"$"),
        "Sk" => listed(b"^`"),
        "Sm" => listed(b"+<=>|~"),
        "Z" | "Zs" => listed(b" "),
        _ if OTHER_UNICODE_CLASSES.split(' ').any(|it| it == name) => Set::new(),
        _ => return None,
    })
}

fn ascii(is_member: impl Fn(&u8) -> bool) -> Set {
    let codes = (0..128).filter(is_member).map(u32::from);
    merged(codes.map(|code| code..=code).collect())
}

fn listed(members: &[u8]) -> Set {
    ascii(|it| members.contains(it))
}

/// In order, with a gap after each range.
fn merged(mut set: Set) -> Set {
    set.sort_unstable_by_key(|it| *it.start());
    set.dedup_by(|next, last| {
        let touches = *next.start() <= last.end() + 1;
        if touches {
            *last = *last.start()..=*last.end().max(next.end());
        }
        touches
    });
    set
}

pub fn negated_if(is_negated: bool, set: Set) -> Set {
    if !is_negated {
        return set;
    }
    let (mut gaps, mut next) = (Set::new(), 0);
    for range in merged(set).into_iter().chain([CODE_MAX + 1..=CODE_MAX + 1]) {
        gaps.extend((next < *range.start()).then(|| next..=range.start() - 1));
        next = range.end() + 1;
    }
    gaps
}

/// The set as one operand for `regex_lite`.
pub fn spell(set: Set) -> String {
    // Surrogates are in no text, and cannot be written.
    let letters = merged(set).into_iter().filter_map(|codes| {
        let first = char::from_u32(*codes.start()).unwrap_or('\u{e000}');
        let last = char::from_u32(*codes.end()).unwrap_or('\u{d7ff}');
        (first <= last).then(|| (first.escape_unicode(), last.escape_unicode()))
    });
    let ranges = String::from_iter(letters.map(|(first, last)| format!("{first}-{last}")));
    match ranges.is_empty() {
        true => r"[^\s\S]".to_owned(),
        false => format!("[{ranges}]"),
    }
}
