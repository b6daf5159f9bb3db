//! The records of the transaction log. The key is the transactional id, and the value is its whole
//! state, so that compaction can keep the last one alone.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Transaction;
use crate::batch::Entry;
use crate::store::record;

/// Stored for ever: add variants at the end, and change none.
#[derive(Serialize, Deserialize)]
enum Value<'a> {
    Transaction(Cow<'a, Transaction>),
}

pub fn encode(id: &str, transaction: Option<&Transaction>) -> Entry {
    let value = transaction.map(|transaction| Value::Transaction(Cow::Borrowed(transaction)));
    Entry {
        key: id.into(),
        value: value.as_ref().map(record::encode),
    }
}

pub fn decode<'a>(
    key: &'a [u8],
    value: Option<&[u8]>,
) -> Result<(&'a str, Option<Transaction>), String> {
    let id = str::from_utf8(key).map_err(|_| "a transactional id is not UTF-8")?;
    let value = value.map(record::decode::<Value<'static>>).transpose()?;
    Ok((
        id,
        value.map(|Value::Transaction(transaction)| transaction.into_owned()),
    ))
}
