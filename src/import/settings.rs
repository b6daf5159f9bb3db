//! The settings that a topic's copy gets. It does no I/O.

use std::collections::BTreeMap;

use crate::config::{BrokerOverrides, Config, Overrides, Source};

/// These decide what is deleted. A copy without one of them would not be true.
const VITAL: [&str; 6] = [
    "cleanup.policy",
    "delete.retention.ms",
    "max.compaction.lag.ms",
    "min.compaction.lag.ms",
    "retention.bytes",
    "retention.ms",
];

#[derive(Debug, Default, PartialEq)]
pub struct Translated {
    pub overrides: Overrides,
    /// One for each setting that was added or left out.
    pub notes: Vec<String>,
}

/// What was set on the topic is kept. What it inherits from the source's brokers is set on the copy
/// if ours would differ: else a topic that is kept for ever there would lose its data after a week.
pub fn translate(
    theirs: &BTreeMap<String, (String, i8)>,
    config: &Config,
    broker: &BrokerOverrides,
) -> Result<Translated, String> {
    let (mut translated, built_in) = (Translated::default(), Config::default());
    let Translated { overrides, notes } = &mut translated;
    for (name, (value, source)) in theirs {
        let (is_own, is_vital) = (
            *source == Source::Topic as i8,
            VITAL.contains(&name.as_str()),
        );
        if *source == Source::Default as i8 && !is_vital {
            continue;
        }
        let mut trial = overrides.clone();
        trial.insert(name.clone(), value.clone());
        let [before, after] = [&*overrides, &trial].map(|it| config.topic_config(broker, it));
        // The broker may be served without the settings that the import was given.
        let [bare, with] = [&*overrides, &trial].map(|it| built_in.topic_config(broker, it));
        let is_needed = after != before || (is_vital && with != bare);
        let objection = match config.check_topic(broker, &trial) {
            Err(error) if is_vital => return Err(format!("{name}={value} cannot be set: {error}")),
            Err(error) => error.to_string(),
            Ok(()) if after.flush_messages > before.flush_messages => {
                "on Kafka it adds syncs, and here it would remove them".to_owned()
            }
            Ok(()) if after.min_insync_replicas > 1 => "there is one replica".to_owned(),
            Ok(()) if !is_own && !is_needed => continue,
            Ok(()) => {
                *overrides = trial;
                let note =
                    || format!("{name}={value}, a default of the source, is set on the topic");
                notes.extend((!is_own).then(note));
                continue;
            }
        };
        notes.push(format!(
            "{name}={value} is left out ({})",
            objection.trim_end_matches('.')
        ));
    }
    Ok(translated)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(theirs: &[(&str, &str, Source)]) -> Result<Translated, String> {
        let theirs = theirs
            .iter()
            .map(|it| (it.0.to_owned(), (it.1.to_owned(), it.2 as i8)));
        translate(
            &theirs.collect(),
            &Config::default(),
            &BrokerOverrides::default(),
        )
    }

    #[test]
    fn keeping_for_ever_does_not_rest_on_the_settings_of_the_import() {
        let forever = ("-1".to_owned(), Source::Default as i8);
        let theirs = [("retention.ms".to_owned(), forever)].into();
        let config = Config::with(&[("log.retention.ms", "-1")]);
        let translated = translate(&theirs, &config, &BrokerOverrides::default());
        assert_eq!(translated.unwrap().overrides["retention.ms"], "-1");
    }

    #[test]
    fn a_copy_deletes_what_its_source_would_and_keeps_our_promises() {
        let Translated { overrides, notes } = translated(&[
            ("cleanup.policy", "delete", Source::Topic),
            ("confluent.tier.enable", "true", Source::Topic),
            ("delete.retention.ms", "86400000", Source::Static),
            ("flush.messages", "10000", Source::Static),
            ("flush.ms", "1000", Source::Topic),
            (
                "max.message.bytes",
                "5000000",
                Source::DynamicClusterDefault,
            ),
            (
                "message.timestamp.after.max.ms",
                "9223372036854775807",
                Source::Default,
            ),
            ("min.insync.replicas", "2", Source::Topic),
            ("remote.storage.enable", "true", Source::Topic),
            // As Kafka reports log.retention.hours=-1.
            ("retention.ms", "-1", Source::Default),
            ("segment.bytes", "13", Source::Topic),
        ])
        .unwrap();
        assert_eq!(
            Vec::from_iter(overrides.keys()),
            ["cleanup.policy", "max.message.bytes", "retention.ms"]
        );
        assert_eq!(notes.iter().filter(|it| it.contains("left out")).count(), 6);
        assert_eq!(notes.len(), 8);
    }

    #[test]
    fn a_topic_is_refused_rather_than_given_another_policy() {
        let refusal = translated(&[("cleanup.policy", "archive", Source::Topic)]).unwrap_err();
        assert!(refusal.starts_with("cleanup.policy=archive cannot be set"));
    }
}
