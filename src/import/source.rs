//! The cluster that is copied: who leads what, and asking again while that changes.
//!
//! Nothing that is sent from here writes. That is why no coordinator is ever looked up: asking for
//! one makes Kafka create its topic for offsets.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::protocol::Request;
use uuid::Uuid;

use super::fault::Fault;
use super::progress::Progress;
use crate::client::{ClientSettings, Connection, address_of};

const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// The cluster as one of its brokers described it.
#[derive(Default)]
pub struct Layout {
    pub cluster_id: String,
    /// Addresses by id.
    pub brokers: BTreeMap<i32, String>,
    pub topics: BTreeMap<String, TopicLayout>,
}

pub struct TopicLayout {
    /// Nil before Kafka 2.8.
    pub id: Uuid,
    pub is_internal: bool,
    /// By partition. It is -1 where there is none.
    pub leaders: Vec<i32>,
}

/// One thread's connections to the cluster.
pub struct Source<'a> {
    pub layout: Arc<Layout>,
    settings: &'a ClientSettings,
    progress: &'a Progress,
    connections: HashMap<String, Connection>,
}

impl<'a> Source<'a> {
    /// Tries each server once, so that a wrong address or password fails at once.
    pub fn connect(
        servers: &[String],
        settings: &'a ClientSettings,
        progress: &'a Progress,
    ) -> Result<Self, Fault> {
        let mut source = Self {
            layout: Arc::default(),
            settings,
            progress,
            connections: HashMap::new(),
        };
        let addresses = servers.iter().map(|server| address_of(server));
        source.describe(addresses).map_err(Fault::for_good)?;
        Ok(source)
    }

    /// The same cluster, for another thread.
    pub fn fork(&self) -> Self {
        Self {
            layout: self.layout.clone(),
            connections: HashMap::new(),
            ..*self
        }
    }

    pub fn refresh(&mut self) -> Result<(), Fault> {
        self.describe(self.layout.clone().brokers.values().map(String::as_str))
    }

    fn describe<'b>(&mut self, addresses: impl Iterator<Item = &'b str>) -> Result<(), Fault> {
        let mut failure = Fault::Failed("the source names no broker".to_owned());
        for address in addresses {
            match self.layout_from(address) {
                Ok(layout) => {
                    self.layout = layout.into();
                    return Ok(());
                }
                Err(fault) => failure = fault,
            }
        }
        Err(failure)
    }

    fn layout_from(&mut self, address: &str) -> Result<Layout, Fault> {
        let request = MetadataRequest::default()
            .with_topics(None)
            .with_allow_auto_topic_creation(false);
        let answer = self.call_at(address, 4..=12, &request)?;
        if answer.brokers.is_empty() {
            return Err(Fault::Passing(format!("{address} knows of no broker")));
        }
        let brokers = answer.brokers.iter().map(|it| match it.host.contains(':') {
            true => (it.node_id.0, format!("[{}]:{}", it.host, it.port)),
            false => (it.node_id.0, format!("{}:{}", it.host, it.port)),
        });
        let topics = answer.topics.into_iter().filter_map(|mut topic| {
            topic.partitions.sort_by_key(|it| it.partition_index);
            let layout = TopicLayout {
                id: topic.topic_id,
                is_internal: topic.is_internal,
                leaders: topic.partitions.iter().map(|it| it.leader_id.0).collect(),
            };
            Some((topic.name?.to_string(), layout))
        });
        Ok(Layout {
            cluster_id: answer.cluster_id.unwrap_or_default().to_string(),
            brokers: brokers.collect(),
            topics: topics.collect(),
        })
    }

    pub fn leader_of(&self, topic: &str, index: i32) -> Result<i32, Fault> {
        let layout = self.layout.topics.get(topic);
        let layout = layout.ok_or_else(|| Fault::refused("it was deleted during the import"))?;
        let leader = layout.leaders.get(index as usize).copied();
        (leader.filter(|it| self.layout.brokers.contains_key(it)))
            .ok_or_else(|| Fault::Passing(format!("{topic}-{index} has no leader")))
    }

    /// Sends the newest of these versions that the broker serves.
    pub fn call<R: Request>(
        &mut self,
        broker: i32,
        versions: RangeInclusive<i16>,
        request: &R,
    ) -> Result<R::Response, Fault> {
        self.call_at(&self.layout.clone().brokers[&broker], versions, request)
    }

    fn call_at<R: Request>(
        &mut self,
        address: &str,
        versions: RangeInclusive<i16>,
        request: &R,
    ) -> Result<R::Response, Fault> {
        let connection = match self.connections.entry(address.to_owned()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(none) => {
                none.insert(Connection::to(address, self.settings).map_err(Fault::Passing)?)
            }
        };
        let version = connection
            .version_of::<R>(versions)
            .map_err(Fault::Failed)?;
        connection.call(version, request).map_err(|reason| {
            self.connections.remove(address);
            Fault::Passing(reason)
        })
    }

    /// Repeats `attempt` through elections and restarts, for as long as the settings allow.
    pub fn retrying<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let started = Instant::now();
        loop {
            match attempt(self) {
                Err(Fault::Passing(reason)) if started.elapsed() < self.settings.patience => {
                    self.progress.wait_for(reason);
                    std::thread::sleep(RETRY_PAUSE);
                    let _else_the_attempt_fails_again = self.refresh();
                }
                outcome => return outcome.map_err(Fault::for_good),
            }
        }
    }
}

/// Turns an answer's error code into a fault. `what` says what could not be done.
pub fn check(code: i16, what: impl FnOnce() -> String) -> Result<(), Fault> {
    let Some(error) = ResponseError::try_from_code(code) else {
        return Ok(());
    };
    let reason = format!("cannot {}: {error}", what());
    Err(
        match error.is_retriable() && error != ResponseError::CorruptMessage {
            true => Fault::Passing(reason),
            false => Fault::Refused(reason),
        },
    )
}
