//! An SVG chart of how many times better than Kafka each main row is, on a log scale.

use super::{number, rows_of};
use crate::figures::Figures;
use crate::workloads::Group;

const WIDTH: f64 = 900.0;
const PLOT_LEFT: f64 = 330.0;
const PLOT_RIGHT: f64 = 840.0;
const PLOT_TOP: f64 = 70.0;
const ROW_HEIGHT: f64 = 22.0;

/// The ends of the axis. A bar that would pass them stops there, and its label tells the rest.
const LEAST: f64 = 0.25;
const MOST: f64 = 1000.0;

const AHEAD: &str = "#1f77b4";
const BEHIND: &str = "#e8710a";

struct Bar {
    title: &'static str,
    advantage: f64,
}

/// Nothing, unless both brokers ran.
pub fn draw(figures: &Figures) -> Option<String> {
    // A row with no target is a detail of the one above it.
    let main_rows = rows_of(Group::BesideKafka).filter(|row| row.target.is_some());
    let bars = main_rows.filter_map(|row| {
        Some(Bar {
            title: row.title,
            advantage: figures.advantage(row)?,
        })
    });
    let bars: Vec<String> = bars
        .enumerate()
        .map(|(index, bar)| bar.draw(index))
        .collect();
    if bars.is_empty() {
        return None;
    }
    let bottom = PLOT_TOP + ROW_HEIGHT * bars.len() as f64;
    let (height, grid, bars) = (bottom + 34.0, grid(bottom), bars.concat());
    Some(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="28" font-size="17" font-weight="bold">How many times better lastword is than Apache Kafka</text>
<text x="16" y="50">Medians, on a log scale. Kafka wins where a bar points left.</text>
{grid}{bars}</svg>
"##
    ))
}

fn position(times: f64) -> f64 {
    let share = (times.clamp(LEAST, MOST) / LEAST).log(MOST / LEAST);
    (PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)).round()
}

fn grid(bottom: f64) -> String {
    let lines = [0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 300.0, 1000.0].map(|times| {
        let (x, label_y) = (position(times), bottom + 18.0);
        let colour = if times == 1.0 { "#222" } else { "#ddd" };
        format!(
            r#"<path d="M{x} {PLOT_TOP}V{bottom}" stroke="{colour}"/><text x="{x}" y="{label_y}" text-anchor="middle">{times}×</text>
"#
        )
    });
    lines.concat()
}

impl Bar {
    fn draw(&self, index: usize) -> String {
        let top = PLOT_TOP + ROW_HEIGHT * index as f64 + 2.0;
        let (middle, baseline) = (top + 9.0, top + 13.0);
        let [parity, end] = [1.0, self.advantage].map(position);
        let (title_x, label_x) = (PLOT_LEFT - 8.0, end.max(parity) + 6.0);
        let colour = if self.advantage >= 1.0 { AHEAD } else { BEHIND };
        let (title, label) = (self.title, number(self.advantage));
        format!(
            r#"<text x="{title_x}" y="{baseline}" text-anchor="end">{title}</text><path d="M{parity} {middle}H{end}" stroke="{colour}" stroke-width="14"/><text x="{label_x}" y="{baseline}">{label}×</text>
"#
        )
    }
}
