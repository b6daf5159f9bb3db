//! A small blocking Kafka client, for `import` and for the stand-ins for Kafka's commands.

mod connection;
mod login;
mod settings;

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;

pub use self::connection::{Connection, open};
pub use self::settings::ClientSettings;

pub const TOPIC_RESOURCE: i8 = 2;

pub fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

/// Turns an answer's error code into the broker's own words.
pub fn check(code: i16, message: &Option<StrBytes>) -> Result<(), String> {
    match (ResponseError::try_from_code(code), message.as_deref()) {
        (None, _) => Ok(()),
        (Some(error), None | Some("")) => Err(error.to_string()),
        (Some(_), Some(message)) => Err(message.to_owned()),
    }
}

/// `HOST:PORT`, from an entry of `bootstrap.servers`, which may begin with a protocol.
pub fn address_of(server: &str) -> &str {
    server.split_once("://").map_or(server, |(_, it)| it).trim()
}
