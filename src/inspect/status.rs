//! `status`, `health`, and what the metrics are made from.

use super::report::{GroupStatus, Health, HealthState, Position, Status, TopicStatus};
use super::{InspectError, Inspector, strays};
use crate::config::HostPort;
use crate::fs::Space;
use crate::store::CleanerStats;

/// A fault that hits every partition is not listed ten thousand times.
const REASONS_MAX: usize = 10;

/// Everything that one scrape reports.
pub struct Measurements {
    /// With every topic's partitions.
    pub status: Status,
    pub cleaner: CleanerStats,
    pub disk: Option<Space>,
    pub is_disk_full: bool,
    pub node_id: i32,
    /// Where the first listener is advertised.
    pub address: Option<HostPort>,
}

impl Inspector {
    pub async fn health(&self) -> Health {
        self.judge(self.survey().await.troubles)
    }

    /// Every topic, without its partitions.
    pub async fn status(&self) -> Status {
        let mut status = self.full_status(None).await;
        status
            .topics
            .iter_mut()
            .for_each(|topic| topic.partitions = Vec::new());
        status
    }

    pub async fn topic_status(
        &self,
        name: &str,
        with_strays: bool,
    ) -> Result<Status, InspectError> {
        let topic = self.topic(name)?;
        let mut status = self.full_status(Some(name)).await;
        let Some(report) = status.topics.first() else {
            return Err(InspectError::NotFound(format!(
                "the topic {name} was deleted"
            )));
        };
        if with_strays {
            status.strays = Some(strays::find(&topic, report).await);
        }
        Ok(status)
    }

    pub async fn measure(&self) -> Measurements {
        let (store, config) = (&self.broker.store, &self.broker.config);
        let address = config.network.listeners.first().map(|listener| HostPort {
            host: listener
                .advertised_host
                .clone()
                .unwrap_or_else(|| listener.bind.host.clone()),
            port: listener.advertised_port.unwrap_or(listener.bind.port),
        });
        Measurements {
            status: self.full_status(None).await,
            cleaner: store.stats(),
            disk: store.space().ok(),
            is_disk_full: store.is_disk_full(),
            node_id: config.node.id,
            address,
        }
    }

    /// Health is the whole broker's even when `only` names a topic.
    async fn full_status(&self, only: Option<&str>) -> Status {
        let mut survey = self.survey().await;
        let is_wanted = |topic: &str| only.is_none_or(|only| only == topic);
        survey.topics.retain(|status| is_wanted(&status.topic));
        survey.overdue.retain(|overdue| is_wanted(&overdue.topic));
        survey
            .missed_deletes
            .retain(|missed| is_wanted(&missed.topic));
        let mut groups = self.groups(&survey.topics);
        groups.retain(|group| only.is_none() || !group.positions.is_empty());
        Status {
            broker: self.identity(),
            version: env!("CARGO_PKG_VERSION").into(),
            now_ms: self.now_ms(),
            health: self.judge(survey.troubles),
            promises_off: [self.broker.catalog.promises_off(), survey.promises_off].concat(),
            topics: survey.topics,
            groups,
            overdue: survey.overdue,
            missed_deletes: survey.missed_deletes,
            strays: None,
        }
    }

    fn judge(&self, of_partitions: Vec<String>) -> Health {
        let mut reasons = self.broker.store.troubles();
        reasons.extend(of_partitions);
        if reasons.len() > REASONS_MAX {
            let more = reasons.split_off(REASONS_MAX).len();
            reasons.push(format!("and {more} more"));
        }
        let state = if reasons.is_empty() {
            HealthState::Ready
        } else {
            HealthState::Degraded
        };
        Health {
            state,
            ready: true,
            reasons,
        }
    }

    /// Every group, with its positions in `topics`, which are in the order of their names.
    fn groups(&self, topics: &[TopicStatus]) -> Vec<GroupStatus> {
        let position = |topic: &str, partition: i32, offset: i64| {
            let found = topics
                .binary_search_by(|status| status.topic.as_str().cmp(topic))
                .ok()?;
            let end_offset = topics[found]
                .partitions
                .get(usize::try_from(partition).ok()?)?
                .end_offset;
            // A negative offset is a client's way to say that it has none.
            (offset >= 0).then(|| Position {
                topic: topic.to_owned(),
                partition,
                offset,
                lag: (end_offset - offset).max(0),
            })
        };
        let summaries = self.broker.groups.summaries().into_iter();
        let groups = summaries.map(|group| {
            let offsets = group.offsets.iter();
            let mut positions: Vec<_> = offsets
                .filter_map(|at| position(&at.topic, at.partition, at.offset))
                .collect();
            positions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
            GroupStatus {
                group: group.name.to_string(),
                members: group.members,
                lag: positions.iter().map(|position| position.lag).sum(),
                positions,
            }
        });
        groups.collect()
    }
}
