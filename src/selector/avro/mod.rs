//! Avro data, read in place. Nothing is allocated by a length or a count that the data gives.

mod compile;
mod read;

use self::read::Reader;
use super::field::Steps;

/// A schema, cut down to what it takes to find the values in a datum.
pub struct Schema {
    /// Types refer to each other by their index here, so one can hold itself.
    types: Vec<Type>,
    root: usize,
}

enum Type {
    Null,
    Boolean,
    Long,
    Float,
    Double,
    String,
    /// With a size if it is fixed.
    Bytes(Option<usize>, Meaning),
    /// Debezium's record of a scale and an unscaled value.
    VariableDecimal,
    Enum(Vec<String>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
    Record(Vec<(String, usize)>),
}

#[derive(Clone, Copy)]
enum Meaning {
    Plain,
    Uuid,
    Decimal { scale: i64 },
}

#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    /// A string, or a map's key.
    String(&'a [u8]),
    Bytes(&'a [u8]),
    /// An enum's symbol, `true` or `false`.
    Symbol(&'a str),
    Uuid(uuid::Uuid),
    Long(i64),
    Float(f32),
    Double(f64),
    /// The unscaled value in two's complement, and the scale.
    Decimal(&'a [u8], i64),
}

/// Gets each leaf, with the steps that are left if it lies on the path.
pub type Visit<'v> = dyn FnMut(Leaf, Option<Steps>) + 'v;

impl Schema {
    /// What follows the datum at the start of `bytes`, if there is one.
    pub fn skip<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        Reader::read(self, bytes, None, &mut |_, _| {})
    }

    /// Visits a datum that [`Self::skip`] has accepted.
    pub fn walk(&self, datum: &[u8], steps: Option<Steps>, visit: &mut Visit) {
        let rest = Reader::read(self, datum, steps, visit);
        debug_assert!(rest.is_some());
    }
}
