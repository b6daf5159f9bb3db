//! The path of a field: `key`, `value.after.email`, `header.user`.

use crate::selector::part::Place;

const PATH_BYTES_MAX: usize = 512;

pub struct Path(String);

impl Path {
    pub fn parse(path: &str) -> Option<Self> {
        // `items[0]` and `items.*` would be taken for names, and silently match nothing.
        let is_name = |name: &str| {
            !matches!(name, "" | "*") && name.trim() == name && !name.contains(['[', ']'])
        };
        let is_sound = matches!(path.split('.').next(), Some("key" | "value" | "header"))
            && path != "header"
            && path.len() <= PATH_BYTES_MAX
            && path.split('.').all(is_name);
        is_sound.then(|| Self(path.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The steps to take inside the part at `place`, if the path leads there.
    pub fn within(&self, place: Place) -> Option<Steps<'_>> {
        let steps = Steps {
            rest: self.0.as_bytes(),
            is_guess: false,
        };
        match place {
            Place::Key => steps.enter(b"key"),
            Place::Value => steps.enter(b"value"),
            Place::HeaderName => None,
            Place::Header(name) => steps.enter(b"header")?.enter(name),
        }
    }
}

/// The rest of a path. It is not split at its dots, because a name can have dots of its own.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    rest: &'a [u8],
    /// A name on the way had another letter case.
    pub is_guess: bool,
}

impl Steps<'_> {
    pub fn are_done(self) -> bool {
        self.rest.is_empty()
    }

    /// The steps after `name`, if that comes next.
    pub fn enter(self, name: &[u8]) -> Option<Self> {
        let (next, after) = self.rest.split_at_checked(name.len())?;
        let (rest @ [] | [b'.', rest @ ..]) = after else {
            return None;
        };
        let is_guess = self.is_guess || next != name;
        (!name.is_empty() && next.eq_ignore_ascii_case(name)).then_some(Self { rest, is_guess })
    }
}
