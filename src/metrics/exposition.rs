//! One scrape, encoded by the `prometheus` crate.

use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

use super::latency::Latency;

/// The media type of an [`Exposition`].
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A sample takes several times more memory than its text, so only this many wait to be encoded.
const PENDING_MAX: usize = 256;

/// The answer to one scrape.
#[derive(Default)]
pub struct Exposition {
    text: String,
    /// The latest metric, with the samples that are not in `text` yet.
    pending: Option<MetricFamily>,
    has_header: bool,
}

/// The latest metric, to which samples are added.
pub struct Family<'a>(&'a mut Exposition);

/// Any number. Prometheus keeps each as a float.
pub trait Value {
    fn to_f64(self) -> f64;
}

macro_rules! values {
    ($($number:ty),*) => {$(
        impl Value for $number {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
values!(u8, i32, i64, u64, usize, f64);

impl Exposition {
    /// Begins a metric. As is the convention, a name that ends in `_total` is a counter.
    pub fn family(&mut self, name: &str, help: &str) -> Family<'_> {
        match name.ends_with("_total") {
            true => self.begin(name, help, MetricType::COUNTER),
            false => self.begin(name, help, MetricType::GAUGE),
        }
    }

    /// Begins a metric for [`Family::latency`].
    pub fn histograms(&mut self, name: &str, help: &str) -> Family<'_> {
        self.begin(name, help, MetricType::HISTOGRAM)
    }

    /// A metric without labels.
    pub fn single(&mut self, name: &str, help: &str, value: impl Value) {
        self.family(name, help).sample(&[], value);
    }

    pub fn finish(mut self) -> String {
        self.encode();
        self.text
    }

    fn begin(&mut self, name: &str, help: &str, kind: MetricType) -> Family<'_> {
        self.encode();
        let mut family = MetricFamily::default();
        family.set_name(name.into());
        family.set_help(help.into());
        family.set_field_type(kind);
        (self.pending, self.has_header) = (Some(family), false);
        Family(self)
    }

    /// The crate heads each run of samples, and refuses an empty one. But a metric has exactly one
    /// header, even with no sample.
    fn encode(&mut self) {
        let Some(family) = &mut self.pending else {
            return;
        };
        let is_empty = family.get_metric().is_empty();
        if is_empty {
            family.mut_metric().push(Metric::default());
        }
        let encoded = TextEncoder.encode_to_string(std::slice::from_ref(family));
        let encoded = encoded.expect("the metric has a name and a sample");
        let is_wanted = |line: &&str| match line.starts_with('#') {
            true => !self.has_header,
            false => !is_empty,
        };
        self.text
            .extend(encoded.split_inclusive('\n').filter(is_wanted));
        self.has_header = true;
        family.mut_metric().clear();
    }
}

impl Family<'_> {
    pub fn sample(&mut self, labels: &[(&str, &str)], value: impl Value) {
        let (value, mut gauge, mut counter) =
            (value.to_f64(), Gauge::default(), Counter::default());
        gauge.set_value(value);
        counter.set_value(value);
        // The metric's type decides which of the two is encoded.
        let mut metric = Metric::from_gauge(gauge);
        metric.set_counter(counter);
        self.push(labels, metric);
    }

    pub fn latency(&mut self, labels: &[(&str, &str)], latency: &Latency) {
        self.push(labels, latency.snapshot());
    }

    fn push(&mut self, labels: &[(&str, &str)], mut metric: Metric) {
        let pair = |&(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        };
        metric.set_label(labels.iter().map(pair).collect());
        let pending = self.0.pending.get_or_insert_default().mut_metric();
        pending.push(metric);
        if pending.len() == PENDING_MAX {
            self.0.encode();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_end_its_own_sample() {
        let mut out = Exposition::default();
        out.single("a_total", "A.", 1.5);
        out.family("b", "B.")
            .sample(&[("x", "\"} 1\nc\\"), ("y", "")], 2);
        let expected = "# HELP a_total A.\n# TYPE a_total counter\na_total 1.5\n\
                        # HELP b B.\n# TYPE b gauge\nb{x=\"\\\"} 1\\nc\\\\\",y=\"\"} 2\n";
        assert_eq!(out.finish(), expected);
    }

    #[test]
    fn a_metric_has_one_header_however_many_samples_it_has() {
        for samples in [0, PENDING_MAX, 2 * PENDING_MAX + 1] {
            let (mut out, mut expected) = (Exposition::default(), String::new());
            let mut family = out.family("a", "A.");
            for number in 0..samples {
                family.sample(&[("n", &number.to_string())], number);
                expected += &format!("a{{n=\"{number}\"}} {number}\n");
            }
            let header = "# HELP a A.\n# TYPE a gauge\n";
            assert_eq!(out.finish(), format!("{header}{expected}"));
        }
    }
}
