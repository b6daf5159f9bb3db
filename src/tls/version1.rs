//! Certificates of X.509 version 1, which `openssl x509 -req` makes and webpki does not read.
//!
//! Such a certificate means what one of version 3 with no extensions does. So webpki gets a copy
//! that is marked as version 3 and makes all its checks on that, but for one: the issuer's signature
//! is checked against the bytes that were signed.

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};
use x509_parser::asn1_rs::{Any, FromDer, Sequence, Tag, ToDer};

/// The field that version 1 leaves out.
const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];

/// A certificate as webpki can read it.
pub(super) struct Readable<'a> {
    pub der: CertificateDer<'a>,
    /// The signed part of the copy, and of the original. `None` if no copy was needed.
    signed: Option<(Vec<u8>, &'a [u8])>,
}

impl<'a> Readable<'a> {
    pub fn new(der: &'a [u8]) -> Self {
        Self::copy_of_version_1(der).unwrap_or(Self {
            der: der.into(),
            signed: None,
        })
    }

    fn copy_of_version_1(der: &'a [u8]) -> Option<Self> {
        let sequence = |parts: [&[u8]; 2]| Sequence::new(parts.concat().into()).to_der_vec().ok();
        let (_, whole) = Any::from_der(der).ok()?;
        let (signature, fields) = Any::from_der(whole.data).ok()?;
        let original = whole.data.strip_suffix(signature)?;
        // It starts with its serial number.
        if fields.data.first().map(|&tag| Tag(tag.into())) != Some(Tag::Integer) {
            return None;
        }
        let marked = sequence([&VERSION_3, fields.data])?;
        Some(Self {
            der: sequence([&marked, signature])?.into(),
            signed: Some((marked, original)),
        })
    }

    /// `algorithm`, as it must be to check a chain that starts with this certificate.
    pub fn adapt(&self, algorithm: &'static dyn SignatureVerificationAlgorithm) -> Adapted<'_> {
        let signed = self.signed.as_ref();
        Adapted(
            algorithm,
            signed.map(|(copy, original)| (&copy[..], *original)),
        )
    }
}

#[derive(Debug)]
pub(super) struct Adapted<'a>(
    &'static dyn SignatureVerificationAlgorithm,
    Option<(&'a [u8], &'a [u8])>,
);

impl SignatureVerificationAlgorithm for Adapted<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let signed = match self.1 {
            Some((copy, original)) if copy == message => original,
            _ => message,
        };
        self.0.verify_signature(key, signed, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.0.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0.signature_alg_id()
    }
}
