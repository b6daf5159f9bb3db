//! Values that Kafka 3.9 starts with and that no row allows, as the values that mean the same.

const ASSIGNORS: &str = "org.apache.kafka.coordinator.group.assignor.";

/// What any negative number means for each.
const NEGATIVE_MEANS: [(&str, &str); 8] = [
    ("connections.max.idle.ms", "-1"),
    ("connections.max.reauth.ms", "0"),
    ("default.replication.factor", "1"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "0"),
    ("log.retention.ms", "-1"),
    ("offset.metadata.max.bytes", "0"),
    ("queued.max.request.bytes", "-1"),
];

/// The text to read for the row `name`. `None` leaves it unset.
pub(in crate::config) fn respell(name: &str, text: &str) -> Option<String> {
    let is_negative = text.parse().is_ok_and(|number: i64| number < 0);
    let meaning = NEGATIVE_MEANS.iter().find(|(it, _)| *it == name);
    Some(match (name, meaning) {
        (_, Some((_, meaning))) if is_negative => meaning.to_string(),
        ("node.id", _) if text == "-1" => return None,
        ("group.consumer.assignors", _) => text
            .replace(&format!("{ASSIGNORS}UniformAssignor"), "uniform")
            .replace(&format!("{ASSIGNORS}RangeAssignor"), "range"),
        _ => text.to_owned(),
    })
}
