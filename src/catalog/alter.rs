//! Changing the settings of a topic or of the broker while it runs.

use std::sync::Arc;

use tracing::{info, warn};

use super::record::{Definition, Record};
use super::{Catalog, CatalogError, Mode, Topic};
use crate::config::{BrokerOverrides, InvalidConfig, Overrides};

/// The longest string that older versions of DescribeConfigs can carry.
const TEXT_BYTES_MAX: usize = i16::MAX as usize;

/// The broker stores names that it does not know, as Kafka does, so their number needs a bound.
const NAMES_MAX: usize = 1000;

impl Catalog {
    /// Lets `edit` change what is set on a topic. The result applies to what is already stored too.
    pub async fn alter_topic(
        self: &Arc<Self>,
        name: &str,
        mode: Mode,
        edit: impl FnOnce(&mut Overrides) -> Result<(), InvalidConfig>,
    ) -> Result<(), CatalogError> {
        let turn = self.take_turn().await;
        let topic = self.topic(name).ok_or(CatalogError::UnknownTopic)?;
        let mut settings = topic.overrides.clone();
        edit(&mut settings)?;
        self.check_topic_overrides(&settings)?;
        if mode == Mode::ValidateOnly || settings == topic.overrides {
            return Ok(());
        }
        let definition = Definition {
            overrides: settings.clone(),
            ..topic.definition()
        };
        self.commit(turn, vec![Record::Topic(definition)]).await?;
        applied([topic]).await;
        info!(?settings, "changed the settings of topic {name}");
        self.warn_of_settings(name);
        Ok(())
    }

    /// Lets `edit` change the broker's dynamic settings. Topics that inherit one follow at once.
    pub async fn alter_broker(
        self: &Arc<Self>,
        mode: Mode,
        edit: impl FnOnce(&mut BrokerOverrides) -> Result<(), InvalidConfig>,
    ) -> Result<(), CatalogError> {
        let turn = self.take_turn().await;
        let old = self.broker_overrides();
        let mut new = BrokerOverrides::clone(&old);
        self.config.drop_lapsed_addresses(&mut new);
        edit(&mut new)?;
        check_size(&new.this_broker)?;
        check_size(&new.cluster_default)?;
        self.config.check_broker(&new)?;
        if mode == Mode::ValidateOnly || new == *old {
            return Ok(());
        }
        let record = Record::BrokerSettings {
            this_broker: new.this_broker.clone(),
            cluster_default: new.cluster_default.clone(),
        };
        let off_before = self.promises_off(&self.topics());
        self.commit(turn, vec![record]).await?;
        applied(self.topics()).await;
        self.warn_of_promises_off(&off_before);
        new.losses().for_each(|it| warn!("{it}"));
        // Names only: the value of one that we do not know may be a secret.
        let names = new.this_broker.keys().chain(new.cluster_default.keys());
        info!(set = ?Vec::from_iter(names), "changed the broker's dynamic settings");
        Ok(())
    }

    /// Says which promises are off for a topic that was just created or changed.
    pub(super) fn warn_of_settings(&self, name: &str) {
        for promise in self
            .topic(name)
            .iter()
            .flat_map(|topic| topic.config.promises_off())
        {
            warn!("for {name}, {promise}");
        }
    }

    pub(super) fn check_topic_overrides(&self, overrides: &Overrides) -> Result<(), InvalidConfig> {
        check_size(overrides)?;
        self.config.check_topic(&self.broker_overrides(), overrides)
    }
}

/// So that what a client can read once it has raised a retention stays for that long.
async fn applied(topics: impl IntoIterator<Item = Arc<Topic>>) {
    for topic in topics {
        for partition in &topic.partitions {
            partition.config_applied().await;
        }
    }
}

fn check_size(overrides: &Overrides) -> Result<(), InvalidConfig> {
    let mut texts = overrides.keys().chain(overrides.values());
    if texts.any(|text| text.len() > TEXT_BYTES_MAX) {
        return Err(InvalidConfig(format!(
            "The configuration value cannot be added because it exceeds the maximum value size of \
             {TEXT_BYTES_MAX} bytes."
        )));
    }
    if overrides.len() > NAMES_MAX {
        return Err(InvalidConfig(format!(
            "At most {NAMES_MAX} settings can be set on one resource."
        )));
    }
    Ok(())
}
