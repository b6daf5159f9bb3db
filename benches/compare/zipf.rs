//! Keys of which a few are drawn very often, as in YCSB.

const EXPONENT: f64 = 0.99;

/// Draws from `0..keys`, always in the same order. The hot keys are scattered over that range.
pub fn keys(keys: u32) -> impl FnMut() -> u32 {
    let mut total = 0.0;
    let cumulative_weights = Vec::from_iter((1..=keys).map(|rank| {
        total += f64::from(rank).powf(-EXPONENT);
        total
    }));
    let mut random = fastrand::Rng::with_seed(1);
    let mut key_of_rank = Vec::from_iter(0..keys);
    random.shuffle(&mut key_of_rank);
    move || {
        let drawn = random.f64() * total;
        key_of_rank[cumulative_weights.partition_point(|&weight| weight < drawn)]
    }
}
