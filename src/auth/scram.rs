//! The server's side of SCRAM (RFC 5802), without channel binding, as in Kafka.

use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use ring::{digest, hmac, pbkdf2};
use subtle::ConstantTimeEq;

use crate::format::{credential as stored, mirror};

/// The hash function of a SCRAM mechanism.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hash {
    Sha256,
    Sha512,
}

impl Hash {
    pub(super) fn sign(self, key: &[u8], message: &[u8]) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha512 => hmac::HMAC_SHA512,
        };
        hmac::sign(&hmac::Key::new(algorithm, key), message)
            .as_ref()
            .to_vec()
    }

    fn digest_algorithm(self) -> &'static digest::Algorithm {
        match self {
            Self::Sha256 => &digest::SHA256,
            Self::Sha512 => &digest::SHA512,
        }
    }

    pub(super) fn digest(self, bytes: &[u8]) -> Vec<u8> {
        digest::digest(self.digest_algorithm(), bytes)
            .as_ref()
            .to_vec()
    }

    pub fn salt_password(self, password: &str, salt: &[u8], iterations: NonZeroU32) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
            Self::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
        };
        let mut salted = vec![0; self.digest_algorithm().output_len()];
        pbkdf2::derive(
            algorithm,
            iterations,
            salt,
            password.as_bytes(),
            &mut salted,
        );
        salted
    }
}

/// What lets the broker check a password without knowing it.
#[derive(Clone)]
pub struct Credential {
    pub iterations: u32,
    salt: Vec<u8>,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

mirror!(enum Hash = stored::Hash { Sha256, Sha512 });
mirror!(struct Credential = stored::Value { iterations, salt, stored_key, server_key });

impl Credential {
    /// The iteration counts that Kafka accepts.
    pub const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=16384;
    const USUAL_ITERATIONS: NonZeroU32 = NonZeroU32::new(*Self::ITERATIONS.start()).unwrap();

    pub fn from_salted_password(hash: Hash, salted: &[u8], salt: &[u8], iterations: u32) -> Self {
        Self {
            iterations,
            salt: salt.to_vec(),
            stored_key: hash.digest(&hash.sign(salted, b"Client Key")),
            server_key: hash.sign(salted, b"Server Key"),
        }
    }

    pub(super) fn from_password(hash: Hash, password: &str, salt: &[u8]) -> Self {
        let salted = hash.salt_password(password, salt, Self::USUAL_ITERATIONS);
        Self::from_salted_password(hash, &salted, salt, Self::USUAL_ITERATIONS.get())
    }

    /// For a client that sends the password itself.
    pub(super) fn is_of(&self, hash: Hash, password: &str) -> bool {
        NonZeroU32::new(self.iterations).is_some_and(|iterations| {
            let salted = hash.salt_password(password, &self.salt, iterations);
            let given = Self::from_salted_password(hash, &salted, &self.salt, self.iterations);
            given.stored_key.ct_eq(&self.stored_key).into()
        })
    }

    /// One that looks like any other, and that no password matches.
    pub(super) fn decoy(hash: Hash, salt: &[u8]) -> Self {
        let unknown = super::random_bytes::<32>();
        Self::from_salted_password(hash, &unknown, salt, Self::USUAL_ITERATIONS.get())
    }
}

/// The client's first message.
pub(super) struct ClientFirst<'a> {
    pub user: String,
    header: &'a str,
    bare: &'a str,
    nonce: &'a str,
}

impl<'a> ClientFirst<'a> {
    /// `None` if it is malformed, needs channel binding or asks to act as someone else.
    pub fn parse(message: &'a str) -> Option<Self> {
        let (binding, rest) = message.split_once(',')?;
        let (acting_as, bare) = rest.split_once(',')?;
        let mut attributes = bare.split(',');
        let name = attributes.next()?.strip_prefix("n=")?;
        let nonce = attributes.next()?.strip_prefix("r=")?;
        let is_self = acting_as.is_empty() || acting_as.strip_prefix("a=") == Some(name);
        (matches!(binding, "n" | "y") && is_self && !nonce.is_empty()).then(|| Self {
            user: name.replace("=2C", ",").replace("=3D", "="),
            header: &message[..message.len() - bare.len()],
            bare,
            nonce,
        })
    }

