//! The settings of `lastword serve --temporary`, which deletes its data and lets its clock be moved.

use std::path::Path;

use super::{Environment, Sources};
use crate::config::{Config, ConfigError, Origin};

const ORIGIN: Origin = Origin::Flag("--temporary");

const OWN_DATA: &str =
    "it deletes its data when it stops, and so keeps it in a directory of its own";
const OWN_ADDRESS: &str = "it could send the clients of a test to another broker";
const REFUSED: [(&str, &str); 6] = [
    ("log.dirs", OWN_DATA),
    ("log.dir", OWN_DATA),
    ("bucket.url", OWN_DATA),
    ("advertised.listeners", OWN_ADDRESS),
    ("advertised.host.name", OWN_ADDRESS),
    ("advertised.port", OWN_ADDRESS),
];

impl Sources {
    /// Keeps the data in `directory`, and takes free ports where none were chosen. Call it last.
    pub fn add_temporary(&mut self, directory: &Path) -> Result<(), ConfigError> {
        for (name, reason) in REFUSED {
            if let Some(assignment) = self.last(name) {
                let reason = format!("{name} cannot be used with --temporary: {reason}");
                return Err(ConfigError::at(&assignment.origin, reason));
            }
        }
        // `log.dirs` is a list in text, and must name exactly what will be deleted.
        let Some(text) = directory.to_str().filter(|it| !it.contains(',')) else {
            return Err(ConfigError::new(format_args!(
                "cannot keep data in {directory:?}: set TMPDIR to a path in UTF-8 with no comma"
            )));
        };
        self.set("log.dirs", text, ORIGIN);
        self.set_if_unset("listeners", "PLAINTEXT://127.0.0.1:0", ORIGIN);
        self.set_if_unset("http.listen", "127.0.0.1:0", ORIGIN);
        Ok(())
    }
}

impl Config {
    /// Lets the clock be moved. It is for what came of [`Sources::add_temporary`] alone.
    pub fn into_temporary(mut self, environment: &Environment) -> Result<Self, ConfigError> {
        if self.http.listen.is_none() {
            let reason = "it cannot be off with --temporary, whose commands need the port";
            return Err(self.values.error("http.listen", reason));
        }
        let names = environment.iter().map(|(name, _)| name.as_str());
        let ignored = Vec::from_iter(names.filter(|name| name.starts_with("KAFKA_"))).join(", ");
        if !ignored.is_empty() {
            self.warnings.push(format!(
                "--temporary takes settings only from a file and --override, and ignores {ignored}"
            ));
        }
        self.node.is_temporary = true;
        Ok(self)
    }
}
