//! Lets two threads work in turn, and keeps them at the same workload.

use std::sync::mpsc::{Receiver, Sender, channel};

/// One thread's end. Once it is dropped, as in a panic, the other thread goes on alone.
pub struct Baton {
    /// Each message gives the number of workloads that its sender has finished.
    give: Sender<usize>,
    take: Receiver<usize>,
    finished: usize,
}

impl Baton {
    /// The first end has the first turn.
    pub fn pair() -> [Baton; 2] {
        let ((to_first, first), (to_second, second)) = (channel(), channel());
        to_first.send(0).unwrap();
        [(to_second, first), (to_first, second)].map(|(give, take)| Baton {
            give,
            take,
            finished: 0,
        })
    }

    /// Waits for this thread's turn, and tells whether the other is still at an earlier workload.
    pub fn take(&self) -> bool {
        self.take.recv().is_ok_and(|other| other < self.finished)
    }

    /// Gives the other thread one turn, or as many as it needs to catch up.
    pub fn pass(&self) {
        while self.give.send(self.finished).is_ok() && self.take() {}
    }

    pub fn finish_workload(&mut self) {
        self.finished += 1;
    }
}
