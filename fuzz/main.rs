//! Joins libFuzzer to the target in `src/fuzzing` that `FUZZ_TARGET` names.

#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use lastword::fuzzing::{TARGETS, Target};

const ALLOCATION_BYTES_MAX: usize = 1 << 30;

/// With no sanitizer, libFuzzer sees only the memory that is touched. A refusal here aborts.
struct Bounded;

#[global_allocator]
static ALLOCATOR: Bounded = Bounded;

// SAFETY: every block is the system allocator's, and null is a permitted answer.
unsafe impl GlobalAlloc for Bounded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.size() <= ALLOCATION_BYTES_MAX {
            // SAFETY: the caller's promises are passed on.
            true => unsafe { System.alloc(layout) },
            false => std::ptr::null_mut(),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the system allocator gave this block, for this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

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
