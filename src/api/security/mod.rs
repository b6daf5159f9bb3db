//! Authentication and credentials.

mod alter_credentials;
mod describe_credentials;
mod login;
mod permissions;
mod sasl;

use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest, SaslAuthenticateRequest,
    SaslHandshakeRequest,
};

pub(super) use self::login::Login;
use super::permission::{Anyone, Cluster};
use super::{Api, api};
use crate::auth::Hash;
use crate::auth::acl::Operation::{Alter, Describe};

#[rustfmt::skip]
pub(super) const APIS: &[Api] = &[
    api!(SaslHandshakeRequest, 0..=1, [Anyone], raw sasl::handshake),
    api!(SaslAuthenticateRequest, 0..=2, [Anyone], raw sasl::authenticate),
    api!(DescribeUserScramCredentialsRequest, 0..=0, [Cluster(Describe)], describe_credentials::handle),
    api!(AlterUserScramCredentialsRequest, 0..=0, [Cluster(Alter)], alter_credentials::handle),
];

/// Serves a frame that has no header. It is in no table, since it has no key of its own.
pub(super) const BARE_MESSAGE: &Api =
    &api!(SaslAuthenticateRequest, 0..=2, [Anyone], raw sasl::bare_message, sasl::decode_bare);

/// The protocol's number for a SCRAM mechanism.
fn mechanism_number(hash: Hash) -> i8 {
    match hash {
        Hash::Sha256 => 1,
        Hash::Sha512 => 2,
    }
}
