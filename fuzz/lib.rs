//! Joins libFuzzer to the targets in `src/fuzzing`.

use std::fs;
use std::path::Path;

use lastword::fuzzing::Target;

/// Makes a fuzzer of one of the constants in `lastword::fuzzing`.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        use lastword::fuzzing::$name;

        libfuzzer_sys::fuzz_target!(
            init: $crate::plant_seeds(env!("CARGO_BIN_NAME"), &$name),
            |input: &[u8]| {
                ($name.run)(input);
            }
        );
    };
}

/// Puts the target's seeds where `cargo fuzz run` looks for its corpus.
pub fn plant_seeds(name: &str, target: &Target) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("corpus")
        .join(name);
    fs::create_dir_all(&corpus).unwrap();
    for (index, seed) in (target.seeds)().iter().enumerate() {
        fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
    }
}
