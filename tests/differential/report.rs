//! Compares what the two brokers answered, and fails on what `allowed.rs` does not list.

use std::collections::{BTreeMap, BTreeSet};

use crate::allowed::{Allowances, Rows};
use crate::plan::{self, Outcome, Run};
use crate::tree;

/// Each difference as `API (case) path: Kafka X, lastword Y`, with the users and versions that show it.
type Findings = BTreeMap<String, BTreeMap<&'static str, BTreeSet<i16>>>;

/// A run of every API must also show each difference in `expected`.
pub fn assert_alike(plan: &[Run], [theirs, ours]: [Vec<Outcome>; 2], expected: Rows) {
    let mut findings = Findings::new();
    let mut compared = 0;
    for ((run, theirs), ours) in plan.iter().zip(theirs).zip(ours) {
        compared += ours.as_ref().map_or(0, Vec::len);
        compare(run, theirs, ours, &mut findings);
    }
    println!("compared {compared} answers, in {} runs", plan.len());

    let mut allowances = Allowances::new();
    let mut faults = Vec::new();
    for (finding, seen) in findings {
        let seen = format!("{seen:?}");
        match allowances.row_for(&finding) {
            Some(row) => println!("allowed ({row}): {finding:.400} {seen:.200}"),
            None => faults.push(format!("{finding:.700} {seen:.200}")),
        }
    }
    if plan::only().is_none() {
        let unused = allowances.unused(expected);
        faults.extend(unused.map(|pattern| format!("allowed, but not seen: {pattern}")));
    }
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

fn compare(run: &Run, theirs: Outcome, ours: Outcome, findings: &mut Findings) {
    let Run { api, version, .. } = *run;
    let mut find = |finding, version| {
        let seen = findings.entry(finding).or_default();
        seen.entry(run.user).or_default().insert(version);
    };
    let (Some(theirs), Some(ours)) = (&theirs, &ours) else {
        let broker = if ours.is_none() { "lastword" } else { "Kafka" };
        find(
            format!("{api:?}: no scenario ran to its end on {broker}"),
            version,
        );
        return;
    };
    if !ours.iter().any(|it| (it.api, it.version) == (api, version)) {
        find(format!("{api:?}: advertised, but not exercised"), version);
    }
    if !theirs
        .iter()
        .map(|it| &it.case)
        .eq(ours.iter().map(|it| &it.case))
    {
        find(
            format!("{api:?}: the scenario took different paths"),
            version,
        );
        return;
    }
    for (theirs, ours) in theirs.iter().zip(ours) {
        for difference in tree::differences("", Some(&theirs.tree), Some(&ours.tree)) {
            let tree::Difference {
                path,
                kafka,
                lastword,
            } = difference;
            let (api, case) = (ours.api, &ours.case);
            let finding = format!("{api:?} ({case}) {path}: Kafka {kafka}, lastword {lastword}");
            find(finding, ours.version);
        }
    }
}
