//! Joins libFuzzer to the target in `src/fuzzing` that `FUZZ_TARGET` names.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use lastword::fuzzing::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let named = TARGETS.iter().find(|it| it.0 == name);
    &named.expect("FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});

fn plant_seeds() {
    if let Some(corpus) = env::var_os("FUZZ_CORPUS").map(PathBuf::from) {
        for (index, seed) in (TARGET.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
        }
    }
}
