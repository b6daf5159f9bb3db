//! The broker's key with its chain. Only clients judge the chain, so any version of X.509 will do.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use humantime::format_rfc3339_seconds as date;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm};
use rustls::pki_types::{PrivateKeyDer, alg_id};
use rustls::sign::{CertifiedKey, Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use x509_parser::asn1_rs::{Any, FromDer};
use x509_parser::x509::SubjectPublicKeyInfo;

use super::provider::PROVIDER;
use super::stores::KeyEntry;
use super::subject::parse;

const MISMATCH: &str = "its key does not belong to its first certificate";
const UNSUPPORTED: &str = "its key is of a kind that is not supported. Make one that is RSA of 2048 to \
    4096 bits, EC on P-256, P-384 or P-521, or Ed25519, as with `keytool -genkeypair -keyalg RSA`";

pub(super) struct Identity {
    pub key: Arc<CertifiedKey>,
    pub validity: Validity,
}

/// When every certificate of a chain is valid, in seconds since the Unix epoch.
#[derive(Clone, Copy)]
pub(super) struct Validity {
    not_before: i64,
    pub not_after: i64,
}

impl Identity {
    pub fn new((chain, key): KeyEntry) -> Result<Self, String> {
        let parsed: Result<Vec<_>, _> = chain.iter().map(|it| parse(it)).collect();
        let parsed = parsed?;
        let own = parsed.first().ok_or("its key has no certificate")?;
        let dates = parsed.iter().map(|it| it.validity());
        let validity = Validity {
            not_before: (dates.clone()).fold(i64::MIN, |at, it| at.max(it.not_before.timestamp())),
            not_after: dates.fold(i64::MAX, |at, it| at.min(it.not_after.timestamp())),
        };
        let key = signing_key(key, own.public_key())?;
        Ok(Self {
            key: CertifiedKey::new(chain, key).into(),
            validity,
        })
    }
}

impl Validity {
    pub fn fault(self, now: SystemTime) -> Option<String> {
        let from = time(self.not_before);
        let early = (now < from).then(|| format!("is not valid until {}", date(from)));
        self.expiry(now).or(early)
    }

    pub fn expiry(self, now: SystemTime) -> Option<String> {
        let until = time(self.not_after);
        (now > until).then(|| format!("expired at {}", date(until)))
    }
}

/// No date after the year 9999 can be printed.
fn time(seconds: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, 253_402_300_799).unsigned_abs())
}

fn signing_key(
    key: PrivateKeyDer<'static>,
    public: &SubjectPublicKeyInfo,
) -> Result<Arc<dyn SigningKey>, String> {
    // Java leaves the point out of an EC key, and rustls wants it there. The certificate has it.
    let point = &public.subject_public_key.data;
    let scalar = |width| scalar(&key, width).ok_or(MISMATCH);
    let algorithm = element(public.raw, 0).ok_or(UNSUPPORTED)?;
    let (scheme, sign) = if algorithm == &*alg_id::ECDSA_P256 {
        let sign = ring_signer(
            &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
            &scalar(32)?,
            point,
        );
        (SignatureScheme::ECDSA_NISTP256_SHA256, sign)
    } else if algorithm == &*alg_id::ECDSA_P384 {
        let sign = ring_signer(
            &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
            &scalar(48)?,
            point,
        );
        (SignatureScheme::ECDSA_NISTP384_SHA384, sign)
    } else if algorithm == &*alg_id::ECDSA_P521 {
        #[cfg(not(feature = "key-stores"))]
        return Err(super::pkcs::needs_feature("a key on P-521"));
        #[cfg(feature = "key-stores")]
        (
            SignatureScheme::ECDSA_NISTP521_SHA512,
            super::p521::signer(&scalar(66)?, point),
        )
    } else {
        let key = PROVIDER
            .key_provider
            .load_private_key(key)
            .map_err(|_| UNSUPPORTED)?;
        let is_its_own = key.public_key().is_some_and(|it| *it == *public.raw);
        return is_its_own.then_some(key).ok_or(MISMATCH.to_owned());
    };
    Ok(Arc::new(Ecdsa {
        scheme,
        sign: sign.ok_or(MISMATCH)?,
    }))
}

/// The secret of an EC key, in `width` bytes. Some writers drop or add leading zeros.
fn scalar(key: &PrivateKeyDer, width: usize) -> Option<Vec<u8>> {
    let sec1 = match key {
        PrivateKeyDer::Pkcs8(key) => element(key.secret_pkcs8_der(), 2)?,
        key => key.secret_der(),
    };
    let scalar = element(sec1, 1)?;
    let scalar = &scalar[scalar.iter().position(|&byte| byte != 0)?..];
    Some([&vec![0; width.checked_sub(scalar.len())?], scalar].concat())
}

/// The contents of one element of a DER sequence.
fn element(sequence: &[u8], index: usize) -> Option<&[u8]> {
    let mut rest = Any::from_der(sequence).ok()?.1.data;
    for _ in 0..index {
        rest = Any::from_der(rest).ok()?.0;
    }
    Some(Any::from_der(rest).ok()?.1.data)
}

pub(super) type Sign = Arc<dyn Fn(&[u8]) -> Option<Vec<u8>> + Send + Sync>;

/// `None` if the point is not the scalar's.
fn ring_signer(
    algorithm: &'static EcdsaSigningAlgorithm,
    scalar: &[u8],
    point: &[u8],
) -> Option<Sign> {
    let random = SystemRandom::new();
    let pair =
        EcdsaKeyPair::from_private_key_and_public_key(algorithm, scalar, point, &random).ok()?;
    Some(Arc::new(move |message| {
        Some(pair.sign(&random, message).ok()?.as_ref().to_vec())
    }))
}

#[derive(Clone)]
struct Ecdsa {
    scheme: SignatureScheme,
    sign: Sign,
}

impl SigningKey for Ecdsa {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered
            .contains(&self.scheme)
            .then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Ecdsa {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        (self.sign)(message).ok_or_else(|| rustls::Error::General("signing failed".to_owned()))
    }

    fn scheme(&self) -> SignatureScheme {
        self.scheme
    }
}

impl fmt::Debug for Ecdsa {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scheme.fmt(formatter)
    }
}
