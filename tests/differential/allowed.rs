//! The one list of differences from Kafka that are allowed. Each has a row, with its reason, in
//! `docs/compatibility.md`.

use std::fs;

use regex_lite::Regex;

use crate::support::repository;

/// The name of a row, and patterns for the start of the lines that the test would report.
const ALLOWED: &[(&str, &[&str])] = &[("Wording", &[r".*(error_message|documentation): "])];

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
