//! What a process uses, as /proc tells it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::thread::sleep;
use std::time::Duration;

/// The unit of the times in /proc/PID/stat.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Usage(pub(super) u32);

impl Usage {
    pub fn pid(self) -> u32 {
        self.0
    }

    /// User and system time so far, in steps of 10 ms.
    pub fn cpu(self) -> Duration {
        let stat = fs::read_to_string(self.path("stat")).unwrap();
        let (_, after_name) = stat.rsplit_once(") ").unwrap();
        let ticks = after_name.split(' ').skip(11).take(2);
        TICK * ticks.map(|field| field.parse::<u32>().unwrap()).sum()
    }

    /// The time used during `action`, to the nanosecond. It misses threads that end meanwhile, so
    /// it suits a process that is nearly idle.
    pub fn exact_cpu_during(self, action: impl FnOnce()) -> Duration {
        let before = self.nanoseconds_by_thread();
        action();
        let after = self.nanoseconds_by_thread().into_iter();
        let used = after.map(|(thread, total)| total - before.get(&thread).unwrap_or(&0));
        Duration::from_nanos(used.sum())
    }

    /// Waits until the process is nearly idle, for two seconds at most.
    pub fn settle(self) {
        const STEP: Duration = Duration::from_millis(50);
        for _ in 0..40 {
            if self.exact_cpu_during(|| sleep(STEP)) < STEP / 20 {
                return;
            }
        }
    }

    fn nanoseconds_by_thread(self) -> HashMap<OsString, u64> {
        let threads = fs::read_dir(self.path("task")).unwrap().flatten();
        threads
            .filter_map(|thread| {
                let stat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
                Some((thread.file_name(), stat.split(' ').next()?.parse().ok()?))
            })
            .collect()
    }

    /// Resident bytes.
    pub fn memory(self) -> f64 {
        (proc_field(&self.path("status"), "VmRSS") * 1024) as f64
    }

    /// The most resident bytes since the process began.
    pub fn peak_memory(self) -> f64 {
        (proc_field(&self.path("status"), "VmHWM") * 1024) as f64
    }

    /// Bytes that the process has caused to be written to the disk.
    pub fn bytes_written(self) -> u64 {
        proc_field(&self.path("io"), "write_bytes")
    }

    /// Bytes that the process has read from the disk, past the page cache.
    pub fn bytes_read(self) -> u64 {
        proc_field(&self.path("io"), "read_bytes")
    }

    /// Bytes that the process has read from files, whether or not they were in the page cache.
    pub fn bytes_read_or_cached(self) -> u64 {
        proc_field(&self.path("io"), "rchar")
    }

    /// [`Usage::bytes_written`], once what is under way has ended. Kafka never stops writing to its
    /// metadata log, so a trickle counts as quiet.
    pub fn bytes_written_when_quiet(self) -> u64 {
        const TRICKLE: u64 = 1 << 20;
        for _ in 0..600 {
            let (before, cpu) = (self.bytes_written(), self.cpu());
            sleep(Duration::from_millis(500));
            if self.bytes_written() - before < TRICKLE && self.cpu() - cpu < TICK * 10 {
                return self.bytes_written();
            }
        }
        panic!("the broker never became quiet");
    }

    fn path(self, file: &str) -> String {
        format!("/proc/{}/{file}", self.0)
    }
}

/// The number after `name:` in a file of /proc.
pub fn proc_field(path: &str, name: &str) -> u64 {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        .and_then(|rest| rest.split_whitespace().next()?.parse().ok())
        .unwrap_or_else(|| panic!("{path} has no {name}"))
}
