//! One whole record by its offset, for the page, where lists have only the start of each.

use serde::{Deserialize, Serialize};

use super::report::{HeaderList, HeaderReport};
use super::text::Encoding;
use super::{InspectError, Inspector, tail};
use crate::auth::acl::Operation;
use crate::batch::{self, BatchError, Record};
use crate::store::ReadRequest;

const HEADERS_MAX: usize = 1000;

#[derive(Deserialize)]
pub struct Place {
    topic: String,
    partition: i32,
    offset: i64,
}

#[derive(Serialize)]
pub struct WholeRecord {
    timestamp_ms: i64,
    key: Option<String>,
    key_encoding: Option<Encoding>,
    value: Option<String>,
    value_encoding: Option<Encoding>,
    #[serde(flatten)]
    headers: HeaderList,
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
        let found = tokio::task::spawn_blocking(move || find(&bytes, offset)).await?;
        (found.map_err(|error| InspectError::Failed(error.to_string()))?).ok_or_else(missing)
    }
}

fn find(bytes: &[u8], offset: i64) -> Result<Option<WholeRecord>, BatchError> {
    let batches = batch::batches(bytes).map_while(Result::ok);
    for batch in batches.filter(|batch| !batch.header().is_control()) {
        for record in batch.records(&mut Vec::new())? {
            let record = record?;
            if record.offset == offset {
                return Ok(Some(whole(&record)));
            }
        }
    }
    Ok(None)
}

fn whole(record: &Record<'_>) -> WholeRecord {
    let (key, key_encoding) = record.key.map(Encoding::spell).unzip();
    let (value, value_encoding) = record.value.map(Encoding::spell).unzip();
    let headers = record.headers().take(HEADERS_MAX).map(|(name, value)| {
        HeaderReport::new(
            name,
            value.map(Encoding::spell),
            value.map_or(0, <[u8]>::len),
        )
    });
    WholeRecord {
        timestamp_ms: record.timestamp,
        key,
        key_encoding,
        value,
        value_encoding,
        headers: HeaderList {
            headers: headers.collect(),
            headers_omitted: record.headers().skip(HEADERS_MAX).count(),
        },
    }
}
