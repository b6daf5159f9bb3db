//! The answer of `find`, and what `forget` shows before it asks.

use super::key::searched;
use super::{bullets, bytes_of, identity, table};
use crate::inspect::report::{Found, Match, Role, Tally};
use crate::inspect::text::{count, printable, quoted};

const KEY_CHARACTERS_MAX: usize = 60;
/// A sentence names this many rows, and counts the rest.
const ROWS_NAMED_MAX: usize = 20;

pub fn found(found: &Found) -> String {
    let mut out = preview(found);
    let lists = [
        ("Matches", &found.matches, found.matches_omitted),
        (
            "Near matches, which forget leaves alone",
            &found.near_matches,
            found.near_matches_omitted,
        ),
        (
            "Not judged, so forget would not be complete",
            &found.unjudged,
            found.unjudged_omitted,
        ),
    ];
    for (title, matches, omitted) in lists {
        if !matches.is_empty() {
            let head = ["TOPIC", "PARTITION", "OFFSET", "WHAT", "KEY"].map(String::from);
            let rows = Vec::from_iter([head].into_iter().chain(matches.iter().map(row)));
            out += &format!("\n{title}:\n{}", table(&rows));
        }
        if omitted > 0 {
            out += &format!("  and {omitted} more, which a higher --limit lists\n");
        }
    }
    for offset in &found.offset_metadata {
        let (topic, group) = (
            offset.topic.as_deref().unwrap_or("a deleted topic"),
            quoted(&offset.group),
        );
        out += &format!(
            "  the metadata of group {group}'s offset in {topic}, partition {}\n",
            offset.partition
        );
    }
    out
}

pub fn preview(found: &Found) -> String {
    let mut out = identity(&found.broker);
    out += &match found.tally.matching_records {
        0 if found.tally.matching_offset_metadata > 0 => {
            "The metadata of committed offsets matches, though no record does.\n".to_owned()
        }
        0 => "No record matches.\n".to_owned(),
        1 => "1 record matches.\n".to_owned(),
        records => format!("{} match.\n", count(records, "record")),
    };
    if !found.topics.is_empty() {
        let mut rows =
            vec![["TOPIC", "MATCHES", "LIVE KEYS", "TOMBSTONES", "NEAR"].map(String::from)];
        rows.extend(found.topics.iter().map(|it| {
            let [matches, keys, tombstones, near] = [
                it.matches,
                it.keys_to_delete,
                it.bare_tombstones,
                it.near_matches,
            ]
            .map(|it| it.to_string());
            [it.topic.clone(), matches, keys, tombstones, near]
        }));
        out += &table(&rows);
    }
    if found.topics.iter().any(|topic| topic.keys_to_delete > 0) {
        out += "A live key is one whose current value matches. forget deletes it, with all its values.\n";
    }
    out += &format!("Searched {}.\n", searched(&found.tally.searched));
    out + &bullets(&[notes(&found.tally), found.doubts.clone()].concat())
}

/// What a search found beside its matches.
pub(super) fn notes(tally: &Tally) -> Vec<String> {
    let counts = [
        (
            tally.matching_offset_metadata,
            "committed offset",
            "with metadata that matches",
        ),
        (
            tally.near_records,
            "record",
            "with only a near match, which is someone else's unless you pass --partial",
        ),
        (
            tally.bytes_only_records,
            "record",
            "with a key, value or header that was searched as bytes only",
        ),
    ];
    let counted = counts.into_iter().filter(|it| it.0 > 0);
    let mut notes = Vec::from_iter(
        counted.map(|(number, noun, what)| format!("{} {what}", count(number, noun))),
    );
    notes.extend(tally.fields_not_seen.iter().map(|path| {
        format!(
            "no record has a value at {}: check the path and its letter case",
            printable(path)
        )
    }));
    let unmatched = Vec::from_iter(
        tally
            .rows
            .iter()
            .filter(|it| it.matches == 0)
            .map(|it| it.row),
    );
    if !tally.rows.is_empty() {
        let matched = tally.rows.len() - unmatched.len();
        notes.push(format!(
            "{matched} of {} had a match",
            count(tally.rows.len() as u64, "row")
        ));
    }
    notes.extend((!unmatched.is_empty()).then(|| format!("no match for {}", rows(&unmatched))));
    notes
}

pub fn skipped_rows(skipped: &[u64]) -> String {
    format!(
        "nobody was looked for in {}, for a cell that is empty, NULL or the like",
        rows(skipped)
    )
}

fn rows(numbers: &[u64]) -> String {
    let named = Vec::from_iter(numbers.iter().take(ROWS_NAMED_MAX).map(u64::to_string)).join(", ");
    match numbers.len() {
        1 => format!("row {named}"),
        ..=ROWS_NAMED_MAX => format!("rows {named}"),
        all => format!("rows {named} and {} more", all - ROWS_NAMED_MAX),
    }
}

fn row(found: &Match) -> [String; 5] {
    let role = match found.role {
        Some(Role::Superseded) => ", superseded",
        Some(Role::Tombstone) => ", tombstone",
        Some(Role::Aborted) => ", aborted",
        Some(Role::Uncommitted) => ", uncommitted",
        Some(Role::Expired) => ", before the start",
        Some(Role::Live | Role::Marker) | None => "",
    };
    let what = match (&found.near, &found.found_in[..]) {
        (Some(near), _) => near.clone(),
        (None, []) => "not decoded".to_owned(),
        (None, places) => format!("in {}{role}", places.join(" and ")),
    };
    let key = found.key.as_ref().zip(found.key_encoding);
    let mut key = key.map_or("(none)".to_owned(), |(key, encoding)| {
        printable(bytes_of(key, encoding))
    });
    // A key with Connect's schema in front has its id at the end.
    if let Some((cut, _)) = key.char_indices().nth_back(KEY_CHARACTERS_MAX) {
        key.replace_range(..cut, "...");
    }
    [
        found.topic.clone(),
        found.partition.to_string(),
        found.offset.to_string(),
        what,
        key,
    ]
}
