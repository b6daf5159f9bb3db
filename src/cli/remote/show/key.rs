//! The answers of `get`, `explain` and `erase`.

use super::{bullets, bytes_of, identity, table};
use crate::inspect::report::{Erased, Explanation, HeaderList, Key, KeyState, Lookup, Searched};
use crate::inspect::text::{self, Encoding, count, printable, quoted};

fn state_name(state: KeyState) -> &'static str {
    match state {
        KeyState::Live => "live",
        KeyState::Deleted => "deleted",
        KeyState::Absent => "absent",
    }
}

pub fn lookup(lookup: &Lookup) -> String {
    let mut rows = vec![["state".to_owned(), state_name(lookup.state).to_owned()]];
    let mut row =
        |name: &str, value: Option<String>| rows.extend(value.map(|value| [name.into(), value]));
    let value = lookup.value.as_ref().zip(lookup.value_encoding);
    row(
        "value",
        value.map(|(value, encoding)| match value.as_str() {
            "" => "(empty)".to_owned(),
            _ => printable(bytes_of(value, encoding)),
        }),
    );
    for header in headers(&lookup.headers) {
        row("header", Some(header));
    }
    row("partition", lookup.partition.map(|index| index.to_string()));
    row("offset", lookup.offset.map(|offset| offset.to_string()));
    row("timestamp", lookup.timestamp_ms.map(text::time));
    for other in &lookup.elsewhere {
        let state = state_name(other.state);
        let place = format!("partition {}, offset {}", other.partition, other.offset);
        row(
            "also",
            Some(format!("{state} in {place}: see `lastword explain`")),
        );
    }
    table(&rows)
}

pub fn explanation(explanation: &Explanation) -> String {
    let mut out = format!("{}\n", explanation.summary);
    for versions in explanation
        .versions
        .chunk_by(|a, b| a.partition == b.partition)
    {
        out += &format!("\nPartition {}\n", versions[0].partition);
        for version in versions {
            let time = text::time(version.timestamp_ms);
            let value = value_of(&version.value, version.value_encoding, version.value_bytes);
            let value = value.unwrap_or_else(|| "tombstone".to_owned());
            out += &format!("  offset {}  {time}  {value}\n", version.offset);
            for header in headers(&version.headers) {
                out += &format!("      header {header}\n");
            }
            let goes = version
                .goes_at_ms
                .map(|at_ms| text::relative(at_ms, explanation.now_ms));
            let goes = goes.map(|goes| format!("Due {goes}. ")).unwrap_or_default();
            out += &format!("      {goes}{}\n", version.fate);
        }
    }
    if explanation.versions_omitted > 0 {
        let omitted = count(explanation.versions_omitted, "older version");
        out += &format!("\nNot listed: {omitted}. `lastword dump` shows every record.\n");
    }
    for mistake in &explanation.mistakes {
        out += &format!("\nNote: {}\n", mistake.message);
    }
    out
}

/// In quotes. If that is not all of its `whole` bytes, it says so.
fn value_of(
    spelled: &Option<String>,
    encoding: Option<Encoding>,
    whole: Option<usize>,
) -> Option<String> {
    let start = bytes_of(spelled.as_ref()?, encoding?);
    Some(match whole {
        Some(whole) if whole > start.len() => {
            let [shown, whole] = [start.len(), whole].map(|it| text::size(it as u64));
            format!("{}... (cut: the first {shown} of {whole})", quoted(start))
        }
        _ => quoted(start),
    })
}

/// A line for each.
fn headers(list: &HeaderList) -> impl Iterator<Item = String> {
    let listed = list.headers.iter().map(|header| {
        let value = value_of(&header.value, header.value_encoding, header.value_bytes);
        let name = quoted(bytes_of(&header.name, header.name_encoding));
        format!("{name} = {}", value.as_deref().unwrap_or("null"))
    });
    let omitted = list.headers_omitted;
    listed.chain((omitted > 0).then(|| format!("... and {omitted} more, not listed")))
}

