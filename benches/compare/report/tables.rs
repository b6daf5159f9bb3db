//! The Markdown tables, one for each group of workloads and one for the hardware's limits.

use super::{number, rows_of};
use crate::figures::{Figures, Row, Side, Summary, Target};
use crate::hardware;
use crate::workloads::Group;

/// Ten times the job may cost ten times as much, and a fifth more for the spread between runs.
const GROWTH_MAX: f64 = 12.0;

/// The cells of a row after its title and unit.
type Cells = fn(&Figures, &Row) -> Vec<String>;

/// The columns that hold a row against our own targets.
const TARGET_COLUMNS: [&str; 3] = ["Target", "At most", "Met"];

/// Targets guide development, and tell a reader of the published page nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Targets {
    Shown,
    Hidden,
}

pub fn all(figures: &Figures, targets: Targets) -> Option<String> {
    let tables: [(Vec<&Row>, &str, &[&str], Cells); 4] = [
        (
            rows_of(Group::BesideKafka).collect(),
            "Beside Kafka",
            &[
                "Kafka",
                "lastword",
                "Times better",
                "Target",
                "Met",
                "Of the hardware's limit",
            ],
            beside_kafka,
        ),
        (
            rows_of(Group::Cost).collect(),
            "The cost of cleaning",
            &["lastword", "Target", "Met"],
            cost,
        ),
        (
            rows_of(Group::Scale).collect(),
            "Scale",
            &["A tenth", "Full size", "Growth", "At most", "Met"],
            scale,
        ),
        (
            hardware::ROWS.iter().collect(),
            "The hardware's limits",
            &["Measured"],
            hardware,
        ),
    ];
    let written = tables
        .map(|(rows, title, columns, cells)| table(figures, rows, title, columns, cells, targets));
    written
        .into_iter()
        .flatten()
        .reduce(|all, next| all + "\n" + &next)
}

/// This and the next two have their own places on the page, because they are often measured alone.
pub fn access(figures: &Figures, targets: Targets) -> Option<String> {
    let rows = rows_of(Group::Access).collect();
    let columns = ["lastword", "Target", "Met"];
    table(figures, rows, "Cost and accuracy", &columns, cost, targets)
}

pub fn import(figures: &Figures, targets: Targets) -> Option<String> {
    let rows = rows_of(Group::Import).collect();
    let columns = ["Measured", "Target", "Met"];
    table(
        figures,
        rows,
        "Copying 1 GB from Kafka",
        &columns,
        cost,
        targets,
    )
}

pub fn bucket(figures: &Figures, targets: Targets) -> Option<String> {
    let rows = rows_of(Group::Bucket).collect();
    let columns = ["MinIO", "With 50 ms added", "Target", "Met"];
    table(figures, rows, "On MinIO", &columns, on_bucket, targets)
}

fn table(
    figures: &Figures,
    rows: Vec<&Row>,
    title: &str,
    columns: &[&str],
    cells: Cells,
    targets: Targets,
) -> Option<String> {
    let is_shown = |column: &&str| targets == Targets::Shown || !TARGET_COLUMNS.contains(column);
    let is_measured = |row: &&Row| {
        let mut sides = [Side::Baseline, Side::Subject].into_iter();
        sides.any(|side| figures.summary(row, side).is_some())
    };
    let lines: String = rows
        .into_iter()
        .filter(is_measured)
        .map(|row| {
            let cells = columns.iter().zip(cells(figures, row));
            let cells = cells.filter_map(|(column, cell)| is_shown(column).then_some(cell));
            let cells = Vec::from_iter(cells).join(" | ");
            format!("| {} | {} | {cells} |\n", row.title, row.unit)
        })
        .collect();
    let columns = Vec::from_iter(columns.iter().copied().filter(is_shown));
    let (head, rule) = (columns.join(" | "), "--:|".repeat(columns.len()));
    (!lines.is_empty())
        .then(|| format!("### {title}\n\n| Row | Unit | {head} |\n|---|---|{rule}\n{lines}"))
}

fn beside_kafka(figures: &Figures, row: &Row) -> Vec<String> {
    let (advantage, ours) = (figures.advantage(row), figures.summary(row, Side::Subject));
    let (target, met) = match row.target {
        Some(Target::TimesKafka(times)) => (number(times), advantage.map(|ours| ours >= times)),
        _ => against_bound(row, ours),
    };
    let limit = row
        .limit
        .and_then(|limit| figures.summary(limit, Side::Subject));
    let share = ours
        .zip(limit)
        .map(|(ours, limit)| row.advantage(ours.median, limit.median));
    vec![
        spread(figures.summary(row, Side::Baseline)),
        spread(ours),
        advantage.map(number).unwrap_or_default(),
        target,
        verdict(met),
        share
            .map(|share| format!("{:.0}%", share * 100.0))
            .unwrap_or_default(),
    ]
}

fn cost(figures: &Figures, row: &Row) -> Vec<String> {
    let ours = figures.summary(row, Side::Subject);
    let (target, met) = against_bound(row, ours);
    vec![spread(ours), target, verdict(met)]
}

fn scale(figures: &Figures, row: &Row) -> Vec<String> {
    let full = figures.summary(row, Side::Subject);
    let growth = figures.advantage(row).map(f64::recip);
    let growth_max = match row.target {
        Some(Target::Growth(times)) => times,
        _ => GROWTH_MAX,
    };
    let within_bound = full
        .zip(bound(row))
        .is_none_or(|(full, bound)| full.median <= bound);
    let bound = bound(row).map(|bound| format!(", {} {}", number(bound), row.unit));
    vec![
        spread(figures.summary(row, Side::Baseline)),
        spread(full),
        growth
            .map(|growth| number(growth) + "×")
            .unwrap_or_default(),
        format!("{growth_max}×{}", bound.unwrap_or_default()),
        verdict(growth.map(|growth| growth <= growth_max && within_bound)),
    ]
}

fn on_bucket(figures: &Figures, row: &Row) -> Vec<String> {
    let sides = [Side::Baseline, Side::Subject].map(|side| figures.summary(row, side));
    let [(target, near), (_, far)] = sides.map(|side| against_bound(row, side));
    let met = near.map(|_| [near, far].map(verdict).join(", "));
    let [near, far] = sides.map(spread);
    vec![near, far, target, met.unwrap_or_default()]
}

/// The row's bound in words, and whether the median keeps it.
fn against_bound(row: &Row, ours: Option<Summary>) -> (String, Option<bool>) {
    let (word, bound, keeps): (_, _, fn(&f64, &f64) -> bool) = match row.target {
        Some(Target::AtMost(bound)) => ("most", bound, f64::le),
        Some(Target::AtLeast(bound)) => ("least", bound, f64::ge),
        _ => return (String::new(), None),
    };
    (
        format!("at {word} {} {}", number(bound), row.unit),
        ours.map(|ours| keeps(&ours.median, &bound)),
    )
}

fn hardware(figures: &Figures, row: &Row) -> Vec<String> {
    vec![spread(figures.summary(row, Side::Subject))]
}

fn bound(row: &Row) -> Option<f64> {
    match row.target {
        Some(Target::AtMost(bound)) => Some(bound),
        _ => None,
    }
}

/// `median (least–most)`
fn spread(summary: Option<Summary>) -> String {
    let Some(summary) = summary else {
        return String::new();
    };
    let [median, least, most] = [summary.median, summary.least, summary.most].map(number);
    if least == most {
        median
    } else {
        format!("{median} ({least}–{most})")
    }
}

fn verdict(met: Option<bool>) -> String {
    met.map_or("", |met| if met { "yes" } else { "**no**" })
        .to_owned()
}