    /// Makes the server's first message.
    pub fn challenge(
        self,
        hash: Hash,
        credential: Credential,
        server_nonce: &str,
    ) -> (Challenge, String) {
        let nonce = format!("{}{server_nonce}", self.nonce);
        let (salt, iterations) = (BASE64.encode(&credential.salt), credential.iterations);
        let message = format!("r={nonce},s={salt},i={iterations}");
        let challenge = Challenge {
            user: self.user,
            binding: BASE64.encode(self.header),
            transcript: format!("{},{message}", self.bare),
            hash,
            credential,
            nonce,
        };
        (challenge, message)
    }
}

/// An exchange that awaits the client's proof.
pub(super) struct Challenge {
    pub user: String,
    hash: Hash,
    credential: Credential,
    binding: String,
    nonce: String,
    transcript: String,
}

impl Challenge {
    /// The server's final message, if the client's proves that it knows the password.
    pub fn verify(&self, message: &str) -> Option<String> {
        let (unproved, proof) = message.rsplit_once(",p=")?;
        let mut attributes = unproved.split(',');
        let binding = attributes.next()?.strip_prefix("c=")?;
        let nonce = attributes.next()?.strip_prefix("r=")?;
        // librdkafka before 2.6.1 repeats its own nonce in front, and Kafka allows for that.
        if binding != self.binding || !nonce.ends_with(&self.nonce) {
            return None;
        }
        let (hash, credential) = (self.hash, &self.credential);
        let transcript = format!("{},{unproved}", self.transcript);
        let signature = hash.sign(&credential.stored_key, transcript.as_bytes());
        let proof = BASE64
            .decode(proof)
            .ok()
            .filter(|proof| proof.len() == signature.len())?;
        let client_key: Vec<u8> = proof.iter().zip(&signature).map(|(a, b)| a ^ b).collect();
        let is_right = hash.digest(&client_key).ct_eq(&credential.stored_key);
        let ours = hash.sign(&credential.server_key, transcript.as_bytes());
        bool::from(is_right).then(|| format!("v={}", BASE64.encode(ours)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FINAL: &str = "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,\
                         p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";

    /// The first half of the example in RFC 7677, whose password is "pencil".
    fn challenge(password: &str, server_nonce: &str) -> Challenge {
        let salt = BASE64.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
        let credential = Credential::from_password(Hash::Sha256, password, &salt);
        let first = ClientFirst::parse("n,,n=user,r=rOprNGfwEbeRWgbNEkqO").unwrap();
        first.challenge(Hash::Sha256, credential, server_nonce).0
    }

    #[test]
    fn the_standards_example_passes_only_with_its_password_and_nonce() {
        let nonce = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
        let expected = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";
        assert_eq!(
            challenge("pencil", nonce).verify(FINAL).as_deref(),
            Some(expected)
        );
        assert_eq!(challenge("pen", nonce).verify(FINAL), None);
        assert_eq!(challenge("pencil", "fresh").verify(FINAL), None);
    }

    #[test]
    fn a_first_message_names_one_user() {
        assert_eq!(
            ClientFirst::parse("n,,n=a=2Cb=3D2C,r=x").unwrap().user,
            "a,b=2C"
        );
        assert_eq!(
            ClientFirst::parse("n,a=al,n=al,r=x,extension=1")
                .unwrap()
                .user,
            "al"
        );
        for bad in [
            "",
            "n,,",
            "n,,n=al",
            "n,,n=al,r=",
            "n,a=root,n=al,r=x",
            "p=tls-unique,,n=al,r=x",
        ] {
            assert!(ClientFirst::parse(bad).is_none(), "{bad}");
        }
    }
}
