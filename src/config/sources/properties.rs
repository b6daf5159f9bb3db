//! Java properties files, such as Kafka's `server.properties`, as `Properties.load` reads them.

use std::path::Path;

use super::Sources;
use crate::config::{ConfigError, Origin};

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];
const BAD_ESCAPE: &str = "\\u must be followed by four hex digits; write a backslash as \\\\";

pub(super) fn read(sources: &mut Sources, path: &Path, text: &str) -> Result<(), ConfigError> {
    let text = with_plain_line_ends(text);
    let mut lines = (1..).zip(text.split('\n'));
    while let Some((line, first)) = lines.next() {
        let first = first.trim_start_matches(BLANKS);
        if first.starts_with(['#', '!']) {
            continue;
        }
        let entry = join(first, &mut lines.by_ref().map(|(_, text)| text));
        if entry.is_empty() {
            continue;
        }
        let path = path.to_owned();
        let origin = Origin::File { path, line };
        let (name, value) = split(&entry);
        let unescaped = unescape(name).and_then(|name| Ok((name, unescape(value)?)));
        let (name, value) = unescaped.map_err(|reason| ConfigError::at(&origin, reason))?;
        sources.set(&name, value, origin);
    }
    Ok(())
}

/// Joins each line that ends in a backslash to the next.
pub(super) fn join_lines(text: &str) -> String {
    let text = with_plain_line_ends(text);
    let (mut lines, mut joined) = (text.split('\n'), Vec::new());
    while let Some(first) = lines.next() {
        joined.push(join(first, &mut lines));
    }
    joined.join("\n")
}

pub(super) fn unescape(text: &str) -> Result<String, &'static str> {
    // In UTF-16, since one character may be written as two escapes.
    let mut units = Vec::new();
    let mut letters = text.chars();
    while let Some(mut letter) = letters.next() {
        if letter == '\\' {
            letter = match letters.next() {
                None => break,
                Some('u') => {
                    let mut digits = (0..4).map(|_| letters.next()?.to_digit(16));
                    let unit = digits.try_fold(0, |unit, digit| Some(unit << 4 | digit? as u16));
                    units.push(unit.ok_or(BAD_ESCAPE)?);
                    continue;
                }
                Some('t') => '\t',
                Some('n') => '\n',
                Some('f') => '\x0c',
                Some('r') => '\r',
                Some(other) => other,
            };
        }
        units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
    }
    Ok(String::from_utf16_lossy(&units))
}

fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn join<'a>(mut line: &'a str, rest: &mut impl Iterator<Item = &'a str>) -> String {
    let mut joined = String::new();
    while (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
        joined += &line[..line.len() - 1];
        line = rest.next().unwrap_or_default().trim_start_matches(BLANKS);
    }
    joined + line
}

/// The name ends at the first `=`, `:` or blank that is not escaped.
fn split(entry: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let end = entry.find(|letter| {
        let ends = !is_escaped && (matches!(letter, '=' | ':') || BLANKS.contains(&letter));
        is_escaped = !is_escaped && letter == '\\';
        ends
    });
    let (name, rest) = entry.split_at(end.unwrap_or(entry.len()));
    let rest = rest.trim_start_matches(BLANKS);
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest);
    (name, value.trim_start_matches(BLANKS))
}
