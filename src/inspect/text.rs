//! Bytes, times and sizes as text that is safe to show.
//!
//! Keys, values and names are chosen by clients. Printed raw, they could move a terminal's cursor,
//! forge a line of output or reorder the text around them.

use std::fmt::Write;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::{
    STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT,
};
use serde::{Deserialize, Serialize};

/// How bytes are spelled in a string.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Text,
    Hex,
    Base64,
}

impl Encoding {
    /// The bytes that `spelled` stands for. The error does not repeat the input.
    pub fn decode(self, spelled: &str) -> Result<Vec<u8>, String> {
        match self {
            Self::Text => Ok(spelled.as_bytes().to_vec()),
            Self::Hex => hex::decode(spelled.strip_prefix("0x").unwrap_or(spelled))
                .map_err(|error| format!("the key is not hex: {error}")),
            Self::Base64 => URL_SAFE_PAD_INDIFFERENT
                .decode(spelled)
                .or_else(|_| STANDARD_PAD_INDIFFERENT.decode(spelled))
                .map_err(|error| format!("the key is not base64: {error}")),
        }
    }

    /// Spells bytes without loss: as themselves if they are UTF-8, and else in base64.
    pub fn spell(bytes: &[u8]) -> (String, Self) {
        match str::from_utf8(bytes) {
            Ok(text) => (text.to_owned(), Self::Text),
            Err(_) => (STANDARD.encode(bytes), Self::Base64),
        }
    }
}

/// Control characters, and the invisible ones that hide or reorder text.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}'
                | '\u{200b}'
                | '\u{200e}'
                | '\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}'
                | '\u{feff}'
        )
}

/// Persian and Indic words and many emoji are written with these. Amid ASCII they only hide.
fn is_joiner(character: char) -> bool {
    matches!(character, '\u{200c}' | '\u{200d}')
}

/// The characters of `text`, each with whether it is a joiner that has nothing to join.
fn with_lone_joiners(text: &str) -> impl Iterator<Item = (char, bool)> {
    let can_join = |it: char| !it.is_ascii() && !is_joiner(it) && !is_unsafe(it);
    text.char_indices().map(move |(at, character)| {
        let neighbours = || [text[..at].chars().next_back(), text[at..].chars().nth(1)];
        let is_lone = is_joiner(character) && !neighbours().into_iter().flatten().any(can_join);
        (character, is_lone)
    })
}

fn push_escaped(out: &mut String, character: char) {
    match character {
        '\n' | '\r' | '\t' => out.extend(character.escape_default()),
        _ if !is_unsafe(character) => out.push(character),
        _ if character.is_ascii() => push_byte(out, character as u8),
        _ => out.extend(character.escape_unicode()),
    }
}

fn push_byte(out: &mut String, byte: u8) {
    let _infallible = write!(out, "\\x{byte:02x}");
}

/// Any bytes as one line of text. Different bytes give different text.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut out = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for (character, is_lone) in with_lone_joiners(chunk.valid()) {
            match character {
                '\\' => out.push_str("\\\\"),
                _ if is_lone => out.extend(character.escape_unicode()),
                _ => push_escaped(&mut out, character),
            }
        }
        for &byte in chunk.invalid() {
            push_byte(&mut out, byte);
        }
    }
    out
}

/// [`printable`], in quotes.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    format!("\"{}\"", printable(bytes).replace('"', "\\\""))
}

/// Finished output with only its newlines left raw, in case it holds text that nobody escaped.
pub fn for_terminal(output: &str) -> String {
    let mut out = String::with_capacity(output.len());
    for character in output.chars() {
        match character {
            '\n' => out.push('\n'),
            _ => push_escaped(&mut out, character),
        }
    }
    out
}

/// The same JSON, with the unsafe characters that JSON allows in strings escaped too.
pub fn json_for_terminal(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && is_unsafe(character) {
            let _infallible = write!(out, "\\u{:04x}", u32::from(character));
        } else {
            out.push(character);
        }
    }
    out
}

/// One word for a shell, for commands that the reader is meant to paste.
pub fn shell_word(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/:@".contains(&byte);
    if !name.is_empty() && name.bytes().all(is_plain) {
        return name.to_owned();
    }
    let mut escaped = String::new();
    for (character, is_lone) in with_lone_joiners(name) {
        match character {
            '\\' | '\'' => escaped.extend(['\\', character]),
            // A shell reads an escaped byte the same in every locale.
            _ if is_lone || is_unsafe(character) => {
                (character.to_string().bytes()).for_each(|byte| push_byte(&mut escaped, byte));
            }
            _ => escaped.push(character),
        }
    }
    let dollar = if escaped == name { "" } else { "$" };
    format!("{dollar}'{escaped}'")
}

