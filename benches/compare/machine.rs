//! The machine under the brokers: its description, its disk and its page cache.

use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::{available_parallelism, sleep};
use std::time::Duration;

use crate::broker::proc_field;
use crate::figures::GB;

/// The directory for all data of a run. Dropping it removes it.
pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Also clears away what an interrupted run left.
    pub fn claim(parent: &Path) -> Scratch {
        let lock = File::create(parent.join("benchmark.lock")).unwrap();
        assert!(lock.try_lock().is_ok(), "another run is using {parent:?}");
        let path = parent
            .canonicalize()
            .unwrap()
            .join("lastword-benchmark-data");
        if path.exists() {
            fs::remove_dir_all(&path).unwrap();
        }
        fs::create_dir(&path).unwrap();
        Scratch { path, _lock: lock }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.path) {
            eprintln!("cannot remove {}: {error}", self.path.display());
        }
    }
}

/// One sentence on the hardware and the system.
pub fn describe(directory: &Path) -> String {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or("an unknown processor", |(_, model)| model);
    let cores = available_parallelism().unwrap();
    let memory_gib = proc_field("/proc/meminfo", "MemTotal") as f64 / f64::from(1 << 20);
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let kernel = kernel.trim().split('-').next().unwrap();
    let file_system = first_line(
        Command::new("findmnt")
            .args(["-no", "FSTYPE", "-T"])
            .arg(directory),
    );
    let java = first_line(Command::new("java").arg("--version"));
    format!(
        "{cores} cores of {model}, {memory_gib:.0} GiB of memory, Linux {kernel}, {}, {}",
        file_system.as_deref().unwrap_or("an unknown file system"),
        java.as_deref().unwrap_or("no Java"),
    )
}

fn first_line(command: &mut Command) -> Option<String> {
    let output = String::from_utf8(command.output().ok()?.stdout).ok()?;
    output.lines().next().map(str::to_owned)
}

pub fn require_room(directory: &Path, bytes: u64) {
    let disk = rustix::fs::statvfs(directory).unwrap();
    let (free, needed) = (disk.f_bavail * disk.f_frsize, bytes + bytes / 10);
    assert!(
        free >= needed,
        "this needs {:.0} GB of free disk",
        needed as f64 / GB
    );
}

/// A VM's host supplies each page at its first use, which would be charged to whoever writes first.
/// The pages are free for the page cache once the result is dropped.
pub fn touch_memory(bytes: u64) -> Vec<u8> {
    let length = (bytes + bytes / 4) as usize;
    let mut memory = Vec::<u8>::with_capacity(length);
    // Huge pages, because the page cache takes large blocks, and small pages come from the gaps.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = memory.as_ptr().align_offset(HUGE_PAGE).min(length);
        let aligned = &mut memory.spare_capacity_mut()[skipped..];
        // SAFETY: the range lies within the vector, and this advice changes none of its contents.
        unsafe {
            libc::madvise(
                aligned.as_mut_ptr().cast(),
                aligned.len(),
                libc::MADV_HUGEPAGE,
            )
        };
    }
    memory.resize(length, 1);
    black_box(memory)
}

/// Waits for what earlier steps left for the kernel to write.
pub fn flush_disk() {
    rustix::fs::sync();
}

/// [`flush_disk`], then up to a second for the device to end what it does after that, such as
/// discarding the blocks of deleted files.
pub fn settle_disk(directory: &Path) {
    flush_disk();
    let device = fs::metadata(directory).unwrap().dev() as _;
    let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
    let activity = || fs::read(format!("/sys/dev/block/{major}:{minor}/stat")).ok();
    for _ in 0..50 {
        let before = activity();
        sleep(Duration::from_millis(20));
        if activity() == before {
            return;
        }
    }
}

/// Drops every file under `directory` from the page cache.
pub fn evict(directory: &Path) {
    flush_disk();
    for (path, _) in files(directory) {
        #[cfg(target_os = "linux")]
        if let Ok(file) = File::open(path) {
            rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
        }
    }
}

/// Every file under `directory` with its size, but for those that vanish meanwhile.
pub fn files(directory: &Path) -> Vec<(PathBuf, u64)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(metadata) if metadata.is_dir() => found.extend(files(&entry.path())),
            Ok(metadata) => found.push((entry.path(), metadata.len())),
            Err(_) => {}
        }
    }
    found
}
