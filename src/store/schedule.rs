//! Which background task runs next. It is a state machine that takes the time and does no I/O.
//!
//! Each lane has some slots, and its most urgent tasks fill them: the earliest deadline first. A
//! pass that is pushed out of its slot pauses at its next batch, and goes on when it has one again.

use std::collections::{BTreeSet, HashMap};

/// How many partitions may be opened or checkpointed at once.
const UPKEEP_SLOTS: usize = 4;
/// A pass over a small log mostly waits for syncs, so several run at once.
const SMALL_SLOTS: usize = 8;
/// For each slot: a routine pass, a requested one, and one with a deadline. Each holds a thread.
const PASSES_PER_SLOT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Short work on one log, which is never paused.
    Upkeep,
    /// Small logs and the internal ones, so that they never wait for a long pass.
    Small,
    Large,
}

/// The most urgent is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Deadline(i64),
    Requested,
    Routine,
}

/// What a task has to do, as of one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Due {
    pub ready: Option<(Lane, Priority)>,
    /// When the passing of time next changes that.
    pub recheck_ms: Option<i64>,
}

/// Equal priorities go in the order in which they became ready.
type Rank = (Priority, u64, TaskId);

#[derive(Default)]
struct LaneState {
    slots: usize,
    running_max: usize,
    ready: BTreeSet<Rank>,
    /// Those beyond the slots are paused.
    running: BTreeSet<Rank>,
}

pub struct Schedule {
    lanes: [LaneState; 3],
    /// Each task that is ready or running.
    ranks: HashMap<TaskId, (Lane, Rank)>,
    timers: BTreeSet<(i64, TaskId)>,
    timer_of: HashMap<TaskId, i64>,
    arrivals: u64,
}

impl Schedule {
    pub fn new(large_slots: usize) -> Self {
        let lane = |slots: usize, per_slot| LaneState {
            slots,
            running_max: slots.saturating_mul(per_slot),
            ..LaneState::default()
        };
        Self {
            lanes: [
                lane(UPKEEP_SLOTS, 1),
                lane(SMALL_SLOTS, PASSES_PER_SLOT),
                lane(large_slots.max(1), PASSES_PER_SLOT),
            ],
            ranks: HashMap::new(),
            timers: BTreeSet::new(),
            timer_of: HashMap::new(),
            arrivals: 0,
        }
    }

    /// Until it has run, a task that stays in its lane can only become more urgent.
    pub fn update(&mut self, id: TaskId, due: Due) {
        if let Some(at_ms) = self.timer_of.remove(&id) {
            self.timers.remove(&(at_ms, id));
        }
        if let Some(at_ms) = due.recheck_ms {
            self.timer_of.insert(id, at_ms);
            self.timers.insert((at_ms, id));
        }
        self.arrivals += 1;
        let mut next = (due.ready).map(|(lane, priority)| (lane, (priority, self.arrivals, id)));
        let mut is_running = false;
        if let Some((lane, rank)) = self.ranks.remove(&id) {
            let state = &mut self.lanes[lane as usize];
            is_running = !state.ready.remove(&rank) && state.running.remove(&rank);
            next = match next {
                Some((new_lane, new_rank)) if new_lane == lane => Some((lane, rank.min(new_rank))),
                _ if is_running => Some((lane, rank)),
                next => next,
            };
        }
        if let Some((lane, rank)) = next {
            self.ranks.insert(id, (lane, rank));
            let LaneState { ready, running, .. } = &mut self.lanes[lane as usize];
            (if is_running { running } else { ready }).insert(rank);
        }
    }

    /// A task whose time has come, so that it needs an update.
    pub fn expire(&mut self, now_ms: i64) -> Option<TaskId> {
        self.next_timer().filter(|&at_ms| at_ms <= now_ms)?;
        let (_, id) = self.timers.pop_first()?;
        self.timer_of.remove(&id);
        Some(id)
    }

    pub fn next_timer(&self) -> Option<i64> {
        self.timers.first().map(|&(at_ms, _)| at_ms)
    }

    /// A task that may run now.
    pub fn start(&mut self) -> Option<(TaskId, Lane)> {
        let (.., id) = self.lanes.iter_mut().find_map(|lane| {
            let rank = *lane.ready.first()?;
            let has_slot = lane.running.range(..rank).count() < lane.slots;
            (has_slot && lane.running.len() < lane.running_max).then(|| {
                lane.running.extend(lane.ready.take(&rank));
                rank
            })
        })?;
        Some((id, self.ranks[&id].0))
    }

    pub fn finish(&mut self, id: TaskId) {
        if let Some((lane, rank)) = self.ranks.remove(&id) {
            self.lanes[lane as usize].running.remove(&rank);
        }
    }

    pub fn is_paused(&self, id: TaskId) -> bool {
        self.ranks.get(&id).is_some_and(|(lane, rank)| {
            let lane = &self.lanes[*lane as usize];
            lane.running.len() > lane.slots && lane.running.range(..rank).count() >= lane.slots
        })
    }

    pub fn is_idle(&self) -> bool {
        self.lanes.iter().all(|lane| lane.running.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::Priority::{Deadline, Requested, Routine};
    use super::*;

    fn ready(schedule: &mut Schedule, id: u64, lane: Lane, priority: Priority) {
        let due = Due {
            ready: Some((lane, priority)),
            recheck_ms: None,
        };
        schedule.update(TaskId(id), due);
    }

    fn started(schedule: &mut Schedule) -> Vec<u64> {
        std::iter::from_fn(|| schedule.start())
            .map(|(id, _)| id.0)
            .collect()
    }

    #[test]
    fn the_earliest_deadline_goes_first_and_equals_keep_their_order() {
        let mut schedule = Schedule::new(1);
        let priorities = [Routine, Deadline(20), Requested, Routine, Deadline(10)];
        for (id, priority) in (0..).zip(priorities) {
            ready(&mut schedule, id, Lane::Large, priority);
        }
        ready(&mut schedule, 0, Lane::Large, Routine);
        for id in [4, 1, 2, 0, 3] {
            assert_eq!(started(&mut schedule), [id]);
            schedule.finish(TaskId(id));
        }
        assert!(schedule.is_idle());
    }

    #[test]
    fn a_deadline_pauses_a_routine_pass_and_a_small_log_waits_for_neither() {
        let mut schedule = Schedule::new(1);
        for (id, priority) in (0..).zip([Routine, Requested, Deadline(10)]) {
            ready(&mut schedule, id, Lane::Large, priority);
            assert_eq!(started(&mut schedule), [id]);
        }
        ready(&mut schedule, 3, Lane::Large, Deadline(5));
        ready(&mut schedule, 4, Lane::Small, Routine);
        assert_eq!(
            started(&mut schedule),
            [4],
            "a slot has three passes at most"
        );
        let paused = |schedule: &Schedule| [0, 1, 2, 4].map(|id| schedule.is_paused(TaskId(id)));
        assert_eq!(paused(&schedule), [true, true, false, false]);
        ready(&mut schedule, 0, Lane::Large, Deadline(1));
        assert_eq!(paused(&schedule), [false, true, true, false]);
    }

    #[test]
    fn a_timer_comes_once_and_an_update_replaces_it() {
        let mut schedule = Schedule::new(1);
        for at_ms in [5, 10] {
            schedule.update(
                TaskId(1),
                Due {
                    ready: None,
                    recheck_ms: Some(at_ms),
                },
            );
        }
        assert_eq!(
            [9, 10, 11].map(|now| schedule.expire(now)),
            [None, Some(TaskId(1)), None]
        );
    }
}
