//! The innermost lookup: which selectors, if any, ask for exactly this?

use ring::hmac;

pub type Digest = [u8; 16];

/// Something that a selector asks for, or that a record holds.
#[derive(Clone, Copy)]
pub enum Term<'a> {
    Text(&'a [u8]),
    Key(&'a [u8]),
    /// A path and its value. Letter case counts, except in an e-mail address and a UUID.
    Field(&'a str, &'a [u8]),
    /// The same where letter case never counts, and numbers are in their shortest form.
    Loose(&'a str, &'a [u8]),
}

impl Term<'_> {
    /// Equal terms have equal spellings. Receipts hold digests of these, so they never change.
    pub fn spell(self, out: &mut Vec<u8>) -> &[u8] {
        let (tag, path, value, any_case) = match self {
            Self::Text(text) => (b't', None, text, true),
            Self::Key(key) => (b'k', None, key, false),
            Self::Field(path, value) => (b'f', Some(path), value, ignores_case(value)),
            Self::Loose(path, value) => (b'l', Some(path), value, true),
        };
        out.clear();
        out.push(tag);
        if let Some(path) = path {
            out.extend((path.len() as u32).to_be_bytes());
            out.extend(path.as_bytes());
        }
        let start = out.len();
        out.extend(value);
        if any_case {
            out[start..].make_ascii_lowercase();
        }
        out
    }
}

fn ignores_case(value: &[u8]) -> bool {
    value.contains(&b'@') || value.len() == 36 && uuid::Uuid::try_parse_ascii(value).is_ok()
}

pub struct Secret(hmac::Key);

impl Secret {
    pub fn new(secret: &[u8; 32]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    pub fn digest(&self, spelling: &[u8]) -> Digest {
        let tag = hmac::sign(&self.0, spelling);
        std::array::from_fn(|index| tag.as_ref()[index])
    }
}

/// Sorted rows of a term and the index of a selector that asks for it.
pub enum Table {
    Clear(Vec<(Box<[u8]>, u32)>),
    Hashed(Vec<(Digest, u32)>, Box<Secret>),
}

/// The first of a term's rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row(usize);

impl Table {
    pub fn clear(mut rows: Vec<(Box<[u8]>, u32)>) -> Self {
        rows.sort_unstable();
        Self::Clear(rows)
    }

    pub fn hashed(mut rows: Vec<(Digest, u32)>, secret: Secret) -> Self {
        rows.sort_unstable();
        Self::Hashed(rows, Box::new(secret))
    }

    pub fn find(&self, spelling: &[u8]) -> Option<Row> {
        match self {
            Self::Clear(rows) => first_row(rows, spelling),
            Self::Hashed(rows, secret) => first_row(rows, &secret.digest(spelling)),
        }
    }

    pub fn add_selectors(&self, Row(first): Row, out: &mut Vec<usize>) {
        match self {
            Self::Clear(rows) => out.extend(selectors(&rows[first..])),
            Self::Hashed(rows, _) => out.extend(selectors(&rows[first..])),
        }
    }
}

fn first_row<T: AsRef<[u8]>>(rows: &[(T, u32)], wanted: &[u8]) -> Option<Row> {
    let index = rows.partition_point(|(term, _)| term.as_ref() < wanted);
    (rows.get(index)?.0.as_ref() == wanted).then_some(Row(index))
}

fn selectors<T: PartialEq>(rows: &[(T, u32)]) -> impl Iterator<Item = usize> {
    let same = rows.iter().take_while(|(term, _)| *term == rows[0].0);
    same.map(|&(_, selector)| selector as usize)
}
