//! Takes the place of `pkcs.rs` in a build without its parsers, and refuses what needs them.

use rustls::pki_types::PrivateKeyDer;

use super::needs_feature;
use super::stores::{Certificates, Identity};

pub(super) fn identity(_bytes: &[u8], _password: &str) -> Result<Identity, String> {
    Err(needs_feature("it is not PEM, and PKCS12"))
}

pub(super) fn authorities(_bytes: &[u8], _password: &str) -> Result<Certificates, String> {
    Err(needs_feature("it is not PEM, and PKCS12"))
}

pub(super) fn decrypt(_block: &str, _password: &str) -> Result<PrivateKeyDer<'static>, String> {
    Err(needs_feature("an encrypted key"))
}

/// No client is asked for a certificate, since `ssl.client.auth` is refused.
pub(super) fn subject(_certificate: &[u8]) -> Option<String> {
    None
}
