//! One whole record by its offset, for the page, where lists have only the start of each.

use serde::Deserialize;

use super::pages::RecordPage;
use super::report::WholeRecord;
use super::{InspectError, Inspector, tail};
use crate::auth::acl::Operation;
use crate::batch::{self, BatchError};
use crate::store::{Page, ReadRequest};

#[derive(Deserialize)]
pub struct Place {
    topic: String,
    partition: i32,
    offset: i64,
}

impl Inspector {
    /// What a `read_uncommitted` consumer would get at that place.
    pub async fn record(&self, place: Place) -> Result<WholeRecord, InspectError> {
        let (index, offset) = (place.partition, place.offset);
        let topic = self.topic(&place.topic, Operation::Read)?;
        let missing = || {
            InspectError::NotFound(format!(
                "partition {index} of {} serves no record at offset {offset}",
                topic.name
            ))
        };
        let request = ReadRequest {
            offset,
            max_bytes: 1,
            at_least_one: true,
            committed_only: false,
            copy: true,
        };
        let partition = topic.partition(index).ok_or_else(missing)?;
        let (bytes, _) = tail::read(partition, request).await?.ok_or_else(missing)?;
        let found = tokio::task::spawn_blocking(move || find(&bytes, index, offset)).await?;
        let page = found.map_err(|error| InspectError::Failed(error.to_string()))?;
        page.finish()?.pop().ok_or_else(missing)
    }
}

fn find(bytes: &[u8], partition: i32, offset: i64) -> Result<RecordPage, BatchError> {
    let mut page = RecordPage::new(Some(1));
    let batches = batch::batches(bytes).map_while(Result::ok);
    for batch in batches.filter(|batch| !batch.header().is_control()) {
        for record in batch.records(&mut Vec::new())? {
            let record = record?;
            if record.offset == offset {
                page.take(partition, &record);
            }
        }
    }
    Ok(page)
}
