//! Reads key stores and trust stores. A file's contents tell its format, as they do for Java,
//! which reads PKCS12 under the default type of JKS.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::identity::Identity;
use super::trust::Trust;
use super::watched::Watched;
use super::{jks, pkcs};
use crate::config::{ListenerSecurity, Secret};

const NO_KEY_STORE: &str = "TLS needs ssl.keystore.location, or ssl.certificate.location with \
    ssl.key.location, or ssl.keystore.key with ssl.keystore.certificate.chain";
const JCEKS_MAGIC: [u8; 4] = [0xce; 4];

pub(super) type Chain = Vec<CertificateDer<'static>>;
pub(super) type KeyEntry = (Chain, PrivateKeyDer<'static>);

enum Format<'a> {
    Pem(&'a str),
    Jks,
    Pkcs12,
}

/// A password, and the setting to name if it is wrong.
#[derive(Clone)]
pub(super) struct Password {
    pub setting: String,
    /// Empty if it is not set.
    pub text: String,
}

impl Password {
    fn new(setting: String, secret: &Option<Secret>) -> Self {
        let text = secret.as_ref().map_or("", Secret::expose);
        // Passwords that the images read from files often end in a line break.
        let text = text.trim_end_matches(['\r', '\n']).to_owned();
        Self { setting, text }
    }
}

/// The broker's certificate chain and private key. `prefix` begins the names of the settings.
pub(super) fn key_store(
    settings: &ListenerSecurity,
    prefix: &str,
) -> Result<Watched<Identity>, String> {
    let of_store = Password::new(
        format!("{prefix}.keystore.password"),
        &settings.keystore_password,
    );
    let of_key = Password::new(format!("{prefix}.key.password"), &settings.key_password);
    if let (Some(key), Some(chain)) = (&settings.keystore_key, &settings.keystore_certificate_chain)
    {
        let chain =
            pem_certificates(chain.expose()).map_err(about("ssl.keystore.certificate.chain"))?;
        let identity = pem_key(key.expose(), &of_key).and_then(|key| Identity::new((chain, key)));
        return Ok(Watched::fixed(identity.map_err(about("ssl.keystore.key"))?));
    }
    let pair = (&settings.certificate_location, &settings.key_location);
    let (setting, paths) = match (pair, &settings.keystore_location) {
        ((Some(chain), Some(key)), _) => ("certificate.location", vec![chain, key]),
        ((None, None), Some(store)) => ("keystore.location", vec![store]),
        ((None, None), None) => return Err(NO_KEY_STORE.to_owned()),
        _ => {
            return Err(format!(
                "{prefix}.certificate.location and {prefix}.key.location need each other"
            ));
        }
    };
    Watched::file(&format!("{prefix}.{setting}"), &paths, move |bytes| {
        Identity::new(match format_of(bytes)? {
            Format::Pem(text) => (pem_certificates(text)?, pem_key(text, &of_key)?),
            Format::Jks => jks::key_entry(bytes, &of_store, &of_key)?,
            Format::Pkcs12 => pkcs::key_entry(bytes, &of_store)?,
        })
    })
}

/// What clients' certificates are checked against.
pub(super) fn trust_store(settings: &ListenerSecurity) -> Result<Watched<Arc<Trust>>, String> {
    let is_required = settings.client_auth == "required";
    let trust = move |certificates| Trust::new(certificates, is_required).map(Arc::new);
    if let Some(text) = &settings.truststore_certificates {
        let trust = pem_certificates(text.expose()).and_then(trust);
        return Ok(Watched::fixed(
            trust.map_err(about("ssl.truststore.certificates"))?,
        ));
    }
    let path = (settings.truststore_location.as_ref())
        .ok_or("ssl.client.auth needs ssl.truststore.location or ssl.truststore.certificates")?;
    let password = Password::new(
        "ssl.truststore.password".into(),
        &settings.truststore_password,
    );
    Watched::file("ssl.truststore.location", &[path], move |bytes| {
        trust(match format_of(bytes)? {
            Format::Pem(text) => pem_certificates(text)?,
            Format::Jks => jks::trusted(bytes, &password)?,
            Format::Pkcs12 => pkcs::trusted(bytes, &password)?,
        })
    })
}

fn about(setting: &str) -> impl Fn(String) -> String {
    move |reason| format!("{setting}: {reason}")
}

fn format_of(bytes: &[u8]) -> Result<Format<'_>, String> {
    if bytes.starts_with(&JCEKS_MAGIC) {
        return Err(
            "JCEKS is not supported. Convert it with `keytool -importkeystore \
                    -srckeystore FILE -destkeystore FILE.p12 -deststoretype PKCS12`"
                .to_owned(),
        );
    }
    if bytes.starts_with(&jks::MAGIC) {
        return Ok(Format::Jks);
    }
    Ok(str::from_utf8(bytes).map_or(Format::Pkcs12, Format::Pem))
}

pub(super) fn pem_certificates(text: &str) -> Result<Chain, String> {
    let certificates: Result<Vec<_>, _> = pem_blocks(text, "CERTIFICATE")
        .map(|block| CertificateDer::from_pem_slice(block.as_bytes()))
        .collect();
    let certificates = certificates
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or("it holds no well-formed PEM certificate")?;
    if certificates.len() < text.matches("-----BEGIN CERTIFICATE-----").count() {
        return Err("a certificate in it is cut short".to_owned());
    }
    Ok(certificates)
}

fn pem_key(text: &str, password: &Password) -> Result<PrivateKeyDer<'static>, String> {
    if let Some(block) = pem_blocks(text, "ENCRYPTED PRIVATE KEY").next() {
        if password.text.is_empty() {
            return Err(format!(
                "the key is encrypted, and {} is not set",
                password.setting
            ));
        }
        return pkcs::decrypt(&block, password);
    }
    if text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(
            "the key is encrypted in OpenSSL's old way. Convert it with \
                    `openssl pkcs8 -topk8 -v2 aes256`"
                .to_owned(),
        );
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
