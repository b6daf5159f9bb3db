//! Holds the alerts' and the dashboard's queries to a real scrape.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex_lite::Regex;
use serde_json::Value;

use super::repository;

/// What Prometheus adds to every series.
const TARGET_LABELS: [&str; 2] = ["job", "instance"];

/// Asserts that the scrape has a sample of each metric that the queries name and `is_expected`
/// accepts, with each label that they select by, group by or print.
#[track_caller]
pub fn assert_served(scrape: &str, is_expected: impl Fn(&str) -> bool) {
    let mut served = BTreeMap::from([("up", BTreeSet::new())]);
    for line in scrape.lines().filter(|line| !line.starts_with('#')) {
        let name = line.split(['{', ' ']).next().unwrap();
        (served.entry(name).or_default()).extend(find(r#"[{,](\w+)=""#, line));
    }
    let mut checked = 0;
    for (query, printed) in alerts().into_iter().chain(dashboard()) {
        let (metrics, mut labels) = names_in(&query);
        assert!(!metrics.is_empty(), "no metric in {query}");
        labels.extend(printed);
        labels.retain(|label| !TARGET_LABELS.contains(&label.as_str()));
        for metric in metrics.iter().filter(|metric| is_expected(metric)) {
            let Some(has) = served.get(metric.as_str()) else {
                panic!("the scrape has no {metric}, for {query}");
            };
            assert!(labels.is_subset(has), "{metric} has {has:?}: {query}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}

/// The metrics and the labels in a query. A metric is any word that is no label and no function.
fn names_in(query: &str) -> (BTreeSet<String>, BTreeSet<String>) {
    let without = |pattern, text: &str| Regex::new(pattern).unwrap().replace_all(text, "").into();
    let query: String = without(r#""[^"]*"|\[[^\]]*\]"#, query);
    let label_lists = r"(\{[^}]*\}|\b(?:by|without|on|ignoring) \([^)]*\))";
    let labels = Vec::from_iter(find(label_lists, &query)).join(" ");
    let labels: String = without(r"\w+ \(", &labels);
    let rest: String = without(label_lists, &query);
    let rest: String = without(r"\w+ *\(|\b(and|or|unless)\b", &rest);
    let word = r"\b([a-zA-Z_]\w*)";
    (find(word, &rest), find(word, &labels))
}

/// Each query, with the labels that its messages print.
fn alerts() -> Vec<(String, BTreeSet<String>)> {
    let rules = fs::read_to_string(repository("config/alerts.yml")).unwrap();
    let parse = |rule| {
        let query = find("expr: (.+)", rule).pop_first().unwrap();
        (query, find(r"\$labels\.(\w+)", rule))
    };
    rules.split("- alert:").skip(1).map(parse).collect()
}

/// Each query, with the labels in its legend.
fn dashboard() -> Vec<(String, BTreeSet<String>)> {
    let json = fs::read_to_string(repository("config/grafana.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&json).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = (panels.filter(|panel| panel["type"] != "row"))
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    let mut queries = Vec::from_iter(targets.map(|target| {
        let legend = find(r"\{\{(\w+)\}\}", &target["legendFormat"].to_string());
        (target["expr"].as_str().unwrap().to_owned(), legend)
    }));
    let variables = Regex::new(r"label_values\((\w+), (\w+)\)").unwrap();
    for (_, [metric, label]) in variables.captures_iter(&json).map(|it| it.extract()) {
        queries.push((metric.to_owned(), BTreeSet::from([label.to_owned()])));
    }
    queries
}

/// The first group of each match.
fn find(pattern: &str, text: &str) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    let matches = pattern.captures_iter(text);
    matches.map(|found| found[1].to_owned()).collect()
}
