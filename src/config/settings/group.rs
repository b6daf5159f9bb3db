//! Consumer groups, under the classic protocol and that of KIP-848, and their offsets.

use crate::config::ConfigError;
use crate::config::setting::{INT_MAX, int, list, long, section, short};
use crate::config::values::Values;

section! {
    /// The timing and limits of consumer groups.
    pub struct GroupConfig {
        /// How long an empty classic group waits for more members. Kafka's default is 3000, and 0 in the file it ships.
        initial_rebalance_delay_ms: i64 = int("group.initial.rebalance.delay.ms").default("0").at_least(0),
        /// The shortest session that a classic member may ask for.
        session_timeout_ms_min: i64 = int("group.min.session.timeout.ms").default("6000").at_least(0),
        /// The longest session that a classic member may ask for.
        session_timeout_ms_max: i64 = int("group.max.session.timeout.ms").default("1800000").at_least(0),
        /// The most members in a classic group.
        members_max: usize = int("group.max.size").default(INT_MAX).at_least(1),
        /// The most groups.
        groups_max: usize = int("max.groups").default("100000").at_least(1).ours(),
        /// The most members in all groups together.
        all_members_max: usize = int("max.group.members").default("50000").at_least(1).ours(),
        /// The most memory for all groups' members, assignments and offsets together.
        state_bytes_max: usize = long("max.group.state.bytes").default("268435456").at_least(1).ours(),
        /// The session of a member with `group.protocol=consumer`.
        consumer_session_timeout_ms: i64 = int("group.consumer.session.timeout.ms").default("45000").at_least(1),
        /// How often a member with `group.protocol=consumer` sends a heartbeat.
        consumer_heartbeat_interval_ms: i32 = int("group.consumer.heartbeat.interval.ms").default("5000").at_least(1),
        /// The most members in a group with `group.protocol=consumer`.
        consumer_members_max: usize = int("group.consumer.max.size").default(INT_MAX).at_least(1),
        /// The assignors that members may ask for. The first is the default.
        consumer_assignors: Vec<String> = list("group.consumer.assignors").default("uniform,range")
            .one_of(&["uniform", "range"]),
        /// The longest text that may come with a committed offset.
        offset_metadata_bytes_max: usize = int("offset.metadata.max.bytes").default("4096").at_least(0),
        /// How long a member's offset commit waits for the disk before it fails with a retriable error. It is
        /// never more than a third of the member's session timeout.
        commit_timeout_ms: i64 = int("offsets.commit.timeout.ms").default("5000").at_least(1),
        /// How long offsets are kept once their group is empty.
        offsets_retention_minutes: i64 = int("offsets.retention.minutes").default("10080").at_least(1),
        /// How often offsets are checked for expiry.
        offsets_retention_check_interval_ms: i64 = long("offsets.retention.check.interval.ms")
            .default("600000").at_least(1),
    }
    derived {
        /// Whether a member is assigned only the topics that its user may describe.
        hides_topics: bool = |values: &Values| Ok(super::access::has_authorizer(values)),
    }
    rows {
        /// There is one copy of the offsets.
        _ = short("offsets.topic.replication.factor").always_one(),
    }
}

impl GroupConfig {
    /// Checks what no single row can.
    pub(in crate::config) fn check(&self, values: &Values) -> Result<(), ConfigError> {
        if self.session_timeout_ms_min > self.session_timeout_ms_max {
            let reason = format!(
                "it is above group.max.session.timeout.ms ({})",
                self.session_timeout_ms_max
            );
            return Err(values.error("group.min.session.timeout.ms", reason));
        }
        if i64::from(self.consumer_heartbeat_interval_ms) >= self.consumer_session_timeout_ms {
            let reason = format!(
                "it must be below group.consumer.session.timeout.ms ({})",
                self.consumer_session_timeout_ms
            );
            return Err(values.error("group.consumer.heartbeat.interval.ms", reason));
        }
        if self.consumer_assignors.is_empty() {
            return Err(values.error(
                "group.consumer.assignors",
                "it must name uniform, range or both",
            ));
        }
        Ok(())
    }
}
