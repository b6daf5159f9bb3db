//! The client's side of a SASL exchange. It does no I/O.

use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};

use super::{Hash, Mechanism, jaas};

/// Far above what Kafka allows. A server must not keep us hashing for an hour.
const ITERATIONS_MAX: u32 = 1_000_000;

/// Who a client says that it is.
#[derive(Clone)]
pub struct Login {
    pub mechanism: Mechanism,
    pub user: String,
    pub password: String,
}

impl Login {
    /// From a client's `sasl.jaas.config`.
    pub fn from_jaas(mechanism: Mechanism, text: &str) -> Result<Self, String> {
        let entries = jaas::entries(text)?;
        let option = |name| {
            let mut options = entries.iter().flat_map(|entry| &entry.options);
            Some(options.find(|it| it.0 == name)?.1.clone())
        };
        let (user, password) = (option("username").zip(option("password")))
            .ok_or("it needs the options username and password")?;
        Ok(Self {
            mechanism,
            user,
            password,
        })
    }

    /// `send` carries a message to the server, and gives its answer.
    pub fn run(
        &self,
        mut send: impl FnMut(Vec<u8>) -> Result<Vec<u8>, String>,
    ) -> Result<(), String> {
        let mut send = |message: String| {
            send(message.into_bytes()).map(|it| String::from_utf8_lossy(&it).into_owned())
        };
        match self.mechanism {
            Mechanism::Plain => send(format!("\0{}\0{}", self.user, self.password)).map(drop),
            Mechanism::Scram(hash) => {
                self.scram(hash, &hex::encode(super::random_bytes::<16>()), send)
            }
        }
    }

    fn scram(
        &self,
        hash: Hash,
        own_nonce: &str,
        mut send: impl FnMut(String) -> Result<String, String>,
    ) -> Result<(), String> {
        let name = self.user.replace('=', "=3D").replace(',', "=2C");
        let first = format!("n={name},r={own_nonce}");
        let challenge = send(format!("n,,{first}"))?;
        let (nonce, salt, iterations) = parse_challenge(&challenge)
            .filter(|(nonce, ..)| nonce.starts_with(own_nonce))
            .ok_or("its SCRAM challenge is malformed")?;

        let salted = hash.salt_password(&self.password, &salt, iterations);
        let unproved = format!("c=biws,r={nonce}");
        let transcript = format!("{first},{challenge},{unproved}");
        let client_key = hash.sign(&salted, b"Client Key");
        let signature = hash.sign(&hash.digest(&client_key), transcript.as_bytes());
        let proof = Vec::from_iter(client_key.iter().zip(signature).map(|(a, b)| a ^ b));
        let last = send(format!("{unproved},p={}", BASE64.encode(proof)))?;

        let expected = hash.sign(&hash.sign(&salted, b"Server Key"), transcript.as_bytes());
        let is_proved = last.split(',').next() == Some(&format!("v={}", BASE64.encode(expected)));
        (is_proved.then_some(()))
            .ok_or_else(|| "it did not prove that it knows the password".into())
    }
}

fn parse_challenge(message: &str) -> Option<(&str, Vec<u8>, NonZeroU32)> {
    let mut attributes = message.split(',');
    let nonce = attributes.next()?.strip_prefix("r=")?;
    let salt = BASE64.decode(attributes.next()?.strip_prefix("s=")?).ok()?;
    let iterations: NonZeroU32 = attributes.next()?.strip_prefix("i=")?.parse().ok()?;
    (iterations.get() <= ITERATIONS_MAX).then_some((nonce, salt, iterations))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in RFC 7677, with the server's last message as given.
    fn log_in(last: &str) -> (Vec<String>, Result<(), String>) {
        let challenge = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,\
                         s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
        let jaas = r#"ScramLoginModule required username="user" password="pencil";"#;
        let login = Login::from_jaas(Mechanism::Scram(Hash::Sha256), jaas).unwrap();
        let mut sent = Vec::new();
        let outcome = login.scram(Hash::Sha256, "rOprNGfwEbeRWgbNEkqO", |message| {
            sent.push(message);
            Ok([challenge, last][sent.len() - 1].to_owned())
        });
        (sent, outcome)
    }

    #[test]
    fn scram_sends_the_standards_proof_and_wants_the_servers() {
        let (sent, outcome) = log_in("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        assert!(sent[1].ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert_eq!(outcome, Ok(()));
        assert!(log_in("v=AAAA").1.is_err());
    }
}
