//! A certificate's subject, spelled as by Java's `X500Principal.getName()`, since ACLs hold it so.

use x509_parser::asn1_rs::{Any, Class, Tag, ToDer};
use x509_parser::prelude::{AttributeTypeAndValue, X509Certificate};

/// The attributes that RFC 2253 has names for.
const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];
/// A stranger chooses its own subject, and must not fill the log with it.
const LOGGED_CHARACTERS_MAX: usize = 256;

pub(super) fn parse(der: &[u8]) -> Result<X509Certificate<'_>, String> {
    match x509_parser::parse_x509_certificate(der) {
        Ok((_, certificate)) => Ok(certificate),
        Err(error) => Err(format!("a certificate is not well-formed X.509 ({error})")),
    }
}

pub(super) fn of(der: &[u8]) -> Result<String, String> {
    let mut parts = Vec::new();
    for part in parse(der)?.subject().iter() {
        let attributes: Option<Vec<_>> = part.iter().map(attribute).collect();
        parts.push(
            attributes
                .ok_or("its subject is not well-formed")?
                .join("+"),
        );
    }
    parts.reverse();
    Ok(parts.join(","))
}

/// The words for a certificate in a message.
pub(super) fn brief(der: &[u8]) -> String {
    let subject = of(der).unwrap_or_default();
    let subject = String::from_iter(subject.chars().take(LOGGED_CHARACTERS_MAX));
    format!(
        "the certificate of \"{}\"",
        subject.replace(char::is_control, " ")
    )
}

fn attribute(attribute: &AttributeTypeAndValue) -> Option<String> {
    let (oid, value) = (
        dotted(attribute.attr_type().as_bytes())?,
        attribute.attr_value(),
    );
    let keyword = KEYWORDS.iter().find(|it| it.0 == oid).map(|it| it.1);
    let value = match keyword.and(text(value)) {
        Some(text) => escape(&text),
        None => format!("#{}", hex::encode(value.to_der_vec().ok()?)),
    };
    Some(format!("{}={value}", keyword.unwrap_or(&oid)))
}

/// The parser's own spelling goes wrong under the arc 2, where `2.25.UUID` is.
fn dotted(oid: &[u8]) -> Option<String> {
    let add = |arc: u128, byte: &u8| Some(arc.checked_mul(128)? + u128::from(byte & 0x7f));
    let mut arcs = (oid.split_inclusive(|byte| *byte < 0x80)).map(|it| it.iter().try_fold(0, add));
    let first_two = arcs.next()??;
    let first = (first_two / 40).min(2);
    let start = format!("{first}.{}", first_two - 40 * first);
    arcs.try_fold(start, |text, arc| Some(format!("{text}.{}", arc?)))
}

fn text(value: &Any) -> Option<String> {
    let bytes = value.data;
    match (value.class() == Class::Universal).then_some(value.tag())? {
        Tag::Utf8String => Some(String::from_utf8_lossy(bytes).into_owned()),
        Tag::PrintableString | Tag::T61String | Tag::Ia5String | Tag::GeneralString => {
            Some(bytes.iter().copied().map(char::from).collect())
        }
        Tag::BmpString => {
            let units = bytes
                .chunks(2)
                .map(|it| it.try_into().map_or(0xfffd, u16::from_be_bytes));
            Some(String::from_utf16_lossy(&Vec::from_iter(units)))
        }
        _ => None,
    }
}

fn escape(text: &str) -> String {
    let blanks = [' ', '\r'];
    let start = text.len() - text.trim_start_matches(blanks).len();
    let inner = start..text.trim_end_matches(blanks).len();
    let mut escaped = String::new();
    for (at, letter) in text.char_indices() {
        match letter {
            '\0' => escaped.push_str("\\00"),
            _ if ",=+<>#;\"\\".contains(letter) || !inner.contains(&at) => {
                escaped.extend(['\\', letter])
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}
