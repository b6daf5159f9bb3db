//! Java's own format of key store. The crates for it panic or abort on a damaged file, which a
//! reload must survive.
//!
//! It is a header, a list of entries, and a SHA-1 digest of the password and all that.

use bytes::Buf;
use ring::digest::{Context, Digest, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN};
use rustls::pki_types::PrivateKeyDer;
use x509_parser::asn1_rs::{Any, FromDer};

use super::stores::{Chain, KeyEntry, Password};

pub(super) const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
/// The format puts this between the password and the contents.
const DIGEST_SALT: &[u8] = b"Mighty Aphrodite";
const KEY_TAG: u32 = 1;
const CERTIFICATE_TAG: u32 = 2;

struct Entry<'a> {
    encrypted_key: Option<&'a [u8]>,
    chain: Chain,
}

/// The first key. It has the store's password unless it is given its own.
pub(super) fn key_entry(
    bytes: &[u8],
    of_store: &Password,
    of_key: &Password,
) -> Result<KeyEntry, String> {
    let (encrypted, chain) = (open(bytes, of_store)?.into_iter())
        .find_map(|entry| Some((entry.encrypted_key?, entry.chain)))
        .ok_or("it holds no private key with a certificate")?;
    let password = if of_key.text.is_empty() {
        of_store
    } else {
        of_key
    };
    let key = decrypt(encrypted, &utf16(password))
        .ok_or_else(|| format!("the key in it needs its password in {}", of_key.setting))?;
    Ok((chain, PrivateKeyDer::Pkcs8(key.into())))
}

/// As in Java, a key's own certificate is trusted, and the rest of its chain is not.
pub(super) fn trusted(bytes: &[u8], password: &Password) -> Result<Chain, String> {
    let entries = open(bytes, password)?.into_iter();
    Ok(entries
        .filter_map(|it| it.chain.into_iter().next())
        .collect())
}

/// As in Java, the digest is checked only if there is a password.
fn open<'a>(bytes: &'a [u8], password: &Password) -> Result<Vec<Entry<'a>>, String> {
    let damaged = "it is JKS, but damaged or cut short";
    let (body, digest) = bytes.split_last_chunk::<SHA1_OUTPUT_LEN>().ok_or(damaged)?;
    let entries = entries(body).ok_or(damaged)?;
    if !password.text.is_empty() && sha1(&[&utf16(password), DIGEST_SALT, body]).as_ref() != digest
    {
        return Err(format!(
            "{} does not open it, or it is damaged",
            password.setting
        ));
    }
    Ok(entries)
}

fn entries(body: &[u8]) -> Option<Vec<Entry<'_>>> {
    let rest = &mut body.strip_prefix(&MAGIC)?;
    let version = rest.try_get_u32().ok().filter(|it| matches!(it, 1 | 2))?;
    let mut entries = Vec::new();
    for _ in 0..rest.try_get_u32().ok()? {
        let tag = rest.try_get_u32().ok()?;
        let (_alias, _created) = (field(rest, 2)?, rest.try_get_u64().ok()?);
        let (encrypted_key, certificates) = match tag {
            KEY_TAG => (Some(field(rest, 4)?), rest.try_get_u32().ok()?),
            CERTIFICATE_TAG => (None, 1),
            _ => return None,
        };
        let mut chain = Vec::new();
        for _ in 0..certificates {
            if version == 2 {
                let _type = field(rest, 2)?;
            }
            chain.push(field(rest, 4)?.to_vec().into());
        }
        entries.push(Entry {
            encrypted_key,
            chain,
        });
    }
    Some(entries)
}

/// Bytes after their length, which is `width` bytes wide.
fn field<'a>(rest: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = usize::try_from(rest.try_get_uint(width).ok()?).ok()?;
    rest.split_off(..length)
}

/// In PKCS8's envelope are a salt, the key masked with a chain of digests, and the key's digest.
fn decrypt(envelope: &[u8], password: &[u8]) -> Option<Vec<u8>> {
    let (_, envelope) = Any::from_der(envelope).ok()?;
    let (rest, _algorithm) = Any::from_der(envelope.data).ok()?;
    let (_, contents) = Any::from_der(rest).ok()?;
    let (salt, rest) = contents.data.split_first_chunk::<SHA1_OUTPUT_LEN>()?;
    let (masked, digest) = rest.split_last_chunk::<SHA1_OUTPUT_LEN>()?;
    let (mut key, mut mask) = (Vec::new(), sha1(&[password, salt]));
    for block in masked.chunks(SHA1_OUTPUT_LEN) {
        key.extend(block.iter().zip(mask.as_ref()).map(|(a, b)| a ^ b));
        mask = sha1(&[password, mask.as_ref()]);
    }
    (sha1(&[password, &key]).as_ref() == digest).then_some(key)
}

fn utf16(password: &Password) -> Vec<u8> {
    password
        .text
        .encode_utf16()
        .flat_map(u16::to_be_bytes)
        .collect()
}

fn sha1(parts: &[&[u8]]) -> Digest {
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    parts.iter().for_each(|part| context.update(part));
    context.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_that_is_cut_short_or_lies_about_a_length_is_refused() {
        let header = b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x01";
        let key = b"\0\0\0\x01\0\x01a\0\0\0\0\0\0\0\0\0\0\0\x02\x30\x00";
        let whole = [&header[..], key, b"\0\0\0\x01\0\x05X.509\0\0\0\x01c"].concat();
        assert_eq!(*entries(&whole).unwrap()[0].chain[0], *b"c");
        for length in 0..whole.len() {
            assert!(entries(&whole[..length]).is_none(), "{length}");
        }
        assert!(entries(&[&header[..], key, b"\xff\xff\xff\xff"].concat()).is_none());
        assert_eq!(decrypt(b"\x30\x04\x30\x00\x04\x00", b""), None);
    }
}
