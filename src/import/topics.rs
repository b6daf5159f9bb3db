//! Deciding whether a topic's copy can go on, and giving it the source's partitions and settings.

use std::sync::Arc;

use super::fault::Fault;
use super::partition::START_OVER;
use super::survey::SourceTopic;
use crate::broker::Broker;
use crate::catalog::{Mode, NewTopic, Topic};
use crate::config::Overrides;
use crate::store::ImportedTopic;

/// Refuses a copy that is no longer a beginning of the source's topic, and changes nothing. Says
/// whether retention has taken records from it, as it would under the settings that are `wanted`.
pub async fn check(
    theirs: &SourceTopic,
    wanted: &Overrides,
    imported: Option<&ImportedTopic>,
    ours: Option<&Topic>,
) -> Result<bool, Fault> {
    let refuse = |reason: &str| Err(Fault::Refused(format!("{reason}. {START_OVER}")));
    let (imported, ours) = match (imported, ours) {
        (_, None) => return Ok(false),
        (Some(imported), Some(ours)) if imported.id.is_none_or(|id| id == ours.id) => {
            (imported, ours)
        }
        _ => return refuse("the data directory has a topic of this name that was not imported"),
    };
    if imported.source_id != theirs.id || theirs.partitions.len() < imported.ends.len() {
        return refuse("it was deleted and made again in the source");
    }
    if ours.partitions.len() > theirs.partitions.len() {
        return refuse("the copy has been given more partitions than the source has");
    }
    let config = &ours.config;
    let may_expire = config.delete
        && config.retention_ms.max(config.retention_bytes) >= 0
        && ours.overrides == *wanted;
    let mut has_expired = false;
    // No broker has started on a topic that is not whole.
    for (index, partition) in ours
        .partitions
        .iter()
        .enumerate()
        .filter(|_| imported.is_whole)
    {
        let copied = imported.ends.get(index).copied().unwrap_or(0);
        let offsets = partition.offsets().await?;
        if offsets.high_watermark != copied {
            let what = match imported.in_transaction.contains(&(index as i32)) {
                true => "a broker has aborted the transaction that was open in",
                false => "a broker has written to",
            };
            return refuse(&format!(
                "since the last import, {what} partition {index} of the copy"
            ));
        }
        if theirs.partitions[index].end < copied {
            return refuse(&format!(
                "partition {index} ends at offset {} in the source and at {copied} in the copy, so the source has lost records",
                theirs.partitions[index].end
            ));
        }
        has_expired |= offsets.start > theirs.partitions[index].start;
        if has_expired && !may_expire {
            return refuse(&format!(
                "partition {index} of the copy has lost the records before offset {}, which the source still has",
                offsets.start
            ));
        }
    }
    Ok(has_expired)
}

/// Creates or changes each topic. Those that are new share one sync.
pub async fn define(broker: &Broker, topics: &[NewTopic]) -> Vec<Result<Arc<Topic>, Fault>> {
    let catalog = &broker.catalog;
    let created = catalog.create_topics(topics, Mode::Apply).await;
    let mut defined = Vec::new();
    for (wanted, created) in topics.iter().zip(created) {
        let outcome = match (created, catalog.topic(&wanted.name)) {
            (Err(_), Some(existing)) => update(broker, &existing, wanted).await,
            (created, _) => created.map(drop).map_err(Fault::from),
        };
        defined.push(outcome.map(|()| catalog.topic(&wanted.name).expect("it was just defined")));
    }
    defined
}

async fn update(broker: &Broker, ours: &Topic, wanted: &NewTopic) -> Result<(), Fault> {
    let (catalog, name) = (&broker.catalog, &wanted.name);
    if let Some(count) = wanted.partitions.filter(|&it| it > ours.partition_count()) {
        catalog.grow_topic(name, count, Mode::Apply).await?;
    }
    let replace = |overrides: &mut Overrides| {
        overrides.clone_from(&wanted.overrides);
        Ok(())
    };
    Ok(catalog.alter_topic(name, Mode::Apply, replace).await?)
}