/// Whether a time, or a length of time, is beyond the calendar. That is how settings say "never".
pub fn is_never(ms: i64) -> bool {
    const YEAR_10000_MS: i64 = 253_402_300_800_000;
    ms >= YEAR_10000_MS
}

/// A time in UTC, or the bare number if the calendar has no place for it.
pub fn time(wall_ms: i64) -> String {
    match u64::try_from(wall_ms) {
        Ok(ms) if !is_never(wall_ms) => {
            let at = SystemTime::UNIX_EPOCH + Duration::from_millis(ms);
            humantime::format_rfc3339_seconds(at).to_string()
        }
        _ => format!("{wall_ms} ms"),
    }
}

/// A length of time, in its two largest units.
pub fn span(ms: i64) -> String {
    const UNITS: [(i64, &str); 4] = [(86_400, "d"), (3600, "h"), (60, "min"), (1, "s")];
    if ms < 1000 {
        return format!("{} ms", ms.max(0));
    }
    let mut seconds = ms.saturating_add(500) / 1000;
    let largest = UNITS.iter().position(|(size, _)| seconds >= *size);
    let mut parts = Vec::new();
    for (size, unit) in UNITS.iter().skip(largest.unwrap_or(0)).take(2) {
        if seconds >= *size {
            parts.push(format!("{} {unit}", seconds / size));
        }
        seconds %= size;
    }
    parts.join(" ")
}

/// How far `wall_ms` is from now: "in 5 s" or "5 s ago".
pub fn relative(wall_ms: i64, now_ms: i64) -> String {
    if wall_ms >= now_ms {
        format!("in {}", span(wall_ms.saturating_sub(now_ms)))
    } else {
        format!("{} ago", span(now_ms.saturating_sub(wall_ms)))
    }
}

/// A number of bytes, in binary units.
pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// "1 file", "1,024 files".
pub fn count(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", indicatif::HumanCount(number))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn keys_are_read_in_each_encoding() {
        assert_eq!(Encoding::Text.decode("ff").unwrap(), b"ff");
        assert_eq!(Encoding::Hex.decode("0x00Ff").unwrap(), [0, 255]);
        for spelled in ["+/8=", "+/8", "-_8"] {
            assert_eq!(Encoding::Base64.decode(spelled).unwrap(), [0xfb, 0xff]);
        }
        assert!(Encoding::Hex.decode("abc").unwrap_err().contains("not hex"));
        assert!(
            Encoding::Base64
                .decode("*")
                .unwrap_err()
                .contains("not base64")
        );
    }

    #[test]
    fn ordinary_text_is_kept_and_the_rest_escaped() {
        assert_eq!(printable(r#"{"é":"हिन्दी"}"#), r#"{"é":"हिन्दी"}"#);
        assert_eq!(printable(b"\x1b[2J\n\xff\\"), r"\x1b[2J\n\xff\\");
        assert_eq!(printable("\u{9b}\u{202e}"), r"\u{9b}\u{202e}");
        assert_eq!(shell_word("it's; rm"), r"$'it\'s; rm'");
    }

    #[test]
    fn a_joiner_is_escaped_only_where_it_joins_nothing() {
        for word in [
            "می\u{200c}خواهم",
            "PDF\u{200c}ها",
            "👩\u{200d}💻",
            "അവന്\u{200d}",
        ] {
            assert_eq!(printable(word), word);
        }
        assert_eq!(printable("ad\u{200d}min"), r"ad\u{200d}min");
        assert_eq!(printable("a\u{200c}\u{200c}"), r"a\u{200c}\u{200c}");
    }

    #[test]
    fn a_shell_word_has_only_escapes_that_shells_know() {
        assert_eq!(shell_word("a\u{202e}\n\\"), r"$'a\xe2\x80\xae\x0a\\'");
    }

    #[test]
    fn times_and_spans_read_well_at_the_extremes() {
        assert_eq!(span(999), "999 ms");
        assert_eq!(span(59_600), "1 min");
        assert_eq!(span(90_061_000), "1 d 1 h");
        assert_eq!(time(0), "1970-01-01T00:00:00Z");
        assert_eq!(time(-1), "-1 ms");
        assert!(relative(i64::MAX, -5).starts_with("in "));
    }

    proptest! {
        #[test]
        fn any_bytes_print_safely_and_are_spelled_without_loss(bytes: Vec<u8>) {
            prop_assert!(!printable(&bytes).chars().any(is_unsafe));
            let (spelled, encoding) = Encoding::spell(&bytes);
            prop_assert_eq!(encoding.decode(&spelled).unwrap(), bytes);
        }

        #[test]
        fn escaped_json_means_the_same(text in "[\\x00-\\xa0\u{2020}-\u{2070}]*") {
            let json = json_for_terminal(&serde_json::to_string(&text).unwrap());
            prop_assert!(!json.chars().any(is_unsafe));
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
