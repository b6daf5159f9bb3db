//! The table as people read it: the reference page, and the values of one configuration.

use std::collections::BTreeSet;

use super::setting::{Effect, Setting};
use super::value::Value;
use super::values::Values;
use super::{Config, settings};

const INTRODUCTION: &str = include_str!("reference.md");

/// The value that a broker setting ends up with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effective {
    pub name: String,
    /// `None` if it is unset. A secret is hidden.
    pub value: Option<String>,
    /// Where the value was written, or `default`.
    pub source: String,
}

impl Config {
    /// Every broker setting that was set or has an effect, by name.
    pub fn effective(&self) -> Vec<Effective> {
        let is_listed = |it: &&Setting| it.on_broker && !it.hidden && it.effect == Effect::Honoured;
        let mut names: BTreeSet<&str> = settings::all()
            .filter(is_listed)
            .map(|it| it.name)
            .collect();
        names.extend(self.values.iter().map(|(name, ..)| name));
        let effective = |name: &str| {
            let setting = settings::on_broker(name)?;
            let value = match self.values.assigned(name) {
                Some(value) => value.clone(),
                None => settings::topic::effective(&self.values, setting),
            };
            Some(Effective {
                name: name.to_owned(),
                source: self.source_of(name, setting, &value),
                value: (value != Value::Unset).then(|| value.to_string()),
            })
        };
        names.into_iter().filter_map(effective).collect()
    }

    fn source_of(&self, name: &str, setting: &Setting, value: &Value) -> String {
        if let Some(origin) = self.values.origin(name) {
            return match setting.effect {
                Effect::Inert => format!("{origin} (no effect)"),
                _ => origin.to_string(),
            };
        }
        if *value == Values::default().effective(setting) {
            return "default".to_owned();
        }
        let mut fallbacks = setting.fallbacks.iter();
        match fallbacks.find(|(name, _)| self.values.is_set(name)) {
            Some((name, _)) => format!("follows {name}"),
            None => "follows other settings".to_owned(),
        }
    }
}

/// The text of `docs/settings.md`.
pub fn reference_page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (title, rows) in settings::SECTIONS {
        let has_topic_names = rows.iter().any(|row| row.topic_name.is_some());
        page += &format!("\n## {title}\n\n");
        page += if has_topic_names {
            "| On a topic | On the broker | Default | Takes | Meaning |\n|---|---|---|---|---|\n"
        } else {
            "| Setting | Default | Takes | Meaning |\n|---|---|---|---|\n"
        };
        let mut rows = rows.to_vec();
        rows.sort_by_key(|row| {
            (
                row.effect != Effect::Honoured,
                has_topic_names && row.topic_name.is_none(),
            )
        });
        for row in &rows {
            if has_topic_names {
                page += &format!("| {} ", code(row.topic_name));
            }
            page += &table_row(row);
        }
    }
    let ignored = settings::ignored::NAMES
        .iter()
        .map(|name| match name.ends_with('.') {
            true => format!("`{name}*`"),
            false => format!("`{name}`"),
        });
    let ignored: BTreeSet<_> = ignored.collect();
    let ignored = Vec::from_iter(ignored).join(", ");
    page + &format!(
        "\nThese are accepted too, and have no effect unless they are listed above: {ignored}.\n"
    )
}

fn table_row(row: &Setting) -> String {
    let default = match Values::default().effective(row) {
        Value::Unset => String::new(),
        Value::Number(i64::MAX) | Value::Double(f64::MAX) => "no limit".to_owned(),
        value if value.to_string().is_empty() => "empty".to_owned(),
        value => format!("`{value}`"),
    };
    let mark = match row.effect {
        Effect::Honoured if row.ours => "**Ours.** ",
        Effect::Honoured => "",
        Effect::Inert => "**No effect.** ",
        Effect::AlwaysOne => "**Taken as 1 at start.** ",
        Effect::Refused => "**Stops the start.** ",
    };
    let name = code(row.on_broker.then_some(row.name));
    format!(
        "| {name} | {default} | {} | {mark}{} |\n",
        row.allowed(),
        row.doc
    )
}

fn code(name: Option<&str>) -> String {
    name.map(|name| format!("`{name}`")).unwrap_or_default()
}
