use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::format::Mirror;
use crate::selector::Fingerprint;

/// Receipts keep these for ever. If this fails, erasures are no longer repeated on backups.
#[test]
fn fingerprints_never_change() {
    let golden = [
        (
            text("Ann@example.com"),
            "text",
            "00bec6b4897161e6762ceaa9d854264d670ff2f4c28505",
        ),
        (
            field("key.id=42.0"),
            "field",
            "01e7d86f65fd098b3a90c4a26d9e2a83f1066b65792e6964b5768cee114c05f0ab6f3a0135d5183f",
        ),
        (
            field("key=Ann@x.org"),
            "field",
            "012fe0b65ab58cdccea3f40e98ddc969a3036b65793f123d4724c01545c0213c6aa0fef4df",
        ),
        (
            Selector::Key(b"Ann".into()),
            "key",
            "02d3777c9c3c849230f0f2f5529c376433",
        ),
    ];
    for (selector, kind, stored) in golden {
        let print = selector.fingerprint(SECRET);
        let bytes = postcard::to_stdvec(&print.freeze()).unwrap();
        assert_eq!((print.kind(), &*hex::encode(&bytes)), (kind, stored));
        assert_eq!(
            Fingerprint::thaw(postcard::from_bytes(&bytes).unwrap()),
            print
        );
        assert_ne!(selector.fingerprint(&[0; 32]).digest(), print.digest());
    }
}

fn selector() -> impl Strategy<Value = Selector> {
    let words = select(&["ann", "Ann", "a/n", "nan", "é42", "420", "n@a", "a\"n"][..]);
    let words = vec(words, 1..4).prop_map(|words| words.concat());
    let fields = select(&["key=ann", "key.a=42", "value=n@a", "value.a=Ann"][..]);
    prop_oneof![
        4 => words.clone().prop_map(Selector::Text),
        1 => words.prop_map(|key| Selector::Key(key.into())),
        1 => fields.prop_map(field),
    ]
}

fn part() -> impl Strategy<Value = Vec<u8>> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "ann", "ANN", "a", "n", "@", ".", " ", "\"", "\\", "/", "\\/", "\\u00e9", "\\u006e", "é",
        "42", "0", "{\"a\":", "}", "[", "\0", "\x03", "\x06", "\n", "\0\0\0\0\x01",
    ];
    let piece = prop_oneof![
        9 => select(PIECES).prop_map(Vec::from),
        1 => vec(any::<u8>(), 1),
    ];
    vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    /// `Trial` compares the verdicts of selectors with those of their fingerprints.
    #[test]
    fn selectors_match_the_same_together_alone_and_as_fingerprints(
        selectors in vec(selector(), 1..6),
        records in vec((part(), part()), 1..8),
        partial: bool,
    ) {
        let trial = Trial { partial, ..Trial::default() };
        let batch = records.iter().fold(BatchBuilder::new(), |it, (key, value)| it.put(key, value));
        let together = trial.batch(&selectors, batch.clone());
        for index in 0..selectors.len() {
            let alone = trial.batch(&selectors[index..=index], batch.clone());
            for (alone, together) in alone.iter().zip(&together) {
                prop_assert_eq!(alone.selectors == [0], together.selectors.contains(&index));
            }
        }
    }
}
