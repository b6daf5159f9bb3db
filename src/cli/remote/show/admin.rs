//! The answers of `topics` and `groups`.

use std::collections::BTreeSet;

use super::status::{missed_deletes, omitted, or_dash, partitions, topics};
use super::table;
use crate::inspect::report::{GroupList, GroupReport, Reset, TopicDescription, TopicList};
use crate::inspect::text::{printable, quoted};

fn sections(sections: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(sections.into_iter().filter(|it| !it.is_empty())).join("\n")
}

/// Nothing, if there are no rows.
fn headed<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> String {
    match &Vec::from_iter([header.map(String::from)].into_iter().chain(rows))[..] {
        [_header] => String::new(),
        rows => table(rows),
    }
}

pub fn topic_list(list: &TopicList) -> String {
    topics(&list.topics, list.now_ms)
}

pub fn topic(topic: &TopicDescription, with_defaults: bool) -> String {
    let settings = topic.settings.iter().flatten();
    let settings = settings.filter(|it| with_defaults || it.source != "default");
    let rows = settings.map(|it| {
        [
            it.name.clone(),
            or_dash(it.value.as_ref().map(printable)),
            it.source.clone(),
        ]
    });
    let rest = match (&topic.settings, with_defaults) {
        (None, _) => "Its settings take DescribeConfigs on the topic.",
        (_, false) => "For the settings that have their default, pass --all.",
        _ => "",
    };
    sections([
        topics(std::slice::from_ref(&topic.status), topic.now_ms),
        partitions(&topic.status, topic.now_ms),
        headed(["SETTING", "VALUE", "FROM"], rows),
        rest.into(),
    ])
}

pub fn group_list(list: &GroupList, address: &str) -> String {
    let rows = list.groups.iter().map(|group| {
        let topics = BTreeSet::from_iter(group.positions.iter().map(|it| &*it.topic));
        [
            printable(&group.group),
            group.state.clone(),
            or_dash(group.member_count),
            or_dash(group.lag),
            Vec::from_iter(topics).join(", "),
        ]
    });
    let all = sections([
        headed(["GROUP", "STATE", "MEMBERS", "LAG", "TOPICS"], rows),
        missed_deletes(&list.missed_deletes, list.now_ms, address),
        omitted(&list.omitted),
    ]);
    if all.is_empty() {
        "No groups yet.".into()
    } else {
        all
    }
}

pub fn group(list: &GroupList, address: &str) -> String {
    let described = list.groups.iter().flat_map(details);
    sections(described.chain([missed_deletes(&list.missed_deletes, list.now_ms, address)]))
}

fn details(group: &GroupReport) -> [String; 3] {
    let members = group
        .members
        .iter()
        .zip(1..)
        .map(|(it, number): (_, usize)| {
            let id = it.instance_id.as_ref().unwrap_or(&it.member_id);
            [
                number.to_string(),
                printable(&it.client_id),
                it.host.clone(),
                printable(id),
            ]
        });
    let positions = group.positions.iter().map(|it| {
        [
            it.topic.clone(),
            it.partition.to_string(),
            or_dash(it.offset),
            or_dash(it.end_offset),
            or_dash(it.lag),
            or_dash(it.member.map(|place| place + 1)),
        ]
    });
    [
        format!(
            "Group {}: {}, {} protocol\n",
            quoted(&group.group),
            group.state,
            group.kind
        ),
        headed(["MEMBER", "CLIENT ID", "HOST", "ID"], members),
        headed(
            ["TOPIC", "PARTITION", "OFFSET", "END", "LAG", "MEMBER"],
            positions,
        ),
    ]
}

pub fn reset(reset: &Reset) -> String {
    let rows = reset.positions.iter().map(|it| {
        let cure = if it.clears_missed_delete {
            "clears a missed delete"
        } else {
            ""
        };
        [
            it.topic.clone(),
            it.partition.to_string(),
            or_dash(it.old_offset),
            it.offset.to_string(),
            cure.into(),
        ]
    });
    let group = quoted(&reset.group);
    let verdict = match reset.dry_run {
        true => format!("Nothing was changed. The group {group} would move so:\n"),
        false => format!("Reset the group {group}.\n"),
    };
    verdict + &headed(["TOPIC", "PARTITION", "FROM", "TO", ""], rows)
}
