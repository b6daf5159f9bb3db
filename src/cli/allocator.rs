//! Makes glibc's allocator give memory back after a burst of work.
//!
//! Left alone, it raises its thresholds to fit the largest block that was ever freed, and each of
//! its arenas then keeps that much for good. The settings are the whole process's, so an embedded
//! broker leaves them to its host.

use std::ffi::c_int;
use std::time::Duration;
use std::{io, thread};

/// Larger blocks are unmapped when freed. Ordinary frames, of up to 1 MiB, reuse warm pages.
const MMAP_THRESHOLD_BYTES: c_int = 1280 * 1024;
/// What an arena may keep free at its end: a few frames, so that a steady load never shrinks it.
const TRIM_THRESHOLD_BYTES: c_int = 4 * 1024 * 1024;
/// Free pages that lie between blocks in use go back only on request.
const TRIM_INTERVAL: Duration = Duration::from_secs(10);

/// Call it before the process has a second thread.
pub(super) fn tune() -> io::Result<()> {
    // SAFETY: these take no pointers, and no other thread exists to read the settings meanwhile.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
    }
    let trimmer = thread::Builder::new().name("lastword-trim".to_owned());
    trimmer.spawn(trim_for_ever).map(drop)
}

fn trim_for_ever() {
    loop {
        thread::sleep(TRIM_INTERVAL);
        // SAFETY: it takes no pointers, locks each arena, and releases only pages that are free.
        unsafe { libc::malloc_trim(0) };
    }
}
