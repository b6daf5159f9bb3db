//! Records as batches that the topic accepts, and their way into the log.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::Placed;
use crate::batch::{self, Checked, Codec, Draft, Rejection};
use crate::catalog::Topic;
use crate::config::TopicConfig;
use crate::inspect::InspectError;
use crate::inspect::report::WrittenAt;
use crate::store::{AppendError, StorageError};

/// Any consumer can fetch a batch of this size.
const BATCH_BYTES: usize = 512 * 1024;
/// A record is copied for each of its partitions, and a topic may have thousands.
const COPIED_BYTES_MAX: usize = 64 * 1024 * 1024;

/// A record, by its place in the request, and why it cannot be written.
pub struct Refused {
    pub record: usize,
    pub reason: String,
}

/// Each partition's, in order.
pub struct Batches(Vec<(i32, Vec<Checked>)>);

/// A record, after its place in the request.
type Numbered<'a> = (usize, &'a Draft);

impl Batches {
    /// The error is that of the first bad record.
    pub fn judge(
        placed: &[Placed],
        config: &TopicConfig,
        codec: Codec,
        now_ms: i64,
    ) -> Result<Self, Refused> {
        let (mut by_partition, mut bytes) = (BTreeMap::<i32, Vec<Numbered>>::new(), 0);
        for (record, (draft, partitions)) in placed.iter().enumerate() {
            bytes += draft.bytes_max() * partitions.len();
            if bytes > COPIED_BYTES_MAX {
                let reason =
                    "with a copy for each partition, that is too much to write at once".into();
                return Err(Refused { record, reason });
            }
            for &index in partitions {
                by_partition.entry(index).or_default().push((record, draft));
            }
        }
        let check = |records: &[Numbered]| {
            let composed = batch::compose(records.iter().map(|it| it.1), codec)?;
            batch::check(composed, config, now_ms)
        };
        let (mut all, mut refusals) = (Vec::new(), Vec::new());
        for (index, records) in by_partition {
            let mut batches = Vec::new();
            refusals.extend(split(&records, &check, &mut batches).err());
            all.push((index, batches));
        }
        let first = refusals.into_iter().min_by_key(|it| it.record);
        first.map_or(Ok(Self(all)), Err)
    }

    /// Gives where each partition's records begin, once all are acknowledged.
    pub async fn append(self, topic: &Topic) -> Result<Vec<WrittenAt>, InspectError> {
        let appends = (self.0.into_iter()).map(|(index, batches)| append(topic, index, batches));
        let (mut written, mut failure) = (Vec::new(), None);
        for (at, ended) in join_all(appends).await {
            written.extend(at);
            failure = failure.or(ended.err());
        }
        match failure {
            None => Ok(written),
            Some(AppendError::Storage(error @ StorageError::Removed)) => Err(error.into()),
            Some(error @ AppendError::Storage(StorageError::Unconfirmed)) => Err(
                InspectError::Failed(format!("{error}, so it may or may not be kept")),
            ),
            Some(error) if written.is_empty() => Err(InspectError::Failed(error.to_string())),
            Some(error) => Err(InspectError::Failed(format!(
                "{error}, after some partitions had taken their records"
            ))),
        }
    }
}

/// Halves the records until each part is a batch that passes, or is one record that does not.
fn split(
    records: &[Numbered],
    check: &impl Fn(&[Numbered]) -> Result<Checked, Rejection>,
    batches: &mut Vec<Checked>,
) -> Result<(), Refused> {
    let bytes: usize = records.iter().map(|it| it.1.bytes_max()).sum();
    let checked = (records.len() == 1 || bytes <= BATCH_BYTES).then(|| check(records));
    match (checked, records) {
        (Some(Ok(batch)), _) => batches.push(batch),
        (Some(Err(mut rejection)), &[(record, _)]) => {
            let own = rejection.record_errors.pop().map(|it| it.message);
            let reason = own.unwrap_or(rejection.message);
            return Err(Refused { record, reason });
        }
        _ => {
            let (first, second) = records.split_at(records.len() / 2);
            split(first, check, batches)?;
            split(second, check, batches)?;
        }
    }
    Ok(())
}

/// One batch at a time, so that none is stored after one that failed.
async fn append(
    topic: &Topic,
    index: i32,
    batches: Vec<Checked>,
) -> (Option<WrittenAt>, Result<(), AppendError>) {
    let mut first = None;
    for batch in batches {
        let header = batch.header;
        match topic.partitions[index as usize].append(batch).await {
            Ok(written) => first.get_or_insert(WrittenAt {
                partition: index,
                offset: written.base_offset,
            }),
            Err(error) => return (first, Err(error)),
        };
        (topic.traffic).produced(header.size, header.record_count.unsigned_abs() as usize);
    }
    (first, Ok(()))
}
