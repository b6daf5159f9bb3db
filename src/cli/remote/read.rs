//! `tail` and `export`. Each asks for a page only when the last one has been written, so a slow
//! pipe holds nothing on the broker.

use std::thread::sleep;
use std::time::Duration;

use clap::Args;

use super::client::{Client, ClientError};
use super::{Options, output, show};
use crate::inspect::report::{Keys, KeysRequest, Records, RecordsRequest};
use crate::inspect::text::count;

/// Each page takes a new connection, so a trickle of records is gathered for this long.
const PAUSE: Duration = Duration::from_millis(50);
/// After an empty page, which comes at once if many readers wait, and between tries to reconnect.
const IDLE_PAUSE: Duration = Duration::from_millis(250);
/// A machine that has lost its power closes no connection.
const SILENCE_MAX: Duration = Duration::from_secs(60);

#[derive(Debug, Args)]
pub struct Tail {
    /// The topic's name
    topic: String,
    /// Begin with the oldest records, and not with those yet to come
    #[arg(long, alias = "from-beginning")]
    from_start: bool,
    /// Read from the start to where the topic ends now, and exit
    #[arg(long)]
    to_end: bool,
    /// Only this partition
    #[arg(long, value_name = "N")]
    partition: Option<i32>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Args)]
pub struct Export {
    /// The topic's name
    topic: String,
    #[command(flatten)]
    pub options: Options,
}

impl Tail {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let mut request = RecordsRequest {
            topic: self.topic.clone(),
            partition: self.partition,
            cursor: None,
            from_start: self.from_start,
            to_end: self.to_end,
        };
        if !self.to_end {
            output::exit_when_unread();
        }
        loop {
            let page = next_page(client, &request)?;
            if request.cursor.is_none() && !self.from_start && !self.to_end {
                output::say(&format!(
                    "Following {}. For older records, pass --from-start.",
                    self.topic
                ));
            }
            output::notes(&page.notes);
            let lines = match self.options.json {
                true => output::json_lines(&page.records)?,
                false => page.records.iter().map(show::record).collect(),
            };
            if !output::write(lines.as_bytes())? || page.cursor.is_none() {
                return Ok(true);
            }
            if !page.more {
                sleep(if lines.is_empty() { IDLE_PAUSE } else { PAUSE });
            }
            request.cursor = page.cursor;
        }
    }
}

/// A reader that follows waits for a broker that it has reached before.
fn next_page(client: &Client, request: &RecordsRequest) -> Result<Records, ClientError> {
    let (may_wait, mut is_waiting) = (request.cursor.is_some() && !request.to_end, false);
    loop {
        match client.post_within(may_wait.then_some(SILENCE_MAX), "/api/records", request) {
            Err(ClientError::Unreachable { address, cause }) if may_wait => {
                if !std::mem::replace(&mut is_waiting, true) {
                    output::say(&format!(
                        "No answer from {address}: {cause}. Waiting for the broker."
                    ));
                }
                sleep(IDLE_PAUSE);
            }
            Ok(page) if is_waiting => {
                output::say("The broker is back.");
                return Ok(page);
            }
            answer => return answer,
        }
    }
}

impl Export {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let mut request = KeysRequest {
            topic: self.topic.clone(),
            cursor: None,
            limit: None,
        };
        let (mut exported, mut keyless) = (0, 0);
        loop {
            let cut = |error| match request.cursor {
                None => error,
                Some(_) => ClientError::Failed(format!(
                    "the export is NOT complete, and ends after {}: {error}",
                    count(exported, "line")
                )),
            };
            let page: Keys = client.post("/api/keys", &request).map_err(cut)?;
            if !output::write(output::json_lines(&page.records)?.as_bytes())? {
                return Ok(true);
            }
            (exported, keyless) = (exported + page.records.len() as u64, keyless + page.keyless);
            request.cursor = page.cursor;
            if request.cursor.is_none() {
                break;
            }
        }
        if keyless > 0 {
            output::notes(&[format!(
                "left out {} without a key. `lastword tail {} --to-end --json` prints every record",
                count(keyless, "record"),
                self.topic
            )]);
        }
        Ok(true)
    }
}
