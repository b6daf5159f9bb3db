//! `kafka-configs`: the settings of topics and of the broker, quotas, and SCRAM users.

mod entity;
mod quotas;
mod scram;
mod settings;

use std::path::PathBuf;

use clap::{ArgGroup, Parser};

use self::entity::Entities;
use super::Failure;
use super::client::Target;
use crate::cli::key_and_value;
use crate::config::Sources;

/// Names, each with its new value, or with `None` to delete it.
type Changes = Vec<(String, Option<String>)>;

/// Show or change settings, quotas and SCRAM users. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_long_args = true, group = ArgGroup::new("action").required(true))]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Print what has been set
    #[arg(long, group = "action")]
    describe: bool,
    /// Change it
    #[arg(long, group = "action", requires = "change")]
    alter: bool,
    /// With --describe, print every setting
    #[arg(long)]
    all: bool,
    /// Nothing asks for confirmation, with or without it
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    entities: Entities,
    #[command(flatten)]
    change: Change,
}

#[derive(clap::Args)]
#[group(id = "change")]
struct Change {
    /// Settings to set, as k1=v1,k2=[v2,v3]
    #[arg(long, value_name = "SETTINGS")]
    add_config: Vec<String>,
    /// A properties file of settings to set
    #[arg(long, value_name = "FILE")]
    add_config_file: Option<PathBuf>,
    /// Settings to return to their defaults
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    delete_config: Vec<String>,
}

impl Arguments {
    pub fn run(self) -> Result<String, Failure> {
        let (entities, changes) = (&self.entities.0, self.change.read()?);
        let first = entities.first().ok_or("--entity-type is needed")?;
        if entities.len() > 1 && entities.iter().any(|it| it.kind.resource.is_some()) {
            return Err("only users and clients can be named together".to_owned());
        }
        if self.alter && entities.iter().any(|it| it.name.is_none()) {
            return Err("--alter needs --entity-name or --entity-default".to_owned());
        }
        let client = &mut self.target.connect()?;
        match (first.kind.resource, self.alter) {
            (Some(resource), false) => {
                return settings::describe(client, resource, first, self.all);
            }
            (None, false) => {
                let quotas = quotas::describe(client, entities)?;
                return Ok(quotas + &scram::describe(client, entities)?);
            }
            (Some(resource), true) => settings::alter(client, resource, first, changes)?,
            (None, true) if scram::is_meant(&changes) => scram::alter(client, entities, changes)?,
            (None, true) => quotas::alter(client, entities, changes)?,
        }
        Ok(match (first.name.as_deref(), first.kind) {
            (Some("") | None, kind) => {
                format!(
                    "Completed updating default config for {} in the cluster.\n",
                    kind.plural()
                )
            }
            (Some(name), kind) => format!("Completed updating config for {} {name}.\n", kind.name),
        })
    }
}

impl Change {
    fn read(&self) -> Result<Changes, Failure> {
        let deleted = self.delete_config.iter();
        let mut changes: Changes = deleted.map(|it| (it.trim().to_owned(), None)).collect();
        if let Some(path) = &self.add_config_file {
            let mut file = Sources::default();
            file.add_file(path).map_err(|it| it.to_string())?;
            let pairs = file.texts().into_iter();
            changes.extend(pairs.map(|(name, text)| (name.to_owned(), Some(text.to_owned()))));
        }
        for pair in (self.add_config.iter()).flat_map(|text| split_outside_brackets(text)) {
            let (name, value) = key_and_value(pair)?;
            changes.push((name, Some(value.trim_matches(['[', ']']).to_owned())));
        }
        Ok(changes)
    }
}

fn split_outside_brackets(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let pairs = text.split(move |c| {
        inside = c == '[' || (inside && c != ']');
        c == ',' && !inside
    });
    pairs.filter(|it| !it.trim().is_empty())
}
