//! The cryptography and the versions of TLS that are on offer.

use std::sync::LazyLock;

use rustls::crypto::{CryptoProvider, ring};
use rustls::{SupportedCipherSuite, SupportedProtocolVersion, version};

pub(super) static PROVIDER: LazyLock<CryptoProvider> = LazyLock::new(|| {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is far smaller to build"
    )]
    let provider = ring::default_provider();
    #[cfg(feature = "key-stores")]
    let provider = super::p521::added_to(provider);
    provider
});

/// With only these cipher suites, or with all if none is named.
pub(super) fn provider(wanted: &[String]) -> Result<CryptoProvider, String> {
    let mut provider = PROVIDER.clone();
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
pub(super) fn versions(
    wanted: &[String],
) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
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
