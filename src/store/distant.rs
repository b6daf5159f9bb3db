//! Fetches from segments that are only in the bucket. One that is slow goes on by itself, so that
//! the other partitions of its request need not wait, and wakes the request when it is done.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::env::blocking;
use super::handle::LogHandle;
use crate::log::{Fetched, ReadError, ReadRequest, Wait};

/// A read from blocks that have arrived ends within this.
const PROMPT: Duration = Duration::from_millis(5);
/// How many readers of one log it remembers.
const LATE_MAX: usize = 8;
/// The answer is a copy in memory.
const ANSWER_BYTES_MAX: usize = 4 * 1024 * 1024;

#[derive(Default)]
pub struct DistantReads(Mutex<VecDeque<Late>>);

/// It keeps no records: once it has ended they are in the bucket's cache.
struct Late {
    offset: i64,
    outcome: Arc<Mutex<Option<Result<(), ReadError>>>>,
    task: JoinHandle<()>,
}

impl DistantReads {
    /// `None` if the records are still on their way.
    pub async fn read(
        &self,
        handle: &Arc<LogHandle>,
        mut request: ReadRequest,
    ) -> Result<Option<Fetched>, ReadError> {
        request.max_bytes = request.max_bytes.min(ANSWER_BYTES_MAX);
        let reader = handle.clone();
        let read = async move {
            let turn = reader.env.distant_reads.clone().acquire_owned().await;
            blocking(move || (reader.read(request, Wait::Yes), turn).0).await?
        };
        match self.take_ended(request.offset) {
            Some(None) => return Ok(None),
            Some(Some(ended)) => return ended.and(Ok(read))?.await.map(Some),
            None => {}
        }
        let mut reading = Box::pin(read);
        if let Ok(fetched) = tokio::time::timeout(PROMPT, &mut reading).await {
            return fetched.map(Some);
        }
        let (outcome, watchers) = (Arc::<Mutex<_>>::default(), handle.watchers.clone());
        let mut late = self.0.lock();
        if late.len() >= LATE_MAX {
            late.pop_front().inspect(|it| it.task.abort());
        }
        late.push_back(Late {
            offset: request.offset,
            outcome: outcome.clone(),
            task: tokio::spawn(async move {
                let ended = reading.await.map(drop);
                *outcome.lock() = Some(ended);
                watchers.wake();
            }),
        });
        Ok(None)
    }

    /// Whether a read at `offset` was late, and how it has ended, if it has.
    fn take_ended(&self, offset: i64) -> Option<Option<Result<(), ReadError>>> {
        let mut late = self.0.lock();
        let place = late.iter().position(|it| it.offset == offset)?;
        let ended = late[place].outcome.lock().take();
        Some(ended.inspect(|_| drop(late.remove(place))))
    }
}
