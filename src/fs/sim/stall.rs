//! Holding up calls, as a stalled disk does.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::{Call, SimFs};

/// Calls that match wait until this is dropped.
pub struct Stall(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    held: usize,
    is_over: bool,
}

impl Stall {
    pub fn when(fs: &SimFs, matches: impl Fn(Call, &Path) -> bool + Send + Sync + 'static) -> Self {
        let stall = Self(Arc::default());
        let shared = stall.0.clone();
        fs.before_each(move |call, path| {
            let (state, changed) = &*shared;
            let mut state = state.lock();
            if !state.is_over && matches(call, path) {
                state.held += 1;
                changed.notify_all();
                changed.wait_while(&mut state, |state| !state.is_over);
            }
        });
        stall
    }

    /// Whether this many calls are held.
    pub fn holds(&self, calls: usize) -> bool {
        self.0.0.lock().held >= calls
    }

    /// Waits until this many calls are held.
    #[track_caller]
    pub fn wait_for(&self, calls: usize) {
        let (state, changed) = &*self.0;
        let too_few = |state: &mut State| state.held < calls;
        let waited = changed.wait_while_for(&mut state.lock(), too_few, Duration::from_secs(60));
        assert!(!waited.timed_out(), "no such call came");
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.0.0.lock().is_over = true;
        self.0.1.notify_all();
    }
}
