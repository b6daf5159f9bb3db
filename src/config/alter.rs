//! Settings changed at run time: checking them, and laying them over the static configuration.
//!
//! Requests are held to Kafka's strictness and get Kafka's messages.

use std::collections::BTreeMap;

use super::listeners::ADVERTISED;
use super::setting::{Effect, Setting};
use super::value::{Kind, split_list};
use super::values::Values;
use super::{Config, Origin, TopicConfig, settings};

/// Settings by name, as the text that was sent.
pub type Overrides = BTreeMap<String, String>;

/// Broker settings changed at run time. Those for this broker win over the cluster's defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BrokerOverrides {
    pub this_broker: Overrides,
    pub cluster_default: Overrides,
}

/// A refused change. The text is for the client.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidConfig(pub String);

/// What a set of overrides belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Topic,
    Broker,
}

/// One operation of IncrementalAlterConfigs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Set(String),
    Delete,
    Append(String),
    Subtract(String),
}

impl Resource {
    pub fn has(self, name: &str) -> bool {
        self.setting(name).is_some()
    }

    /// Whether the setting's value may be a secret.
    pub fn hides(self, name: &str) -> bool {
        super::describe::is_sensitive(self.setting(name))
    }

    fn setting(self, name: &str) -> Option<&'static Setting> {
        match self {
            Self::Topic => settings::on_topic(name),
            Self::Broker => settings::on_broker(name),
        }
    }
}

impl Change {
    /// Edits `overrides`. Check the result with [`Config::check_topic`] or [`Config::check_broker`].
    pub fn apply(
        self,
        resource: Resource,
        name: &str,
        overrides: &mut Overrides,
    ) -> Result<(), InvalidConfig> {
        let list_now = |verb: &str| match resource.setting(name) {
            Some(setting) if setting.kind == Kind::List => {
                let text = overrides.get(name).map(String::as_str).or(setting.default);
                Ok(split_list(text.unwrap_or_default()))
            }
            _ => Err(InvalidConfig(format!(
                "Can't {verb} to key {name} because its type is not LIST."
            ))),
        };
        let text = match self {
            Self::Delete => {
                overrides.remove(name);
                return Ok(());
            }
            Self::Set(text) => text,
            Self::Append(text) => {
                let mut items = list_now("APPEND")?;
                let mut seen: std::collections::HashSet<_> = items.iter().cloned().collect();
                items.extend(
                    split_list(&text)
                        .into_iter()
                        .filter(|item| seen.insert(item.clone())),
                );
                items.join(",")
            }
            Self::Subtract(text) => {
                let unwanted: std::collections::HashSet<_> =
                    split_list(&text).into_iter().collect();
                let mut items = list_now("SUBTRACT")?;
                items.retain(|item| !unwanted.contains(item));
                items.join(",")
            }
        };
        overrides.insert(name.to_owned(), text);
        Ok(())
    }
}

impl Config {
    /// A topic's settings: its own overrides, over the broker's, over the static configuration.
    ///
    /// It cannot fail, so that whatever was stored can be replayed: bad entries are passed over.
    pub fn topic_config(&self, broker: &BrokerOverrides, topic: &Overrides) -> TopicConfig {
        TopicConfig::read(&self.layered(broker, topic)).expect("no topic field fails to derive")
    }

    /// Checks all the overrides that a topic is to have.
    pub fn check_topic(
        &self,
        broker: &BrokerOverrides,
        topic: &Overrides,
    ) -> Result<(), InvalidConfig> {
        if let Some(name) = topic.keys().find(|name| settings::on_topic(name).is_none()) {
            return Err(InvalidConfig(format!("Unknown topic config name: {name}")));
        }
        check_values(Resource::Topic, topic)?;
        settings::topic::check(&self.layered(broker, topic)).map_err(InvalidConfig)
    }

    /// Checks all the overrides that the broker is to have. As in Kafka, unknown names pass.
    pub fn check_broker(&self, broker: &BrokerOverrides) -> Result<(), InvalidConfig> {
        let mut own = broker.this_broker.clone();
        if self.can_readvertise()
            && let Some(text) = own.remove(ADVERTISED)
        {
            (self.parse_readvertised(&text))
                .map_err(|reason| InvalidConfig(format!("{ADVERTISED}: {reason}")))?;
        }
        for overrides in [&own, &broker.cluster_default] {
            let fixed: Vec<&str> = overrides
                .keys()
                .map(String::as_str)
                .filter(|name| is_fixed(name))
                .collect();
            if !fixed.is_empty() {
                let names = fixed.join(", ");
                return Err(InvalidConfig(format!(
                    "Cannot update these configs dynamically: [{names}]"
                )));
            }
            check_values(Resource::Broker, overrides)?;
        }
        self.check_topic(broker, &Overrides::new())
    }

    /// The static values with every override laid over them.
    pub(super) fn layered(&self, broker: &BrokerOverrides, topic: &Overrides) -> Values {
        let mut values = self.values.clone();
        let layers = [
            (Resource::Broker, &broker.cluster_default),
            (Resource::Broker, &broker.this_broker),
            (Resource::Topic, topic),
        ];
        for (resource, overrides) in layers {
            for (name, text) in overrides {
                if let Some(setting) = resource.setting(name)
                    && let Ok(value) = setting.parse(name, text)
                {
                    values.set(setting.name, value, Origin::Code);
                }
            }
        }
        values
    }
}

/// Whether changing a broker setting takes a restart.
fn is_fixed(name: &str) -> bool {
    match settings::on_broker(name) {
        Some(setting) => !setting.dynamic || setting.effect == Effect::Refused,
        None => false,
    }
}

fn check_values(resource: Resource, overrides: &Overrides) -> Result<(), InvalidConfig> {
    for (name, text) in overrides {
        if let Some(setting) = resource.setting(name) {
            setting.parse(name, text).map_err(InvalidConfig)?;
        }
    }
    Ok(())
}
