//! Settings. One table (`settings`) declares each of them, and drives parsing, the typed structs
//! that the broker reads, DescribeConfigs and the reference page.
//!
//! At start, [`Sources`] gathers files, the environment and flags into a [`Config`], which never
//! changes. Changes at run time are [`Overrides`], which the catalog stores and lays over it.

mod address;
mod address_range;
mod alter;
mod assign;
mod describe;
mod error;
mod listeners;
mod reference;
mod setting;
mod settings;
mod sources;
mod value;
mod values;

pub use address::HostPort;
pub use address_range::AddressRange;
pub use alter::{BrokerOverrides, Change, InvalidConfig, Overrides, Resource};
pub use assign::Origin;
pub use describe::{Described, Source};
pub use error::ConfigError;
pub use listeners::{Listener, Protocol};
pub use reference::reference_page;
pub use settings::access::{AccessConfig, DeclaredAcls};
pub use settings::bucket::{BucketConfig, BucketUrl};
pub use settings::group::GroupConfig;
pub use settings::http::HttpConfig;
pub use settings::network::NetworkConfig;
pub use settings::node::NodeConfig;
pub use settings::security::{ListenerSecurity, SecurityConfig};
pub use settings::storage::StorageConfig;
pub use settings::topic::{Compression, TopicConfig};
pub use settings::topics::{DeclaredTopic, TopicsConfig};
pub use settings::transaction::TransactionConfig;
pub use sources::{Environment, Sources};
pub use value::Secret;

use std::borrow::Borrow;
use std::collections::BTreeMap;

use assign::Assignment;
use values::Values;

const TOPICS_NAMED_MAX: usize = 10;

/// Every setting as it stood at start, checked and typed.
#[derive(Clone, Debug)]
pub struct Config {
    pub node: NodeConfig,
    pub network: NetworkConfig,
    pub security: SecurityConfig,
    pub access: AccessConfig,
    pub storage: StorageConfig,
    pub bucket: BucketConfig,
    pub topics: TopicsConfig,
    pub groups: GroupConfig,
    pub transactions: TransactionConfig,
    pub http: HttpConfig,
    /// Topics that must exist before the broker is ready.
    pub declared_topics: Vec<DeclaredTopic>,
    /// What was accepted but deserves a line in the log.
    pub warnings: Vec<String>,
    values: Values,
}

impl Config {
    /// Checks and types the assignments. Of two for one setting, the later wins.
    fn new(
        assignments: Vec<Assignment>,
        declared_topics: Vec<DeclaredTopic>,
        mut warnings: Vec<String>,
    ) -> Result<Self, ConfigError> {
        let values = assign::collect(assignments, &mut warnings)?;
        settings::node::check(&values, &mut warnings)?;
        let mut config = Self {
            node: NodeConfig::read(&values)?,
            network: NetworkConfig::read(&values)?,
            security: SecurityConfig::read(&values)?,
            access: AccessConfig::read(&values)?,
            storage: StorageConfig::read(&values)?,
            bucket: BucketConfig::read(&values)?,
            topics: TopicsConfig::read(&values)?,
            groups: GroupConfig::read(&values)?,
            transactions: TransactionConfig::read(&values)?,
            http: HttpConfig::read(&values)?,
            declared_topics,
            warnings,
            values,
        };
        config.groups.check(&config.values)?;
        config.check_topics()?;
        listeners::check(&config.values, &mut config.warnings);
        settings::topic::note_small_segments(
            &config.values,
            &config.declared_topics,
            &mut config.warnings,
        );
        settings::security::check(&config.values, &config.network, &mut config.warnings);
        settings::access::check(&config.values, &mut config.warnings);
        let declared = config.declared_topics.iter();
        let none = BrokerOverrides::default();
        let topics = declared.map(|it| (&*it.name, config.topic_config(&none, &it.overrides)));
        let promises_off = config.promises_off(&none, topics);
        config.warnings.extend(promises_off);
        Ok(config)
    }

    /// A sentence for each promise that is off, for the whole broker or for some of `topics`.
    pub fn promises_off<'a>(
        &self,
        broker: &BrokerOverrides,
        topics: impl Iterator<Item = (&'a str, impl Borrow<TopicConfig>)>,
    ) -> Vec<String> {
        let by_default = self.topic_config(broker, &Overrides::new());
        let by_default = Vec::from_iter(by_default.promises_off());
        let mut by_topic = BTreeMap::<_, Vec<_>>::new();
        for (name, config) in topics {
            for promise in config
                .borrow()
                .promises_off()
                .filter(|it| !by_default.contains(it))
            {
                by_topic.entry(promise).or_default().push(name);
            }
        }
        let of_topics = by_topic.into_iter().map(|(promise, names)| {
            let (named, others) = names.split_at(names.len().min(TOPICS_NAMED_MAX));
            match (named.join(", "), others.len()) {
                (named, 0) => format!("for {named}, {promise}"),
                (named, others) => format!("for {named} and {others} more, {promise}"),
            }
        });
        let of_broker = self.storage.promise_off().into_iter().chain(by_default);
        of_broker.map(str::to_owned).chain(of_topics).collect()
    }

    /// The defaults with these settings changed. Panics on a bad one.
    #[cfg(test)]
    pub fn with(pairs: &[(&str, &str)]) -> Self {
        Self::try_with(pairs).unwrap()
    }

    /// The defaults with these settings changed.
    #[cfg(test)]
    pub fn try_with(pairs: &[(&str, &str)]) -> Result<Self, ConfigError> {
        let assign = |(name, value): &(&str, &str)| Assignment::new(*name, *value, Origin::Code);
        Self::new(pairs.iter().map(assign).collect(), Vec::new(), Vec::new())
    }

    fn check_topics(&self) -> Result<(), ConfigError> {
        let none = BrokerOverrides::default();
        self.check_topic(&none, &Overrides::new())
            .map_err(|error| {
                self.values
                    .error("log.cleaner.min.compaction.lag.ms", error)
            })?;
        for topic in &self.declared_topics {
            self.check_topic(&none, &topic.overrides).map_err(|error| {
                ConfigError::at(&topic.origin, format!("topic {:?}: {error}", topic.name))
            })?;
        }
        Ok(())
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new(Vec::new(), Vec::new(), Vec::new()).expect("the defaults are valid")
    }
}

#[cfg(test)]
mod tests;
