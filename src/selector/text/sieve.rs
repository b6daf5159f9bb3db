//! A Bloom filter that reads one word to answer. It wrongly says yes about once in a hundred times.

pub struct Sieve {
    words: Box<[u64]>,
}

impl Sieve {
    pub fn new(members: &[u64]) -> Self {
        let words = (members.len() / 2).next_power_of_two().clamp(512, 1 << 20);
        let mut sieve = Self {
            words: vec![0; words].into(),
        };
        for &member in members {
            let (word, bits) = sieve.place(member);
            sieve.words[word] |= bits;
        }
        sieve
    }

    #[inline]
    pub fn may_hold(&self, number: u64) -> bool {
        let (word, bits) = self.place(number);
        self.words[word] & bits == bits
    }

    #[inline]
    fn place(&self, number: u64) -> (usize, u64) {
        let mixed = mix(number);
        let word = (mixed >> 32) as usize & (self.words.len() - 1);
        (word, 1 << (mixed >> 58) | 1 << (mixed >> 52 & 63))
    }
}

/// Fibonacci hashing: the high bits of the result depend on all of `number`.
#[inline]
pub fn mix(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
