//! Avro's binary encoding. It is strict, so that bytes of another schema rarely pass for a datum.

use super::{Leaf, Meaning, Schema, Type, Visit};
use crate::selector::field::Steps;

const DEPTH_MAX: usize = 200;

/// Nulls and empty records take no bytes, so a few bytes can stand for any number of values.
const VALUES_PER_BYTE_MAX: usize = 16;

pub struct Reader<'a, 'r, 'v> {
    types: &'r [Type],
    rest: &'a [u8],
    values_left: usize,
    visit: &'r mut Visit<'v>,
}

impl<'a, 'r, 'v> Reader<'a, 'r, 'v> {
    /// Visits one datum, and returns the bytes after it.
    pub fn read(
        schema: &'r Schema,
        bytes: &'a [u8],
        steps: Option<Steps>,
        visit: &'r mut Visit<'v>,
    ) -> Option<&'a [u8]> {
        let mut reader = Self {
            types: &schema.types,
            rest: bytes,
            values_left: (bytes.len() + 16).saturating_mul(VALUES_PER_BYTE_MAX),
            visit,
        };
        reader.value(schema.root, steps, DEPTH_MAX)?;
        Some(reader.rest)
    }

    fn value(&mut self, index: usize, steps: Option<Steps>, depth: usize) -> Option<()> {
        self.values_left = self.values_left.checked_sub(1)?;
        let depth = depth.checked_sub(1)?;
        let enter = |name: &[u8]| steps?.enter(name);
        let leaf = match &self.types[index] {
            Type::Null => return Some(()),
            Type::Boolean => {
                let byte = *self.rest.split_off_first()?;
                Leaf::Symbol(["false", "true"].get(usize::from(byte))?)
            }
            Type::Long => Leaf::Long(self.long()?),
            Type::Float => Leaf::Float(f32::from_le_bytes(self.array()?)),
            Type::Double => Leaf::Double(f64::from_le_bytes(self.array()?)),
            Type::String => Leaf::String(self.string()?),
            Type::Bytes(size, meaning) => {
                let bytes = self.bytes(*size)?;
                match *meaning {
                    Meaning::Plain => Leaf::Bytes(bytes),
                    Meaning::Uuid => Leaf::Uuid(uuid::Uuid::from_slice(bytes).ok()?),
                    Meaning::Decimal { scale } => Leaf::Decimal(bytes, scale),
                }
            }
            Type::VariableDecimal => {
                let scale = self.long()?;
                Leaf::Decimal(self.bytes(None)?, scale)
            }
            Type::Enum(symbols) => Leaf::Symbol(symbols.get(self.size()?)?),
            Type::Union(branches) => {
                let branch = *branches.get(self.size()?)?;
                return self.value(branch, steps, depth);
            }
            Type::Record(fields) => {
                return (fields.iter()).try_for_each(|(name, field)| {
                    self.value(*field, enter(name.as_bytes()), depth)
                });
            }
            Type::Array(item) => return self.blocks(|reader| reader.value(*item, steps, depth)),
            Type::Map(value) => {
                return self.blocks(|reader| {
                    let key = reader.string()?;
                    (reader.visit)(Leaf::String(key), None);
                    reader.value(*value, enter(key), depth)
                });
            }
        };
        (self.visit)(leaf, steps);
        Some(())
    }

    fn blocks(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Some(());
            } else if count < 0 {
                let _block_bytes = self.size()?;
            }
            (0..count.unsigned_abs()).try_for_each(|_| item(self))?;
        }
    }

    fn long(&mut self) -> Option<i64> {
        let mut zigzag = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.rest.split_off_first()?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        None
    }

    fn size(&mut self) -> Option<usize> {
        self.long()?.try_into().ok()
    }

    fn bytes(&mut self, fixed: Option<usize>) -> Option<&'a [u8]> {
        let size = fixed.or_else(|| self.size())?;
        self.rest.split_off(..size)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(Some(N))?.try_into().ok()
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        self.bytes(None).filter(|it| str::from_utf8(it).is_ok())
    }
}
