//! `ssl.principal.mapping.rules`: from a certificate's subject to a user's name, as in Kafka.

use regex_lite::{Regex, RegexBuilder};

use super::subject;

const SETTING: &str = "ssl.principal.mapping.rules";

/// The first that matches the whole subject gives the name.
pub struct Rules(Vec<Rule>);

enum Rule {
    Default,
    Replace {
        pattern: Regex,
        whole: Regex,
        replacement: Vec<Piece>,
        recase: fn(&str) -> String,
    },
}

enum Piece {
    Letter(char),
    Group(usize),
}

impl Rules {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut rules, mut rest) = (Vec::new(), text);
        loop {
            rest = rest.trim_start_matches(|it: char| it == ',' || it.is_whitespace());
            if rest.is_empty() {
                return Ok(Self(rules));
            }
            let (rule, after) =
                Rule::parse(rest).map_err(|reason| format!("{SETTING}, at `{rest}`: {reason}"))?;
            rules.push(rule);
            rest = after;
        }
    }

    pub fn user(&self, certificate: &[u8]) -> Result<String, String> {
        self.apply(&subject::of(certificate)?)
            .ok_or_else(|| format!("none of {SETTING} matches {}", subject::brief(certificate)))
    }

    fn apply(&self, subject: &str) -> Option<String> {
        self.0.iter().find_map(|rule| match rule {
            Rule::Default => Some(subject.to_owned()),
            Rule::Replace {
                pattern,
                whole,
                replacement,
                recase,
            } => (whole.is_match(subject))
                .then(|| recase(&replace_all(subject, pattern, replacement))),
        })
    }
}

impl Rule {
    /// The first rule, and what follows it.
    fn parse(text: &str) -> Result<(Self, &str), String> {
        const FORM: &str =
            "a rule is DEFAULT, or RULE:pattern/replacement/ and then L, U or nothing";
        fn to_comma(text: &str) -> (&str, &str) {
            let (word, rest) = text.split_once(',').unwrap_or((text, ""));
            (word.trim_end(), rest)
        }
        if let ("DEFAULT", rest) = to_comma(text) {
            return Ok((Self::Default, rest));
        }
        let (pattern, rest) = text.strip_prefix("RULE:").and_then(to_slash).ok_or(FORM)?;
        let (replacement, rest) = to_slash(rest).ok_or(FORM)?;
        let (case, rest) = to_comma(rest);
        let recase = match case {
            "" => str::to_owned,
            "L" => str::to_lowercase,
            "U" => str::to_uppercase,
            _ => return Err(FORM.to_owned()),
        };
        let compile = |pattern: &str| {
            let regex = RegexBuilder::new(pattern).crlf(true).build();
            regex.map_err(|error| format!("the pattern cannot be used: {error}"))
        };
        let source = from_java(pattern)?;
        let (pattern, whole) = (compile(&source)?, compile(&format!(r"\A(?:{source})\z"))?);
        let replacement = pieces(replacement, &pattern)?;
        Ok((
            Self::Replace {
                pattern,
                whole,
                replacement,
                recase,
            },
            rest,
        ))
    }
}

/// Splits at the first slash that has no backslash before it.
fn to_slash(text: &str) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    text.split_once(|letter| {
        let ends = letter == '/' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        ends
    })
}

/// Rewrites or refuses what regex-lite would take in another sense than Java does.
fn from_java(pattern: &str) -> Result<String, String> {
    let (mut out, mut letters) = (String::new(), pattern.chars());
    let (mut in_class, mut follows_repeat) = (false, false);
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next() {
                Some('Q') => {
                    let rest = letters.as_str();
                    let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                    out += &regex_lite::escape(quoted);
                    letters = rest.chars();
                }
                Some(literal @ ('<' | '>')) => out.push(literal),
                other => out.extend(std::iter::once('\\').chain(other)),
            },
            '+' if follows_repeat => return Err("a possessive quantifier is not supported".into()),
            '[' if in_class => return Err("a class inside a class is not supported".into()),
            '(' if !in_class && has_unicode_flag(letters.as_str()) => {
                return Err("the flags u and U are not supported".into());
            }
            _ => out.push(letter),
        }
        in_class = letter == '[' || (in_class && letter != ']');
        follows_repeat = !in_class && "*+?}".contains(letter);
    }
    Ok(out)
}

