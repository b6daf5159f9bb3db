//! ECDSA on the curve P-521, which ring lacks.

use std::sync::Arc;

use p521::ecdsa::signature::Signer;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, SigningKey, VerifyingKey};
use ring::digest::{self, SHA256, SHA384, SHA512, SHA512_OUTPUT_LEN};
use rustls::SignatureScheme;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};

use super::identity::Sign;

/// A handshake uses the first. An authority may sign with any.
static VERIFIERS: [&dyn SignatureVerificationAlgorithm; 3] = [
    &Verifier(&SHA512, alg_id::ECDSA_SHA512),
    &Verifier(&SHA384, alg_id::ECDSA_SHA384),
    &Verifier(&SHA256, alg_id::ECDSA_SHA256),
];

/// Call it once: rustls wants lists that live for ever.
pub(super) fn added_to(mut provider: CryptoProvider) -> CryptoProvider {
    let algorithms = &mut provider.signature_verification_algorithms;
    let scheme = (SignatureScheme::ECDSA_NISTP521_SHA512, &VERIFIERS[..1]);
    algorithms.all = [algorithms.all, &VERIFIERS].concat().leak();
    algorithms.mapping = [algorithms.mapping, &[scheme]].concat().leak();
    provider
}

/// `None` if the point is not the scalar's.
pub(super) fn signer(scalar: &[u8], point: &[u8]) -> Option<Sign> {
    let key = SigningKey::from_slice(scalar).ok()?;
    if *key.verifying_key() != VerifyingKey::from_sec1_bytes(point).ok()? {
        return None;
    }
    Some(Arc::new(move |message| {
        let signature: Signature = key.try_sign(message).ok()?;
        Some(signature.to_der().as_bytes().to_vec())
    }))
}

#[derive(Debug)]
struct Verifier(&'static digest::Algorithm, AlgorithmIdentifier);

impl SignatureVerificationAlgorithm for Verifier {
    fn verify_signature(
        &self,
        point: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        // The crate refuses a short digest. Leading zeros leave it the same number.
        let mut padded = [0; SHA512_OUTPUT_LEN];
        padded[SHA512_OUTPUT_LEN - self.0.output_len()..]
            .copy_from_slice(digest::digest(self.0, message).as_ref());
        VerifyingKey::from_sec1_bytes(point)
            .and_then(|key| key.verify_prehash(&padded, &Signature::from_der(signature)?))
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}
