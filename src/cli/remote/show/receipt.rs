//! The answers of `forget` and `receipts`.

use serde::Deserialize;
use serde_json::Value;

use super::found::{notes, skipped_rows};
use super::key::{list, searched};
use super::{bullets, identity, table};
use crate::inspect::report::{Applied, Receipt, ReceiptList, Verified};
use crate::inspect::text::{count, printable, quoted};

pub fn receipt(signed: &Value) -> String {
    let receipt = match Receipt::deserialize(signed) {
        Ok(receipt) => receipt,
        Err(_) => return format!("{signed:#}"),
    };
    let mut out = identity(&receipt.broker);
    let removed = receipt
        .topics
        .iter()
        .map(|topic| topic.records_removed)
        .sum();
    out += &match (
        receipt.complete,
        receipt.tally.matching_records + receipt.tally.matching_offset_metadata,
    ) {
        (true, 0) => "Complete: nothing matched, so nothing was removed.\n".to_owned(),
        (true, _) => format!("Complete: {} removed.\n", count(removed, "record")),
        (false, _) => format!("NOT complete:\n{}", bullets(&receipt.reasons)),
    };
    let mut topics =
        vec![["TOPIC", "MATCHES", "REMOVED", "KEYS DELETED", "LEFT"].map(String::from)];
    topics.extend(receipt.topics.iter().filter(|it| it.matches > 0).map(|it| {
        let [matches, removed, keys, left] = [
            it.matches,
            it.records_removed,
            it.tombstones_written,
            it.matches_left,
        ]
        .map(|it| it.to_string());
        [it.topic.clone(), matches, removed, keys, left]
    }));
    if topics.len() > 1 {
        out += &format!("{}\n", table(&topics));
    }
    let groups = receipt.groups_yet_to_read.iter().map(|it| {
        format!(
            "group {}, at offset {} of {}-{}",
            quoted(&it.group),
            it.offset,
            it.topic,
            it.partition
        )
    });
    let more = (receipt.groups_omitted > 0).then(|| count(receipt.groups_omitted, "more group"));
    let skipped = (!receipt.skipped_rows.is_empty()).then(|| skipped_rows(&receipt.skipped_rows));
    let mut rows = Vec::new();
    list(&mut rows, "receipt", [receipt.id.to_string()]);
    list(&mut rows, "time", [receipt.time.clone()]);
    list(&mut rows, "asked by", [asker(&receipt)]);
    list(&mut rows, "reason", receipt.reason.as_ref().map(printable));
    list(&mut rows, "searched", [searched(&receipt.tally.searched)]);
    list(
        &mut rows,
        "also found",
        notes(&receipt.tally).into_iter().chain(skipped),
    );
    list(&mut rows, "yet to read it", groups.chain(more));
    list(&mut rows, "keys left", receipt.key_fate);
    list(&mut rows, "cannot reach", receipt.cannot_reach);
    out + &table(&rows)
}

fn asker(receipt: &Receipt) -> String {
    let user = receipt.user.as_ref().map(|it| format!("user {it}"));
    let names = Vec::from_iter(receipt.requested_by.iter().chain(&user).map(printable));
    match names.join(" as ") {
        names if names.is_empty() => receipt.requested_from.clone(),
        names => format!("{names} at {}", receipt.requested_from),
    }
}

pub fn receipts(list: &ReceiptList) -> String {
    let mut rows = vec![
        [
            "ID", "TIME", "COMMAND", "STATE", "REMOVED", "ASKED BY", "REASON",
        ]
        .map(String::from),
    ];
    for receipt in list
        .receipts
        .iter()
        .filter_map(|it| Receipt::deserialize(it).ok())
    {
        let state = match (receipt.complete, receipt.cancelled) {
            (true, _) => "complete",
            (_, true) => "cancelled",
            _ => "NOT complete",
        };
        let removed: u64 = receipt
            .topics
            .iter()
            .map(|topic| topic.records_removed)
            .sum();
        let (asker, reason) = (
            asker(&receipt),
            printable(receipt.reason.unwrap_or_default()),
        );
        rows.push([
            receipt.id.to_string(),
            receipt.time,
            receipt.command,
            state.into(),
            removed.to_string(),
            asker,
            reason,
        ]);
    }
    rows.extend(list.running.iter().map(|job| {
        let state = format!(
            "running, {}%",
            job.done_bytes * 100 / job.total_bytes.max(1)
        );
        let none = String::new;
        [
            job.id.to_string(),
            none(),
            job.command.clone(),
            state,
            none(),
            none(),
            none(),
        ]
    }));
    let rows = if rows.len() > 1 {
        table(&rows)
    } else {
        "There are no receipts.\n".into()
    };
    format!("Public key {}\n{rows}", list.public_key)
}

pub fn verified(verified: &Verified, is_pinned: bool) -> String {
    let Some(key) = verified.public_key.as_ref().filter(|_| verified.valid) else {
        return format!("NOT valid:\n{}", bullets(&verified.reasons));
    };
    let mut out = format!(
        "Valid: {}, from number {}, signed by {key}.\n",
        count(verified.receipts, "receipt"),
        verified.first_number.unwrap_or(0)
    );
    if verified.incomplete > 0 {
        out += &format!(
            "{} of a job that is NOT complete.\n",
            count(verified.incomplete, "receipt")
        );
    }
    if !is_pinned {
        out += "Anyone can sign with a key of their own. To check that this is the broker's, pass --key.\n";
    }
    out
}

pub fn applied(applied: &Applied) -> String {
    let verdict = match applied.complete {
        true => format!(
            "Applied {} to {}.\n",
            count(applied.receipts_applied, "receipt"),
            applied.directory
        ),
        false => format!(
            "NOT complete, so {} did not get the receipts:\n{}",
            applied.directory,
            bullets(&applied.reasons)
        ),
    };
    let counts = [
        ("records removed", applied.records_removed),
        ("keys deleted", applied.tombstones_written),
        ("offsets' metadata cleared", applied.offset_metadata_cleared),
        ("cancelled jobs", applied.receipts_cancelled),
    ];
    verdict + &table(&counts.map(|(label, number)| [label.to_owned(), number.to_string()]))
}
