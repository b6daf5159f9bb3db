//! `topics`: each act takes the right that its Kafka request does.

use super::report::{
    AlterTopicRequest, Changed, CreateTopicRequest, TopicDescription, TopicList, TopicSetting,
};
use super::text::quoted;
use super::{InspectError, Inspector};
use crate::auth::acl::{Operation, ResourceType};
use crate::broker::admin::SettingsChange;
use crate::catalog::{CatalogError, Mode, NewTopic, Topic};
use crate::config::{Change, Overrides, Resource, Source};

impl From<CatalogError> for InspectError {
    fn from(error: CatalogError) -> Self {
        match error {
            CatalogError::Storage(_) => Self::Failed(error.to_string()),
            CatalogError::UnknownTopic => Self::NotFound("the topic was deleted meanwhile".into()),
            CatalogError::DeletionDisabled => {
                Self::Invalid("the broker has delete.topic.enable=false".into())
            }
            _ => Self::Invalid(error.to_string()),
        }
    }
}

impl Inspector {
    pub async fn list_topics(&self) -> TopicList {
        let seen = self.broker.topics_seen_by(&self.caller);
        let mut topics = self.overview(&seen, |_| true).await.topics;
        topics.iter_mut().for_each(|it| it.partitions = Vec::new());
        let now_ms = self.now_ms();
        TopicList { now_ms, topics }
    }

    pub async fn describe_topic(&self, name: &str) -> Result<TopicDescription, InspectError> {
        let topic = self.topic(name, Operation::Describe)?;
        let mut overview = self.overview(std::slice::from_ref(&topic), |_| true).await;
        Ok(TopicDescription {
            now_ms: self.now_ms(),
            status: overview.topics.pop().ok_or(CatalogError::UnknownTopic)?,
            settings: (self.may(Operation::DescribeConfigs, name)).then(|| self.settings(&topic)),
        })
    }

    fn settings(&self, topic: &Topic) -> Vec<TopicSetting> {
        let broker = self.broker.catalog.broker_overrides();
        let described = self.broker.config.describe_topic(&broker, &topic.overrides);
        let settings = described.into_iter().map(|it| TopicSetting {
            name: it.name,
            value: it.value,
            source: String::from(match it.source {
                Source::Topic => "topic",
                Source::Default => "default",
                _ => "broker",
            }),
        });
        settings.collect()
    }

    pub async fn create_topic(&self, request: CreateTopicRequest) -> Result<Changed, InspectError> {
        if !self.caller.may_cluster(Operation::Create) {
            self.check(Operation::Create, ResourceType::Topic, &request.topic)?;
        }
        let new = [NewTopic {
            name: request.topic.clone(),
            partitions: request.partitions,
            overrides: request.settings,
        }];
        let mut created = self
            .broker
            .admin(&self.caller)
            .create_topics(&new, Mode::Apply)
            .await;
        let changed = match created.remove(0) {
            Err(CatalogError::AlreadyExists(_)) if request.if_not_exists => false,
            created => created.map(|_| true)?,
        };
        let notes = if changed {
            self.promises_off(&request.topic)
        } else {
            Vec::new()
        };
        Ok(Changed {
            name: request.topic,
            changed,
            notes,
        })
    }

    /// Both changes are checked before either is made.
    pub async fn alter_topic(&self, request: AlterTopicRequest) -> Result<Changed, InspectError> {
        let (name, has_settings) = (&request.topic, !request.settings.is_empty());
        if has_settings {
            self.check(Operation::AlterConfigs, ResourceType::Topic, name)?;
        }
        if request.partitions.is_some() || !has_settings {
            self.check(Operation::Alter, ResourceType::Topic, name)?;
        }
        let (before, admin) = (self.existing(name)?, self.broker.admin(&self.caller));
        let mut changes = Vec::new();
        for (setting, value) in &request.settings {
            // Kafka lets a misspelt name be deleted, and says that all went well.
            if value.is_none() && !Resource::Topic.has(setting) {
                return Err(InspectError::Invalid(format!(
                    "a topic has no setting {}",
                    quoted(setting)
                )));
            }
            changes.push((
                &**setting,
                value.clone().map_or(Change::Delete, Change::Set),
            ));
        }
        let change = SettingsChange {
            resource: Resource::Topic,
            name,
            replaces: false,
            changes,
        };
        let count = request
            .partitions
            .filter(|&it| it != before.partition_count());
        if let Some(count) = count {
            admin.grow_topic(name, count, Mode::ValidateOnly).await?;
        }
        if has_settings {
            let edit = |overrides: &mut Overrides| change.apply(overrides);
            self.broker
                .catalog
                .alter_topic(name, Mode::Apply, edit)
                .await?;
            self.caller.audit(format_args!("{change}"));
        }
        if let Some(count) = count {
            admin.grow_topic(name, count, Mode::Apply).await.map_err(
                |error| match has_settings {
                    true => InspectError::Failed(format!(
                        "the settings were changed, and the partitions were not: {error}"
                    )),
                    false => error.into(),
                },
            )?;
        }
        let (after, mut notes) = (self.existing(name)?, self.promises_off(name));
        notes.extend(before.losses_under(&after.config));
        if count.is_some() && after.config.compact {
            notes.push(
                "producers will now send most keys to another partition, where they do not replace \
                 the old value. `lastword put` and `delete` still reach a key where it lives"
                    .into(),
            );
        }
        Ok(Changed {
            changed: count.is_some() || after.overrides != before.overrides,
            name: name.clone(),
            notes,
        })
    }

    pub async fn delete_topic(&self, name: String) -> Result<Changed, InspectError> {
        if !self.caller.may_cluster(Operation::Delete) {
            self.check(Operation::Delete, ResourceType::Topic, &name)?;
            self.check(Operation::Describe, ResourceType::Topic, &name)?;
        }
        let topic = self.existing(&name)?;
        self.broker.admin(&self.caller).delete_topic(&topic).await?;
        Ok(Changed {
            name,
            changed: true,
            notes: Vec::new(),
        })
    }

    fn promises_off(&self, name: &str) -> Vec<String> {
        let topic = self
            .broker
            .catalog
            .topic(name)
            .filter(|_| self.caller.sees(name));
        Vec::from_iter(
            topic
                .iter()
                .flat_map(|it| it.config.promises_off())
                .map(|it| it.to_string()),
        )
    }
}
