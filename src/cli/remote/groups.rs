//! `groups`: listing, describing, resetting and deleting them.

use std::time::SystemTime;

use clap::{ArgGroup, Args, Subcommand};

use super::client::{Client, ClientError};
use super::topics::{is_confirmed, report};
use super::{Options, output, print, show};
use crate::inspect::report::{GroupList, GroupRequest, ResetRequest, ResetTarget};
use crate::inspect::text::quoted;

#[derive(Debug, Args)]
pub struct Groups {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// List the groups; this is also what `groups` alone does
    List,
    /// Show a group's members, and its lag in each partition
    Describe {
        /// The group's name
        group: String,
    },
    /// Move a stopped group, by default to the start, which is the cure for a missed delete
    Reset(Reset),
    /// Delete a stopped group, with its offsets and its missed deletes
    Delete {
        /// The group's name
        group: String,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("to"))]
struct Reset {
    /// The group's name
    group: String,
    /// In this topic [default: each in which the group has offsets]
    #[arg(long)]
    topic: Vec<String>,
    /// Only in this partition
    #[arg(long, value_name = "N", requires = "topic")]
    partition: Option<i32>,
    /// To the first record; this is the default
    #[arg(long, group = "to", alias = "to-start")]
    to_earliest: bool,
    /// Past the last record
    #[arg(long, group = "to", alias = "to-end")]
    to_latest: bool,
    /// To this offset
    #[arg(long, group = "to", value_name = "N")]
    to_offset: Option<i64>,
    /// To the first record from this time in UTC, such as 2026-12-25T08:00:00Z
    #[arg(long, group = "to", value_name = "TIME", value_parser = time)]
    to_time: Option<SystemTime>,
    /// Show the new offsets, and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn time(text: &str) -> Result<SystemTime, String> {
    humantime::parse_rfc3339_weak(text)
        .map_err(|error| format!("{error}; write it as 2026-12-25T08:00:00Z"))
}

impl Groups {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let options = &self.options;
        match self.action.as_ref().unwrap_or(&Action::List) {
            Action::List => {
                let list: GroupList = client.get("/api/groups", None)?;
                print(options, &list, |it| show::group_list(it, &options.http))?;
            }
            Action::Describe { group } => {
                let list: GroupList = client.get_where("/api/groups", Some(("group", group)))?;
                print(options, &list, |it| show::group(it, &options.http))?;
            }
            Action::Reset(reset) => {
                let answer = client.post("/api/groups/reset", &reset.request())?;
                print(options, &answer, show::reset)?;
                output::notes(&answer.notes);
            }
            Action::Delete { group, yes } => {
                let question = format!(
                    "Delete the group {} and its offsets for good?",
                    quoted(group)
                );
                if !yes && !is_confirmed(options, group, &question)? {
                    return Ok(false);
                }
                let group = group.clone();
                let answer = client.post("/api/groups/delete", &GroupRequest { group })?;
                report(options, &answer, "Deleted the group", "")?;
            }
        }
        Ok(true)
    }
}

impl Reset {
    fn request(&self) -> ResetRequest {
        let since_epoch = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
        };
        let to = match (self.to_latest, self.to_offset, self.to_time) {
            (true, ..) => ResetTarget::Latest,
            (_, Some(offset), _) => ResetTarget::Offset(offset),
            (.., Some(time)) => ResetTarget::TimeMs(since_epoch(time).as_millis() as i64),
            _ => ResetTarget::Earliest,
        };
        ResetRequest {
            group: self.group.clone(),
            topics: self.topic.clone(),
            partition: self.partition,
            to,
            dry_run: self.dry_run,
        }
    }
}
