//! `get`, `put` and `delete`: one key, and how it is spelled.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;

use clap::Args;

use super::client::{Client, ClientError};
use super::{Options, output, print, show};
use crate::inspect::report::{
    KeyRequest, KeyState, Lookup, NewRecord, PutRequest, WRITE_BODY_BYTES_MAX, Wrote,
};
use crate::inspect::text::Encoding;
use crate::inspect::{decode_as, pages};

/// One key of one topic.
#[derive(Debug, Args)]
pub struct KeyArguments {
    /// The topic's name
    topic: String,
    /// The key, as text unless --hex or --base64 is given
    #[arg(allow_negative_numbers = true)]
    key: OsString,
    /// KEY is in hex
    #[arg(long, conflicts_with = "base64")]
    hex: bool,
    /// KEY is in base64
    #[arg(long)]
    base64: bool,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Args)]
pub struct Get {
    #[command(flatten)]
    pub key: KeyArguments,
    /// Print the value's bytes alone, with no newline
    #[arg(long, conflicts_with = "json")]
    raw: bool,
}

#[derive(Debug, Args)]
pub struct Put {
    #[command(flatten)]
    pub key: KeyArguments,
    /// The value, or - for all of the standard input
    #[arg(allow_negative_numbers = true)]
    value: OsString,
    /// VALUE is in hex
    #[arg(long, conflicts_with = "value_base64")]
    value_hex: bool,
    /// VALUE is in base64
    #[arg(long)]
    value_base64: bool,
    /// A header; NAME alone has a null value
    #[arg(long, short = 'H', value_name = "NAME=VALUE")]
    header: Vec<OsString>,
    /// Write to this partition, wherever the key lives
    #[arg(long, value_name = "N")]
    partition: Option<i32>,
}

/// The bytes that an argument stands for.
fn decode(what: &str, given: &[u8], hex: bool, base64: bool) -> Result<Vec<u8>, ClientError> {
    let encoding = match (hex, base64) {
        (true, _) => Encoding::Hex,
        (_, true) => Encoding::Base64,
        _ => return Ok(given.to_vec()),
    };
    // `base64` and `xxd -p` wrap their lines.
    let spelled = String::from_iter(String::from_utf8_lossy(given).split_whitespace());
    decode_as(what, &spelled, encoding).map_err(ClientError::Failed)
}

impl KeyArguments {
    pub fn request(&self) -> Result<KeyRequest, ClientError> {
        let bytes = decode("the key", self.key.as_bytes(), self.hex, self.base64)?;
        let (key, key_encoding) = Encoding::spell(&bytes);
        Ok(KeyRequest {
            topic: self.topic.clone(),
            key,
            key_encoding,
        })
    }

    pub fn delete(&self, client: &Client) -> Result<bool, ClientError> {
        let wrote: Wrote = client.post("/api/delete", &self.request()?)?;
        print(&self.options, &wrote, |it| show::wrote(it, "a tombstone"))?;
        output::notes(&wrote.notes);
        Ok(!wrote.written.is_empty())
    }
}

impl Get {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let lookup: Lookup = client.post("/api/get", &self.key.request()?)?;
        if !self.raw {
            print(&self.key.options, &lookup, show::lookup)?;
        } else if let Some((value, encoding)) = lookup.value.as_ref().zip(lookup.value_encoding) {
            output::raw(&decode_as("the value", value, encoding).map_err(ClientError::Failed)?)?;
        } else if lookup.state == KeyState::Deleted {
            output::say("The key is deleted.");
        } else {
            output::say("The key is absent.");
        }
        Ok(lookup.state == KeyState::Live)
    }
}

impl Put {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let (key, given) = (self.key.request()?, bytes_or_input(&self.value)?);
        let value = decode("the value", &given, self.value_hex, self.value_base64)?;
        let (value, value_encoding) = pages::spell(Some(&value));
        let headers = self.header.iter().map(|header| {
            let mut parts = header.as_bytes().splitn(2, |&byte| byte == b'=');
            pages::header(parts.next().unwrap_or_default(), parts.next())
        });
        let record = NewRecord {
            key: Some(key.key),
            key_encoding: key.key_encoding,
            value,
            value_encoding,
            headers: headers.collect(),
            partition: self.partition,
            ..NewRecord::default()
        };
        let topic = key.topic;
        let wrote: Wrote = client.post("/api/put", &PutRequest { topic, record })?;
        print(&self.key.options, &wrote, |it| show::wrote(it, "the value"))?;
        output::notes(&wrote.notes);
        Ok(true)
    }
}

fn bytes_or_input(argument: &OsStr) -> Result<Vec<u8>, ClientError> {
    if argument != "-" {
        return Ok(argument.as_bytes().to_vec());
    }
    let (mut bytes, limit) = (Vec::new(), WRITE_BODY_BYTES_MAX as u64);
    match io::stdin().take(limit).read_to_end(&mut bytes) {
        Ok(WRITE_BODY_BYTES_MAX) => Err(ClientError::TooLarge),
        Ok(_) => Ok(bytes),
        Err(error) => Err(ClientError::Failed(format!(
            "cannot read the standard input: {error}"
        ))),
    }
}
