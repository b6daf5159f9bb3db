//! Prometheus's text format. There is no registry: each scrape reads the state that the broker
//! keeps anyway, so metrics cost nothing between scrapes and a deleted topic leaves none behind.

use std::fmt::{Display, Write};

/// The media type of an [`Exposition`].
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The answer to one scrape.
#[derive(Default)]
pub struct Exposition {
    text: String,
}

/// One metric, to which samples are added.
pub struct Family<'a> {
    text: &'a mut String,
    name: &'a str,
}

impl Exposition {
    /// Begins a metric. As is the convention, a name that ends in `_total` is a counter.
    pub fn family<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let _infallible = write!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}\n");
        Family {
            text: &mut self.text,
            name,
        }
    }

    /// A metric without labels.
    pub fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help).sample(&[], value);
    }

    pub fn finish(self) -> String {
        self.text
    }
}

impl Family<'_> {
    pub fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.text.push_str(self.name);
        for (index, (name, value)) in labels.iter().enumerate() {
            self.text
                .extend([if index == 0 { "{" } else { "," }, name, "=\""]);
            for character in value.chars() {
                match character {
                    '\\' | '"' | '\n' => self.text.extend(character.escape_default()),
                    _ => self.text.push(character),
                }
            }
            self.text.push('"');
        }
        let close = if labels.is_empty() { "" } else { "}" };
        let _infallible = writeln!(self.text, "{close} {value}");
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
}