/// `address` is the broker's, so that a command that is pasted erases on no other.
pub fn erased(receipt: &Erased, address: &str) -> String {
    let mut out = identity(&receipt.broker);
    let topic = &receipt.topic;
    out += &match (receipt.erased, receipt.found) {
        (true, true) if receipt.values_removed == 0 => {
            format!(
                "Erased before: {topic} has only a tombstone of this key, so nothing was removed now.\n"
            )
        }
        (true, true) => format!("Erased: no value of this key is left in {topic}.\n"),
        (true, false) => format!("No such key was found in {topic}, so nothing was removed.\n"),
        (false, _) => format!("NOT erased from {topic}:\n{}", bullets(&receipt.reasons)),
    };
    let tombstones = receipt.tombstones.iter();
    let tombstones =
        tombstones.map(|at| format!("partition {}, offset {}", at.partition, at.offset));
    let groups = receipt.groups_yet_to_read.iter().map(|unread| {
        format!(
            "group {}, at offset {} of partition {}",
            quoted(&unread.group),
            unread.offset,
            unread.partition
        )
    });
    let values = format!(
        "{} removed, {} left",
        receipt.values_removed, receipt.values_left
    );
    let mut rows = Vec::new();
    list(&mut rows, "receipt", receipt.id.map(|id| id.to_string()));
    list(&mut rows, "time", [receipt.time.clone()]);
    list(&mut rows, "key sha256", [receipt.key_sha256.clone()]);
    list(&mut rows, "tombstones", tombstones);
    list(&mut rows, "values", [values]);
    list(&mut rows, "searched", [searched(&receipt.searched)]);
    list(&mut rows, "yet to read it", groups);
    list(&mut rows, "the key itself", [receipt.key_fate.clone()]);
    list(
        &mut rows,
        "cannot reach",
        receipt.cannot_reach.iter().cloned(),
    );
    out += &table(&rows);
    if !receipt.found || !receipt.similar_keys.is_empty() {
        out += "\nA key must match byte for byte, as its producer encoded it: a number is often JSON, \
                Avro or 8 bytes.\n";
    }
    if !receipt.similar_keys.is_empty() {
        out += "These keys contain what you gave, and may be other people's. To erase one, for good:\n";
        let command = format!(
            "lastword erase {topic} --http {}",
            text::shell_word(address)
        );
        out.extend(
            receipt
                .similar_keys
                .iter()
                .map(|key| format!("  {command} {}\n", as_arguments(key))),
        );
    }
    if receipt.more_similar_keys {
        out += "More keys contain it than are listed. Once you have erased some, run this again.\n";
    }
    out
}

fn as_arguments(key: &Key) -> String {
    let bytes = bytes_of(&key.key, key.key_encoding);
    // An argument cannot hold every byte, and must not look like an option.
    if printable(&bytes).as_bytes() == bytes && !bytes.starts_with(b"-") {
        text::shell_word(&key.key)
    } else {
        format!("--hex {}   # {}", hex::encode(&bytes), quoted(&bytes))
    }
}

pub(super) fn searched(searched: &Searched) -> String {
    format!(
        "{} in {} of {} ({}), {} opened",
        count(searched.records, "record"),
        count(searched.files, "file"),
        count(searched.partitions, "partition"),
        text::size(searched.bytes),
        count(searched.compressed_batches, "compressed batch"),
    )
}

/// A row for each item, with the label on the first.
pub(super) fn list(
    rows: &mut Vec<[String; 2]>,
    label: &str,
    items: impl IntoIterator<Item = String>,
) {
    let mut items = items.into_iter();
    rows.push([
        label.to_owned(),
        items.next().unwrap_or_else(|| "none".to_owned()),
    ]);
    rows.extend(items.map(|item| [String::new(), item]));
}
