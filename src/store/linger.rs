//! Whether a log's round should wait a moment for writes that are about to come.
//!
//! A producer with five requests in flight settles into two groups that take turns, one syncing
//! while the other is answered and sent again. So it pays for two syncs where one would do. If
//! recent rounds show such a crowd, the next waits for all of it, for no longer than a round takes.
//! A lone writer never waits.

use std::time::Duration;

/// With this much, a sync costs more for its bytes than for itself, and overlap is worth more.
const BYTES_MAX: usize = 128 * 1024;
/// A crowd counts only if it has been there for this many rounds.
const ROUNDS_REMEMBERED: usize = 6;
const WAIT_MAX: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Linger {
    /// What is queued for the next round.
    writes: usize,
    bytes: usize,
    round_writes: usize,
    /// How many writes were unanswered as each recent round ended.
    crowds: [usize; ROUNDS_REMEMBERED],
    round_time: Duration,
}

impl Linger {
    /// Counts a write, and says whether it is the one that ends the wait.
    pub fn add(&mut self, bytes: usize) -> bool {
        let was_complete = self.is_complete();
        self.writes += 1;
        self.bytes += bytes;
        !was_complete && self.is_complete()
    }

    /// How long the next round should wait, if at all.
    pub fn wait(&self) -> Option<Duration> {
        (!self.is_complete()).then_some(self.round_time.min(WAIT_MAX))
    }

    pub fn begin_round(&mut self) {
        self.round_writes = std::mem::take(&mut self.writes);
        self.bytes = 0;
    }

    pub fn end_round(&mut self, took: Duration) {
        self.crowds.rotate_right(1);
        self.crowds[0] = self.round_writes + self.writes;
        self.round_time = took;
    }

    pub fn is_large(&self) -> bool {
        self.bytes >= BYTES_MAX
    }

    fn is_complete(&self) -> bool {
        self.crowds.iter().any(|&crowd| self.writes >= crowd) || self.is_large()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUND_TIME: Duration = Duration::from_micros(300);

    /// The state after rounds of these many small writes, with one more write queued.
    fn after(rounds: &[usize]) -> Linger {
        let mut linger = Linger::default();
        for &writes in rounds {
            (0..writes).for_each(|_| _ = linger.add(100));
            linger.begin_round();
            linger.end_round(ROUND_TIME);
        }
        linger.add(100);
        linger
    }

    #[test]
    fn a_lone_writer_does_not_wait_even_among_wide_requests() {
        for rounds in [&[][..], &[1; 6], &[100], &[2, 3, 1, 3, 2, 3]] {
            assert_eq!(after(rounds).wait(), None, "{rounds:?}");
        }
    }

    #[test]
    fn a_crowd_is_awaited_until_it_is_whole_or_has_brought_enough_bytes() {
        let mut linger = after(&[3; 6]);
        assert_eq!(linger.wait(), Some(ROUND_TIME));
        assert_eq!([100; 3].map(|it| linger.add(it)), [false, true, false]);
        assert_eq!(linger.wait(), None);
        assert!(after(&[3; 6]).add(BYTES_MAX));
    }
}
