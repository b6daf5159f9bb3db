//! The `KAFKA_*` variables of the apache, confluentinc, bitnami and wurstmeister images.

use std::collections::BTreeMap;

use super::{Sources, backslashes, secrets, unread};
use crate::config::assign::unquote;
use crate::config::value::split_list;
use crate::config::{ConfigError, Origin, settings};

/// Variables that are no setting, less their `KAFKA_`. One that ends in `_` stands for all that
/// begin with it.
const NOT_SETTINGS: &[&str] = &[
    // For the JVM and the images' own scripts.
    "DEBUG",
    "ENABLE_KRAFT",
    "GC_LOG_OPTS",
    "HEAP_OPTS",
    "HOME",
    "INTER_BROKER_PASSWORD",
    "INTER_BROKER_USER",
    "JMX_",
    "JVM_PERFORMANCE_OPTS",
    "KRAFT_",
    "LOG4J_",
    "OPTS",
    "TOOLS_LOG4J_LOGLEVEL",
    "VERSION",
    // From Kubernetes, for a service called kafka.
    "PORT",
    "PORT_",
    "SERVICE_",
    // Read by name.
    "CREATE_TOPICS",
    "CREATE_TOPICS_SEPARATOR",
];

/// The variables that we may read. One that is empty counts as unset, which is what a compose
/// file's `${NAME}` gives when it has no value.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// Those of this process.
    pub fn of_process() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        std::env::vars_os()
            .map(|(name, value)| (text(name), text(value)))
            .collect()
    }

    /// Only those for the settings `log.*`, which decide what topics keep.
    #[cfg(feature = "cli")]
    pub fn about_logs(mut self) -> Self {
        (self.0)
            .retain(|name, _| name.starts_with("KAFKA_LOG_") || name.starts_with("KAFKA_CFG_LOG_"));
        self
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    pub(super) fn insert(&mut self, name: &str, text: &str) {
        self.0.insert(name.to_owned(), text.trim().to_owned());
    }

    pub(super) fn get(&self, name: &str) -> Option<(&str, Origin)> {
        let value = self.0.get(name)?;
        Some((value, Origin::Variable(name.to_owned())))
    }
}

impl FromIterator<(String, String)> for Environment {
    fn from_iter<T: IntoIterator<Item = (String, String)>>(variables: T) -> Self {
        let trimmed = variables
            .into_iter()
            .map(|(name, value)| (name, value.trim().to_owned()));
        Self(trimmed.filter(|(_, value)| !value.is_empty()).collect())
    }
}

impl Sources {
    pub fn add_environment(&mut self, environment: &Environment) -> Result<(), ConfigError> {
        let environment = &secrets::with_files_read(environment)?;
        for name in ["CLUSTER_ID", "KAFKA_KRAFT_CLUSTER_ID"] {
            if let Some((id, origin)) = environment.get(name) {
                self.set("cluster.id", id, origin);
            }
        }
        if let Some((level, origin)) = environment.get("KAFKA_LOG4J_ROOT_LOGLEVEL") {
            let level = level
                .to_lowercase()
                .replace("fatal", "error")
                .replace("all", "trace");
            self.set("logging.level", level, origin);
        }
        secrets::add(self, environment)?;
        // Bitnami's own names come last, as they win in its image.
        let mut variables: Vec<_> = environment.iter().collect();
        variables.sort_by_key(|(name, _)| name.starts_with("KAFKA_CFG_"));
        for (variable, text) in variables {
            if let Some(name) = setting_name(variable, text) {
                let origin = Origin::Variable(variable.clone());
                let text = backslashes::read(self, &name, text, &origin)?;
                self.set(&name, text, origin);
            }
        }
        secrets::add_bitnami_client_auth(self, environment);
        self.listen_where_advertised();
        unread::warn(self, environment);
        self.add_created_topics(environment)
    }

