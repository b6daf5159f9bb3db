//! The store's work that goes by interval and not by deadline.

use std::sync::Arc;
use std::time::Duration;

use super::env::Env;
use super::table::LogTable;
use super::upkeep::CLOCK_JUMP_MS;

/// Well under what counts as a pause.
const TICK_MS: i64 = 250;
const REMOVAL_RETRY: Duration = Duration::from_secs(5);
/// Kafka too leaves the logs alone for this long after a start.
const FIRST_RETENTION_CHECK_MS: i64 = 30_000;
const PRODUCER_CHECK_MS_MAX: i64 = 600_000;

pub async fn retry_removals(logs: &Arc<LogTable>) {
    loop {
        tokio::time::sleep(REMOVAL_RETRY).await;
        logs.remove_deleted().await;
    }
}

/// It does no I/O, so a long silence here means that the whole broker stood still.
pub async fn watch_clock(env: &Env, logs: &LogTable) {
    let (clock, retention_interval_ms) = (&env.disk.clock, env.config.retention_check_interval_ms);
    let producer_interval_ms =
        (env.config.producer_id_expiration_ms / 10).min(PRODUCER_CHECK_MS_MAX);
    let mut retention_ms = env.now_ms() + retention_interval_ms.min(FIRST_RETENTION_CHECK_MS);
    let (mut producers_ms, mut clock_gap_ms) = (0, clock.gap_ms());
    let mut resumed_ms = env.pauses.last_end_ms(0);
    loop {
        let tick_ms = TICK_MS.min(retention_interval_ms).unsigned_abs();
        tokio::time::sleep(Duration::from_millis(tick_ms)).await;
        let now_ms = env.now_ms();
        if now_ms >= retention_ms {
            retention_ms = now_ms.saturating_add(retention_interval_ms);
            check_retention(logs);
        }
        if now_ms >= producers_ms {
            producers_ms = now_ms + producer_interval_ms;
            expire_producers(env, logs);
        }
        // The scheduler's sleep stands still while the machine is suspended.
        let before_ms = std::mem::replace(&mut resumed_ms, env.pauses.last_end_ms(0));
        if resumed_ms != before_ms || (clock.gap_ms() - clock_gap_ms).abs() > CLOCK_JUMP_MS {
            clock_gap_ms = clock.gap_ms();
            env.scheduler.wake_all();
        }
    }
}

pub fn check_retention(logs: &LogTable) {
    (logs.all().iter()).for_each(|log| log.cleaning.check_retention());
}

pub fn expire_producers(env: &Env, logs: &LogTable) {
    env.refusals.expire();
    let (now_ms, kept_ms) = (env.now_ms(), env.config.producer_id_expiration_ms);
    if now_ms >= env.pauses.grace_end_ms(kept_ms) {
        for log in logs.all().iter().filter_map(|it| it.handle.log_if_open()) {
            log.update_producers(|producers| producers.expire(now_ms - kept_ms));
        }
    }
}
