//! `tail`: a topic's records as a `read_committed` consumer sees them, a page at a time.
//!
//! The cursor has each partition's offset, so the broker keeps nothing between requests, and a
//! reader goes on after a restart.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::pages::{RecordPage, seal, unseal};
use super::report::{Records, RecordsRequest};
use super::write::no_partition;
use super::{InspectError, Inspector, in_partition};
use crate::auth::acl::Operation;
use crate::catalog::Topic;
use crate::store::{Browsing, End, Partition};

/// A new partition, or a change of the ACLs, is noticed after this.
const WAIT: Duration = Duration::from_secs(2);
/// Each holds one of the port's few connections. Further readers get their empty page at once.
pub(super) const WAITING_MAX: usize = 16;

#[derive(Default, Deserialize, Serialize)]
struct Cursor {
    /// For each partition that is read.
    next: Vec<i64>,
    /// The same: how far tombstones had been purged when it was last read.
    purged: Vec<Option<i64>>,
    /// The same, or empty for a reader that follows.
    ends: Vec<End>,
    /// The partition to begin with, so that a busy one keeps no other waiting.
    turn: usize,
}

impl Inspector {
    pub async fn records(&self, request: RecordsRequest) -> Result<Records, InspectError> {
        let topic = self.topic(&request.topic, Operation::Read)?;
        let partitions = match request.partition {
            None => &topic.partitions[..],
            Some(index) => std::slice::from_ref(
                (topic.partition(index))
                    .ok_or_else(|| InspectError::NotFound(no_partition(&topic, index)))?,
            ),
        };
        let Some(cursor) = &request.cursor else {
            // It does not wait, so that the reader knows at once that it is following.
            let (mut at, notes) = begin(partitions, &request).await?;
            let mut page = read(&topic, partitions, &mut at).await?;
            page.notes.extend(notes);
            return Ok(page);
        };
        let (mut at, grown) = (unseal(&topic, cursor)?, Arc::new(Notify::new()));
        let _watching = Vec::from_iter(partitions.iter().map(|it| it.watch(&grown)));
        let page = read(&topic, partitions, &mut at).await?;
        let is_idle = page.records.is_empty() && page.notes.is_empty() && !page.more;
        if is_idle
            && page.cursor.is_some()
            && let Ok(_waiting) = self.waiting.try_acquire()
            && tokio::time::timeout(WAIT, grown.notified()).await.is_ok()
        {
            self.topic(&request.topic, Operation::Read)?;
            return read(&topic, partitions, &mut at).await;
        }
        Ok(page)
    }
}

async fn begin(
    partitions: &[Arc<Partition>],
    request: &RecordsRequest,
) -> Result<(Cursor, Vec<String>), InspectError> {
    let (mut at, mut notes) = (Cursor::default(), Vec::new());
    for partition in partitions {
        let offsets = partition.offsets().await?;
        let stable = offsets.last_stable;
        at.next.push(if request.from_start || request.to_end {
            offsets.start
        } else {
            stable
        });
        if request.to_end {
            at.ends.push(Browsing(partition).end(None).await?);
        }
        if stable < offsets.high_watermark {
            let note = format!("an open transaction holds back the records from offset {stable}");
            notes.push(in_partition(partition, note));
        }
    }
    Ok((at, notes))
}

async fn read(
    topic: &Topic,
    partitions: &[Arc<Partition>],
    at: &mut Cursor,
) -> Result<Records, InspectError> {
    let is_following = at.ends.is_empty();
    let count = if is_following {
        partitions.len()
    } else {
        at.ends.len().min(partitions.len())
    };
    // A partition that is new is read from its start.
    at.next.resize(count, 0);
    at.purged.resize(count, None);
    let (mut page, mut notes, mut more) = (RecordPage::new(None), Vec::new(), false);
    let (first, mut has_read) = (at.turn % count, false);
    for place in (first..count).chain(0..first) {
        let (partition, next) = (&partitions[place], &mut at.next[place]);
        let offsets = partition.offsets().await?;
        if *next > offsets.high_watermark {
            return Err(InspectError::Invalid(in_partition(
                partition,
                format!("it now ends before offset {next}, as after a restore from a backup"),
            )));
        }
        let wanted_end = at.ends.get(place).map_or(i64::MAX, |it| it.offset);
        let was_unfinished = *next < wanted_end;
        if *next < offsets.start.min(wanted_end) {
            let last = offsets.start - 1;
            let note = format!("offsets {next} to {last} were removed before they were read");
            notes.push(in_partition(partition, note));
            *next = offsets.start;
        }
        let end = offsets.last_stable.min(wanted_end);
        if *next < end && !(has_read && page.is_over()) {
            let from = *next;
            (page, *next) = Browsing(partition).committed(from..end, page).await?;
            let purged = Browsing(partition).purged_offset().await?;
            let known = at.purged[place].replace(purged);
            let unread = from.max(known.unwrap_or(0));
            // One that begins at the start holds no value that a purged tombstone would have deleted.
            if (known.is_some() || from > offsets.start) && unread < purged {
                let last = purged - 1;
                let note = format!(
                    "any tombstones at offsets {unread} to {last} were purged before they were read"
                );
                notes.push(in_partition(partition, note));
            }
            (at.turn, has_read) = (place + 1, true);
        }
        more |= *next < end;
        if was_unfinished && *next >= wanted_end && topic.config.compact {
            at.ends[place] = Browsing(partition).end(Some(at.ends[place])).await?;
            more |= *next < at.ends[place].offset;
        }
    }
    Ok(Records {
        records: page.finish()?,
        notes,
        more,
        cursor: (is_following || more).then(|| seal(topic, at)),
    })
}
