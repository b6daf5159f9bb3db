//! Values that look like text, so that they compress about as well as real ones.

use std::sync::LazyLock;

const POOL_BYTES: usize = 4 << 20;
const VALUE_BYTES_MAX: usize = 1 << 10;
const VOCABULARY: usize = 500;

static POOL: LazyLock<String> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> = (0..VOCABULARY)
        .map(|index| (0..3 + index % 9).map(|_| random.lowercase()).collect())
        .collect();
    let mut pool = String::new();
    while pool.len() < POOL_BYTES + VALUE_BYTES_MAX {
        pool += &words[random.usize(..VOCABULARY)];
        pool.push(' ');
    }
    pool
});

/// The same `number` always gives the same value, so a reader can check it.
pub fn value(number: u64, length: usize) -> &'static str {
    // A stride that is prime and far above any value's length keeps neighbours apart.
    let start = (number * 1_299_709) as usize % POOL_BYTES;
    &POOL[start..start + length]
}
