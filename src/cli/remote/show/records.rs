//! The answers of `put`, `delete` and `load`, and the lines of `tail`.

use super::bytes_of;
use crate::inspect::report::{Loaded, WholeRecord, Wrote};
use crate::inspect::text::{self, Encoding, count, printable, quoted};

pub fn wrote(wrote: &Wrote, what: &str) -> String {
    let topic = &wrote.topic;
    if wrote.written.is_empty() {
        return format!(
            "No partition of {topic} has a value for this key, so nothing was written."
        );
    }
    let lines = (wrote.written.iter()).map(|at| {
        format!(
            "Wrote {what} to {topic}, partition {}, offset {}.\n",
            at.partition, at.offset
        )
    });
    lines.collect()
}

pub fn loaded(loaded: &Loaded) -> String {
    let (mut records, topic) = (count(loaded.records, "record"), &loaded.topic);
    if loaded.tombstones > 0 {
        records += &format!(" (with {})", count(loaded.tombstones, "tombstone"));
    }
    match loaded.dry_run {
        true => format!("{topic} would take {records}. Nothing was written."),
        false => format!("Loaded {records} into {topic}."),
    }
}

/// One line, with tabs between its fields.
pub fn record(record: &WholeRecord) -> String {
    let no_value = if record.tombstone {
        "(tombstone)"
    } else {
        "(null)"
    };
    let mut line = format!(
        "{}:{}\t{}\t{}\t{}",
        record.partition,
        record.offset,
        text::time(record.timestamp_ms),
        field(record.key.as_ref(), record.key_encoding, "(no key)"),
        field(record.value.as_ref(), record.value_encoding, no_value),
    );
    for header in &record.headers {
        let name = field(Some(&header.name), header.name_encoding, "");
        let value = field(header.value.as_ref(), header.value_encoding, "(null)");
        line += &format!("\t{name}={value}");
    }
    line + "\n"
}

/// What could be taken for a mark, or for nothing, is quoted.
fn field(spelled: Option<&String>, encoding: Encoding, if_null: &str) -> String {
    match spelled.map(|it| bytes_of(it, encoding)).as_deref() {
        None => if_null.into(),
        Some(bytes @ ([] | [b'(' | b'"', ..])) => quoted(bytes),
        Some(bytes) => printable(bytes),
    }
}
