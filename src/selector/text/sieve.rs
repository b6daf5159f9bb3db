//! A set of numbers that is quick to ask, and wrongly says yes about once in a hundred times.

pub struct Sieve {
    words: Box<[u64]>,
}

impl Sieve {
    pub fn new(members: &[u64]) -> Self {
        let words = (2 * members.len()).next_power_of_two().clamp(512, 1 << 20);
        let mut sieve = Self {
            words: vec![0; words].into(),
        };
        for &member in members {
            let (word, bit) = sieve.place(member);
            sieve.words[word] |= bit;
        }
        sieve
    }

    #[inline]
    pub fn may_hold(&self, number: u64) -> bool {
        let (word, bit) = self.place(number);
        self.words[word] & bit != 0
    }

    #[inline]
    fn place(&self, number: u64) -> (usize, u64) {
        let mixed = mix(number);
        let word = (mixed >> 38) as usize & (self.words.len() - 1);
        (word, 1 << (mixed >> 58))
    }
}

/// Fibonacci hashing: the high bits of the result depend on all of `number`.
#[inline]
pub fn mix(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
