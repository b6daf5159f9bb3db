//! One connection's totals and recent rates. Recording moves the window, so it needs no timer.

use std::time::{Duration, Instant};

/// Rates cover the step that is under way and the one before it.
const STEP: Duration = Duration::from_secs(5);

/// A connection's first request does not count as thousands a second.
const SPAN_MIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub requests: u64,
    pub errors: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub throttled_ms: u64,
}

#[derive(Clone, Debug)]
pub struct Activity {
    pub total: Usage,
    pub since: Instant,
    step_end: Instant,
    /// The totals at the start of the previous step, and of this one.
    marks: [Usage; 2],
}

impl Activity {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            total: Usage::default(),
            since: now,
            step_end: now + STEP,
            marks: Default::default(),
        }
    }

    /// The totals, for adding what happens at `now`.
    pub(super) fn at(&mut self, now: Instant) -> &mut Usage {
        if now >= self.step_end {
            let idle_steps = (now - self.step_end).as_secs() / STEP.as_secs();
            let previous = if idle_steps == 0 {
                self.marks[1]
            } else {
                self.total
            };
            self.marks = [previous, self.total];
            self.step_end += Duration::from_secs((idle_steps + 1) * STEP.as_secs());
        }
        &mut self.total
    }

    /// How much `field` has lately grown in a second.
    pub fn rate(&self, now: Instant, field: fn(&Usage) -> u64) -> f64 {
        let mut moved = self.clone();
        moved.at(now);
        let span = (2 * STEP).saturating_sub(moved.step_end - now);
        let span = span.min(now - self.since).max(SPAN_MIN);
        (field(&moved.total) - field(&moved.marks[0])) as f64 / span.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_follows_the_last_seconds_and_falls_to_zero_by_itself() {
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        let rate = |activity: &Activity, ms| activity.rate(at(ms), |it| it.requests);
        let mut activity = Activity::new(start);
        activity.at(at(0)).requests += 3;
        assert_eq!([rate(&activity, 1), rate(&activity, 6000)], [3.0, 0.5]);

        for second in 60..82 {
            activity.at(at(second * 1000)).requests += if second < 70 { 1000 } else { 10 };
        }
        assert_eq!(rate(&activity, 82_000), 10.0);
        assert_eq!(rate(&activity, 85_000), 4.0);
        assert_eq!(rate(&activity, 90_000), 0.0);
        assert_eq!(activity.total.requests, 10_123);
    }
}
