//! Patterns for names, in the syntax of RE2/J, which is what Kafka reads them with.
//!
//! `regex_lite` does the matching, but its syntax differs in many small ways. So we parse the
//! pattern and hand it only groups, repetitions, anchors and explicit sets. Of the flags, `U`
//! cannot change whether a whole name matches, and `m` is ignored.

mod sets;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use regex_lite::{Regex, RegexBuilder};

use self::sets::Set;

/// Matching takes time in proportion to the compiled size. This is a few thousand states.
const COMPILED_BYTES_MAX: usize = 128 * 1024;
const PATTERN_BYTES_MAX: usize = 32 * 1024;
const REPEATS_MAX: u32 = 1000;

/// Compiles a pattern that must match the whole of a name. The error is the reason.
pub fn name_pattern(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > PATTERN_BYTES_MAX {
        return Err(format!("it is longer than {PATTERN_BYTES_MAX} bytes"));
    }
    let mut parser = Parser {
        rest: pattern,
        after_last_posix_end: pattern.rsplit(":]").next().unwrap_or_default().len(),
        ..Parser::default()
    };
    while let Some(letter) = parser.next() {
        parser.step(letter)?;
    }
    if !parser.groups.is_empty() {
        return Err("a ( is not closed".to_owned());
    }
    RegexBuilder::new(&format!("^(?:{})$", parser.output))
        .size_limit(COMPILED_BYTES_MAX)
        .build()
        .map_err(|error| error.to_string())
}

type Parsed<T> = Result<T, &'static str>;

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    dot_takes_newline: bool,
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    /// How many bytes follow the last `:]`. It spares each `[:` in them a search to the end.
    after_last_posix_end: usize,
    output: String,
    flags: Flags,
    /// For each open group, where it begins in `output`, and the flags outside it.
    groups: Vec<(usize, Flags)>,
    group_names: HashSet<&'a str>,
    /// Where in `output` the thing begins that a repetition would apply to.
    operand: Option<usize>,
    operand_is_repeated: bool,
    /// The last thing read was a repetition.
    follows_repetition: bool,
}

impl<'a> Parser<'a> {
    fn step(&mut self, letter: char) -> Parsed<()> {
        let repetition = match letter {
            '*' | '+' | '?' => Some(letter.to_string()),
            '{' => self.counts()?,
            _ => None,
        };
        if let Some(repetition) = repetition {
            return self.repeat(&repetition);
        }
        // RE2/J refuses `{*` as it does `{2}*`.
        self.follows_repetition = letter == '{';
        match letter {
            '(' => self.open_group()?,
            ')' => {
                let (start, outside) = self.groups.pop().ok_or("a ) closes nothing")?;
                self.push(")");
                (self.operand, self.flags) = (Some(start), outside);
            }
            '|' => {
                self.push("|");
                self.operand = None;
            }
            '^' => self.push("^"),
            '$' => self.push("$"),
            '.' if self.flags.dot_takes_newline => self.push("(?s:.)"),
            '.' => self.push("."),
            '[' => {
                let set = self.class()?;
                self.push(&sets::spell(set));
            }
            '\\' => self.escape()?,
            _ => self.literal(letter.into()),
        }
        Ok(())
    }

    fn repeat(&mut self, repetition: &str) -> Parsed<()> {
        // Laziness cannot change whether the whole name matches.
        self.take("?");
        if self.follows_repetition {
            return Err("a repetition follows another");
        }
        let start = self.operand.ok_or("a repetition has nothing to repeat")?;
        // As in `a+(?i)?`.
        if self.operand_is_repeated {
            self.output.insert_str(start, "(?:");
            self.output.push(')');
        }
        self.output += repetition;
        (self.follows_repetition, self.operand_is_repeated) = (true, true);
        Ok(())
    }

    /// Reads the rest of `{n}`, `{n,}` or `{n,m}`. Before anything else, `{` is a literal.
    fn counts(&mut self) -> Parsed<Option<String>> {
        let rest = (self.rest).trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
        let inside = &self.rest[..self.rest.len() - rest.len()];
        let count = |text: &str| {
            let is_number = text == "0" || !(text.is_empty() || text.starts_with('0'));
            (is_number && !text.contains(',')).then(|| text.parse().unwrap_or(u32::MAX))
        };
        let (min, max) = match inside.split_once(',') {
            Some((min, "")) => (min, min),
            both => both.unwrap_or((inside, inside)),
        };
        let (Some(min), Some(max), Some(rest)) = (count(min), count(max), rest.strip_prefix('}'))
        else {
            return Ok(None);
        };
        if min > max || max > REPEATS_MAX {
            return Err("a repetition's counts are out of order, or above 1000");
        }
        self.rest = rest;
        Ok(Some(format!("{{{inside}}}")))
    }

    fn open_group(&mut self) -> Parsed<()> {
        let outside = self.flags;
        if self.take("?P<") || self.take("?<") {
            let is_letter = |it: char| it.is_ascii_alphanumeric() || it == '_';
            let name = self
                .until(">")
                .filter(|it| !it.is_empty() && it.chars().all(is_letter));
            if !name.is_some_and(|name| self.group_names.insert(name)) {
                return Err("a group's name is malformed or used twice");
            }
        } else if self.take("?") && !self.read_flags()? {
            return Ok(());
        }
        self.groups.push((self.output.len(), outside));
        self.push("(?:");
        self.operand = None;
        Ok(())
    }

