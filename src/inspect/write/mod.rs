//! `put`, `delete` and `load`. Their records are judged and stored as a producer's are.

mod batches;
mod placing;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::batches::{Batches, Refused};
use self::placing::Homes;
use super::report::{KeyRequest, LoadRequest, Loaded, NewRecord, PutRequest, Wrote};
use super::text::{Encoding, count};
use super::{InspectError, Inspector};
use crate::auth::acl::Operation;
use crate::batch::{Codec, Draft};
use crate::catalog::Topic;

/// A record, and the partitions that it goes to.
type Placed = (Draft, Vec<i32>);

impl Inspector {
    pub async fn put(&self, request: PutRequest) -> Result<Wrote, InspectError> {
        let topic = self.topic(&request.topic, Operation::Write)?;
        let (placed, notes) = self
            .place(&topic, vec![request.record], reason_alone)
            .await?;
        self.write(&topic, placed, notes).await
    }

    /// Writes a tombstone to each partition in which the key is live, or may become so.
    pub async fn delete(&self, request: KeyRequest) -> Result<Wrote, InspectError> {
        let topic = self.topic(&request.topic, Operation::Write)?;
        let key = (request.key_encoding.decode(&request.key)).map_err(InspectError::Invalid)?;
        let tombstone = |family| Draft::tombstone(key.clone(), family, self.now_ms());
        if !self.may(Operation::Read, &topic.name) {
            let placed = (tombstone(None), Vec::from_iter(0..topic.partition_count()));
            let note = "without Read on the topic the key was not looked for, so every partition got a tombstone";
            return self.write(&topic, vec![placed], vec![note.into()]).await;
        }
        let homes = Homes::find(&topic, [&key[..]]).await?;
        let live = homes.live(&key);
        let placed = live.map(|(index, it)| (tombstone(it.column_family.clone()), vec![index]));
        self.write(&topic, placed.collect(), Vec::new()).await
    }

    pub async fn load(&self, request: LoadRequest) -> Result<Loaded, InspectError> {
        let topic = self.topic(&request.topic, Operation::Write)?;
        let name_line = |Refused { record, reason }| {
            let line = request.lines.get(record).copied();
            InspectError::Invalid(format!(
                "line {}: {reason}",
                line.unwrap_or(record as u64 + 1)
            ))
        };
        let (placed, mut notes) = self.place(&topic, request.records, name_line).await?;
        notes.extend(surprises(&topic, &placed, self.now_ms()));
        let mut loaded = Loaded {
            topic: request.topic,
            dry_run: request.dry_run,
            notes,
            ..Loaded::default()
        };
        for (draft, partitions) in &placed {
            loaded.records += partitions.len() as u64;
            loaded.tombstones += if is_tombstone(draft) {
                partitions.len() as u64
            } else {
                0
            };
            (loaded.partitions).extend(request.dry_run.then(|| partitions.clone()));
        }
        let codec = if request.compress {
            Codec::Zstd
        } else {
            Codec::None
        };
        let batches = self
            .judge_records(&topic, placed, codec)
            .await?
            .map_err(name_line)?;
        if !request.dry_run {
            batches.append(&topic).await?;
        }
        Ok(loaded)
    }

    async fn write(
        &self,
        topic: &Topic,
        placed: Vec<Placed>,
        mut notes: Vec<String>,
    ) -> Result<Wrote, InspectError> {
        notes.extend(surprises(topic, &placed, self.now_ms()));
        let batches = self.judge_records(topic, placed, Codec::None).await?;
        Ok(Wrote {
            topic: topic.name.to_string(),
            written: batches.map_err(reason_alone)?.append(topic).await?,
            notes,
        })
    }

    async fn judge_records(
        &self,
        topic: &Topic,
        placed: Vec<Placed>,
        codec: Codec,
    ) -> Result<Result<Batches, Refused>, InspectError> {
        let (config, now_ms) = (Arc::clone(&topic.config), self.now_ms());
        let judge = move || Batches::judge(&placed, &config, codec, now_ms);
        Ok(tokio::task::spawn_blocking(judge).await?)
    }