    /// A variable that only advertises listeners also opens them, on every interface.
    fn listen_where_advertised(&mut self) {
        let Some(advertised) = self.last("advertised.listeners").cloned() else {
            return;
        };
        if matches!(advertised.origin, Origin::Variable(_)) {
            let on_every_interface = |endpoint: String| {
                let name_and_port = endpoint.split_once("://").zip(endpoint.rsplit_once(':'));
                name_and_port.map_or(endpoint.clone(), |((name, _), (_, port))| {
                    format!("{name}://:{port}")
                })
            };
            let listeners: Vec<_> = split_list(unquote(&advertised.text))
                .into_iter()
                .map(on_every_interface)
                .collect();
            self.set_if_unset("listeners", listeners.join(","), advertised.origin);
        }
    }

    /// `KAFKA_CREATE_TOPICS=name:partitions:replicas[:cleanup.policy],...`
    fn add_created_topics(&mut self, environment: &Environment) -> Result<(), ConfigError> {
        let Some((text, origin)) = environment.get("KAFKA_CREATE_TOPICS") else {
            return Ok(());
        };
        let separator = environment.get("KAFKA_CREATE_TOPICS_SEPARATOR");
        for entry in topic_entries(unquote(text), separator.map_or(",", |(it, _)| unquote(it))) {
            let fields: Vec<&str> = entry.split(':').map(str::trim).collect();
            let bad_replicas = fields
                .get(2)
                .is_some_and(|it| !it.is_empty() && it.parse::<i16>().is_err());
            if fields.len() > 4 || bad_replicas {
                let reason = format!("{entry:?} is not NAME:PARTITIONS:REPLICAS[:CLEANUP_POLICY]");
                return Err(ConfigError::at(&origin, reason));
            }
            if let Some(replicas @ 2..) = fields.get(2).and_then(|it| it.parse::<i16>().ok()) {
                self.warnings.push(format!(
                    "{origin}: {} asks for {replicas} replicas, but there is one broker: using 1",
                    fields[0]
                ));
            }
            let settings = [
                ("partitions", fields.get(1)),
                ("cleanup.policy", fields.get(3)),
            ]
            .into_iter()
            .filter_map(|(name, text)| {
                Some((name, *text.filter(|it| !it.is_empty())?, origin.clone()))
            });
            self.declare_topic(fields[0], settings, origin.clone())?;
        }
        Ok(())
    }
}

/// Splits at the separator and at white space between entries, but not inside `compact,delete`.
fn topic_entries(text: &str, separator: &str) -> Vec<String> {
    let separator = if separator.is_empty() {
        "\n"
    } else {
        separator
    };
    let mut entries: Vec<String> = Vec::new();
    for piece in text.split(separator).flat_map(str::split_whitespace) {
        let is_policy = ["compact", "delete"]
            .iter()
            .any(|it| piece.eq_ignore_ascii_case(it));
        match entries.last_mut() {
            Some(last) if is_policy && last.matches(':').count() == 3 => {
                *last += &format!(",{piece}")
            }
            Some(last) if last.ends_with(':') || piece.starts_with(':') => *last += piece,
            _ => entries.push(piece.to_owned()),
        }
    }
    entries
}

/// The setting that a variable stands for, if any.
fn setting_name(variable: &str, text: &str) -> Option<String> {
    let rest = variable.strip_prefix("KAFKA_")?;
    let matches =
        |known: &&str| rest == *known || (known.ends_with('_') && rest.starts_with(known));
    let is_from_kubernetes =
        text.starts_with("tcp://") || rest.contains("_SERVICE_") || rest.contains("_TCP_");
    let name = rest.strip_prefix("CFG_").unwrap_or(rest).to_lowercase();
    let name = name
        .replace("___", "-")
        .split("__")
        .map(|part| part.replace('_', "."))
        .collect::<Vec<_>>()
        .join("_");
    if settings::on_broker(&name).is_some() {
        return Some(name);
    }
    if NOT_SETTINGS.iter().any(matches) || secrets::reads(variable) || is_from_kubernetes {
        return None;
    }
    // People write the listeners SASL_SSL and SASL_PLAINTEXT with one underscore.
    Some(
        name.replacen("name.sasl.ssl.", "name.sasl_ssl.", 1)
            .replacen("name.sasl.plaintext.", "name.sasl_plaintext.", 1),
    )
}
