//! The records of the transaction log. The key is the transactional id, and the value is its whole
//! state, so that compaction can keep the last one alone.

use super::transaction::{Phase, Producer, Transaction};
use crate::batch::Entry;
use crate::format::record::Record;
use crate::format::{mirror, transaction as stored};

enum Value {
    Transaction(Transaction),
}

mirror!(enum Value = stored::Value { Transaction(it) });
mirror!(struct Transaction = stored::Transaction {
    producer, previous, timeout_ms, phase, partitions, has_offsets, started_ms, updated_ms,
});
mirror!(struct Producer = stored::Producer { id, epoch });
mirror!(enum Phase = stored::Phase { Empty, Ongoing, Decided { commit }, Complete { commit } });

pub fn encode(id: &str, transaction: Option<&Transaction>) -> Entry {
    Entry {
        key: id.into(),
        value: transaction.map(|it| stored::Value::encode(&Value::Transaction(it.clone()))),
    }
}

pub fn decode<'a>(
    key: &'a [u8],
    value: Option<&[u8]>,
) -> Result<(&'a str, Option<Transaction>), String> {
    let id = str::from_utf8(key).map_err(|_| "a transactional id is not UTF-8")?;
    let value = value.map(stored::Value::decode).transpose()?;
    Ok((id, value.map(|Value::Transaction(it)| it)))
}
