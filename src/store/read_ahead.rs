//! Making a cold reader's next fetches before it does, so that the disk and the checksums work
//! while the last answer is sent. They leave the bytes in the page cache, and are dropped.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::watch;

use super::handle::LogHandle;
use crate::log::{Fetched, ReadRequest, Wait};

/// It gets this far ahead of the reader, and goes on once half of that is read.
const LEAD_BYTES: usize = 16 * 1024 * 1024;
/// For a smaller fetch the kernel reads far enough ahead.
const FETCH_BYTES_MIN: usize = 256 * 1024;

/// A reader that comes back later than this is not waiting for this log's disk. It may read
/// hundreds of logs, whose leads would push each other out of the page cache.
const EAGER_MS: i64 = 50;

/// It follows one reader of a log at a time.
#[derive(Default)]
pub struct ReadAhead(watch::Sender<State>);

#[derive(Default)]
struct State {
    /// The offset and the size of each fetch that is done, and that the reader has yet to make.
    done: VecDeque<(i64, usize)>,
    next_offset: i64,
    is_running: bool,
    /// Where the last cold fetch ended, and when.
    last_cold: Option<(i64, i64)>,
}

impl State {
    fn lead_bytes(&self) -> usize {
        self.done.iter().map(|&(_, bytes)| bytes).sum()
    }
}

impl ReadAhead {
    /// Waits for a fetch at `offset` if that is under way, and says whether it was.
    pub async fn catch_up(&self, offset: i64) -> bool {
        let is_under_way = |state: &State| state.is_running && state.next_offset == offset;
        let mut state = self.0.subscribe();
        let must_wait = is_under_way(&state.borrow());
        must_wait && state.wait_for(|it| !is_under_way(it)).await.is_ok()
    }

    /// Notes a fetch that has been made. `was_cold` if it had to wait for the disk.
    pub fn follow(
        &self,
        handle: &Arc<LogHandle>,
        request: ReadRequest,
        fetched: &Fetched,
        was_cold: bool,
    ) {
        if !fetched.more || request.max_bytes < FETCH_BYTES_MIN {
            return;
        }
        let mut turn = None;
        self.0.send_if_modified(|state| {
            let is_expected = state.done.front().is_some_and(|it| it.0 <= request.offset)
                && request.offset < state.next_offset;
            if is_expected {
                state.done.retain(|it| it.0 > request.offset);
            } else if was_cold && !state.is_running {
                let now_ms = handle.env.disk.clock.liveness_ms();
                let last = state.last_cold.replace((fetched.next_offset, now_ms));
                if !last.is_some_and(|it| it.0 == request.offset && now_ms - it.1 <= EAGER_MS) {
                    return false;
                }
                (state.done, state.next_offset) = (VecDeque::new(), fetched.next_offset);
            } else {
                return false;
            }
            if !state.is_running && state.lead_bytes() <= LEAD_BYTES / 2 {
                turn = handle.env.read_aheads.clone().try_acquire_owned().ok();
                state.is_running = turn.is_some();
            }
            false
        });
        if let Some(turn) = turn {
            let (state, handle) = (self.0.clone(), handle.clone());
            tokio::task::spawn_blocking(move || {
                let _fatal = (turn, handle.env.disk.stop_on_panic("reading ahead"));
                while step(&state, &handle, request) {}
            });
        }
    }
}

/// Says whether to go on. A failure is left for the reader to meet.
fn step(state: &watch::Sender<State>, handle: &LogHandle, request: ReadRequest) -> bool {
    let request = ReadRequest {
        offset: state.borrow().next_offset,
        max_bytes: request.max_bytes.min(LEAD_BYTES / 4),
        at_least_one: true,
        copy: false,
        ..request
    };
    let log = handle
        .check_active()
        .and_then(|()| handle.log(Wait::No))
        .ok();
    let fetched = log.and_then(|log| log.read(request, Wait::Yes).ok());
    let mut goes_on = false;
    state.send_modify(|state| {
        if let Some(fetched) = &fetched {
            state
                .done
                .push_back((request.offset, fetched.records.len()));
            state.next_offset = fetched.next_offset;
            goes_on = fetched.more && state.lead_bytes() < LEAD_BYTES;
        }
        state.is_running = goes_on;
    });
    goes_on
}
