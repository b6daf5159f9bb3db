//! One SASL login, message by message.

use super::scram::{Challenge, ClientFirst, Hash};
use super::{Credentials, Mechanism, Realm, random_bytes};

/// A login under way.
pub struct Exchange {
    mechanism: Mechanism,
    challenge: Option<Box<Challenge>>,
}

/// What to send the client next.
pub enum Step {
    Continue(Exchange, Vec<u8>),
    Done { user: String, message: Vec<u8> },
}

/// A failed login. Its text is Kafka's, and does not say what was wrong.
#[derive(Debug)]
pub struct Rejected(Mechanism);

impl std::fmt::Display for Rejected {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            Mechanism::Plain => write!(
                formatter,
                "Authentication failed: Invalid username or password"
            ),
            scram => write!(
                formatter,
                "Authentication failed during authentication due to invalid credentials with SASL mechanism {scram}"
            ),
        }
    }
}

impl Exchange {
    pub fn new(mechanism: Mechanism) -> Self {
        Self {
            mechanism,
            challenge: None,
        }
    }

    /// Takes the client's next message.
    pub fn step(
        self,
        message: &[u8],
        realm: &Realm,
        stored: &Credentials,
    ) -> Result<Step, Rejected> {
        let mechanism = self.mechanism;
        let step =
            str::from_utf8(message)
                .ok()
                .and_then(|message| match (mechanism, self.challenge) {
                    (Mechanism::Plain, _) => plain(message, realm),
                    (Mechanism::Scram(hash), None) => challenge(message, hash, realm, stored),
                    (Mechanism::Scram(_), Some(challenge)) => Some(Step::Done {
                        message: challenge.verify(message)?.into(),
                        user: challenge.user,
                    }),
                });
        step.ok_or(Rejected(mechanism))
    }
}

/// RFC 4616: whom to act as, the user and the password, with a zero byte between them.
fn plain(message: &str, realm: &Realm) -> Option<Step> {
    let [acting_as, user, password] = message.split('\0').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_self = acting_as.is_empty() || acting_as == user;
    (realm.has_password(user, password) && is_self).then(|| Step::Done {
        user: user.to_owned(),
        message: Vec::new(),
    })
}

fn challenge(message: &str, hash: Hash, realm: &Realm, stored: &Credentials) -> Option<Step> {
    let first = ClientFirst::parse(message)?;
    let credential = stored.in_realm(realm, &first.user, hash);
    let (challenge, message) =
        first.challenge(hash, credential, &hex::encode(random_bytes::<16>()));
    let exchange = Exchange {
        mechanism: Mechanism::Scram(hash),
        challenge: Some(Box::new(challenge)),
    };
    Some(Step::Continue(exchange, message.into()))
}
