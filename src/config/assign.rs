//! From `name = text` as people write it to checked values.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::setting::{Effect, Range, Setting};
use super::value::{Kind, Value, split_list};
use super::values::{LISTENER_PREFIX, Values};
use super::{ConfigError, settings};

/// Where a value was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File {
        path: PathBuf,
        line: usize,
    },
    /// The name of an environment variable.
    Variable(String),
    Flag(&'static str),
    /// A default that applies only in the container image.
    Image,
    /// The embedding program, or an admin request.
    Code,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line } => write!(f, "{}:{line}", path.display()),
            Self::Variable(name) => write!(f, "${name}"),
            Self::Flag(flag) => f.write_str(flag),
            Self::Image => f.write_str("image default"),
            Self::Code => f.write_str("set in code"),
        }
    }
}

/// One unchecked `name = text`. It has no `Debug`, as the text may be a secret.
#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    pub text: String,
    pub origin: Origin,
}

impl Assignment {
    pub fn new(name: impl Into<String>, text: impl Into<String>, origin: Origin) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            origin,
        }
    }
}

/// Checks the last assignment to each name.
pub(super) fn collect(
    assignments: Vec<Assignment>,
    warnings: &mut Vec<String>,
) -> Result<Values, ConfigError> {
    let last: BTreeMap<_, _> = assignments
        .into_iter()
        .map(|assignment| {
            (
                tidy_name(&assignment.name),
                (assignment.text, assignment.origin),
            )
        })
        .collect();
    let mut values = Values::default();
    for (name, (text, origin)) in last {
        match settings::on_broker(&name) {
            Some(setting) => {
                let value = check(setting, &name, &text, &origin, warnings)?;
                values.set(name, value, origin);
            }
            None if settings::ignored::covers(&name) => {}
            None => warnings.push(format!("{origin}: {}", unknown(&name))),
        }
    }
    Ok(values)
}

fn tidy_name(name: &str) -> String {
    let name = name.trim();
    if name.starts_with(LISTENER_PREFIX) {
        name.to_lowercase()
    } else {
        name.to_owned()
    }
}

fn check(
    setting: &Setting,
    name: &str,
    text: &str,
    origin: &Origin,
    warnings: &mut Vec<String>,
) -> Result<Value, ConfigError> {
    let text = tidy_text(setting, text);
    let value = setting.parse(name, &text).map_err(|_| {
        let shown = if setting.kind == Kind::Password {
            "this".to_owned()
        } else {
            format!("{text:?}")
        };
        ConfigError::at(
            origin,
            format!("{name} cannot be {shown}: it takes {}", setting.allowed()),
        )
    })?;
    match setting.effect {
        Effect::Refused if !text.is_empty() && Some(text.as_str()) != setting.default => Err(
            ConfigError::at(origin, format!("{name} is not supported. {}", setting.doc)),
        ),
        Effect::AlwaysOne if value != Value::Number(1) => {
            warnings.push(format!(
                "{origin}: {name} is {value}, but there is one broker: using 1"
            ));
            Ok(Value::Number(1))
        }
        _ => Ok(value),
    }
}

/// Forgives what cannot change the meaning: spaces, quotes, letter case and a trailing comma.
pub(super) fn tidy_text(setting: &Setting, text: &str) -> String {
    let text = text.trim();
    if setting.kind == Kind::Password {
        return text.to_owned();
    }
    let text = unquote(text);
    let spell = |word: &str| match setting.range {
        Range::OneOf(words) => {
            let known = words.iter().find(|known| known.eq_ignore_ascii_case(word));
            known.map_or(word, |known| known).to_owned()
        }
        _ => word.to_owned(),
    };
    if setting.kind != Kind::List {
        return spell(text);
    }
    let items = split_list(text);
    let items = items.iter().filter(|item| !item.is_empty());
    items.map(|item| spell(item)).collect::<Vec<_>>().join(",")
}

/// Removes one pair of quotes around the whole text.
pub(super) fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(text, str::trim)
}

fn unknown(name: &str) -> String {
    let name_of = |setting: &Setting| setting.on_broker.then_some(setting.name);
    if let Some(broker_name) = settings::on_topic(name).and_then(name_of) {
        return format!(
            "{name} is a topic's setting and is ignored here; the broker's is {broker_name}"
        );
    }
    let lower = name.to_lowercase();
    let nearest = settings::all()
        .filter_map(name_of)
        .min_by_key(|known| strsim::damerau_levenshtein(known, &lower))
        .unwrap_or_default();
    format!("unknown setting {name:?} is ignored; the nearest is {nearest}")
}
