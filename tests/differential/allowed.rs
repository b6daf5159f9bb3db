//! The one list of differences from Kafka that are allowed. Each has a row, with its reason, in
//! `docs/compatibility.md`.

use std::fs;

use regex_lite::Regex;

use crate::support::repository;

/// The name of a row, and patterns for the start of the lines that the test would report.
const ALLOWED: &[(&str, &[&str])] = &[
    ("Wording", &[r".*(error_message|documentation): "]),
    (
        "Fewer APIs",
        &[
            r"ApiVersions .* \.api_keys\[\d+\]: .* lastword absent",
            r"ApiVersions .* \.api_keys\[(2|8|9|18|24|26|27|28|35|42)\]\.max_version: ",
        ],
    ),
    (
        "No features",
        &[r"ApiVersions .* \.(finalized|supported)_features"],
    ),
    (
        "No internal topics",
        &[r"(Metadata|DescribeTransactions) .*\[__consumer_offsets\]: .* lastword absent"],
    ),
    ("Auto-creation", &[r"Metadata \(creating a topic\) "]),
    ("Replication factor", &[r"CreateTopics \(three replicas\) "]),
    ("Syncing", &[r".*\.configs\[flush\.messages\]\S*\.value: "]),
    (
        "Our own settings",
        &[r".*\.configs\[tombstone\.hold\.max\.ms\]: Kafka absent"],
    ),
    (
        "Source of `min.insync.replicas`",
        &[r".*\.configs\[min\.insync\.replicas\]\.(config_source|synonyms)"],
    ),
    (
        "Tidied values",
        &[r"CreateTopics \(a topic\) .*\.configs\[(cleanup\.policy|segment\.ms)\]\.value: "],
    ),
    (
        "Broker settings at run time",
        &[
            r"DescribeConfigs \(the broker\) .*\.read_only: Kafka false",
            r"IncrementalAlterConfigs \(the cleaner's threads\) ",
        ],
    ),
    (
        "Other kinds of settings",
        &[r"IncrementalAlterConfigs \((a group|a logger|client metrics)\) "],
    ),
    (
        "No fetch sessions",
        &[r"Fetch \(a new session\) \.session_id: "],
    ),
    (
        "A resent batch",
        &[r"Produce \(a resent batch\) .*\.log_append_time_ms: "],
    ),
    (
        "A refused batch",
        &[r"Produce .*\.log_start_offset: Kafka -1, lastword 0"],
    ),
    (
        "A member of an unknown group",
        &[
            r"(ConsumerGroupHeartbeat|OffsetCommit) \(an unknown group\) .*error_code: Kafka 69, lastword 25",
        ],
    ),
    (
        "An abort by hand",
        &[r"Fetch \(a transaction aborted by hand\) .*\.records: "],
    ),
    (
        "A wrong transactional id",
        &[
            r"TxnOffsetCommit \(an unknown transactional id\) ",
            r"OffsetFetch \(after the commit\) .*partitions\[1\]: .* lastword absent",
        ],
    ),
];

/// The list, and which of its patterns have been needed.
pub struct Allowances(Vec<Allowance>);

struct Allowance {
    row: &'static str,
    pattern: Regex,
    is_used: bool,
}

impl Allowances {
    pub fn new() -> Self {
        let allowances = ALLOWED.iter().flat_map(|&(row, patterns)| {
            patterns.iter().map(move |pattern| Allowance {
                row,
                pattern: Regex::new(&format!("^(?:{pattern})")).unwrap(),
                is_used: false,
            })
        });
        Self(allowances.collect())
    }

    /// The row that allows this difference.
    pub fn row_for(&mut self, finding: &str) -> Option<&'static str> {
        let allowance = self.0.iter_mut().find(|it| it.pattern.is_match(finding))?;
        allowance.is_used = true;
        Some(allowance.row)
    }

    /// Patterns that allow a difference which no longer exists.
    pub fn unused(&self) -> impl Iterator<Item = &Regex> {
        self.0.iter().filter(|it| !it.is_used).map(|it| &it.pattern)
    }
}

/// The cells of each row of the table under this heading of the compatibility page.
pub fn documented(heading: &str) -> Vec<Vec<String>> {
    let page = fs::read_to_string(repository("docs/compatibility.md")).unwrap();
    let (_, section) = page.split_once(&format!("\n## {heading}\n")).unwrap();
    let lines = section.lines().take_while(|line| !line.starts_with("## "));
    let rows = lines.filter(|line| line.starts_with('|')).skip(2);
    let cells = |row: &str| {
        Vec::from_iter(
            row.trim_matches('|')
                .split('|')
                .map(|it| it.trim().to_owned()),
        )
    };
    rows.map(cells).collect()
}

#[test]
fn each_allowed_difference_has_a_row_with_a_reason_and_no_other_has() {
    let rows = documented("Answers that differ");
    for row in &rows {
        assert!(row.len() == 4 && !row.contains(&String::new()), "{row:?}");
    }
    let names = Vec::from_iter(rows.iter().map(|row| row[0].as_str()));
    assert_eq!(names, Vec::from_iter(ALLOWED.iter().map(|(row, _)| *row)));
}
