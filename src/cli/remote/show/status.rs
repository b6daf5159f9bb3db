//! The answer of `status`.

use std::collections::BTreeMap;

use super::{bullets, bytes_of, health, identity, table};
use crate::inspect::report::{
    Deadline, DeadlineKind, GroupStatus, MissedDelete, Omitted, Status, Strays, TopicStatus,
};
use crate::inspect::text::{self, count, printable, quoted, size};

const HOLDERS_SHOWN: usize = 5;

pub fn status(status: &Status, address: &str) -> String {
    let now_ms = status.now_ms;
    let mut sections = vec![
        format!(
            "{}Health: {}",
            identity(&status.broker),
            health(&status.health)
        ),
        promises_off(&status.promises_off),
        bucket(status).unwrap_or_default(),
        topics(&status.topics, now_ms),
    ];
    sections.extend(status.topics.iter().map(|topic| partitions(topic, now_ms)));
    sections.push(groups(&status.groups, status.omitted.positions > 0));
    sections.push(overdue(status));
    sections.push(missed_deletes(&status.missed_deletes, now_ms, address));
    sections.push(omitted(&status.omitted));
    sections.extend(status.strays.as_ref().map(strays));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn promises_off(promises: &[String]) -> String {
    match promises {
        [] => String::new(),
        _ => format!("Promises that are off\n{}", bullets(promises)),
    }
}

fn bucket(status: &Status) -> Option<String> {
    let (bucket, topics) = (status.bucket.as_ref()?, status.topics.iter());
    let (requests, remote_bytes) = (bucket.requests, topics.map(|it| it.remote_bytes).sum());
    let standby = if bucket.has_standby { "a" } else { "no" };
    let checkpoint = (bucket.last_checkpoint_ms).map(|it| text::relative(it, status.now_ms));
    let lines = [
        format!(
            "owned by {} in epoch {}, with {standby} standby",
            quoted(&bucket.owner),
            bucket.epoch
        ),
        format!(
            "{} ms behind; last checkpoint {}",
            bucket.lag_ms,
            or_dash(checkpoint)
        ),
        format!(
            "{} of these topics is only in the bucket",
            size(remote_bytes)
        ),
        format!(
            "requests since the start: {} GET, {} PUT, {} LIST, {} DELETE; {} failed",
            requests.get, requests.put, requests.list, requests.delete, requests.failed
        ),
    ];
    Some(format!(
        "Bucket {} (bucket.acks={})\n{}",
        bucket.url,
        bucket.acks,
        bullets(&lines)
    ))
}

pub(super) fn or_dash(cell: Option<impl ToString>) -> String {
    cell.map_or_else(|| "-".to_owned(), |cell| cell.to_string())
}

fn deadline(deadline: Deadline, now_ms: i64) -> String {
    let what = match deadline.kind {
        DeadlineKind::Erase => "erase old values",
        DeadlineKind::Purge => "purge tombstones",
    };
    format!("{what} {}", text::relative(deadline.at_ms, now_ms))
}

pub(super) fn topics(topics: &[TopicStatus], now_ms: i64) -> String {
    if topics.is_empty() {
        return "No topics yet.\n".to_owned();
    }
    let header = [
        "TOPIC",
        "POLICY",
        "PARTITIONS",
        "SIZE",
        "LIVE KEYS",
        "TOMBSTONES",
        "NEXT DEADLINE",
    ];
    let mut rows = vec![header.map(String::from)];
    rows.extend(topics.iter().map(|topic| {
        [
            topic.topic.clone(),
            topic.cleanup_policy.clone(),
            topic.partition_count.to_string(),
            size(topic.size_bytes),
            or_dash(topic.live_keys),
            topic.tombstones.to_string(),
            or_dash(topic.next_deadline.map(|next| deadline(next, now_ms))),
        ]
    }));
    table(&rows)
}

pub(super) fn partitions(topic: &TopicStatus, now_ms: i64) -> String {
    if topic.partitions.is_empty() {
        return String::new();
    }
    let when = |at_ms: Option<i64>| or_dash(at_ms.map(|at_ms| text::relative(at_ms, now_ms)));
    let header = [
        "PARTITION",
        "OFFSETS",
        "SIZE",
        "LIVE KEYS",
        "TOMBSTONES",
        "LAST PASS",
        "ERASE",
        "PURGE",
    ];
    let mut rows = vec![header.map(String::from)];
    let mut notes = Vec::new();
    for partition in &topic.partitions {
        let index = partition.partition;
        rows.push([
            index.to_string(),
            format!("{}..{}", partition.start_offset, partition.end_offset),
            size(partition.size_bytes),
            or_dash(partition.live_keys),
            partition.tombstones.to_string(),
            when(partition.last_pass_ms),
            when(partition.erase_due_ms),
            when(partition.purge_due_ms),
        ]);
        let reasons = partition.waits_for.iter();
        notes.extend(reasons.map(|reason| format!("partition {index} waits: {reason}")));
        let groups = partition.held_for.iter().take(HOLDERS_SHOWN).map(quoted);
        notes.extend(
            groups.map(|group| format!("partition {index} holds tombstones for group {group}")),
        );
        if partition.holders > HOLDERS_SHOWN {
            let more = count((partition.holders - HOLDERS_SHOWN) as u64, "more group");
            notes.push(format!("partition {index} holds tombstones for {more}"));
        }
    }
    table(&rows) + &bullets(&notes)
}

fn groups(groups: &[GroupStatus], omits_positions: bool) -> String {
    let mut rows = vec![["GROUP", "TOPIC", "MEMBERS", "LAG"].map(String::from)];
    for group in groups {
        let mut lags = BTreeMap::<&str, i64>::new();
        for position in &group.positions {
            *lags.entry(&position.topic).or_default() += position.lag;
        }
        let mut lags = Vec::from_iter(
            lags.into_iter()
                .map(|(topic, lag)| (topic, lag.to_string())),
        );
        if lags.is_empty() && omits_positions {
            lags.push(("(not shown)", String::new()));
        }
        rows.extend(lags.into_iter().map(|(topic, lag)| {
            [
                printable(&group.group),
                topic.to_owned(),
                group.members.to_string(),
                lag,
            ]
        }));
    }
    if rows.len() == 1 {
        String::new()
    } else {
        table(&rows)
    }
}

fn overdue(status: &Status) -> String {
    if status.overdue.is_empty() {
        return String::new();
    }
    let lines = status.overdue.iter().map(|overdue| {
        let by = text::span(status.now_ms.saturating_sub(overdue.since_ms));
        format!(
            "{} partition {}, by {by}: {}",
            overdue.topic, overdue.partition, overdue.reason
        )
    });
    format!("Overdue\n{}", bullets(&lines.collect::<Vec<_>>()))
}

pub(super) fn omitted(omitted: &Omitted) -> String {
    let lists = [
        (omitted.groups, "group"),
        (omitted.positions, "committed offset"),
        (omitted.missed_deletes, "missed delete"),
    ];
    let lists = lists
        .iter()
        .filter(|list| list.0 > 0)
        .map(|&(entries, noun)| count(entries as u64, noun));
    match Vec::from_iter(lists).join(", ") {
        none if none.is_empty() => none,
        lists => format!("Not shown, because of http.max.listed.offsets: {lists}\n"),
    }
}

pub(super) fn missed_deletes(missed: &[MissedDelete], now_ms: i64, address: &str) -> String {
    if missed.is_empty() {
        return String::new();
    }
    let mut out =
        "Missed deletes: tombstones were removed before these groups had read them\n".to_owned();
    for entries in missed.chunk_by(|a, b| (&a.group, &a.topic) == (&b.group, &b.topic)) {
        for entry in entries {
            let (group, when) = (quoted(&entry.group), text::relative(entry.at_ms, now_ms));
            out += &format!(
                "  - group {group}, {} partition {}, {when}\n",
                entry.topic, entry.partition
            );
        }
        let command = format!("lastword groups --http {} ", text::shell_word(address));
        out += &format!(
            "    {}\n",
            entries[0].cure.replacen("lastword groups ", &command, 1)
        );
    }
    out
}

fn strays(strays: &Strays) -> String {
    if strays.sampled_tombstones == 0 {
        return String::new();
    }
    let sampled = count(strays.sampled_tombstones, "tombstone");
    let mut out = format!(
        "Stray tombstones: {} in a sample of {sampled}\n",
        strays.stray_tombstones
    );
    for stray in &strays.stray_examples {
        out += &format!(
            "  - key {} is deleted in partition {} but live in partition {}\n",
            quoted(bytes_of(&stray.key, stray.key_encoding)),
            stray.tombstone_partition,
            stray.live_partition
        );
    }
    out.extend(strays.stray_cure.iter().map(|cure| format!("    {cure}\n")));
    out
}