    /// Reads the rest of `(?flags)` or `(?flags:`, and tells whether that opens a group.
    fn read_flags(&mut self) -> Parsed<bool> {
        let (mut is_on, mut lacks_flag) = (true, false);
        loop {
            match self.next() {
                Some('-') if is_on => (is_on, lacks_flag) = (false, true),
                Some('i') => (self.flags.ignores_case, lacks_flag) = (is_on, false),
                Some('s') => (self.flags.dot_takes_newline, lacks_flag) = (is_on, false),
                Some('m' | 'U') => lacks_flag = false,
                Some(end @ (':' | ')')) if !lacks_flag => return Ok(end == ':'),
                _ => return Err("(? begins a flag or a kind of group that RE2 does not have"),
            }
        }
    }

    /// Reads what follows a backslash outside a class.
    fn escape(&mut self) -> Parsed<()> {
        let anchors = [("A", "^"), ("z", "$"), ("b", r"\b"), ("B", r"\B")];
        if let Some((_, anchor)) = anchors.iter().find(|(letter, _)| self.take(letter)) {
            self.push(anchor);
        } else if self.take("Q") {
            let quoted = self.until(r"\E");
            for letter in quoted
                .unwrap_or_else(|| std::mem::take(&mut self.rest))
                .chars()
            {
                self.literal(letter.into());
            }
        } else if let Some(set) = self.escaped_set()? {
            self.push(&sets::spell(set));
        } else {
            let code = self.escaped_letter()?;
            self.literal(code);
        }
        Ok(())
    }

    /// Reads what follows the backslash of `\d`, `\p{Lu}` and their like.
    fn escaped_set(&mut self) -> Parsed<Option<Set>> {
        let Some(letter) = (self.rest.chars().next()).filter(|it| "dDsSwWpP".contains(*it)) else {
            return Ok(None);
        };
        self.next();
        let mut is_negated = letter.is_ascii_uppercase();
        let set = if let Some(set) = sets::perl(letter.to_ascii_lowercase()) {
            set
        } else {
            let name = match self.next() {
                Some('{') => self.until("}").map(str::to_owned),
                other => other.map(String::from),
            };
            let name = name.unwrap_or_default();
            is_negated ^= name.starts_with('^');
            sets::unicode(
                name.strip_prefix('^').unwrap_or(&name),
                self.flags.ignores_case,
            )
            .ok_or("\\p names no Unicode class")?
        };
        Ok(Some(sets::negated_if(is_negated, set)))
    }

    /// Reads what follows the backslash of an escape for one code point.
    fn escaped_letter(&mut self) -> Parsed<u32> {
        let is_octal = |it: char| it.is_digit(8);
        let hex = |digits: &str| {
            let code = u32::from_str_radix(digits, 16).ok();
            code.filter(|code| *code <= char::MAX.into() && !digits.starts_with('+'))
        };
        let before = self.rest;
        let code = match self.next().ok_or("it ends in a backslash")? {
            // One digit alone would be a back reference.
            first @ '0'..='7' if first == '0' || self.rest.starts_with(is_octal) => {
                let length = before
                    .chars()
                    .take(3)
                    .take_while(|it| is_octal(*it))
                    .count();
                self.rest = &before[length..];
                u32::from_str_radix(&before[..length], 8).ok()
            }
            'x' if self.take("{") => self.until("}").and_then(hex),
            'x' => self.rest.split_at_checked(2).and_then(|(digits, rest)| {
                self.rest = rest;
                hex(digits)
            }),
            'a' => Some(7),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            other => (!other.is_ascii_alphanumeric()).then_some(other.into()),
        };
        code.ok_or("it has an escape that RE2 does not have")
    }

    /// Reads the rest of `[...]`. Classes do not nest, and `&&` and `--` are no operators.
    fn class(&mut self) -> Parsed<Set> {
        let is_negated = self.take("^");
        // A `]` that comes first is a member.
        let mut set = self.class_item()?;
        while !self.take("]") {
            set.extend(self.class_item()?);
        }
        Ok(sets::negated_if(is_negated, set))
    }

    fn class_item(&mut self) -> Parsed<Set> {
        let before = self.rest;
        if self.rest.starts_with("[:")
            && self.rest.len() > self.after_last_posix_end
            && let Some(name) = self.until(":]")
        {
            let name = name.get(2..).unwrap_or_default();
            let set = sets::posix(
                name.strip_prefix('^').unwrap_or(name),
                self.flags.ignores_case,
            );
            let set = set.ok_or("[: names no POSIX class")?;
            return Ok(sets::negated_if(name.starts_with('^'), set));
        }
        if self.take("\\")
            && let Some(set) = self.escaped_set()?
        {
            return Ok(set);
        }
        self.rest = before;
        let first = self.class_letter()?;
        let last = match !self.rest.starts_with("-]") && self.take("-") {
            true => self.class_letter()?,
            false => first,
        };
        if last < first {
            return Err("a range in a class runs backwards");
        }
        Ok(sets::range(first..=last, self.flags.ignores_case))
    }

    fn class_letter(&mut self) -> Parsed<u32> {
        match self.next().ok_or("a [ is not closed")? {
            '\\' => self.escaped_letter(),
            letter => Ok(letter.into()),
        }
    }

    fn literal(&mut self, code: u32) {
        self.push(&sets::spell(sets::range(
            code..=code,
            self.flags.ignores_case,
        )));
    }

    fn push(&mut self, text: &str) {
        (self.operand, self.operand_is_repeated) = (Some(self.output.len()), false);
        self.output += text;
    }

    fn next(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn take(&mut self, text: &str) -> bool {
        let rest = self.rest.strip_prefix(text);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Takes the text before `end`, and `end` too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text)
    }
}
