//! Spreading a stage of a pass over threads, while its results stay in order.

use std::sync::mpsc;
use std::thread;

use crate::log::StorageError;

/// Takes a result. An error ends the work that gave it.
pub type Sink<'a, T> = &'a mut dyn FnMut(T) -> Result<(), StorageError>;

/// Runs `work` on each item, and gives all that it emits to `take`, on this thread and in the order
/// of the items. Each thread gets up to `lead` results ahead. The first error in that order ends it.
pub fn in_order<I: Sync, T: Send>(
    items: &[I],
    threads: usize,
    lead: usize,
    work: impl Fn(&I, Sink<'_, T>) -> Result<(), StorageError> + Sync,
    take: Sink<'_, T>,
) -> Result<(), StorageError> {
    let (threads, work) = (threads.min(items.len()), &work);
    thread::scope(|scope| {
        let spawn = |first: usize| {
            let (sender, results) = mpsc::sync_channel(lead);
            let send = move |it| sender.send(it).map_err(|_| StorageError::Cancelled);
            let run = move || {
                let mut share = items[first..].iter().step_by(threads);
                share.try_for_each(|item| {
                    send(work(item, &mut |result| send(Ok(Some(result)))).map(|()| None))
                })
            };
            let thread = thread::Builder::new().name("cleaner".into());
            (threads > 1 && thread.spawn_scoped(scope, run).is_ok()).then_some(results)
        };
        let helpers = Vec::from_iter((0..threads).map(spawn));
        for (item, helper) in items.iter().zip(helpers.iter().cycle()) {
            let Some(results) = helper else {
                work(item, take)?;
                continue;
            };
            // Only a panic closes the channel early, and the scope passes that on.
            while let Some(result) = results.recv().map_err(|_| StorageError::Cancelled)?? {
                take(result)?;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(threads: usize, failing: usize, refused: usize) -> (Vec<usize>, bool) {
        let mut taken = Vec::new();
        let fail_if = |it: bool| {
            if it {
                Err(StorageError::DiskFull)
            } else {
                Ok(())
            }
        };
        let work = |&item: &usize, emit: Sink<'_, usize>| {
            fail_if(item == failing)?;
            (0..item % 4).try_for_each(|_| emit(item))
        };
        let ended = in_order(&Vec::from_iter(0..40), threads, 1, work, &mut |item| {
            fail_if(item == refused).map(|()| taken.push(item))
        });
        (taken, matches!(ended, Err(StorageError::DiskFull)))
    }

    #[test]
    fn results_keep_their_order_and_none_follows_an_error() {
        let below = |end| Vec::from_iter((0..end).flat_map(|item| vec![item; item % 4]));
        for threads in [1, 2, 3, 50] {
            assert_eq!(run(threads, 99, 99), (below(40), false));
            assert_eq!(run(threads, 17, 99), (below(17), true));
            assert_eq!(run(threads, 30, 9), (below(9), true));
        }
    }
}
