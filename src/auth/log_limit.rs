//! Keeps clients from filling the disk with lines about themselves.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::clock::Clock;

const LINES_PER_WINDOW: u32 = 20;
const WINDOW_MS: i64 = 10_000;
/// Further sources share one allowance.
const SOURCES_MAX: usize = 50;

/// Gives each source so many lines in each window, so that a flood from one hides no other.
pub struct LogLimit {
    /// What the lines are about, in the plural.
    subject: &'static str,
    clock: Clock,
    window: Mutex<Window>,
}

#[derive(Default)]
struct Window {
    started_ms: i64,
    lines: HashMap<String, u32>,
}

impl LogLimit {
    pub fn new(subject: &'static str, clock: Clock) -> Self {
        Self {
            subject,
            clock,
            window: Mutex::default(),
        }
    }

    /// Calls `write` unless the source has had its lines, and says so after the last.
    pub fn log(&self, source: &str, write: impl FnOnce()) {
        self.log_and_end(source, write, |notice| tracing::warn!("{notice}"));
    }

    /// Likewise, but `end` writes that notice.
    pub fn log_and_end(&self, source: &str, write: impl FnOnce(), end: impl FnOnce(&str)) {
        let lines = self.count_line(source);
        if lines <= LINES_PER_WINDOW {
            write();
        }
        if lines == LINES_PER_WINDOW {
            let (subject, seconds) = (self.subject, WINDOW_MS / 1000);
            end(&format!("more {subject} go unlogged for up to {seconds} s"));
        }
    }

    fn count_line(&self, source: &str) -> u32 {
        let now_ms = self.clock.liveness_ms();
        let mut window = self.window.lock();
        if now_ms - window.started_ms >= WINDOW_MS {
            window.started_ms = now_ms;
            window.lines.clear();
        }
        let has_place = window.lines.len() < SOURCES_MAX || window.lines.contains_key(source);
        let source = if has_place { source } else { "" };
        let lines = window.lines.entry(source.to_owned()).or_default();
        *lines = lines.saturating_add(1);
        *lines
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_flood_is_cut_short_and_hides_no_other_source() {
        let clock = Clock::manual(0);
        let limit = LogLimit::new("lines", clock.clone());
        let written = |source: &str, tries| {
            let mut lines = 0;
            (0..tries).for_each(|_| limit.log(source, || lines += 1));
            lines
        };
        assert_eq!((written("a", 1000), written("b", 3)), (20, 3));
        let many: u32 = (0..1000).map(|it| written(&it.to_string(), 1)).sum();
        assert_eq!(many, 48 + 20);
        clock.advance(Duration::from_secs(10));
        assert_eq!(written("a", 1000), 20);
    }
}
