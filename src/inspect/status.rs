//! `status`, `health`, and what the metrics are made from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::report::{Health, HealthState, Omitted, Status};
use super::{InspectError, Inspector, strays};
use crate::auth::acl::Operation;
use crate::catalog::Topic;
use crate::config::HostPort;
use crate::metrics::{Latency, TopicTraffic, Traffic};
use crate::store::{BucketStatus, CleanerStats, DiskUsage};

/// A fault that hits every partition is not listed ten thousand times.
const REASONS_MAX: usize = 10;
const FOR_OPERATORS: &str = "http.token or one of super.users is told the cause";

/// Everything that one scrape reports.
pub struct Measurements {
    /// With every topic's partitions.
    pub status: Status,
    /// Whether ACLs keep some topic out of `status`.
    pub hides_topics: bool,
    pub cleaner: CleanerStats,
    pub disk: DiskUsage,
    pub node_id: i32,
    /// Where the first listener is advertised.
    pub address: Option<HostPort>,
    /// The names of the Kafka listeners.
    pub listeners: Vec<String>,
    /// When each TLS port's certificate expires, in seconds since the epoch.
    pub expiries: Vec<(String, i64)>,
    pub traffic: Traffic,
    /// The topics that have had traffic. Only those that are in `status` too are reported.
    pub used_topics: HashMap<Arc<str>, Arc<TopicTraffic>>,
    pub syncs: Latency,
    pub stalled_ms: i64,
}

impl Inspector {
    pub async fn health(&self) -> Health {
        let overview = self
            .overview(&self.broker.catalog.topics(), |_| false)
            .await;
        self.judge(overview.troubles).await
    }

    /// Every topic, without its partitions. `limit` lowers `http.max.listed.offsets`.
    pub async fn status(&self, limit: Option<usize>) -> Status {
        let mut status = self.full_status(None, limit).await;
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
        limit: Option<usize>,
    ) -> Result<Status, InspectError> {
        let topic = self.topic(name, Operation::Describe)?;
        let mut status = self.full_status(Some(&topic), limit).await;
        let Some(report) = status.topics.first() else {
            return Err(InspectError::NotFound(format!(
                "the topic {name} was deleted"
            )));
        };
        if with_strays && self.may(Operation::Read, name) {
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
        let (listeners, topics) = (
            config.network.listeners.iter(),
            self.broker.catalog.topics(),
        );
        let used_topics = (topics.iter().filter(|topic| topic.traffic.is_used()))
            .map(|topic| (Arc::clone(&topic.name), Arc::clone(&topic.traffic)));
        Measurements {
            listeners: listeners.map(|listener| listener.name.clone()).collect(),
            expiries: self.broker.certificates.expiries(),
            traffic: self.broker.traffic.clone(),
            used_topics: used_topics.collect(),
            syncs: store.syncs(),
            stalled_ms: store.stalled_ms(),
            status: self.full_status(None, None).await,
            hides_topics: topics.iter().any(|it| !self.caller.sees(&it.name)),
            cleaner: store.stats(),
            disk: store.disk_usage().await,
            node_id: config.node.id,
            address,
        }
    }

    /// Health is the whole broker's even when `only` names a topic.
    async fn full_status(&self, only: Option<&Topic>, limit: Option<usize>) -> Status {
        let limit = self
            .broker
            .config
            .http
            .listed_max
            .min(limit.unwrap_or(usize::MAX));
        let topics = self.broker.catalog.topics();
        let mut seen = topics.clone();
        seen.retain(|topic| self.caller.sees(&topic.name));
        let is_asked = |topic: &&Arc<Topic>| only.is_none_or(|only| only.id == topic.id);
        let wanted = Vec::from_iter(seen.iter().filter(is_asked));
        let names = HashSet::<&str>::from_iter(wanted.iter().map(|topic| &*topic.name));
        let mut overview = self.overview(&topics, |it| names.contains(&*it.name)).await;
        (overview.overdue).retain(|overdue| names.contains(&*overdue.topic));
        let by_id = wanted
            .iter()
            .map(|it| it.id)
            .zip(&overview.topics)
            .collect();
        let (only, mut omitted) = (only.map(|topic| topic.id), Omitted::default());
        Status {
            broker: self.identity(),
            version: env!("CARGO_PKG_VERSION").into(),
            now_ms: self.now_ms(),
            groups: self.groups(&by_id, only, limit, &mut omitted).await,
            missed_deletes: self
                .missed_deletes(&wanted, None, limit, &mut omitted)
                .await,
            omitted,
            health: self.judge(overview.troubles).await,
            promises_off: [
                self.broker.catalog.promises_off(&seen),
                overview.promises_off,
            ]
            .concat(),
            bucket: self.bucket_status(),
            topics: overview.topics,
            overdue: overview.overdue,
            strays: None,
        }
    }

    /// The bucket's errors name objects, and so topics.
    fn bucket_status(&self) -> Option<BucketStatus> {
        let mut status = self.broker.store.bucket_status()?;
        if self.caller.is_bound() {
            let cause = status.outage.as_mut().map(|outage| &mut outage.cause);
            (status.failure.iter_mut().chain(cause)).for_each(|it| *it = FOR_OPERATORS.to_owned());
        }
        Some(status)
    }

    /// The state is the whole broker's, whichever of the reasons the caller may see.
    async fn judge(&self, of_partitions: Vec<String>) -> Health {
        let mut of_logs = [self.broker.store.log_troubles(), of_partitions].concat();
        let is_hidden = |reason: &mut String| match reason.split_once(" partition ") {
            Some((topic, _)) if !topic.contains(' ') => !self.caller.sees(topic),
            _ => self.caller.is_bound(),
        };
        if of_logs.extract_if(.., is_hidden).count() > 0 {
            of_logs.push(format!("a log or the bucket has a fault: {FOR_OPERATORS}"));
        }
        let mut reasons = self.broker.store.disk_troubles().await;
        reasons.extend(self.broker.certificates.troubles());
        reasons.extend(of_logs);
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
}
