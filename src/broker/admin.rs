//! Changes to topics and groups that go on the audit trail, whichever port they came through.

use std::fmt;

use super::Broker;
use crate::auth::Caller;
use crate::catalog::{CatalogError, Created, Mode, NewTopic, Topic};
use crate::config::{Change, InvalidConfig, Overrides, Resource};
use crate::group::GroupError;

/// Acts for a caller whose rights have been checked.
pub struct Admin<'a> {
    broker: &'a Broker,
    caller: &'a Caller,
}

impl Broker {
    pub fn admin<'a>(&'a self, caller: &'a Caller) -> Admin<'a> {
        Admin {
            broker: self,
            caller,
        }
    }
}

impl Admin<'_> {
    pub async fn create_topics(
        &self,
        topics: &[NewTopic],
        mode: Mode,
    ) -> Vec<Result<Created, CatalogError>> {
        let mut results = self.broker.catalog.create_topics(topics, mode).await;
        for (topic, result) in topics.iter().zip(&mut results) {
            let (caller, name) = (self.caller, &topic.name);
            match result {
                Ok(_) if mode == Mode::Apply => caller.audit(format_args!("created topic {name}")),
                Err(CatalogError::Collides { other, .. }) if !caller.sees(other) => {
                    *other = "one that you may not describe".to_owned();
                }
                _ => {}
            }
        }
        results
    }

    pub async fn grow_topic(&self, name: &str, count: i32, mode: Mode) -> Result<(), CatalogError> {
        self.broker.catalog.grow_topic(name, count, mode).await?;
        if mode == Mode::Apply {
            (self.caller).audit(format_args!("gave topic {name} {count} partitions"));
        }
        Ok(())
    }

    pub async fn delete_topic(&self, topic: &Topic) -> Result<(), CatalogError> {
        self.broker.delete_topic(topic).await?;
        (self.caller).audit(format_args!("deleted topic {}", topic.name));
        Ok(())
    }

    pub async fn delete_groups(&self, names: &[&str]) -> Vec<Result<(), GroupError>> {
        let results = self.broker.groups.delete_groups(names).await;
        for (name, _) in names.iter().zip(&results).filter(|it| it.1.is_ok()) {
            self.caller.audit(format_args!("deleted group {name:?}"));
        }
        results
    }
}

/// What is asked of one topic's or broker's settings. As text, it is the audit trail's line.
pub struct SettingsChange<'a> {
    pub resource: Resource,
    pub name: &'a str,
    /// Whether the settings that `changes` does not name go back to their defaults.
    pub replaces: bool,
    pub changes: Vec<(&'a str, Change)>,
}

impl SettingsChange<'_> {
    pub fn apply(&self, overrides: &mut Overrides) -> Result<(), InvalidConfig> {
        if self.replaces {
            overrides.clear();
        }
        let mut changes = self.changes.iter().cloned();
        changes.try_for_each(|(name, change)| change.apply(self.resource, name, overrides))
    }
}

impl fmt::Display for SettingsChange<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.replaces { "replaced" } else { "changed" };
        let (resource, changes) = (self.resource, self.changes.iter());
        let kind = match resource {
            Resource::Topic => "topic",
            Resource::Broker => "broker",
        };
        write!(formatter, "{verb} the settings of {kind} {:?}:", self.name)?;
        // Deleting what no topic has changes nothing, and could fill the log.
        for (name, change) in
            changes.filter(|it| resource == Resource::Broker || resource.has(it.0))
        {
            let (is_hidden, name) = (resource.hides(name), name.escape_debug());
            let (sign, value) = match change {
                Change::Set(value) => ("=", value),
                Change::Append(value) => ("+=", value),
                Change::Subtract(value) => ("-=", value),
                Change::Delete => {
                    write!(formatter, " {name} deleted")?;
                    continue;
                }
            };
            let value = if is_hidden { "[hidden]" } else { value.trim() };
            write!(formatter, " {name}{sign}{value:?}")?;
        }
        Ok(())
    }
}
