//! How far readers see a log: what the disk allows, held back by what the follower has confirmed.

use std::collections::VecDeque;

use super::error::Offsets;

#[derive(Default)]
pub(super) struct Visibility {
    allowed: Offsets,
    confirmed_offset: i64,
    /// The log's reach before its first unconfirmed batch, then after each. Empty if it has none.
    reaches: VecDeque<Offsets>,
}

impl Visibility {
    /// It never goes back.
    pub fn allow(&mut self, reach: Offsets) {
        self.allowed.high_watermark = self.allowed.high_watermark.max(reach.high_watermark);
        self.allowed.last_stable = self.allowed.last_stable.max(reach.last_stable);
    }

    /// Hides the batch between two reaches, unless its confirmation has come first.
    pub fn hold(&mut self, before: Offsets, after: Offsets) {
        if self.reaches.is_empty() {
            self.reaches.push_back(before);
        }
        self.reaches.push_back(after);
        self.confirm(self.confirmed_offset);
    }

    pub fn confirm(&mut self, end_offset: i64) {
        self.confirmed_offset = end_offset;
        let confirmed = (self.reaches).partition_point(|it| it.high_watermark <= end_offset);
        match confirmed == self.reaches.len() {
            true => self.reaches = VecDeque::new(),
            false => drop(self.reaches.drain(..confirmed.saturating_sub(1))),
        }
    }

    /// A transaction counts as unconfirmed from its start until its marker is confirmed.
    pub fn first_unconfirmed(&self) -> Option<i64> {
        Some(self.reaches.front()?.last_stable)
    }

    pub fn offsets(&self, start: i64) -> Offsets {
        let (allowed, limit) = (self.allowed, self.reaches.front().unwrap_or(&self.allowed));
        Offsets {
            start,
            high_watermark: allowed.high_watermark.min(limit.high_watermark),
            last_stable: allowed.last_stable.min(limit.last_stable).max(start),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_goes_no_further_than_a_committed_reader_sees() {
        let reach = |last_stable, high_watermark| Offsets {
            start: 0,
            high_watermark,
            last_stable,
        };
        let mut visibility = Visibility::default();
        visibility.hold(reach(3, 7), reach(8, 8));
        visibility.allow(reach(8, 8));
        assert_eq!(visibility.offsets(0).last_stable, 3);
        assert_eq!(visibility.first_unconfirmed(), Some(3));
        visibility.confirm(8);
        assert_eq!(visibility.first_unconfirmed(), None);
    }
}
