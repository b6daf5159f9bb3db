//! Which topics an import is about.

use std::str::FromStr;

use regex_lite::Regex;

use crate::catalog::check_topic_name;
use crate::pattern::name_pattern;

/// A topic's name, or else a regular expression for whole names.
#[derive(Clone)]
pub struct Pattern {
    pub text: String,
    regex: Option<Regex>,
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let regex = check_topic_name(text).err().map(|_| name_pattern(text));
        Ok(Self {
            text: text.to_owned(),
            regex: (regex.transpose()).map_err(|error| {
                format!("it is no topic's name, and no regular expression: {error}")
            })?,
        })
    }
}

impl Pattern {
    pub fn matches(&self, topic: &str) -> bool {
        (self.regex.as_ref()).map_or(self.text == topic, |regex| regex.is_match(topic))
    }
}

/// No pattern chooses every topic.
pub fn is_chosen(patterns: &[Pattern], topic: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|it| it.matches(topic))
}
