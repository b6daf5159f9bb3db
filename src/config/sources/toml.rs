//! TOML files. Nested tables and dotted keys flatten to Kafka's names, and `topics` declares topics.

use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Sources;
use crate::config::assign::Assignment;
use crate::config::{ConfigError, Origin};

const TOPICS: &str = "topics";

pub(super) fn is_valid(text: &str) -> bool {
    DeTable::parse(text).is_ok()
}

/// TOML has booleans only in lower case, while Kafka takes `False` too.
fn with_lower_case_booleans(text: &str) -> String {
    let mut tidy = text.to_owned();
    for span in DeTable::parse_recoverable(text)
        .1
        .iter()
        .filter_map(|error| error.span())
    {
        if let Some(word) = tidy.get_mut(span)
            && ["true", "false"]
                .iter()
                .any(|it| word.eq_ignore_ascii_case(it))
        {
            word.make_ascii_lowercase();
        }
    }
    tidy
}

pub(super) fn read(sources: &mut Sources, path: &Path, text: &str) -> Result<(), ConfigError> {
    let text = &with_lower_case_booleans(text);
    let file = File {
        path,
        line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
    };
    // The parser's own report quotes the line, which may hold a secret.
    let table = DeTable::parse(text).map_err(|error| {
        let origin = file.origin(error.span().map_or(0, |span| span.start));
        ConfigError::at(
            &origin,
            format!(
                "this is not TOML: {}{}",
                error.message(),
                hint(error.message())
            ),
        )
    })?;
    let mut assignments = Vec::new();
    for (key, value) in table.get_ref() {
        match key.get_ref().as_ref() {
            TOPICS => file.declare_topics(sources, value)?,
            name => file.flatten(name.to_owned(), value, &mut assignments)?,
        }
    }
    // Tables come in the order of their keys, but it is the later line that wins.
    assignments.sort_by_key(|(position, _)| *position);
    for (_, Assignment { name, text, origin }) in assignments {
        sources.set(&name, text, origin);
    }
    Ok(())
}

fn hint(message: &str) -> &'static str {
    if message.contains("dotted key") {
        "; where one name begins another, put the whole of each in quotes"
    } else {
        ""
    }
}

struct File<'a> {
    path: &'a Path,
    line_ends: Vec<usize>,
}

type Node<'a> = Spanned<DeValue<'a>>;

impl File<'_> {
    fn origin(&self, position: usize) -> Origin {
        Origin::File {
            path: self.path.to_owned(),
            line: self.line_ends.partition_point(|&end| end < position) + 1,
        }
    }

    fn error(&self, node: &Node, message: impl std::fmt::Display) -> ConfigError {
        ConfigError::at(&self.origin(node.span().start), message)
    }

    /// Adds each value under `node`, with its position in the file.
    fn flatten(
        &self,
        name: String,
        node: &Node,
        found: &mut Vec<(usize, Assignment)>,
    ) -> Result<(), ConfigError> {
        let text = match node.get_ref() {
            DeValue::Table(table) => {
                let dot = if name.is_empty() { "" } else { "." };
                for (key, child) in table {
                    self.flatten(format!("{name}{dot}{}", key.get_ref()), child, found)?;
                }
                return Ok(());
            }
            DeValue::Array(items) => {
                let items: Option<Vec<_>> =
                    items.iter().map(|item| scalar(item.get_ref())).collect();
                items.map(|items| items.join(","))
            }
            value => scalar(value),
        };
        let text = text.ok_or_else(|| {
            self.error(node, format!("{name} must be a value or a list of values; topics are declared as [[{TOPICS}]], and ACLs as [acls.NAME]"))
        })?;
        let position = node.span().start;
        found.push((position, Assignment::new(name, text, self.origin(position))));
        Ok(())
    }

    /// Takes `[[topics]]` with a `name`, and `[topics.NAME]`.
    fn declare_topics(&self, sources: &mut Sources, node: &Node) -> Result<(), ConfigError> {
        match node.get_ref() {
            DeValue::Array(topics) => topics
                .iter()
                .try_for_each(|topic| self.declare_topic(sources, None, topic)),
            DeValue::Table(topics) => topics.iter().try_for_each(|(name, topic)| {
                self.declare_topic(sources, Some(name.get_ref()), topic)
            }),
            _ => Err(self.misshapen_topic(node)),
        }
    }

    fn declare_topic(
        &self,
        sources: &mut Sources,
        name: Option<&str>,
        node: &Node,
    ) -> Result<(), ConfigError> {
        if !node.get_ref().is_table() {
            return Err(self.misshapen_topic(node));
        }
        let mut found = Vec::new();
        self.flatten(String::new(), node, &mut found)?;
        let (names, settings): (Vec<_>, Vec<_>) = found
            .iter()
            .map(|(_, it)| it)
            .partition(|it| it.name == "name");
        let name = names
            .first()
            .map(|it| it.text.as_str())
            .or(name)
            .ok_or_else(|| self.misshapen_topic(node))?;
        let settings = settings
            .iter()
            .map(|it| (it.name.as_str(), it.text.as_str(), it.origin.clone()));
        sources.declare_topic(name, settings, self.origin(node.span().start))
    }

    fn misshapen_topic(&self, node: &Node) -> ConfigError {
        self.error(
            node,
            format!("declare each topic as a [[{TOPICS}]] table with a name"),
        )
    }
}

fn scalar(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => Some(
            i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |it| it.to_string()),
        ),
        DeValue::Float(number) => Some(number.to_string()),
        DeValue::Boolean(value) => Some(value.to_string()),
        DeValue::Datetime(value) => Some(value.to_string()),
        DeValue::Array(_) | DeValue::Table(_) => None,
    }
}
