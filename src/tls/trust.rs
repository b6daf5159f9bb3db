//! Which certificates a trust store vouches for, by Java's rules.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use rustls::InvalidMessage;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, SignatureScheme,
};
use webpki::{EndEntityCert, KeyUsage};
use x509_parser::prelude::{X509Certificate, X509Version};

use super::provider::PROVIDER;
use super::stores::Chain;
use super::subject::{self, parse};
use super::version1::Readable;

/// Java's clients refuse a handshake message of 32 KiB. Without hints they show what they have.
const HINT_BYTES_MAX: usize = 30_000;

#[derive(Debug)]
pub(super) struct Trust {
    /// Each is trusted as itself, whatever its issuer and its dates.
    certificates: Chain,
    /// Those of them that may sign others.
    authorities: Vec<TrustAnchor<'static>>,
    /// The issuers by which a client chooses its certificate.
    hints: Vec<DistinguishedName>,
    is_required: bool,
}

impl Trust {
    /// With `is_required`, a client that shows no certificate is refused.
    pub fn new(certificates: Chain, is_required: bool) -> Result<Self, String> {
        let (mut authorities, mut hints) = (Vec::new(), BTreeSet::new());
        for der in &certificates {
            let certificate = parse(der)?;
            if is_authority(&certificate) {
                let anchor = webpki::anchor_from_trusted_cert(der)
                    .map_err(|error| format!("{} cannot be used: {error}", subject::brief(der)))?;
                authorities.push(anchor.to_owned());
                hints.insert(certificate.subject().as_raw().to_vec());
            } else {
                hints.insert(certificate.issuer().as_raw().to_vec());
            }
        }
        if hints.iter().map(|it| it.len() + 2).sum::<usize>() > HINT_BYTES_MAX {
            hints.clear();
        }
        let hints = hints.into_iter().map(Into::into).collect();
        Ok(Self {
            certificates,
            authorities,
            hints,
            is_required,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.certificates.is_empty()
    }

    /// `also` is a further check, for a certificate that an authority vouches for.
    pub fn check(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
        usage: KeyUsage,
        also: impl Fn(&EndEntityCert) -> Result<(), webpki::Error>,
    ) -> Result<(), Error> {
        if self.certificates.contains(certificate) {
            return Ok(());
        }
        let readable = Readable::new(certificate);
        let all = PROVIDER.signature_verification_algorithms.all.iter();
        let adapted = Vec::from_iter(all.map(|&it| readable.adapt(it)));
        let algorithms = Vec::from_iter(adapted.iter().map(|it| it as _));
        let checked = EndEntityCert::try_from(&readable.der).and_then(|own| {
            let anchors = &self.authorities;
            own.verify_for_usage(&algorithms, anchors, intermediates, now, usage, None, None)?;
            also(&own)
        });
        checked.map_err(|mut error| {
            if matches!(error, webpki::Error::UnknownIssuer) && self.holds_issuer_of(certificate) {
                error = webpki::Error::EndEntityUsedAsCa;
            }
            let why = format!("{} {}", subject::brief(certificate), in_words(&error));
            CertificateError::Other(OtherError(Arc::new(io::Error::other(why)))).into()
        })
    }

    /// Whether its issuer is trusted, but only as itself.
    fn holds_issuer_of(&self, certificate: &CertificateDer) -> bool {
        let mut trusted = self.certificates.iter().filter_map(|it| parse(it).ok());
        parse(certificate).is_ok_and(|own| {
            own.issuer() != own.subject()
                && trusted.any(|it| it.subject() == own.issuer() && !is_authority(&it))
        })
    }
}

/// Version 1 has no way to say whether it is one, and Java then takes it for one.
fn is_authority(certificate: &X509Certificate) -> bool {
    let says_so = || {
        let may_sign =
            |usage: Option<_>| usage.is_none_or(x509_parser::prelude::KeyUsage::key_cert_sign);
        certificate.is_ca()
            && (certificate.key_usage()).is_ok_and(|it| may_sign(it.map(|it| it.value)))
    };
    certificate.version() == X509Version::V1 || says_so()
}

fn in_words(error: &webpki::Error) -> String {
    use webpki::Error::*;
    match error {
        UnknownIssuer => "is not trusted itself, nor signed by a trusted authority",
        CertExpired { .. } | InvalidCertValidity => "has expired, or one in its chain has",
        CertNotValidYet { .. } => "is not valid yet, or one in its chain is not",
        CertNotValidForName(_) => "does not have that host in its subjectAltName",
        RequiredEkuNotFoundContext(_) => "has an extendedKeyUsage that does not allow this use",
        CaUsedAsEndEntity => {
            "is marked as an authority's (CA:TRUE): issue it again with CA:FALSE, or trust it as an authority"
        }
        EndEntityUsedAsCa => "is signed by a certificate that is not an authority's (CA:TRUE)",
        UnsupportedCertVersion => {
            "is signed by a version 1 certificate, which is an authority only if it is trusted itself"
        }
        UnsupportedSignatureAlgorithmContext(_)
        | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            "is signed in a way that is not supported: sign it with SHA-256, by an RSA or EC key"
        }
        InvalidSignatureForPublicKey => {
            "was not signed by the authority that it names, or by an RSA key of under 2048 bits"
        }
        other => return format!("cannot be used ({other})"),
    }
    .to_owned()
}

/// Why a handshake failed, without the wrapping that rustls puts around our own reasons.
pub fn explain(error: &io::Error) -> String {
    match error.get_ref().and_then(|it| it.downcast_ref()) {
        Some(Error::InvalidCertificate(CertificateError::Other(why))) => why.to_string(),
        Some(Error::InvalidMessage(InvalidMessage::InvalidContentType)) => {
            "the other side does not speak TLS".to_owned()
        }
        _ => error.to_string(),
    }
}

impl ClientCertVerifier for Trust {
    fn client_auth_mandatory(&self) -> bool {
        self.is_required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.hints
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(
            certificate,
            intermediates,
            now,
            KeyUsage::client_auth(),
            |_| Ok(()),
        )?;
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls12_signature(message, &Readable::new(certificate).der, signed, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls13_signature(message, &Readable::new(certificate).der, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}
