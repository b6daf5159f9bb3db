//! The places that settings are written in: files, the environment and flags.

mod backslashes;
mod environment;
mod image;
mod properties;
mod secrets;
mod temporary;
mod toml;
mod unread;

use std::io::Read;
use std::path::Path;

pub use environment::Environment;

use super::assign::{self, Assignment};
use super::{Config, ConfigError, DeclaredTopic, Origin, Overrides};

/// Far above any real file. It ends the reading of something like `/dev/zero`.
const FILE_BYTES_MAX: u64 = 16 << 20;

/// Settings as they were written, in order. Of two for one name, the later wins.
#[derive(Clone, Default)]
pub struct Sources {
    assignments: Vec<Assignment>,
    topics: Vec<DeclaredTopic>,
    warnings: Vec<String>,
}

impl Sources {
    pub fn set(&mut self, name: &str, text: impl Into<String>, origin: Origin) {
        self.assignments
            .push(Assignment::new(assign::tidy_name(name), text, origin));
    }

    /// Reads a file as TOML or Java properties, by its extension or else by its content.
    pub fn add_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let text = read_text(path).map_err(ConfigError::new)?;
        self.add_text(path, &text)
    }

    /// As [`Sources::add_file`], for a file that has been read.
    pub fn add_text(&mut self, path: &Path, text: &str) -> Result<(), ConfigError> {
        let has_extension = |wanted| {
            path.extension()
                .is_some_and(|it| it.eq_ignore_ascii_case(wanted))
        };
        if has_extension("toml") || (!has_extension("properties") && toml::is_valid(text)) {
            toml::read(self, path, text)
        } else {
            properties::read(self, path, text)
        }
    }

    /// Asks for a topic. `partitions` among its settings is the partition count.
    pub fn declare_topic<'a>(
        &mut self,
        name: &str,
        settings: impl IntoIterator<Item = (&'a str, &'a str, Origin)>,
        origin: Origin,
    ) -> Result<(), ConfigError> {
        let mut topic = DeclaredTopic {
            name: name.trim().to_owned(),
            partitions: None,
            overrides: Overrides::new(),
            origin,
        };
        for (name, text, origin) in settings {
            let setting = Assignment::new(assign::tidy_name(name), text, origin);
            if setting.name == "partitions" {
                topic.partitions = Some(assign::partition_count(text, &setting.origin)?);
            } else {
                let value = assign::topic_override(&setting)?;
                topic.overrides.insert(setting.name, value);
            }
        }
        self.topics.retain(|earlier| earlier.name != topic.name);
        self.topics.push(topic);
        Ok(())
    }

    /// The text that `name` has so far.
    pub fn text_of(&self, name: &str) -> Option<&str> {
        self.last(name).map(|assignment| assignment.text.as_str())
    }

    /// The text that each name has so far.
    #[cfg(feature = "cli")]
    pub fn texts(&self) -> std::collections::BTreeMap<&str, &str> {
        let assignments = self.assignments.iter();
        assignments.map(|it| (&*it.name, &*it.text)).collect()
    }

    /// The TLS settings in a client's file. They have the names that a listener's have.
    #[cfg(feature = "cli")]
    pub fn client_tls(&self) -> Result<super::ListenerSecurity, ConfigError> {
        let of_tls = self.assignments.iter().filter_map(|it| {
            let name = match it.name.as_str() {
                "ssl.ca.location" => "ssl.truststore.location",
                "ssl.ca.pem" => "ssl.truststore.certificates",
                name => name,
            };
            (name.starts_with("ssl.")).then(|| Assignment::new(name, &it.text, it.origin.clone()))
        });
        super::ListenerSecurity::read(&assign::collect(of_tls.collect(), &mut Vec::new())?)
    }

    pub fn into_config(self) -> Result<Config, ConfigError> {
        Config::new(self.assignments, self.topics, self.warnings)
    }

    fn last(&self, name: &str) -> Option<&Assignment> {
        self.assignments
            .iter()
            .rfind(|assignment| assignment.name == name)
    }

    fn set_if_unset(&mut self, name: &str, text: impl Into<String>, origin: Origin) {
        if self.last(name).is_none() {
            self.set(name, text, origin);
        }
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let failure =
        |reason: &dyn std::fmt::Display| format!("cannot read {}: {reason}", path.display());
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        .map_err(|error| failure(&error))?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(failure(&"it is larger than 16 MiB"));
    }
    let text = decode(&bytes);
    if text.contains('\0') {
        return Err(failure(&"it is not text; save it as UTF-8"));
    }
    Ok(text)
}

/// Takes UTF-8, UTF-16 behind its byte order mark, and otherwise Latin-1, which is what Java reads.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match std::str::from_utf8(rest) {
            Ok(text) => text.to_owned(),
            Err(_) => rest.iter().copied().map(char::from).collect(),
        },
    }
}

#[cfg(test)]
mod tests;
