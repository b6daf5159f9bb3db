//! Receipts: the same bytes are read as a file for `receipts verify`, and as a value of their log.
//!
//! A file that passes under the broker's key must hold only what that key signed, in order and with
//! nothing left out in between.

use std::sync::{Arc, LazyLock};

use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::Target;
use super::selectors::SECRET;
use crate::inspect;
use crate::receipt::record::{Key, Value, decode, entry};
use crate::receipt::signature::Signer;
use crate::receipt::{Document, Erasure, Link};
use crate::selector::{Matcher, Selector};

/// Signed receipts, and what is stored beside them.
pub const RECEIPTS: Target = Target { run, seeds };

const KEY: Key = Key::Receipt { job: Uuid::nil() };

static CHAIN: LazyLock<[Json; 3]> = LazyLock::new(|| {
    let (signer, mut last) = (Signer::new(SECRET), Link::default());
    let receipts = [
        json!({"complete": true, "topics": [{"topic": "é", "removed": 2}]}),
        json!({"complete": false, "user": null}),
        json!({"seconds": 1.5}),
    ];
    receipts.map(|mut receipt| {
        signer.sign(&mut receipt, &last);
        last = Link::of(&receipt);
        receipt
    })
});

fn run(input: &[u8]) -> bool {
    serde_json::from_slice(input).map_or_else(|_| is_stored_value(input), is_verified)
}

fn is_verified(Document(file): Document) -> bool {
    let verified = inspect::verify(&file, CHAIN[0]["public_key"].as_str());
    if verified.valid {
        let listed = file
            .get("receipts")
            .filter(|_| file.get("signature").is_none());
        let mut receipts = match listed.unwrap_or(&file) {
            Json::Array(receipts) => receipts.clone(),
            one => vec![one.clone()],
        };
        // Hex has two cases.
        for receipt in &mut receipts {
            receipt["signature"] = receipt["signature"].as_str().map(str::to_lowercase).into();
        }
        let is_signed = CHAIN.windows(receipts.len()).any(|it| it == receipts);
        assert!(is_signed, "a forgery passed");
    }
    verified.valid
}

fn is_stored_value(input: &[u8]) -> bool {
    let key = entry(&KEY, &Value::Draft(String::new())).key;
    let Ok((_, value)) = decode(&key, Some(input)) else {
        return false;
    };
    let again = entry(&KEY, &value).value;
    assert_eq!(decode(&key, again.as_deref()), Ok((KEY, value.clone())));
    match value {
        Value::Draft(json) | Value::Signed(json) => Link::of_stored(&json).is_ok(),
        Value::Erasure(it) => {
            let matcher =
                Matcher::from_fingerprints(&it.fingerprints, SECRET, it.partial, Arc::default());
            !matcher.judge().text(b"to ann").selectors.is_empty()
        }
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let (path, value) = ("value.id".into(), "7".into());
    let selectors = [
        Selector::Text("ann".into()),
        Selector::Field { path, value },
        Selector::Key("k".into()),
    ];
    let erasure = Erasure {
        fingerprints: selectors.map(|it| it.fingerprint(SECRET)).into(),
        partial: false,
        topics: Some("t*".into()),
        end_offsets: [((Uuid::nil(), 1), 15)].into(),
    };
    let files = [
        json!(CHAIN[0]),
        json!(CHAIN[1..]),
        json!({"receipts": *CHAIN}),
    ];
    let values = [Value::Signed(CHAIN[0].to_string()), Value::Erasure(erasure)];
    let values = values.iter().filter_map(|it| entry(&KEY, it).value);
    values
        .chain(files.map(|it| it.to_string().into()))
        .collect()
}
