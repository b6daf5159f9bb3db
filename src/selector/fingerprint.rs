//! A selector as a receipt keeps it. Whoever has the secret can confirm a guess, and no more.

use super::table::{Digest, Secret, Term};
use super::text::Rolling;
use super::{Selector, field};
use crate::format::Mirror;
use crate::format::fingerprint::Fingerprint as Frozen;

#[derive(Clone, Debug, PartialEq)]
pub struct Fingerprint {
    digest: Digest,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// A digest at every byte of a log would take too long. These say where one is worth making.
    Text {
        length: u32,
        rolling: u32,
    },
    Field {
        path: String,
        loose: Digest,
    },
    Key,
}

impl Fingerprint {
    pub(super) fn new(selector: &Selector, secret: &[u8; 32]) -> Self {
        let secret = Secret::new(secret);
        let digest = |term: Term| secret.digest(term.spell(&mut Vec::new()));
        let (term, kind) = match selector {
            Selector::Text(text) => {
                let length = text.len() as u32;
                let rolling = Rolling::new(&secret).hash(text.to_ascii_lowercase().as_bytes());
                (Term::Text(text.as_bytes()), Kind::Text { length, rolling })
            }
            Selector::Field { path, value } => {
                let kind = Kind::Field {
                    path: path.clone(),
                    loose: digest(Term::Loose(path, field::loosen(value).as_bytes())),
                };
                (Term::Field(path, value.as_bytes()), kind)
            }
            Selector::Key(key) => (Term::Key(key), Kind::Key),
        };
        let digest = digest(term);
        Self { digest, kind }
    }

    pub fn digest(&self) -> [u8; 16] {
        self.digest
    }

    pub fn kind(&self) -> &'static str {
        match self.kind {
            Kind::Text { .. } => "text",
            Kind::Field { .. } => "field",
            Kind::Key => "key",
        }
    }
}

impl Mirror<Frozen> for Fingerprint {
    fn freeze(&self) -> Frozen {
        let Self { digest, kind } = self.clone();
        match kind {
            Kind::Text { length, rolling } => Frozen::Text {
                digest,
                length,
                rolling,
            },
            Kind::Field { path, loose } => Frozen::Field {
                digest,
                path,
                loose,
            },
            Kind::Key => Frozen::Key { digest },
        }
    }

    fn thaw(frozen: Frozen) -> Self {
        let (digest, kind) = match frozen {
            Frozen::Text {
                digest,
                length,
                rolling,
            } => (digest, Kind::Text { length, rolling }),
            Frozen::Field {
                digest,
                path,
                loose,
            } => (digest, Kind::Field { path, loose }),
            Frozen::Key { digest } => (digest, Kind::Key),
        };
        Self { digest, kind }
    }
}