    /// Decodes the records and chooses their partitions. It also gives notes on its choices.
    async fn place(
        &self,
        topic: &Topic,
        records: Vec<NewRecord>,
        refuse: impl Fn(Refused) -> InspectError,
    ) -> Result<(Vec<Placed>, Vec<String>), InspectError> {
        let (mut placed, mut notes, now_ms) = (Vec::new(), BTreeSet::new(), self.now_ms());
        for (record, new) in records.into_iter().enumerate() {
            if topic.config.log_append_time && new.timestamp_ms.is_some() {
                notes.insert("the topic has message.timestamp.type=LogAppendTime, so the records get the broker's time and not their own");
            }
            placed.push(
                decode(new, topic, now_ms).map_err(|reason| refuse(Refused { record, reason }))?,
            );
        }
        let unplaced = placed.iter().filter(|it| it.1.is_empty());
        let keys = Vec::from_iter(unplaced.filter_map(|it| it.0.key.as_deref()));
        // Where a key lives tells that it exists, which is not for one who may only write.
        let mut homes = if keys.is_empty() || topic.partitions.len() == 1 {
            Homes::default()
        } else if self.may(Operation::Read, &topic.name) {
            Homes::find(topic, keys).await?
        } else {
            notes.insert("without Read on the topic a key is not looked for, and goes where Java's producer would put it");
            Homes::default()
        };
        for (draft, partitions) in &mut placed {
            match (&partitions[..], &draft.key, &draft.value) {
                ([], key, _) => {
                    *partitions = homes.choose(key.as_deref(), topic.partition_count(), now_ms);
                }
                (&[named], Some(key), Some(_)) => homes.add(key, named),
                _ => {}
            }
            if partitions.len() > 1 {
                notes.insert("a key that is live in several partitions is written to each, so that none keeps an old value");
            }
        }
        Ok((placed, notes.into_iter().map(String::from).collect()))
    }
}

fn reason_alone(refused: Refused) -> InspectError {
    InspectError::Invalid(refused.reason)
}

fn is_tombstone(draft: &Draft) -> bool {
    draft.key.is_some() && draft.value.is_none()
}

fn decode(new: NewRecord, topic: &Topic, now_ms: i64) -> Result<Placed, String> {
    let bytes = |what, spelled: Option<String>, encoding: Encoding| {
        spelled.map(|it| decode_as(what, &it, encoding)).transpose()
    };
    let mut headers = Vec::new();
    for it in new.headers {
        let name = decode_as("a header's name", &it.name, it.name_encoding)?;
        headers.push((
            name,
            bytes("a header's value", it.value, it.value_encoding)?,
        ));
    }
    let draft = Draft {
        timestamp: new.timestamp_ms.unwrap_or(now_ms),
        key: bytes("the key", new.key, new.key_encoding)?,
        value: bytes("the value", new.value, new.value_encoding)?,
        headers,
    };
    if new.tombstone.is_some_and(|it| it != is_tombstone(&draft)) {
        return Err("tombstone is true for a key with a null value, and for nothing else".into());
    }
    match new.partition {
        Some(index) if topic.partition(index).is_none() => Err(no_partition(topic, index)),
        partition => Ok((draft, Vec::from_iter(partition))),
    }
}

/// The error calls the bytes `what`, and does not repeat them.
pub fn decode_as(what: &str, spelled: &str, encoding: Encoding) -> Result<Vec<u8>, String> {
    (encoding.decode(spelled)).map_err(|why| why.replacen("the key", what, 1))
}

pub(super) fn no_partition(topic: &Topic, index: i32) -> String {
    let partitions = count(topic.partitions.len() as u64, "partition");
    format!(
        "there is no partition {index}: {} has {partitions}, counted from 0",
        topic.name
    )
}

/// Where the records will not do what their writer may expect.
fn surprises(topic: &Topic, placed: &[Placed], now_ms: i64) -> Vec<String> {
    let has = |value: &[u8]| placed.iter().any(|it| it.0.value.as_deref() == Some(value));
    let (config, is_compacted) = (&topic.config, topic.config.compact);
    let expires = config.delete && config.retention_ms >= 0 && !config.log_append_time;
    let expired = 0..now_ms.saturating_sub(config.retention_ms);
    let notes = [
        (is_compacted && has(b"null")).then_some(
            "the text null is a value, and deletes nothing. `lastword delete` writes a tombstone",
        ),
        (is_compacted && has(b"")).then_some(
            "an empty value is a value, and deletes nothing. `lastword delete` writes a tombstone",
        ),
        (!is_compacted && placed.iter().any(|it| is_tombstone(&it.0))).then_some(
            "the topic is not compacted, so a tombstone removes no older value from it. `lastword erase` does",
        ),
        (expires && placed.iter().any(|it| expired.contains(&it.0.timestamp))).then_some(
            "some records are older than the topic's retention.ms, so retention may remove them at once",
        ),
    ];
    notes.into_iter().flatten().map(String::from).collect()
}
