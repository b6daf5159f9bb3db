//! The arguments that make up a configuration, and `lastword config`, which shows it.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use serde_json::json;
use tempfile::TempDir;

use super::{fail, key_and_value, print};
use crate::config::{
    Config, ConfigError, DeclaredTopic, Environment, HostPort, Origin, Sources, reference_page,
};
use crate::embed::{self, Error, ErrorKind};
use crate::server::Server;

/// Where settings come from, beside the environment.
#[derive(Args, Default)]
pub(super) struct Settings {
    /// Settings with Kafka's names, in TOML or as Java properties
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// Where data is kept (log.dirs) [default: ./lastword-data]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    data_dir: Option<String>,
    /// The one address to serve clients on (listeners) [default: localhost:9092]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<HostPort>,
    /// Fence the broker that owns the bucket, and serve its data (bucket.take.over)
    #[arg(long)]
    take_over: bool,
    /// Wait, and take the bucket over once its owner is silent (bucket.standby)
    #[arg(long, conflicts_with = "take_over")]
    standby: bool,
    /// For tests: take free ports and a temporary directory, print them as JSON, and stop when the input closes
    #[arg(long, conflicts_with_all = ["data_dir", "take_over", "standby"])]
    temporary: bool,
    /// Change one setting; give it as often as needed
    #[arg(long = "override", value_name = "KEY=VALUE", value_parser = key_and_value)]
    overrides: Vec<(String, String)>,
}

impl Settings {
    /// The configuration, and with `--temporary` the new directory that it names.
    pub fn load(&self, environment: &Environment) -> Result<(Config, Option<TempDir>), Error> {
        if !self.temporary {
            return Ok((embed::checked(self.sources(environment)?)?, None));
        }
        // The variables around a test are meant for the application, or for another broker.
        let mut sources = self.sources(&Environment::default())?;
        let directory = tempfile::Builder::new()
            .prefix("lastword-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(|error| {
                ErrorKind::Storage.because(format!("cannot make a temporary directory: {error}"))
            })?;
        sources.add_temporary(directory.path()).map_err(refused)?;
        let config = embed::checked(sources)?.into_temporary(environment);
        Ok((config.map_err(refused)?, Some(directory)))
    }

    fn sources(&self, environment: &Environment) -> Result<Sources, Error> {
        let mut sources = Sources::default();
        if let Some(path) = self.file.as_deref().or_else(|| environment.mounted_file()) {
            sources.add_file(path).map_err(refused)?;
        }
        sources.add_environment(environment).map_err(refused)?;
        if let Some(directory) = &self.data_dir {
            sources.set("log.dirs", directory, Origin::Flag("--data-dir"));
        }
        if let Some(address) = &self.listen {
            sources.set(
                "listeners",
                format!("PLAINTEXT://{address}"),
                Origin::Flag("--listen"),
            );
        }
        if self.take_over {
            sources.set("bucket.take.over", "true", Origin::Flag("--take-over"));
        }
        if self.standby {
            sources.set("bucket.standby", "true", Origin::Flag("--standby"));
        }
        for (name, text) in &self.overrides {
            sources.set(name, text, Origin::Flag("--override"));
        }
        if environment.is_image() {
            sources.add_image_defaults();
        }
        Ok(sources)
    }
}

fn refused(error: ConfigError) -> Error {
    ErrorKind::InvalidSetting.because(error)
}

/// The arguments of `lastword config`.
#[derive(Args)]
pub(super) struct Show {
    #[command(flatten)]
    settings: Settings,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print what every setting means instead, as Markdown
    #[arg(long, exclusive = true)]
    reference: bool,
}

impl Show {
    pub fn run(&self) -> ExitCode {
        if self.reference {
            return print(reference_page());
        }
        let config = match self.settings.load(&Environment::of_process()) {
            Ok((config, _)) => config,
            Err(error) => return fail(error),
        };
        if let Err(error) = Server::check(&config) {
            return fail(error);
        }
        if let Err(error) = crate::tls::Acceptor::for_http(&config.http) {
            return fail(error);
        }
        for warning in &config.warnings {
            let _ = writeln!(io::stderr(), "warning: {warning}");
        }
        print(if self.json {
            as_json(&config)
        } else {
            as_text(&config)
        })
    }
}

fn as_text(config: &Config) -> String {
    let line = |left: String, source: String| format!("{left:<64}  # {source}\n");
    let mut text = String::new();
    for setting in config.effective() {
        let value = setting.value.unwrap_or_else(|| "(unset)".to_owned());
        text += &line(
            format!(
                "{} = {}",
                setting.name,
                value.replace(char::is_control, " ")
            ),
            setting.source,
        );
    }
    for topic in &config.declared_topics {
        text += "\n";
        text += &line(format!("topic {}", topic.name), topic.origin.to_string());
        text += &format!("  partitions = {}\n", partitions(config, topic));
        text.extend(
            topic
                .overrides
                .iter()
                .map(|(name, value)| format!("  {name} = {value}\n")),
        );
    }
    text
}

fn as_json(config: &Config) -> String {
    let settings: serde_json::Map<_, _> = (config.effective().into_iter())
        .map(|it| (it.name, json!({"value": it.value, "source": it.source})))
        .collect();
    let topics: Vec<_> = (config.declared_topics.iter())
        .map(|it| json!({"name": it.name, "partitions": partitions(config, it), "settings": it.overrides}))
        .collect();
    format!(
        "{:#}\n",
        json!({"settings": settings, "topics": topics, "warnings": config.warnings})
    )
}

fn partitions(config: &Config, topic: &DeclaredTopic) -> i32 {
    topic.partitions.unwrap_or(config.topics.default_partitions)
}
