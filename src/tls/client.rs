//! The commands' side of TLS. They judge a broker's certificate as the broker judges a client's, so
//! one that is self-signed can be trusted as itself.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use webpki::{EndEntityCert, KeyUsage};

use super::provider::PROVIDER;
use super::stores::pem_certificates;
use super::trust::Trust;

/// Trusts what is in `ca_file`, or else this machine's authorities.
pub fn client_config(ca_file: Option<&Path>, trusts_any: bool) -> Result<ClientConfig, String> {
    let trust = match ca_file {
        _ if trusts_any => Trust::new(Vec::new(), true)?,
        Some(path) => (std::fs::read(path).map_err(|error| error.to_string()))
            .and_then(|bytes| Trust::new(pem_certificates(&String::from_utf8_lossy(&bytes))?, true))
            .map_err(|reason| format!("--ca-file {}: {reason}", path.display()))?,
        None => {
            let mut certificates = rustls_native_certs::load_native_certs().certs;
            // One that cannot be read must not spoil the rest.
            certificates.retain(|it| Trust::new(vec![it.clone()], true).is_ok());
            Trust::new(certificates, true)?
        }
    };
    Ok(ClientConfig::builder_with_provider(PROVIDER.clone().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { trust, trusts_any }))
        .with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    trusts_any: bool,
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
            let names_host = |own: &EndEntityCert| own.verify_is_valid_for_subject_name(host);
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
