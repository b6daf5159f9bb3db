//! Where each leader epoch begins in a log. It does no I/O.
//!
//! The epoch rises when a broker starts from a copy that may lack acknowledged writes. Their
//! offsets are used again, so a reader that is past the end of its epoch has read what is lost.

use std::sync::Arc;

use crate::format::manifest::v2;
use crate::format::mirror;

/// Both epochs and offsets ascend. Epoch 0 begins at offset 0, and is not listed.
#[derive(Clone, Debug, Default)]
pub struct LeaderEpochs(Arc<[EpochStart]>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EpochStart {
    pub epoch: i32,
    pub offset: i64,
}

mirror!(struct EpochStart = v2::EpochStart { epoch, offset });

/// An epoch, and the offset that follows its last record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpochEnd {
    pub epoch: i32,
    pub offset: i64,
}

/// A log's epochs as readers see them at one moment.
pub struct EpochHistory {
    /// The last is the broker's own.
    epochs: LeaderEpochs,
    end_offset: i64,
}

impl LeaderEpochs {
    /// Only an epoch above the last begins.
    pub fn note(&mut self, epoch: i32, offset: i64) {
        if epoch > self.last().epoch {
            let start = EpochStart { epoch, offset };
            self.0 = self.0.iter().copied().chain([start]).collect();
        }
    }

    /// The epoch of the record at `offset`.
    pub fn at(&self, offset: i64) -> i32 {
        let begun = self.0.iter().rfind(|start| start.offset <= offset);
        begun.map_or(0, |start| start.epoch)
    }

    /// Those that begin at or after `offset`.
    pub(super) fn since(&self, offset: i64) -> impl Iterator<Item = EpochStart> {
        (self.0.iter().copied()).filter(move |start| start.offset >= offset)
    }

    /// Where the broker's own epoch begins. Until it has a batch here, that is the log's end.
    pub(super) fn start_of_current(&self, current: i32, end_offset: i64) -> i64 {
        match self.last() {
            last if last.epoch < current => end_offset,
            last => last.offset,
        }
    }

    pub(super) fn history(&self, current: i32, end_offset: i64) -> EpochHistory {
        let mut epochs = self.clone();
        epochs.note(current, end_offset);
        EpochHistory { epochs, end_offset }
    }

    fn last(&self) -> EpochStart {
        self.0.last().copied().unwrap_or_default()
    }
}

impl EpochHistory {
    /// The epoch of the record that has `offset`, or will have it.
    pub fn at(&self, offset: i64) -> i32 {
        self.epochs.at(offset)
    }

    /// The last epoch up to `asked` that the log has. `None` if `asked` is none, or is yet to come.
    pub fn end_of(&self, asked: i32) -> Option<EpochEnd> {
        let starts = &self.epochs.0;
        let (begun, later) = starts.split_at(starts.partition_point(|it| it.epoch <= asked));
        (0..=self.epochs.last().epoch)
            .contains(&asked)
            .then(|| EpochEnd {
                epoch: begun.last().map_or(0, |start| start.epoch),
                offset: later.first().map_or(self.end_offset, |start| start.offset),
            })
    }
}
