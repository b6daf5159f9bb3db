//! Keys and values in the internal logs: a version byte, then postcard.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::mirror::Mirror;

/// The frozen type of a key or a value. Enums may grow at the end within a version.
pub trait Record: Serialize + DeserializeOwned {
    const VERSION: u8;

    fn encode(live: &impl Mirror<Self>) -> Vec<u8> {
        postcard::to_extend(&live.freeze(), vec![Self::VERSION]).expect("our own types serialize")
    }

    /// A type whose version has been raised overrides this, to read the older ones too.
    fn decode<L: Mirror<Self>>(bytes: &[u8]) -> Result<L, String> {
        match bytes.split_first() {
            Some((&version, body)) if version == Self::VERSION => postcard::from_bytes(body)
                .map(L::thaw)
                .map_err(|error| error.to_string()),
            Some((version, _)) => Err(format!(
                "the record has format version {version}, and this lastword reads {}",
                Self::VERSION
            )),
            None => Err("the record is empty".to_owned()),
        }
    }
}
