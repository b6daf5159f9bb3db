//! The settings of an embedded broker.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::{Broker, Error, ErrorKind, checked};
use crate::config::{ConfigError, Origin, Sources};
use crate::fs::RealFs;

/// Sets up a [`Broker`]. Of two calls that change one setting, the later wins.
///
/// Unless told otherwise, the broker listens on a free port of 127.0.0.1, keeps its data in a
/// temporary directory and has no HTTP port. It reads no environment variable. Mistakes are
/// reported by [`Builder::start`].
#[derive(Clone)]
#[must_use]
pub struct Builder {
    sources: Sources,
    first_error: Option<Error>,
}

impl Builder {
    pub(super) fn new() -> Self {
        let builder = Self {
            sources: Sources::default(),
            first_error: None,
        };
        builder
            .set("listeners", "PLAINTEXT://127.0.0.1:0")
            .set("http.listen", "off")
    }

    /// Changes a broker setting, by Kafka's name for it.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.sources.set(name, value.to_string(), Origin::Code);
        self
    }

    /// Reads settings from a TOML or Java properties file.
    pub fn file(self, path: impl AsRef<Path>) -> Self {
        self.attempt(|sources| sources.add_file(path.as_ref()))
    }

    /// Keeps data in this directory, which outlives the broker.
    pub fn data_dir(mut self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        if path.to_str().is_none() {
            self.first_error.get_or_insert(
                ErrorKind::InvalidSetting.because(format!("the path {path:?} is not UTF-8")),
            );
        }
        self.set("log.dirs", path.display())
    }

    /// Creates a topic at start, unless it exists. Beside topic settings it takes `partitions`.
    pub fn topic(self, name: &str, settings: &[(&str, &str)]) -> Self {
        let settings = settings
            .iter()
            .map(|&(name, value)| (name, value, Origin::Code));
        self.attempt(|sources| sources.declare_topic(name, settings, Origin::Code))
    }

    /// Starts the broker, and returns once clients can use it.
    ///
    /// # Errors
    /// If a setting is bad, a port is taken, or the data directory cannot be opened.
    pub fn start(mut self) -> Result<Broker, Error> {
        if let Some(error) = self.first_error {
            return Err(error);
        }
        let mut temporary = None;
        if ["log.dirs", "log.dir"]
            .iter()
            .all(|name| self.sources.text_of(name).is_none())
        {
            let directory = tempfile::tempdir().map_err(|error| {
                ErrorKind::Storage.because(format!("cannot make a temporary directory: {error}"))
            })?;
            self = self.data_dir(directory.path());
            temporary = Some(directory);
        }
        Broker::spawn(checked(self.sources)?, Arc::new(RealFs), temporary)
    }

    fn attempt(mut self, change: impl FnOnce(&mut Sources) -> Result<(), ConfigError>) -> Self {
        if let Err(error) = change(&mut self.sources) {
            self.first_error
                .get_or_insert(ErrorKind::InvalidSetting.because(error));
        }
        self
    }
}

/// Shows no settings, as some are secrets.
impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}
