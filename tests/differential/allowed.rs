//! The one list of differences from Kafka that are allowed. Each has a row, with its reason, in
//! `docs/compatibility.md`.

use std::fs;

use regex_lite::Regex;

use crate::support::repository;

/// The name of a row, and patterns for the start of the lines that the test would report.
pub type Rows = &'static [(&'static str, &'static [&'static str])];

pub const ALWAYS: Rows = &[
    (
        "Wording",
        &[r".*\.\w*(error_message|documentation): Kafka "],
    ),
    (
        "Fewer APIs",
        &[
            r"ApiVersions .* \.api_keys\[\d+\]: .* lastword absent",
            r"ApiVersions .* \.api_keys\[(2|8|9|18|24|27|28|35|42)\]\.max_version: ",
        ],
    ),
    (
        "Fewer features",
        &[
            r"ApiVersions .* \.(finalized|supported)_features\[(eligible\.leader\.replicas|kraft|metadata|share|streams)\.version\]: .* lastword absent",
            r"ApiVersions .* \.supported_features\[(group|transaction)\.version\](: Kafka absent|\.min_version: Kafka 0)",
            r"ApiVersions .* \.finalized_features_epoch: .* lastword 0",
        ],
    ),
    (
        "The quorum",
        &[
            r"DescribeQuorum .*\.leader_epoch: Kafka 1, lastword 0",
            r"DescribeQuorum .*\.listeners\[(CONTROLLER|(SASL_)?PLAINTEXT)\]: ",
        ],
    ),
    (
        "Offsets in a transaction",
        &[r"DescribeTransactions .*\[__consumer_offsets\]: .* lastword absent"],
    ),
    (
        "Records in `__consumer_offsets`",
        &[
            r"Fetch \(the version of an offset\) : Kafka 4, lastword 3",
            r"Fetch \(the (record of a new|records of a KIP-848) group\) : Kafka true, lastword false",
        ],
    ),
    (
        "Changing `__consumer_offsets`",
        &[
            r"(CreatePartitions|IncrementalAlterConfigs) \(the offsets topic\) .*: Kafka 0, lastword 17",
            r"DescribeConfigs \(the offsets topic\) .*\[delete\.retention\.ms\]\.config_source: ",
        ],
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
        &[
            r".*\.configs\[min\.insync\.replicas\]\.(config_source|synonyms)",
            r"(Describe|Alter)Configs \(every broker\) .*(\[min\.insync\.replicas\]: |: Kafka 40, lastword 0)",
        ],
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
        &[
            r"(Incremental)?AlterConfigs \((a group|a logger|client metrics)\) .*: Kafka (0|40), lastword 42",
            r"DescribeConfigs \((a group|a logger|client metrics)\) .*\.configs\S*: .* lastword absent",
        ],
    ),
    (
        "A resource twice",
        &[r"(Describe|IncrementalAlter)Configs \(a resource twice\) .*\+: .* lastword absent"],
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
    (
        "A fenced producer's end",
        &[r"EndTxn \(a fenced producer's commit\) "],
    ),
    (
        "Other kinds of quotas",
        &[r"AlterClientQuotas \((a rate of mutations|an address)\) .*: Kafka 0, lastword 42"],
    ),
    (
        "Nearly a whole number of bytes",
        &[r"AlterClientQuotas \(nearly a whole number\) .*: Kafka 0, lastword 42"],
    ),
    (
        "A quota's entity twice",
        &[r"DescribeClientQuotas \(after an entity twice\) .* lastword absent"],
    ),
];

/// Those that show only on brokers with an authorizer.
pub const WITH_ACLS: Rows = &[
    (
        "Hidden topics",
        &[
            r"(DescribeLogDirs|ElectLeaders|ListConfigResources) \((all topics|a forbidden topic)\) \S*\[(open|seen|shut)\]: .* lastword absent",
            r"(AlterPartitionReassignments|ElectLeaders) \(a forbidden topic.*\.error_code: Kafka \d+, lastword 29",
        ],
    ),
    (
        "A classic member's topics",
        &[
            r#"DescribeGroups \(a member with a forbidden topic\) .*\.member_(assignment|metadata): .* lastword b""$"#,
        ],
    ),
    (
        "A KIP-848 member's topics",
        &[
            r#"ConsumerGroupDescribe \(a group that waits for a forbidden topic\) .*(epoch: .*|lastword (29|""|absent|-2147483648))$"#,
            r"ConsumerGroupHeartbeat \(another user's member\) \.assignment: Kafka null, lastword \{topic_partitions: \[\]\}",
        ],
    ),
    (
        "Invalid and forbidden",
        &[
            r"\w+ \((a name twice|names twice|a resource twice|bad names|a null value|a logger|an unknown type)\) .*error_code: Kafka 42, lastword (29|31)",
            r"\w+ \((a name twice|names twice)\) .*\+: Kafka absent, .* error_code: 29",
        ],
    ),
    (
        "An ACL with an invalid code",
        &[
            r#"\w+Acls \([a-z ]+ 0\) : Kafka "the connection was closed", .*error_code: 42"#,
            r"CreateAcls \([a-z ]+ [12]\) .*error_code: Kafka -1, ",
            r"DescribeAcls \([a-z ]+ 99\) \.error_code: Kafka 0, lastword 42",
            r"\w+Acls .*\[beside-[a-z-]+-[012]\]: Kafka absent",
        ],
    ),
    (
        "A fetch as a replica",
        &[
            r"Fetch \(a replica that may read\) ",
            r"Fetch \(a replica that may not read\) .*(Kafka 6, lastword 29|current_leader\.|aborted_transactions: Kafka null)",
        ],
    ),
    (
        "Logging in again",
        &[r"SaslHandshake \(what is allowed\) \.(error_code: Kafka 34, lastword 0|mechanisms)"],
    ),
];

fn all() -> impl Iterator<Item = &'static (&'static str, &'static [&'static str])> {
    ALWAYS.iter().chain(WITH_ACLS)
}

/// The list, and which of its patterns have been needed.
pub struct Allowances(Vec<Allowance>);

struct Allowance {
    row: &'static str,
    pattern: Regex,
    is_used: bool,
}

impl Allowances {
    pub fn new() -> Self {
        let allowances = all().flat_map(|&(row, patterns)| {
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

    /// The patterns of these rows that allow a difference which no longer exists.
    pub fn unused(&self, rows: Rows) -> impl Iterator<Item = &Regex> {
        let is_listed = move |it: &&Allowance| rows.iter().any(|(row, _)| *row == it.row);
        let unused = self.0.iter().filter(|it| !it.is_used);
        unused.filter(is_listed).map(|it| &it.pattern)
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
    assert_eq!(names, Vec::from_iter(all().map(|(row, _)| *row)));
}
