//! Reads key stores and trust stores. A file's contents tell its format, as they do for Java,
//! which reads PKCS12 under the default type of JKS.

use std::path::Path;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::pkcs;
use crate::config::{ListenerSecurity, Secret};

const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];

pub(super) type Certificates = Vec<CertificateDer<'static>>;
pub(super) type Identity = (Certificates, PrivateKeyDer<'static>);

enum Store {
    Pem(String),
    Pkcs12(Vec<u8>),
}

/// The broker's certificate chain and private key.
pub(super) fn identity(settings: &ListenerSecurity) -> Result<Identity, String> {
    let key_password = settings.key_password.as_ref();
    if let (Some(key), Some(chain)) = (&settings.keystore_key, &settings.keystore_certificate_chain)
    {
        let chain =
            pem_certificates(chain.expose()).map_err(about("ssl.keystore.certificate.chain"))?;
        let key = pem_key(key.expose(), key_password).map_err(about("ssl.keystore.key"))?;
        return Ok((chain, key));
    }
    let path = settings.keystore_location.as_ref().ok_or(
        "TLS needs ssl.keystore.location, or ssl.keystore.key with ssl.keystore.certificate.chain",
    )?;
    let identity = read(path).and_then(|store| match store {
        Store::Pem(text) => Ok((pem_certificates(&text)?, pem_key(&text, key_password)?)),
        Store::Pkcs12(bytes) => pkcs::identity(&bytes, password(&settings.keystore_password)),
    });
    identity.map_err(about(&format!("ssl.keystore.location {}", path.display())))
}

/// The authorities that sign clients' certificates.
pub(super) fn authorities(settings: &ListenerSecurity) -> Result<Certificates, String> {
    if let Some(text) = &settings.truststore_certificates {
        return pem_certificates(text.expose()).map_err(about("ssl.truststore.certificates"));
    }
    let path = (settings.truststore_location.as_ref())
        .ok_or("ssl.client.auth needs ssl.truststore.location or ssl.truststore.certificates")?;
    let authorities = read(path).and_then(|store| match store {
        Store::Pem(text) => pem_certificates(&text),
        Store::Pkcs12(bytes) => pkcs::authorities(&bytes, password(&settings.truststore_password)),
    });
    authorities.map_err(about(&format!(
        "ssl.truststore.location {}",
        path.display()
    )))
}

fn about(setting: &str) -> impl Fn(String) -> String {
    move |reason| format!("{setting}: {reason}")
}

/// Passwords that the images read from files often end in a line break.
fn password(setting: &Option<Secret>) -> &str {
    setting
        .as_ref()
        .map_or("", |secret| secret.expose().trim_end_matches(['\r', '\n']))
}

fn read(path: &Path) -> Result<Store, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    if bytes.starts_with(&JKS_MAGIC) {
        return Err(format!(
            "JKS is not supported. Convert it with `keytool -importkeystore -srckeystore {} \
             -destkeystore {} -deststoretype PKCS12`",
            path.display(),
            path.with_extension("p12").display()
        ));
    }
    Ok(match String::from_utf8(bytes) {
        Ok(text) => Store::Pem(text),
        Err(error) => Store::Pkcs12(error.into_bytes()),
    })
}

fn pem_certificates(text: &str) -> Result<Certificates, String> {
    let certificates: Result<Vec<_>, _> = pem_blocks(text, "CERTIFICATE")
        .map(|block| CertificateDer::from_pem_slice(block.as_bytes()))
        .collect();
    let certificates = certificates
        .ok()
        .filter(|certificates| !certificates.is_empty());
    Ok(certificates.ok_or("it holds no well-formed PEM certificate")?)
}

fn pem_key(text: &str, password: Option<&Secret>) -> Result<PrivateKeyDer<'static>, String> {
    if let Some(block) = pem_blocks(text, "ENCRYPTED PRIVATE KEY").next() {
        let password = password.ok_or("the key is encrypted, and ssl.key.password is not set")?;
        return pkcs::decrypt(&block, password.expose().trim_end_matches(['\r', '\n']));
    }
    let key = ["PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY"]
        .into_iter()
        .flat_map(|label| pem_blocks(text, label))
        .find_map(|block| PrivateKeyDer::from_pem_slice(block.as_bytes()).ok());
    Ok(key.ok_or("it holds no well-formed PEM private key")?)
}

/// The blocks with this label, laid out afresh: in a properties file their line breaks are lost.
fn pem_blocks(text: &str, label: &str) -> impl Iterator<Item = String> {
    let (begin, end) = (
        format!("-----BEGIN {label}-----"),
        format!("-----END {label}-----"),
    );
    let lay_out = |rest: &str| {
        let letters: String = rest.split_once(&end)?.0.split_whitespace().collect();
        let lines: Vec<_> = letters
            .as_bytes()
            .chunks(64)
            .map(String::from_utf8_lossy)
            .collect();
        Some(format!("{begin}\n{}\n{end}\n", lines.join("\n")))
    };
    let blocks: Vec<_> = text.split(&begin).skip(1).filter_map(lay_out).collect();
    blocks.into_iter()
}
