//! Authentication and credentials.

mod alter_credentials;
mod describe_credentials;
mod login;
mod sasl;

use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest, SaslAuthenticateRequest,
    SaslHandshakeRequest,
};

pub(super) use self::login::Login;
pub(super) use self::sasl::BARE_MESSAGE;
use super::{Api, api};
use crate::auth::Hash;

pub(super) const APIS: &[Api] = &[
    api!(SaslHandshakeRequest, raw sasl::handshake),
    api!(SaslAuthenticateRequest, raw sasl::authenticate),
    api!(
        DescribeUserScramCredentialsRequest,
        describe_credentials::handle
    ),
    api!(AlterUserScramCredentialsRequest, alter_credentials::handle),
];

/// The protocol's number for a SCRAM mechanism.
fn mechanism_number(hash: Hash) -> i8 {
    match hash {
        Hash::Sha256 => 1,
        Hash::Sha512 => 2,
    }
}
