//! Each setting with its value and source, as DescribeConfigs reports it.

use std::collections::BTreeSet;

use super::setting::Setting;
use super::value::{Kind, Value};
use super::{BrokerOverrides, Config, Overrides, settings};

/// The level that a value comes from. The numbers are those of DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Topic = 1,
    DynamicBroker = 2,
    DynamicClusterDefault = 3,
    Static = 4,
    Default = 5,
}

/// One setting of a topic or of the broker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub name: String,
    /// `None` if it is unset or sensitive.
    pub value: Option<String>,
    pub source: Source,
    /// `None` for a name that we do not know.
    pub kind: Option<Kind>,
    pub read_only: bool,
    pub sensitive: bool,
    pub doc: Option<&'static str>,
    /// Every level that has a value for it, the winner first.
    pub synonyms: Vec<Synonym>,
}

/// The value that one level has for a setting, under that level's name for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: String,
    pub value: Option<String>,
    pub source: Source,
}

impl Config {
    /// Every setting of a topic with these overrides, by name.
    pub fn describe_topic(&self, broker: &BrokerOverrides, topic: &Overrides) -> Vec<Described> {
        let values = self.layered(broker, topic);
        let describe = |setting: &'static Setting| {
            let name = setting.topic_name?;
            if setting.hidden && !topic.contains_key(name) {
                return None;
            }
            let value = settings::topic::effective(&values, setting);
            let mut synonyms = Vec::new();
            if setting.on_broker {
                synonyms = self.synonyms(setting.name, Some(setting), broker);
                // Kafka lists no default of a coarser unit while the setting itself is unset.
                if synonyms
                    .iter()
                    .all(|it| it.name != setting.name && it.source == Source::Default)
                {
                    synonyms.clear();
                }
            }
            if topic.contains_key(name) {
                synonyms.insert(0, Synonym::new(name, shown(&value), Source::Topic));
            }
            Some(Described {
                read_only: false,
                ..Described::new(name, Some(setting), &value, synonyms)
            })
        };
        let mut all: Vec<_> = settings::all().filter_map(describe).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    /// Every setting of this broker, by name.
    pub fn describe_broker(&self, broker: &BrokerOverrides) -> Vec<Described> {
        let values = self.layered(broker, &Overrides::new());
        let listed = settings::all().filter(|setting| setting.on_broker && !setting.hidden);
        let mut names: BTreeSet<&str> = listed.map(|setting| setting.name).collect();
        // The name of a user is no business of the other users, and ACLs have an API of their own.
        let private = [settings::USER_PREFIX, settings::access::ACL_PREFIX];
        let assigned = self.values.iter().map(|(name, ..)| name);
        names.extend(assigned.filter(|name| !private.iter().any(|it| name.starts_with(it))));
        names.extend(broker.this_broker.keys().map(String::as_str));
        names.extend(broker.cluster_default.keys().map(String::as_str));
        let describe = |name: &str| {
            let setting = settings::on_broker(name);
            let value = values
                .assigned(name)
                .cloned()
                .or(setting.map(Setting::default_value));
            let mut synonyms = self.synonyms(name, setting, broker);
            let own = synonyms.iter().position(|synonym| synonym.name == name);
            synonyms.drain(..own.unwrap_or(synonyms.len()));
            Described::new(name, setting, &value.unwrap_or(Value::Unset), synonyms)
        };
        names.into_iter().map(describe).collect()
    }

    /// The settings of the broker resource with the empty name: only those that were set on it.
    pub fn describe_cluster_default(&self, broker: &BrokerOverrides) -> Vec<Described> {
        let only = BrokerOverrides {
            this_broker: Overrides::new(),
            ..broker.clone()
        };
        let mut all = self.describe_broker(&only);
        all.retain(|described| broker.cluster_default.contains_key(&described.name));
        for described in &mut all {
            (described.synonyms).retain(|it| it.source == Source::DynamicClusterDefault);
        }
        all
    }

    fn synonyms(
        &self,
        name: &str,
        setting: Option<&Setting>,
        broker: &BrokerOverrides,
    ) -> Vec<Synonym> {
        let fallbacks = setting.map_or(&[][..], |setting| setting.fallbacks);
        let names = || std::iter::once(name).chain(fallbacks.iter().map(|(name, _)| *name));
        let mut synonyms = Vec::new();
        for (source, overrides) in [
            (Source::DynamicBroker, &broker.this_broker),
            (Source::DynamicClusterDefault, &broker.cluster_default),
        ] {
            let text = |text: &String| (!is_sensitive(setting)).then(|| text.clone());
            synonyms.extend(
                overrides
                    .get(name)
                    .map(|it| Synonym::new(name, text(it), source)),
            );
        }
        synonyms.extend(names().filter_map(|name| {
            Some(Synonym::new(
                name,
                shown(self.values.assigned(name)?),
                Source::Static,
            ))
        }));
        synonyms.extend(names().filter_map(|name| {
            let default = settings::on_broker(name)?.default?;
            Some(Synonym::new(
                name,
                Some(default.to_owned()),
                Source::Default,
            ))
        }));
        synonyms
    }
}

impl Described {
    fn new(name: &str, setting: Option<&Setting>, value: &Value, synonyms: Vec<Synonym>) -> Self {
        Self {
            name: name.to_owned(),
            value: shown(value),
            source: synonyms
                .first()
                .map_or(Source::Default, |synonym| synonym.source),
            kind: setting.map(|setting| setting.kind),
            read_only: !setting.is_some_and(|setting| setting.dynamic),
            sensitive: is_sensitive(setting),
            doc: setting.map(|setting| setting.doc),
            synonyms,
        }
    }
}

impl Synonym {
    fn new(name: &str, value: Option<String>, source: Source) -> Self {
        Self {
            name: name.to_owned(),
            value,
            source,
        }
    }
}

/// An unknown setting may be a secret.
pub(super) fn is_sensitive(setting: Option<&Setting>) -> bool {
    setting.is_none_or(|setting| setting.kind == Kind::Password)
}

fn shown(value: &Value) -> Option<String> {
    (!matches!(value, Value::Unset | Value::Secret(_))).then(|| value.to_string())
}
