//! Takes the place of `pkcs.rs` in a build without its parsers, and refuses what needs them.

use rustls::pki_types::PrivateKeyDer;

use super::stores::{Chain, KeyEntry, Password};

pub(super) fn key_entry(_bytes: &[u8], _: &Password) -> Result<KeyEntry, String> {
    Err(needs_feature("it is not PEM or JKS, and PKCS12"))
}

pub(super) fn trusted(_bytes: &[u8], _: &Password) -> Result<Chain, String> {
    Err(needs_feature("it is not PEM or JKS, and PKCS12"))
}

pub(super) fn decrypt(_block: &str, _: &Password) -> Result<PrivateKeyDer<'static>, String> {
    Err(needs_feature("an encrypted key"))
}

pub(super) fn needs_feature(what: &str) -> String {
    format!("{what} needs lastword's Cargo feature `key-stores`")
}
