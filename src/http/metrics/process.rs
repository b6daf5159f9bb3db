//! The process's memory, CPU time and descriptors, under Prometheus's usual names. What comes from
//! `/proc` is left out on a system that has none.

use std::fs;

use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

use crate::metrics::Exposition;

/// The unit of the times in `/proc`, whatever the kernel's own tick is.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn process(out: &mut Exposition) {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let bytes = |name| Some(1024.0 * number_after(&status, name)?);
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    let metrics = [
        (
            "process_resident_memory_bytes",
            "Memory in use, without the page cache.",
            bytes("VmRSS:"),
        ),
        (
            "process_virtual_memory_bytes",
            "The size of the address space.",
            bytes("VmSize:"),
        ),
        (
            "process_cpu_seconds_total",
            "User and system CPU time.",
            Some(cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9),
        ),
        (
            "process_threads",
            "Threads.",
            number_after(&status, "Threads:"),
        ),
        (
            "process_open_fds",
            "Open file descriptors.",
            (fs::read_dir("/proc/self/fd").ok()).map(|it| it.count() as f64),
        ),
        (
            "process_max_fds",
            "Their limit.",
            getrlimit(Resource::Nofile).current.map(|it| it as f64),
        ),
        (
            "process_start_time_seconds",
            "When the process started.",
            start_time(),
        ),
    ];
    for (name, help, value) in metrics {
        if let Some(value) = value {
            out.single(name, help, value);
        }
    }
}

fn start_time() -> Option<f64> {
    let booted = number_after(&fs::read_to_string("/proc/stat").ok()?, "btime")?;
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // It is field 22. Field 2 is the program's name in brackets, which may hold anything.
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?;
    Some(booted + ticks.parse::<f64>().ok()? / TICKS_PER_SECOND)
}

fn number_after(text: &str, name: &str) -> Option<f64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
    rest.split_whitespace().next()?.parse().ok()
}