fn has_unicode_flag(group: &str) -> bool {
    let flags = group.strip_prefix('?').unwrap_or_default().chars();
    (flags.take_while(|it| it.is_ascii_alphabetic() || *it == '-')).any(|it| "uU".contains(it))
}

/// Java's syntax: `$1`, `${name}`, and a backslash before a letter that stands for itself.
fn pieces(replacement: &str, pattern: &Regex) -> Result<Vec<Piece>, String> {
    const NO_GROUP: &str = "a $ in the replacement names no group of the pattern";
    let groups = pattern.captures_len() - 1;
    let digit = |text: &str| Some(text.chars().next()?.to_digit(10)? as usize);
    let (mut pieces, mut letters) = (Vec::new(), replacement.chars());
    while let Some(letter) = letters.next() {
        pieces.push(match (letter, digit(letters.as_str())) {
            ('\\', _) => Piece::Letter(letters.next().unwrap_or(letter)),
            ('$', Some(mut group)) if group <= groups => {
                letters.next();
                while let Some(longer) = digit(letters.as_str()).map(|it| group * 10 + it)
                    && longer <= groups
                {
                    group = longer;
                    letters.next();
                }
                Piece::Group(group)
            }
            // Kafka takes a number past the last group literally.
            ('$', Some(_)) if groups > 0 => Piece::Letter(letter),
            ('$', _) => {
                let braced = letters.as_str().strip_prefix('{');
                let (name, rest) = braced.and_then(|it| it.split_once('}')).ok_or(NO_GROUP)?;
                letters = rest.chars();
                let group = pattern.capture_names().position(|it| it == Some(name));
                Piece::Group(group.ok_or(NO_GROUP)?)
            }
            _ => Piece::Letter(letter),
        });
    }
    Ok(pieces)
}

/// As Java's `replaceAll`, which also replaces an empty match that comes right after another.
fn replace_all(subject: &str, pattern: &Regex, replacement: &[Piece]) -> String {
    let (mut name, mut copied, mut from) = (String::new(), 0, Some(0));
    while let Some(groups) = from.and_then(|from| pattern.captures_at(subject, from))
        && let Some(found) = groups.get(0)
    {
        name += &subject[copied..found.start()];
        for piece in replacement {
            match *piece {
                Piece::Letter(letter) => name.push(letter),
                Piece::Group(group) => name += groups.get(group).map_or("", |it| it.as_str()),
            }
        }
        copied = found.end();
        from = match found.is_empty() {
            true => (subject[copied..].chars().next()).map(|it| copied + it.len_utf8()),
            false => Some(copied),
        };
    }
    name + &subject[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_gives_the_name() {
        let rules =
            r"RULE:^CN=(.*?),OU=Service$/$1/, RULE:CN=(\w+),O=(.*)/$1@$2/L,RULE:O=a\/b/x\/y/U";
        let rules = Rules::parse(rules).unwrap();
        let name = |subject| rules.apply(subject);
        assert_eq!(name("CN=Al,OU=Service").unwrap(), "Al");
        assert_eq!(name("CN=Al,O=Org").unwrap(), "al@org");
        assert_eq!(name("O=a/b").unwrap(), "X/Y");
        assert_eq!(name("UID=1,CN=Al,O=Org"), None);
    }

    #[test]
    fn a_rule_that_cannot_be_followed_is_an_error() {
        for (rules, reason) in [
            ("default", "a rule is DEFAULT"),
            ("DEFAULT,RULE:a/b", "at `RULE:a/b`"),
            ("RULE:a/b/X", "a rule is DEFAULT"),
            ("RULE:(a/b/", "the pattern cannot be used"),
            ("RULE:(?!a).*/b/", "look-around"),
            ("RULE:a*+/b/", "possessive"),
            ("RULE:[[:alpha:]]/b/", "a class inside"),
            ("RULE:(?iU)a/b/", "flags"),
            ("RULE:a/$1/", "names no group"),
            ("RULE:(a)/${b}/", "names no group"),
        ] {
            let error = Rules::parse(rules).err().unwrap();
            assert!(error.contains(reason), "{error}");
        }
    }
}
