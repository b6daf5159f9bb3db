//! Finding texts of which only a length and a rolling hash are known, as Rabin and Karp do.

use std::ops::ControlFlow;

use super::finder::Found;
use super::sieve::Sieve;
use crate::selector::table::Secret;

/// A polynomial in a secret base, of which the top 32 bits are kept. Receipts hold such hashes,
/// so this never changes.
#[derive(Clone, Copy)]
pub struct Rolling {
    base: u64,
}

impl Rolling {
    pub fn new(secret: &Secret) -> Self {
        let base = u128::from_be_bytes(secret.digest(b"rolling")) as u64 | 1;
        Self { base }
    }

    pub fn hash(self, text: &[u8]) -> u32 {
        (text.iter().fold(0, |sum, &byte| self.push(sum, byte)) >> 32) as u32
    }

    fn push(self, sum: u64, byte: u8) -> u64 {
        sum.wrapping_add(byte.into()).wrapping_mul(self.base)
    }
}

pub struct Hashes {
    rolling: Rolling,
    /// Each length, from the shortest, and the base to that power.
    lengths: Vec<(usize, u64)>,
    /// Each text's length and hash, sorted.
    texts: Vec<(u32, u32)>,
    sieve: Sieve,
}

impl Hashes {
    pub fn new(mut texts: Vec<(u32, u32)>, rolling: Rolling) -> Self {
        texts.sort_unstable();
        let lengths = texts.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].0);
        let lengths = lengths.map(|length| (length as usize, rolling.base.wrapping_pow(length)));
        Self {
            rolling,
            lengths: lengths.collect(),
            sieve: Sieve::new(&Vec::from_iter(texts.iter().map(|text| text.1.into()))),
            texts,
        }
    }

    pub fn scan(&self, bytes: &[u8], found: &mut Found) -> ControlFlow<()> {
        // The sum of each prefix. That of any slice follows from two of them.
        let mut sums = Vec::with_capacity(bytes.len() + 1);
        sums.push(0);
        for (&byte, end) in bytes.iter().zip(1..) {
            let sum = self.rolling.push(sums[end - 1], byte);
            sums.push(sum);
            for &(length, power) in self.lengths.iter().take_while(|it| it.0 <= end) {
                let hash = sum.wrapping_sub(sums[end - length].wrapping_mul(power)) >> 32;
                if self.sieve.may_hold(hash)
                    && (self.texts.binary_search(&(length as u32, hash as u32))).is_ok()
                {
                    found(end - length..end)?;
                }
            }
        }
        ControlFlow::Continue(())
    }
}
