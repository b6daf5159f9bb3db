//! Turns figures into Markdown tables and a chart, and puts them where they belong.

mod chart;
mod tables;

use std::fs;
use std::time::SystemTime;

use self::tables::Targets;
use crate::figures::{Figures, Row};
use crate::machine;
use crate::options::Options;
use crate::support::{kafka, repository};
use crate::workloads::{self, Group};

const PAGE: &str = "docs/benchmark.md";
const CHART: &str = "benchmark.svg";

pub fn publish(figures: &Figures, options: &Options) {
    let headed = |other: &str, tables| format!("{}\n{tables}", heading(figures, options, other));
    let kafka = format!(" and Apache Kafka {}", kafka::CURRENT);
    let report = |targets| Some(headed(&kafka, tables::all(figures, targets)?));
    let access = |targets| Some(headed("", tables::access(figures, targets)?));
    let import = |targets| Some(headed(&kafka, tables::import(figures, targets)?));
    let on_bucket = |targets| Some(headed(" and MinIO", tables::bucket(figures, targets)?));
    let shown = Targets::Shown;
    for text in [
        report(shown),
        access(shown),
        import(shown),
        on_bucket(shown),
    ] {
        text.inspect(|text| println!("\n{text}"));
    }
    figures
        .failures()
        .for_each(|label| eprintln!("Failed: {label}."));
    let mut chart_path = options.directory.join(CHART);
    let chart = chart::draw(figures);
    if options.write_docs {
        chart_path = repository(PAGE).with_file_name(CHART);
        let link = format!("![How many times better lastword is than Kafka, by row]({CHART})\n\n");
        let link = chart.as_ref().map_or(String::new(), |_| link);
        rewrite_page("figures", report(Targets::Hidden).map(|text| link + &text));
        rewrite_page("access", access(Targets::Hidden));
        rewrite_page("import", import(Targets::Hidden));
        rewrite_page("bucket", on_bucket(Targets::Hidden));
    }
    if let Some(chart) = chart {
        fs::write(&chart_path, chart).unwrap();
        eprintln!("The chart is {}.", chart_path.display());
    }
}

fn heading(figures: &Figures, options: &Options, other: &str) -> String {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let mut text = format!(
        "lastword {}{other} on {}: {}.\n",
        env!("CARGO_PKG_VERSION"),
        &now[.."YYYY-MM-DD".len()],
        machine::describe(&options.directory),
    );
    if figures.smoke {
        text += "\n**A smoke run: the sizes are tiny, and the figures mean nothing.**\n";
    }
    let failures = Vec::from_iter(figures.failures());
    if !failures.is_empty() {
        text += &format!("\n**Failed: {}.**\n", failures.join(", "));
    }
    text
}

/// A part of the page for which this run has no figures stays as it is.
fn rewrite_page(part: &str, figures: Option<String>) {
    let Some(figures) = figures else { return };
    let [begin, end] = ["begin", "end"].map(|edge| format!("<!-- {part}: {edge} -->"));
    let page = fs::read_to_string(repository(PAGE)).unwrap();
    let (before, rest) = page
        .split_once(&begin)
        .expect("the page has lost its first marker");
    let (_, after) = rest
        .split_once(&end)
        .expect("the page has lost its second marker");
    fs::write(
        repository(PAGE),
        format!("{before}{begin}\n{figures}{end}{after}"),
    )
    .unwrap();
}

fn rows_of(group: Group) -> impl Iterator<Item = &'static Row> {
    let members = workloads::ALL
        .iter()
        .filter(move |workload| workload.group == group);
    members.flat_map(|workload| workload.rows)
}

/// Three significant digits, or a whole number with commas.
fn number(value: f64) -> String {
    if !value.is_finite() {
        return "∞".to_owned();
    }
    if value >= 99.5 || value.fract() == 0.0 {
        let mut digits = format!("{value:.0}");
        for position in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
            digits.insert(position, ',');
        }
        return digits;
    }
    let decimals = (2.0 - value.log10().floor()).min(4.0) as usize;
    let text = format!("{value:.decimals$}");
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
