//! Reads users from Java's JAAS syntax. An error gives the line and never its text.
//!
//! ```text
//! KafkaServer {
//!     org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="secret";
//! };
//! ```

use std::collections::BTreeMap;

use super::Mechanism;

const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

/// One login module and its options.
#[derive(Debug)]
pub(super) struct Entry {
    module: String,
    pub options: Vec<(String, String)>,
}

impl Entry {
    /// Fills in each `${NAME}` of the users' passwords, as Java does for a file and not for a setting.
    pub fn expand<'a>(
        mut self,
        property: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<Self, String> {
        for (option, value) in self
            .options
            .iter_mut()
            .filter(|it| it.0.starts_with("user_"))
        {
            let (mut expanded, mut rest) = (String::new(), value.as_str());
            while let Some((before, after)) = rest.split_once("${")
                && let Some((name, after)) = after.split_once('}')
            {
                // The name is not shown: it may be part of a password that only looks like this.
                let filling = property(name).ok_or_else(|| {
                    format!("{option} has a ${{...}} placeholder that no -D option in KAFKA_OPTS fills in")
                })?;
                expanded.extend([before, filling]);
                rest = after;
            }
            *value = expanded + rest;
        }
        Ok(self)
    }

    /// Names and passwords. As in Kafka, `username` and `password` make no user: they are what a
    /// broker would show to another.
    pub fn users_of(self, mechanism: Mechanism) -> Result<Vec<(String, String)>, String> {
        let is_for_mechanism = match self.module.rsplit('.').next() {
            Some("PlainLoginModule") => mechanism == Mechanism::Plain,
            Some("ScramLoginModule") => mechanism != Mechanism::Plain,
            // These serve mechanisms that cannot be enabled.
            Some("Krb5LoginModule" | "OAuthBearerLoginModule") => false,
            _ => return Err(format!("the login module {} cannot be loaded", self.module)),
        };
        let user = |(name, password): (String, String)| {
            Some((name.strip_prefix("user_")?.to_owned(), password))
        };
        Ok(self
            .options
            .into_iter()
            .filter(|_| is_for_mechanism)
            .filter_map(user)
            .collect())
    }
}

/// The entries of a `sasl.jaas.config` setting.
pub(super) fn entries(text: &str) -> Result<Vec<Entry>, String> {
    let mut parser = Parser { text, rest: text };
    let mut entries = Vec::new();
    while !parser.is_at_end() {
        entries.push(parser.entry()?);
    }
    Ok(entries)
}

/// The sections of a file, by name.
pub(super) fn sections(text: &str) -> Result<BTreeMap<String, Vec<Entry>>, String> {
    let rest = text.trim_start_matches('\u{feff}');
    let mut parser = Parser { text, rest };
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    while !parser.is_at_end() {
        let entries = sections
            .entry(parser.word("a section's name")?)
            .or_default();
        parser.expect('{')?;
        while !parser.take('}') {
            entries.push(parser.entry()?);
        }
        parser.take(';');
    }
    Ok(sections)
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn entry(&mut self) -> Result<Entry, String> {
        let module = self.word("a login module")?;
        if !FLAGS.contains(&self.word("`required`")?.to_lowercase().as_str()) {
            return Err(self.expected("`required`"));
        }
        let mut options = Vec::new();
        while !self.take(';') {
            let name = self.word("an option or `;`")?;
            self.expect('=')?;
            options.push((name, self.word("a value")?));
        }
        Ok(Entry { module, options })
    }

    /// A bare word or a quoted string.
    fn word(&mut self, what: &str) -> Result<String, String> {
        if let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.take(quote)) {
            return self.quoted(quote);
        }
        let ends_word = |c: char| c.is_whitespace() || "{};=\"'".contains(c);
        let (word, rest) = self
            .rest
            .split_at(self.rest.find(ends_word).unwrap_or(self.rest.len()));
        self.rest = rest;
        match word {
            "" => Err(self.expected(what)),
            word => Ok(word.to_owned()),
        }
    }

    fn quoted(&mut self, quote: char) -> Result<String, String> {
        let mut value = String::new();
        let mut letters = self.rest.chars();
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => value.extend(letters.next().map(unescape)),
                '\n' => break,
                _ if letter == quote => {
                    self.rest = letters.as_str();
                    return Ok(value);
                }
                _ => value.push(letter),
            }
        }
        Err(self.expected("a closing quote"))
    }

    fn expect(&mut self, symbol: char) -> Result<(), String> {
        match self.take(symbol) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{symbol}`"))),
        }
    }

    fn take(&mut self, symbol: char) -> bool {
        self.skip_space_and_comments();
        self.rest
            .strip_prefix(symbol)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn is_at_end(&mut self) -> bool {
        self.skip_space_and_comments();
        self.rest.is_empty()
    }

    fn skip_space_and_comments(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return,
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn expected(&self, what: &str) -> String {
        let read = &self.text[..self.text.len() - self.rest.len()];
        format!("expected {what} on line {}", read.matches('\n').count() + 1)
    }
}

fn unescape(letter: char) -> char {
    match letter {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_come_from_the_user_options() {
        let text = "// Users.\r\nKafkaServer {\r\n /* one */ a.b.PlainLoginModule REQUIRED username=\"x\"\n\
                    user_al=\"p;\\\"//\" user_bo = 'q' user_cy=bare;\n};\nClient { z required; };";
        let entry = sections(text)
            .unwrap()
            .remove("KafkaServer")
            .unwrap()
            .remove(0);
        let expected = [("al", "p;\"//"), ("bo", "q"), ("cy", "bare")];
        let expected = expected.map(|(user, password)| (user.to_owned(), password.to_owned()));
        assert_eq!(entry.users_of(Mechanism::Plain).unwrap(), expected);
    }

    #[test]
    fn an_error_gives_the_line_and_no_secret() {
        let error = entries("M required\n user_al=\"hunter2;").unwrap_err();
        assert_eq!(error, "expected a closing quote on line 2");
        let error = entries("M required user_al=hunter2").unwrap_err();
        assert_eq!(error, "expected an option or `;` on line 1");
        assert!(sections("KafkaServer { M required;").is_err());
    }
}
