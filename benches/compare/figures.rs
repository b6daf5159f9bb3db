//! The rows of the tables, and the samples measured for them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const MB: f64 = 1e6;
pub const GB: f64 = 1e9;
pub const MIB: f64 = 1024.0 * 1024.0;

/// One line of a table. Its title identifies it.
#[derive(Clone, Copy)]
pub struct Row {
    pub title: &'static str,
    pub unit: &'static str,
    pub higher_is_better: bool,
    pub target: Option<Target>,
    /// The row that says what the hardware allows.
    pub limit: Option<&'static Row>,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times better than Kafka.
    TimesKafka(f64),
    /// No more than this, in the row's unit.
    AtMost(f64),
    /// No less than this, in the row's unit.
    AtLeast(f64),
    /// No more than this many times what it is at a tenth of the size.
    Growth(f64),
}

impl Row {
    /// A row where less is better.
    pub const fn cost(title: &'static str, unit: &'static str) -> Row {
        Row {
            title,
            unit,
            higher_is_better: false,
            target: None,
            limit: None,
        }
    }

    /// A row where more is better.
    pub const fn rate(title: &'static str, unit: &'static str) -> Row {
        let mut row = Row::cost(title, unit);
        row.higher_is_better = true;
        row
    }

    pub const fn times_kafka(mut self, times: f64) -> Row {
        self.target = Some(Target::TimesKafka(times));
        self
    }

    pub const fn at_most(mut self, bound: f64) -> Row {
        self.target = Some(Target::AtMost(bound));
        self
    }

    pub const fn at_least(mut self, bound: f64) -> Row {
        self.target = Some(Target::AtLeast(bound));
        self
    }

    pub const fn grows_at_most(mut self, times: f64) -> Row {
        self.target = Some(Target::Growth(times));
        self
    }

    pub const fn limited_by(mut self, limit: &'static Row) -> Row {
        self.limit = Some(limit);
        self
    }

    /// How many times better `value` is than `other`.
    pub fn advantage(&self, value: f64, other: f64) -> f64 {
        if self.higher_is_better {
            value / other
        } else {
            other / value
        }
    }
}

/// Which of a row's two series a sample belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// What the subject is held against: Kafka, or the same job at a tenth of the size or on a
    /// bucket with no delay.
    Baseline,
    Subject,
}

/// The median and the range of a series.
#[derive(Clone, Copy)]
pub struct Summary {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

/// All that a run measured.
#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub smoke: bool,
    /// By side, then by row title.
    samples: [BTreeMap<String, Vec<f64>>; 2],
    /// Whether each workload that ran got right answers.
    outcomes: BTreeMap<String, bool>,
}

impl Figures {
    pub fn new(smoke: bool) -> Figures {
        Figures {
            smoke,
            samples: Default::default(),
            outcomes: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, row: &Row, side: Side, value: f64) {
        let series = self.samples[side as usize].entry(row.title.to_owned());
        series.or_default().push(value);
    }

    pub fn set_outcome(&mut self, label: String, succeeded: bool) {
        self.outcomes.insert(label, succeeded);
    }

    pub fn failures(&self) -> impl Iterator<Item = &str> {
        let failed = self.outcomes.iter().filter(|(_, succeeded)| !**succeeded);
        failed.map(|(label, _)| label.as_str())
    }

    pub fn summary(&self, row: &Row, side: Side) -> Option<Summary> {
        let samples = self.samples[side as usize].get(row.title)?;
        Some(Summary {
            median: percentile(samples, 50),
            least: percentile(samples, 0),
            most: percentile(samples, 100),
        })
    }

    /// How many times better the subject's median is than the baseline's.
    pub fn advantage(&self, row: &Row) -> Option<f64> {
        let subject = self.summary(row, Side::Subject)?.median;
        Some(row.advantage(subject, self.summary(row, Side::Baseline)?.median))
    }

    /// Adopts whatever `other` has and these figures lack.
    pub fn fill_from(&mut self, other: Figures) {
        assert_eq!(self.smoke, other.smoke, "the runs differ in size");
        for (ours, theirs) in self.samples.iter_mut().zip(other.samples) {
            for (title, series) in theirs {
                ours.entry(title).or_insert(series);
            }
        }
        for (label, succeeded) in other.outcomes {
            self.outcomes.entry(label).or_insert(succeeded);
        }
    }

    pub fn load(path: &Path) -> Figures {
        let json = fs::read(path).expect("there is no earlier run to keep figures from");
        serde_json::from_slice(&json).expect("the earlier run's figures are unreadable")
    }

    pub fn save(&self, path: &Path) {
        fs::write(path, serde_json::to_vec_pretty(self).unwrap()).unwrap();
    }
}

/// Interpolates between the two nearest samples, so that an even count favours neither broker.
pub fn percentile(samples: &[f64], percent: u8) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() - 1) as f64 * f64::from(percent) / 100.0;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

pub fn megabytes_per_second(bytes: u64, duration: Duration) -> f64 {
    bytes as f64 / MB / duration.as_secs_f64()
}
