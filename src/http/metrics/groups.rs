//! Consumer groups, their lag and the deletes that they missed.

use crate::inspect::report::{Position, Status, TopicTotal};
use crate::inspect::text::printable;
use crate::metrics::Exposition;

pub fn groups(out: &mut Exposition, status: &Status) {
    // Prometheus would take control characters, but what prints its labels may not.
    let groups: Vec<_> = status
        .groups
        .iter()
        .map(|group| (printable(&group.group), group))
        .collect();
    let mut members = out.family("kafka_consumergroup_members", "Members of the group.");
    for (name, group) in &groups {
        members.sample(&[("consumergroup", name)], group.members);
    }
    let mut add =
        |metric: &str, help: &str, value: fn(&Position) -> i64, sum: fn(&TopicTotal) -> i64| {
            let mut family = out.family(metric, help);
            for (name, group) in &groups {
                for at in &group.positions {
                    let partition = at.partition.to_string();
                    family.sample(
                        &[
                            ("consumergroup", name),
                            ("topic", &at.topic),
                            ("partition", &partition),
                        ],
                        value(at),
                    );
                }
            }
            let metric = format!("{metric}_sum");
            let mut family = out.family(&metric, "The same, summed over the topic's partitions.");
            for (name, group) in &groups {
                for total in &group.totals {
                    family.sample(
                        &[("consumergroup", name), ("topic", &total.topic)],
                        sum(total),
                    );
                }
            }
        };
    add(
        "kafka_consumergroup_current_offset",
        "The committed offset.",
        |at| at.offset,
        |total| total.offset,
    );
    add(
        "kafka_consumergroup_lag",
        "Offsets that the group has yet to pass.",
        |at| at.lag,
        |total| total.lag,
    );
    let mut family = out.family(
        "lastword_omitted_entries",
        "What these metrics leave out, for http.max.listed.offsets.",
    );
    family.sample(&[("kind", "groups")], status.omitted.groups);
    family.sample(&[("kind", "positions")], status.omitted.positions);
    family.sample(&[("kind", "missed_deletes")], status.omitted.missed_deletes);

    let mut family = out.family(
        "lastword_group_missed_deletes",
        "1 while the group is listed as having missed a delete.",
    );
    for missed in &status.missed_deletes {
        let (group, partition) = (printable(&missed.group), missed.partition.to_string());
        family.sample(
            &[
                ("consumergroup", &group),
                ("topic", &missed.topic),
                ("partition", &partition),
            ],
            1,
        );
    }
}
