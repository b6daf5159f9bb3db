//! `topics`: listing, describing, creating, changing and deleting them.

use std::collections::BTreeMap;

use clap::{ArgGroup, Args, Subcommand};

use super::client::{Client, ClientError};
use super::{Options, output, print, show};
use crate::cli::key_and_value;
use crate::inspect::report::{
    AlterTopicRequest, Changed, CreateTopicRequest, TopicDescription, TopicList, TopicRequest,
};
use crate::inspect::text::{count, printable, size};

const DESCRIBE: &str = "/api/topics/describe";

#[derive(Debug, Args)]
pub struct Topics {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// List the topics; this is also what `topics` alone does
    List,
    /// Show a topic's partitions and settings
    Describe {
        /// The topic's name
        topic: String,
        /// Show the settings that have their default too
        #[arg(long)]
        all: bool,
    },
    /// Create a topic
    Create {
        /// The topic's name
        topic: String,
        /// How many partitions it has [default: the broker's num.partitions]
        #[arg(long, value_name = "N")]
        partitions: Option<i32>,
        /// Make it a table: the same as --config cleanup.policy=compact
        #[arg(long)]
        compact: bool,
        /// A setting of the topic
        #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
        config: Vec<(String, String)>,
        /// Leave a topic that exists as it is, and exit 0
        #[arg(long)]
        if_not_exists: bool,
    },
    /// Change a topic's settings, or give it more partitions
    #[command(alias = "change", group = ArgGroup::new("change").required(true).multiple(true))]
    Alter {
        /// The topic's name
        topic: String,
        /// The new total
        #[arg(long, value_name = "N", group = "change")]
        partitions: Option<i32>,
        /// A setting to change; the others stay
        #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, group = "change")]
        config: Vec<(String, String)>,
        /// A setting that is to follow the broker's again
        #[arg(long, value_name = "KEY", group = "change")]
        delete_config: Vec<String>,
    },
    /// Delete a topic, its records, and groups' offsets in it
    Delete {
        /// The topic's name
        topic: String,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
}

impl Topics {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let options = &self.options;
        match self.action.as_ref().unwrap_or(&Action::List) {
            Action::List => {
                let list: TopicList = client.get("/api/topics", None)?;
                print(options, &list, show::topic_list)?;
            }
            Action::Describe { topic, all } => {
                let described: TopicDescription = client.get(DESCRIBE, Some(topic))?;
                print(options, &described, |it| show::topic(it, *all))?;
            }
            Action::Create {
                topic,
                partitions,
                compact,
                config,
                if_not_exists,
            } => {
                let policy = compact.then(|| ("cleanup.policy".into(), "compact".into()));
                let request = CreateTopicRequest {
                    topic: topic.clone(),
                    partitions: *partitions,
                    settings: once_each(config.iter().cloned().chain(policy))?,
                    if_not_exists: *if_not_exists,
                };
                let answer = client.post("/api/topics/create", &request)?;
                report(
                    options,
                    &answer,
                    "Created the topic",
                    "It exists already, and is unchanged.",
                )?;
            }
            Action::Alter {
                topic,
                partitions,
                config,
                delete_config,
            } => {
                let set = config
                    .iter()
                    .cloned()
                    .map(|(name, value)| (name, Some(value)));
                let deleted = delete_config.iter().map(|name| (name.clone(), None));
                let request = AlterTopicRequest {
                    topic: topic.clone(),
                    partitions: *partitions,
                    settings: once_each(set.chain(deleted))?,
                };
                let answer = client.post("/api/topics/alter", &request)?;
                report(
                    options,
                    &answer,
                    "Changed the topic",
                    "The topic was like that already.",
                )?;
            }
            Action::Delete { topic, yes } => {
                if !yes {
                    let TopicDescription { status, .. } = client.get(DESCRIBE, Some(topic))?;
                    let question = format!(
                        "Delete the topic {topic} for good, with {} in {}?",
                        size(status.size_bytes),
                        count(status.partition_count as u64, "partition")
                    );
                    if !is_confirmed(options, topic, &question)? {
                        return Ok(false);
                    }
                }
                let topic = topic.clone();
                let answer = client.post("/api/topics/delete", &TopicRequest { topic })?;
                report(options, &answer, "Deleted the topic", "")?;
            }
        }
        Ok(true)
    }
}

fn once_each<T>(
    settings: impl Iterator<Item = (String, T)>,
) -> Result<BTreeMap<String, T>, ClientError> {
    let mut all = BTreeMap::new();
    for (name, value) in settings {
        if all.insert(name.clone(), value).is_some() {
            return Err(ClientError::Failed(format!("{name} is given twice")));
        }
    }
    Ok(all)
}

/// Prints `done` and the name, or else `unchanged`.
pub fn report(
    options: &Options,
    answer: &Changed,
    done: &str,
    unchanged: &str,
) -> Result<(), ClientError> {
    print(options, answer, |it| match it.changed {
        true => format!("{done} {}.", printable(&it.name)),
        false => unchanged.into(),
    })?;
    output::notes(&answer.notes);
    Ok(())
}

/// If it is not, this prints the answer.
pub fn is_confirmed(options: &Options, name: &str, question: &str) -> Result<bool, ClientError> {
    let Err(why) = output::confirm(question) else {
        return Ok(true);
    };
    let answer = Changed {
        name: name.into(),
        changed: false,
        notes: vec![format!("Nothing was changed{why}")],
    };
    print(options, &answer, |it| it.notes.concat()).map(|()| false)
}
