//! The values that someone has set, each with where it came from, over the table's defaults.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::setting::Setting;
use super::value::{FromValue, Value};
use super::{ConfigError, Origin, settings};

/// Begins the name of a setting that is for one listener only.
pub(super) const LISTENER_PREFIX: &str = "listener.name.";

/// Checked values by broker-level name.
#[derive(Clone, Debug, Default)]
pub(super) struct Values(BTreeMap<String, (Value, Origin)>);

impl Values {
    pub fn set(&mut self, name: impl Into<String>, value: Value, origin: Origin) {
        self.0.insert(name.into(), (value, origin));
    }

    /// The effective value of a row of the table.
    ///
    /// # Panics
    /// If the table has no such row, or the row does not fit `T`. No input can cause either.
    pub fn get<T: FromValue>(&self, name: &str) -> T {
        settings::by_name(name)
            .and_then(|setting| T::from_value(self.effective(setting)))
            .unwrap_or_else(|| panic!("the settings table has no fitting row for {name}"))
    }

    /// What was set, or else the default, or else what the row's fallbacks give.
    pub fn effective(&self, setting: &Setting) -> Value {
        let own = self.own(setting);
        if own != Value::Unset {
            return own;
        }
        let scaled = |&(name, factor): &(&str, i64)| {
            // Any negative time means "no limit", which the finer settings spell -1.
            self.get::<Option<i64>>(name)
                .map(|number| number.saturating_mul(factor).max(-1))
        };
        setting
            .fallbacks
            .iter()
            .find_map(scaled)
            .map_or(Value::Unset, Value::Number)
    }

    /// What was set, or else the default.
    pub fn own(&self, setting: &Setting) -> Value {
        self.assigned(setting.name)
            .cloned()
            .unwrap_or_else(|| setting.default_value())
    }

    pub fn assigned(&self, name: &str) -> Option<&Value> {
        self.0.get(name).map(|(value, _)| value)
    }

    pub fn origin(&self, name: &str) -> Option<&Origin> {
        self.0.get(name).map(|(_, origin)| origin)
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Everything that was set, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value, &Origin)> {
        self.0
            .iter()
            .map(|(name, (value, origin))| (name.as_str(), value, origin))
    }

    /// What was set for this listener alone.
    pub fn of_listener(&self, listener: &str, name: &str) -> Option<&Value> {
        self.assigned(&(listener_prefix(listener) + name))
    }

    /// These values, with those set as `listener.name.LISTENER.*` also under their plain names.
    pub fn for_listener(&self, listener: &str) -> Self {
        let prefix = listener_prefix(listener);
        let mut values = self.clone();
        for (name, value, origin) in self.iter() {
            if let Some(plain) = name.strip_prefix(&prefix) {
                values.set(plain, value.clone(), origin.clone());
            }
        }
        values
    }

    /// An error about the setting `name`, which says where it was set.
    pub fn error(&self, name: &str, reason: impl Display) -> ConfigError {
        match self.origin(name) {
            Some(origin) => ConfigError::at(origin, format_args!("{name}: {reason}")),
            None => ConfigError::new(format_args!("{name}: {reason}")),
        }
    }
}

fn listener_prefix(listener: &str) -> String {
    format!("{LISTENER_PREFIX}{}.", listener.to_lowercase())
}
