//! The formats that rustls does not read: PKCS12, encrypted PKCS8 and a certificate's subject.

use p12_keystore::{Certificate, KeyStore, Pkcs12Archive, Pkcs12ImportPolicy};
use pkcs8::{EncryptedPrivateKeyInfoRef, SecretDocument};
use rustls::pki_types::PrivateKeyDer;

use super::stores::{Certificates, Identity};

pub(super) fn identity(bytes: &[u8], password: &str) -> Result<Identity, String> {
    let store = KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Strict)
        .map_err(unreadable("ssl.keystore.password"))?;
    let (_, entry) = store
        .private_key_chain()
        .ok_or("it holds no private key with a certificate")?;
    let chain = entry
        .certs()
        .iter()
        .map(|certificate| certificate.as_der().to_vec().into());
    Ok((chain.collect(), pkcs8_key(entry.key().as_der())))
}

pub(super) fn authorities(bytes: &[u8], password: &str) -> Result<Certificates, String> {
    let archive = Pkcs12Archive::from_pkcs12(bytes, password)
        .map_err(unreadable("ssl.truststore.password"))?;
    let bags = archive.certs.iter();
    Ok(bags.map(|bag| bag.cert.as_der().to_vec().into()).collect())
}

pub(super) fn decrypt(block: &str, password: &str) -> Result<PrivateKeyDer<'static>, String> {
    let key = SecretDocument::from_pem(block).ok().and_then(|(_, der)| {
        let encrypted = EncryptedPrivateKeyInfoRef::try_from(der.as_bytes()).ok()?;
        Some(pkcs8_key(encrypted.decrypt(password).ok()?.as_bytes()))
    });
    Ok(key.ok_or(
        "ssl.key.password does not open the key, or its cipher is older than `openssl pkcs8 -topk8 -v2 aes256`",
    )?)
}

pub(super) fn subject(certificate: &[u8]) -> Option<String> {
    Some(
        Certificate::from_der(certificate)
            .ok()?
            .subject()
            .to_owned(),
    )
}

fn unreadable(setting: &str) -> impl Fn(p12_keystore::error::Error) -> String {
    move |error| format!("it is not PEM, nor PKCS12 that {setting} opens ({error})")
}

fn pkcs8_key(der: &[u8]) -> PrivateKeyDer<'static> {
    PrivateKeyDer::Pkcs8(der.to_vec().into())
}
