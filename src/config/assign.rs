//! From `name = text` as people write it to checked values.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::setting::{Effect, Range, Setting, int};
use super::value::{FromValue, Kind, Value, split_list};
use super::values::Values;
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
        // In TOML, a line at the end of a file belongs to the last table.
        if let Some(user) = name.strip_prefix(settings::USER_PREFIX)
            && settings::on_broker(&tidy_name(user)).is_some()
        {
            let why = format!("{user} is a setting and not a user: move it above [sasl.users]");
            return Err(ConfigError::at(&origin, why));
        }
        match settings::on_broker(&name) {
            Some(setting) => {
                if let Some(text) = settings::older::respell(setting.name, text.trim()) {
                    let value = check(setting, &name, &text, &origin, warnings)?;
                    values.set(name, value, origin);
                }
            }
            // Without a misspelt field, the rest would allow more or deny less.
            None if name.starts_with(settings::access::ACL_PREFIX) => {
                return Err(ConfigError::at(&origin, unknown_acl_field(&name)));
            }
            // Without it, the port might speak plain HTTP.
            None if name.starts_with("http.ssl.") => {
                let nearest = nearest(&name, settings::all().filter_map(name_on_broker));
                let why = format!("unknown setting {name:?}; the nearest is {nearest}");
                return Err(ConfigError::at(&origin, why));
            }
            None => match settings::ignored::loss(&name, unquote(text.trim())) {
                Some(loss) => warnings.push(format!("{origin}: {name} has no effect: {loss}")),
                None if settings::ignored::covers(&name) => {}
                None => warnings.push(format!("{origin}: {}", unknown(&name))),
            },
        }
    }
    Ok(values)
}

/// Names are in lower case, but for the user's in `sasl.users.NAME`.
pub(super) fn tidy_name(name: &str) -> String {
    let name = name.trim();
    if name.starts_with(settings::USER_PREFIX) {
        name.to_owned()
    } else {
        name.to_lowercase()
    }
}

fn check(
    setting: &Setting,
    name: &str,
    text: &str,
    origin: &Origin,
    warnings: &mut Vec<String>,
) -> Result<Value, ConfigError> {
    let value = parse(setting, name, text, origin)?;
    match setting.effect {
        Effect::Refused if value != setting.default_value() && !value.to_string().is_empty() => {
            Err(ConfigError::at(
                origin,
                format!("{name} is not supported. {}", setting.doc),
            ))
        }
        Effect::AlwaysOne if value != Value::Number(1) => {
            warnings.push(format!(
                "{origin}: {name} is {value}, but there is one broker: using 1"
            ));
            Ok(Value::Number(1))
        }
        _ => Ok(value),
    }
}

/// Checks a setting of a declared topic, and gives its value as a client would have sent it.
///
/// An unknown name is an error here: a topic made without its `cleanup.policy` would lose data.
pub(super) fn topic_override(assignment: &Assignment) -> Result<String, ConfigError> {
    let Assignment { name, text, origin } = assignment;
    let Some(setting) = settings::on_topic(name) else {
        let nearest = match settings::by_name(name).and_then(|setting| setting.topic_name) {
            Some(topic_name) => topic_name,
            None => nearest(
                name,
                settings::all()
                    .filter_map(|it| it.topic_name)
                    .chain(["partitions"]),
            ),
        };
        return Err(ConfigError::at(
            origin,
            format!("a topic has no setting {name:?}; the nearest is {nearest}"),
        ));
    };
    Ok(parse(setting, name, text, origin)?.to_string())
}

/// Checks the partition count of a declared topic.
pub(super) fn partition_count(text: &str, origin: &Origin) -> Result<i32, ConfigError> {
    const COUNT: Setting = int("partitions").at_least(1);
    let value = parse(&COUNT, COUNT.name, text, origin)?;
    Ok(i32::from_value(value).expect("the row is an int"))
}

fn parse(setting: &Setting, name: &str, text: &str, origin: &Origin) -> Result<Value, ConfigError> {
    let text = tidy_text(setting, text);
    setting.parse(name, &text).map_err(|_| {
        let shown = match setting.kind {
            Kind::Password => "this".to_owned(),
            _ => format!("{text:?}"),
        };
        ConfigError::at(
            origin,
            format!("{name} cannot be {shown}: it takes {}", setting.allowed()),
        )
    })
}

/// Forgives what cannot change the meaning: spaces, quotes, letter case and a trailing comma.
fn tidy_text(setting: &Setting, text: &str) -> String {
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

fn name_on_broker(setting: &Setting) -> Option<&'static str> {
    setting.on_broker.then_some(setting.name)
}

fn unknown(name: &str) -> String {
    if let Some(broker_name) = settings::on_topic(name).and_then(name_on_broker) {
        return format!(
            "{name} is a topic's setting and is ignored here; the broker's is {broker_name}"
        );
    }
    let nearest = nearest(name, settings::all().filter_map(name_on_broker));
    format!("unknown setting {name:?} is ignored; the nearest is {nearest}")
}

fn unknown_acl_field(name: &str) -> String {
    let fields = settings::all().filter_map(|it| it.name.strip_prefix("acls.NAME."));
    let fields = Vec::from_iter(fields).join(", ");
    format!("unknown setting {name:?}: after acls.NAME. comes one of {fields}")
}

fn nearest(name: &str, known: impl Iterator<Item = &'static str>) -> &'static str {
    // The distance costs the product of the lengths, and no real name is longer.
    let name: String = name.chars().take(100).collect();
    known
        .min_by_key(|known| strsim::damerau_levenshtein(known, &name))
        .unwrap_or_default()
}
