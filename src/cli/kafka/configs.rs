//! `kafka-configs`, for the settings of a topic.

use clap::{ArgGroup, Parser};
use kafka_protocol::messages::IncrementalAlterConfigsRequest;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};

use super::Failure;
use super::client::{Client, Target};
use crate::cli::key_and_value;
use crate::client::{TOPIC_RESOURCE, check, text};
use crate::config::Source;

const SET: i8 = 0;
const DELETE: i8 = 1;

/// Show or change a topic's settings. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_long_args = true, group = ArgGroup::new("action").required(true))]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Print the settings that the topic overrides
    #[arg(long, group = "action")]
    describe: bool,
    /// Change settings
    #[arg(long, group = "action", requires = "change")]
    alter: bool,
    /// With --describe, print every setting
    #[arg(long)]
    all: bool,
    /// What --entity-name names
    #[arg(long, value_parser = ["topics"])]
    entity_type: Option<String>,
    /// The topic
    #[arg(long, visible_alias = "topic", value_name = "TOPIC")]
    entity_name: String,
    #[command(flatten)]
    change: Change,
}

#[derive(clap::Args)]
#[group(id = "change")]
struct Change {
    /// Settings to set, as k1=v1,k2=[v2,v3]
    #[arg(long, value_name = "SETTINGS")]
    add_config: Vec<String>,
    /// Settings to return to their defaults
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    delete_config: Vec<String>,
}

impl Arguments {
    pub fn run(self) -> Result<String, Failure> {
        let mut client = self.target.connect()?;
        let topic = &self.entity_name;
        if self.alter {
            self.alter(&mut client)?;
            return Ok(format!("Completed updating config for topic {topic}.\n"));
        }
        let settings =
            client.topic_settings(topic, |source| self.all || source == Source::Topic as i8)?;
        let lines: String = settings
            .iter()
            .map(|setting| format!("  {setting}\n"))
            .collect();
        let which = if self.all { "All" } else { "Dynamic" };
        Ok(format!("{which} configs for topic {topic} are:\n{lines}"))
    }

    fn alter(&self, client: &mut Client) -> Result<(), Failure> {
        let change = |operation, name: &str, value: &str| {
            AlterableConfig::default()
                .with_config_operation(operation)
                .with_name(text(name))
                .with_value(Some(text(value)))
        };
        let mut changes: Vec<_> = self
            .change
            .delete_config
            .iter()
            .map(|name| change(DELETE, name.trim(), ""))
            .collect();
        for pair in self
            .change
            .add_config
            .iter()
            .flat_map(|text| split_outside_brackets(text))
        {
            let (name, value) = key_and_value(pair)?;
            changes.push(change(SET, &name, value.trim_matches(['[', ']'])));
        }
        let resource = AlterConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(text(&self.entity_name))
            .with_configs(changes);
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource]);
        let results = client.call(1, &request)?.responses;
        results
            .iter()
            .try_for_each(|it| check(it.error_code, &it.error_message))
    }
}

fn split_outside_brackets(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    text.split(move |c| {
        inside = c == '[' || (inside && c != ']');
        c == ',' && !inside
    })
}
