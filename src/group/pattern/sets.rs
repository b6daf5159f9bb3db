//! RE2/J's classes of characters, cut down to what a topic's name can hold.

use std::ops::RangeInclusive;

/// One bit for each ASCII character.
pub type Set = u128;

const DIGITS: Set = between(b'0', b'9');
const UPPER: Set = between(b'A', b'Z');
const LOWER: Set = between(b'a', b'z');
const LETTERS: Set = UPPER | LOWER;
const DOT: Set = 1 << b'.';
const DASH: Set = 1 << b'-';
const UNDERSCORE: Set = 1 << b'_';
const PUNCTUATION: Set = DOT | DASH | UNDERSCORE;
const WORD: Set = LETTERS | DIGITS | UNDERSCORE;
const ALL: Set = LETTERS | DIGITS | PUNCTUATION;

/// The long s and the Kelvin sign, which are an `s` and a `k` when case is ignored.
const FOLDED_INTO_ASCII: [(u32, u8); 2] = [(0x17f, b'S'), (0x212a, b'K')];

/// The categories and scripts that RE2/J knows, and that have no character of a name.
const OTHER_UNICODE_CLASSES: &str = "\
    C Cc Cf Co Cs Lm Lo Lt M Mc Me Mn Nl No Pe Pf Pi Ps S Sc Sk Sm So Z Zl Zp Zs Arabic Armenian \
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

const fn between(first: u8, last: u8) -> Set {
    (Set::MAX << first) & (Set::MAX >> (127 - last))
}

pub fn range(codes: RangeInclusive<u32>, ignores_case: bool) -> Set {
    let mut set = match (*codes.start(), *codes.end()) {
        (first @ ..128, last) => between(first as u8, last.min(127) as u8),
        _ => 0,
    };
    for (code, letter) in FOLDED_INTO_ASCII {
        set |= Set::from(ignores_case && codes.contains(&code)) << letter;
    }
    folded(set, ignores_case)
}

pub fn perl(letter: char) -> Option<Set> {
    match letter {
        'd' => Some(DIGITS),
        's' => Some(0),
        'w' => Some(WORD),
        _ => None,
    }
}

pub fn posix(name: &str, ignores_case: bool) -> Option<Set> {
    let set = match name {
        "alnum" => LETTERS | DIGITS,
        "alpha" => LETTERS,
        "ascii" | "graph" | "print" => ALL,
        "blank" | "cntrl" | "space" => 0,
        "digit" => DIGITS,
        "lower" => LOWER,
        "punct" => PUNCTUATION,
        "upper" => UPPER,
        "word" => WORD,
        "xdigit" => DIGITS | between(b'A', b'F') | between(b'a', b'f'),
        _ => return None,
    };
    Some(folded(set, ignores_case))
}

pub fn unicode(name: &str, ignores_case: bool) -> Option<Set> {
    Some(match name {
        "Any" => ALL,
        "Common" => DIGITS | PUNCTUATION,
        "L" | "Latin" => LETTERS,
        // RE2/J's table for this lacks the other capitals.
        "Ll" if ignores_case => LOWER | 1 << b'K' | 1 << b'S',
        "Ll" => LOWER,
        "Lu" => folded(UPPER, ignores_case),
        "N" | "Nd" => DIGITS,
        "P" => PUNCTUATION,
        "Pc" => UNDERSCORE,
        "Pd" => DASH,
        "Po" => DOT,
        _ if OTHER_UNICODE_CLASSES.split(' ').any(|it| it == name) => 0,
        _ => return None,
    })
}

fn folded(set: Set, ignores_case: bool) -> Set {
    match ignores_case {
        true => set | (set & UPPER) << 32 | (set & LOWER) >> 32,
        false => set,
    }
}

/// The set as one operand for `regex_lite`.
pub fn spell(set: Set) -> String {
    let mut rest = set & ALL;
    match rest.count_ones() {
        // No name has one.
        0 => return "!".to_owned(),
        1 => return format!(r"\x{:02x}", rest.trailing_zeros()),
        _ => {}
    }
    let mut ranges = String::new();
    while rest != 0 {
        let first = rest.trailing_zeros();
        let last = first + (rest >> first).trailing_ones() - 1;
        ranges += &format!(r"\x{first:02x}-\x{last:02x}");
        rest &= !between(first as u8, last as u8);
    }
    format!("[{ranges}]")
}
