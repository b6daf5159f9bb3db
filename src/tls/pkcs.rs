//! PKCS12 and encrypted PKCS8, which rustls does not read.

use p12_keystore::{KeyStore, Pkcs12Archive, Pkcs12ImportPolicy};
use pkcs8::{EncryptedPrivateKeyInfoRef, SecretDocument};
use rustls::pki_types::PrivateKeyDer;

use super::stores::{Chain, KeyEntry, Password};

pub(super) fn key_entry(bytes: &[u8], password: &Password) -> Result<KeyEntry, String> {
    let store = KeyStore::from_pkcs12(bytes, &password.text, Pkcs12ImportPolicy::Strict)
        .map_err(unreadable(password))?;
    let (_, entry) = store
        .private_key_chain()
        .ok_or("it holds no private key with a certificate")?;
    let chain = entry
        .certs()
        .iter()
        .map(|certificate| certificate.as_der().to_vec().into());
    Ok((chain.collect(), pkcs8_key(entry.key().as_der())))
}

/// As in Java, a key's own certificate is trusted, and the rest of its chain is not.
pub(super) fn trusted(bytes: &[u8], password: &Password) -> Result<Chain, String> {
    let archive =
        Pkcs12Archive::from_pkcs12(bytes, &password.text).map_err(unreadable(password))?;
    let bags = (archive.certs.iter())
        .filter(|bag| archive.keys.is_empty() || bag.trusted || bag.local_key_id.is_some());
    Ok(bags.map(|bag| bag.cert.as_der().to_vec().into()).collect())
}

pub(super) fn decrypt(block: &str, password: &Password) -> Result<PrivateKeyDer<'static>, String> {
    let key = SecretDocument::from_pem(block).ok().and_then(|(_, der)| {
        let encrypted = EncryptedPrivateKeyInfoRef::try_from(der.as_bytes()).ok()?;
        Some(pkcs8_key(
            encrypted.decrypt(&password.text).ok()?.as_bytes(),
        ))
    });
    key.ok_or_else(|| {
        format!(
            "{} does not open the key, or its cipher is older than `openssl pkcs8 -topk8 -v2 aes256`",
            password.setting
        )
    })
}

fn unreadable(password: &Password) -> impl Fn(p12_keystore::error::Error) -> String {
    let setting = &password.setting;
    move |error| match error {
        p12_keystore::error::Error::MacError(_) => format!("{setting} is missing or wrong"),
        _ => format!("it is not PEM or JKS, nor PKCS12 that {setting} opens ({error})"),
    }
}

fn pkcs8_key(der: &[u8]) -> PrivateKeyDer<'static> {
    PrivateKeyDer::Pkcs8(der.to_vec().into())
}
