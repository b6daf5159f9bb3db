//! Signing a receipt, and checking one. It does no I/O.
//!
//! What is signed is the receipt without `signature`, as JSON with sorted keys and no spaces. So
//! every field counts, known to this release or not, and the file's layout does not.

use ring::digest::{SHA256, digest};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde_json::Value;

pub struct Signer(Ed25519KeyPair);

/// Where a receipt stands in the chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub number: u64,
    /// Of the signed bytes, in hex. The first receipt follows none.
    pub sha256: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Forgery {
    #[error("it has no signature and public key, in hex")]
    Unsigned,
    #[error("its signature does not fit its contents: it was changed after it was signed")]
    Changed,
}

fn signed_bytes(receipt: &Value) -> Vec<u8> {
    let mut receipt = receipt.clone();
    if let Some(fields) = receipt.as_object_mut() {
        fields.remove("signature");
    }
    receipt.sort_all_objects();
    receipt.to_string().into_bytes()
}

impl Link {
    pub fn of(receipt: &Value) -> Self {
        Self {
            number: receipt["number"].as_u64().unwrap_or(0),
            sha256: Some(hex::encode(digest(&SHA256, &signed_bytes(receipt)))),
        }
    }

    pub fn is_followed_by(&self, receipt: &Value) -> bool {
        receipt["number"].as_u64() == self.number.checked_add(1)
            && receipt["previous_sha256"].as_str() == self.sha256.as_deref()
    }
}

impl Signer {
    pub fn new(seed: &[u8; 32]) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed"))
    }

    pub fn public_key(&self) -> String {
        hex::encode(self.0.public_key())
    }

    /// `receipt` must be an object.
    pub fn sign(&self, receipt: &mut Value, previous: &Link) {
        receipt["number"] = (previous.number + 1).into();
        receipt["previous_sha256"] = previous.sha256.clone().into();
        receipt["public_key"] = self.public_key().into();
        receipt["signature"] = hex::encode(self.0.sign(&signed_bytes(receipt))).into();
    }
}

/// Gives the public key that signed it. Whose key that is, the receipt cannot prove.
pub fn verify(receipt: &Value) -> Result<String, Forgery> {
    let bytes = |name: &str| hex::decode(receipt[name].as_str()?).ok();
    let (key, signature) =
        (bytes("public_key").zip(bytes("signature"))).ok_or(Forgery::Unsigned)?;
    let checked = UnparsedPublicKey::new(&ED25519, &key).verify(&signed_bytes(receipt), &signature);
    checked
        .map(|()| hex::encode(key))
        .map_err(|_| Forgery::Changed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_change_to_a_receipt_shows_and_its_layout_does_not() {
        let signer = Signer::new(&[7; 32]);
        let mut first = json!({"complete": false, "topics": [{"topic": "é", "removed": 2}]});
        signer.sign(&mut first, &Link::default());
        let mut second = json!({"complete": true});
        signer.sign(&mut second, &Link::of(&first));

        let pretty = serde_json::to_string_pretty(&first).unwrap();
        assert_eq!(verify(&pretty.parse().unwrap()), Ok(signer.public_key()));
        assert!(Link::of(&first).is_followed_by(&second) && Link::default().is_followed_by(&first));
        let changes: [fn(&mut Value); 4] = [
            |it| it["complete"] = true.into(),
            |it| it["topics"][0]["removed"] = 3.into(),
            |it| it["added"] = Value::Null,
            |it| it["public_key"] = Signer::new(&[8; 32]).public_key().into(),
        ];
        for change in changes {
            let mut changed = first.clone();
            change(&mut changed);
            assert_eq!(verify(&changed), Err(Forgery::Changed));
            assert!(!Link::of(&changed).is_followed_by(&second));
        }
        assert_eq!(verify(&json!([])), Err(Forgery::Unsigned));
    }
}
