//! Signing a receipt, and checking one. It does no I/O.
//!
//! What is signed is the receipt without `signature`, as JSON with sorted keys and no spaces. So
//! every field counts, known to this release or not, and the file's layout does not.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

pub struct Signer(Ed25519KeyPair);

/// Where a receipt stands in the chain.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
    let fields = receipt.as_object().into_iter().flatten();
    unsigned(
        fields
            .map(|(name, value)| (&**name, Sorted(value)))
            .collect(),
    )
}

fn unsigned(mut fields: BTreeMap<&str, impl Serialize>) -> Vec<u8> {
    fields.remove("signature");
    serde_json::to_vec(&fields).expect("JSON serializes")
}

/// A program that embeds the broker can make `serde_json` keep the order of keys.
struct Sorted<'a>(&'a Value);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => out.collect_seq(items.iter().map(Sorted)),
            Value::Object(fields) => {
                BTreeMap::from_iter(fields.iter().map(|(name, it)| (name, Sorted(it))))
                    .serialize(out)
            }
            other => other.serialize(out),
        }
    }
}

impl Link {
    pub fn of(receipt: &Value) -> Self {
        Self::new(
            receipt["number"].as_u64().unwrap_or(0),
            &signed_bytes(receipt),
        )
    }

    /// Of a receipt as it was signed. A tree of a large one would take ten times its size.
    pub fn of_stored(json: &str) -> serde_json::Result<Self> {
        let fields: BTreeMap<&str, &RawValue> = serde_json::from_str(json)?;
        let number = serde_json::from_str(fields.get("number").map_or("", |it| it.get()))?;
        Ok(Self::new(number, &unsigned(fields)))
    }

    fn new(number: u64, signed_bytes: &[u8]) -> Self {
        let sha256 = Some(hex::encode(digest(&SHA256, signed_bytes)));
        Self { number, sha256 }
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
        receipt.sort_all_objects();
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
        assert_eq!(
            Link::of_stored(&first.to_string()).unwrap(),
            Link::of(&first)
        );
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
