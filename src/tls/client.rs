//! The commands' side of TLS. They judge a broker's certificate as the broker judges a client's, so
//! one that is self-signed can be trusted as itself.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use webpki::{EndEntityCert, KeyUsage};

use super::provider::{PROVIDER, provider, versions};
use super::stores::{self, pem_certificates};
use super::trust::Trust;
use crate::config::ListenerSecurity;

/// Trusts what is in `ca_file`, or else this machine's authorities.
pub fn client_config(ca_file: Option<&Path>, trusts_any: bool) -> Result<ClientConfig, String> {
    let trust = match ca_file {
        _ if trusts_any => Trust::new(Vec::new(), true)?,
        Some(path) => (std::fs::read(path).map_err(|error| error.to_string()))
            .and_then(|bytes| Trust::new(pem_certificates(&String::from_utf8_lossy(&bytes))?, true))
            .map_err(|reason| format!("--ca-file {}: {reason}", path.display()))?,
        None => machines_trust()?,
    };
    let verifier = Verifier {
        trust: trust.into(),
        trusts_any,
        checks_name: true,
    };
    Ok(ClientConfig::builder_with_provider(PROVIDER.clone().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// From a Kafka client's `ssl.*` properties. With no trust store it trusts this machine's authorities.
pub fn kafka_client_config(
    settings: &ListenerSecurity,
    checks_name: bool,
) -> Result<ClientConfig, String> {
    let trust = match (
        &settings.truststore_location,
        &settings.truststore_certificates,
    ) {
        (None, None) => machines_trust()?.into(),
        _ => stores::trust_store(settings)?.contents,
    };
    let verifier = Verifier {
        trust,
        trusts_any: false,
        checks_name,
    };
    let builder = ClientConfig::builder_with_provider(provider(&settings.cipher_suites)?.into())
        .with_protocol_versions(&versions(&settings.tls_versions)?)
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let files = [
        &settings.keystore_location,
        &settings.certificate_location,
        &settings.key_location,
    ];
    if files.iter().all(|it| it.is_none()) && settings.keystore_key.is_none() {
        return Ok(builder.with_no_client_auth());
    }
    let key = stores::key_store(settings, "ssl")?.contents.key;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))))
}

fn machines_trust() -> Result<Trust, String> {
    let mut certificates = rustls_native_certs::load_native_certs().certs;
    // One that cannot be read must not spoil the rest.
    certificates.retain(|it| Trust::new(vec![it.clone()], true).is_ok());
    Trust::new(certificates, true)
}

#[derive(Debug)]
struct Verifier {
    trust: Arc<Trust>,
    trusts_any: bool,
    checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.trusts_any {
            let names_host = |own: &EndEntityCert| match self.checks_name {
                true => own.verify_is_valid_for_subject_name(host),
                false => Ok(()),
            };
            let usage = KeyUsage::server_auth();
            self.trust
                .check(certificate, intermediates, now, usage, names_host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.trust
            .verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.trust
            .verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.trust.supported_verify_schemes()
    }
}
