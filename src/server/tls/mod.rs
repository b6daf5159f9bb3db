//! From a listener's `ssl.*` settings to a rustls configuration.

#[cfg_attr(not(feature = "key-stores"), path = "no_pkcs.rs")]
mod pkcs;
mod stores;

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ServerConnection, WebPkiClientVerifier};
use rustls::{
    RootCertStore, ServerConfig, SupportedCipherSuite, SupportedProtocolVersion, version,
};
use tokio_rustls::TlsAcceptor;

use crate::config::ListenerSecurity;

/// The error names the setting at fault, and no secret.
pub(super) fn acceptor(settings: &ListenerSecurity) -> Result<TlsAcceptor, String> {
    let provider = Arc::new(provider(&settings.cipher_suites)?);
    let (chain, key) = stores::identity(settings)?;
    let config = ServerConfig::builder_with_provider(Arc::clone(&provider))
        .with_protocol_versions(&versions(&settings.tls_versions)?)
        .map_err(|error| {
            format!("ssl.enabled.protocols and ssl.cipher.suites do not agree: {error}")
        })?
        .with_client_cert_verifier(client_verifier(settings, provider)?)
        .with_single_cert(chain, key)
        .map_err(|error| format!("the key store's key and certificate cannot be used: {error}"))?;
    Ok(Arc::new(config).into())
}

/// The subject of the client's certificate, if it showed one.
pub(super) fn client_name(connection: &ServerConnection) -> Option<String> {
    pkcs::subject(connection.peer_certificates()?.first()?)
}

fn needs_feature(what: &str) -> String {
    format!("{what} needs lastword's Cargo feature `key-stores`")
}

fn provider(wanted: &[String]) -> Result<CryptoProvider, String> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is far smaller to build"
    )]
    let mut provider = ring::default_provider();
    let is_wanted = |suite: &SupportedCipherSuite| {
        let name = suite
            .suite()
            .as_str()
            .unwrap_or_default()
            .replace("TLS13_", "TLS_");
        wanted.is_empty()
            || wanted
                .iter()
                .any(|wanted| wanted.eq_ignore_ascii_case(&name))
    };
    provider.cipher_suites.retain(is_wanted);
    if provider.cipher_suites.is_empty() {
        return Err(
            "ssl.cipher.suites names none that is served, such as TLS_AES_256_GCM_SHA384"
                .to_owned(),
        );
    }
    Ok(provider)
}

/// Older versions may be listed, as they often are, but are never offered.
fn versions(wanted: &[String]) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let served = [("TLSv1.3", &version::TLS13), ("TLSv1.2", &version::TLS12)];
    let versions: Vec<_> = (served.into_iter())
        .filter(|(name, _)| {
            wanted
                .iter()
                .any(|wanted| wanted.eq_ignore_ascii_case(name))
        })
        .map(|(_, version)| version)
        .collect();
    if versions.is_empty() {
        return Err("ssl.enabled.protocols has neither TLSv1.2 nor TLSv1.3".to_owned());
    }
    Ok(versions)
}

fn client_verifier(
    settings: &ListenerSecurity,
    provider: Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>, String> {
    if settings.client_auth == "none" {
        return Ok(WebPkiClientVerifier::no_client_auth());
    }
    // Without the subject of its certificate, every client would be ANONYMOUS.
    if !cfg!(feature = "key-stores") {
        return Err(needs_feature("ssl.client.auth"));
    }
    let unusable =
        |error: &dyn std::error::Error| format!("the trust store cannot be used: {error}");
    let mut roots = RootCertStore::empty();
    for authority in stores::authorities(settings)? {
        roots.add(authority).map_err(|error| unusable(&error))?;
    }
    let mut verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
    if settings.client_auth == "requested" {
        verifier = verifier.allow_unauthenticated();
    }
    verifier.build().map_err(|error| unusable(&error))
}
