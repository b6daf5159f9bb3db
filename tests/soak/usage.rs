//! What the broker holds on to, which must not grow with the number of restarts.

use std::fs;
use std::path::Path;

use crate::support::{Broker, files_below};

/// Memory and descriptors are read from `/proc`, and count as 0 where there is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    resident_kib: usize,
    descriptors: usize,
    files: usize,
}

impl Usage {
    pub fn of(broker: &mut Broker) -> Usage {
        let mut usage = Usage {
            files: files_below(broker.data_dir()).len(),
            ..Usage::default()
        };
        if cfg!(target_os = "linux") {
            let process = Path::new("/proc").join(broker.process().pid().to_string());
            let status = fs::read_to_string(process.join("status")).unwrap();
            let mut words = status
                .split_whitespace()
                .skip_while(|word| *word != "VmRSS:");
            usage.resident_kib = words.nth(1).unwrap().parse().unwrap();
            usage.descriptors = fs::read_dir(process.join("fd")).unwrap().count();
        }
        usage
    }

    fn peak(samples: &[Usage]) -> Usage {
        samples.iter().fold(Usage::default(), |peak, sample| Usage {
            resident_kib: peak.resident_kib.max(sample.resident_kib),
            descriptors: peak.descriptors.max(sample.descriptors),
            files: peak.files.max(sample.files),
        })
    }
}

/// The second half of the run may exceed the first only by what a pass in progress, or clients
/// that have not all reconnected, account for, and by `files_per_kill`.
pub fn assert_flat(samples: &[Usage], files_per_kill: usize) {
    let (early, late) = samples.split_at(samples.len().div_ceil(2));
    let new_files = files_per_kill * late.len();
    let (early, late) = (Usage::peak(early), Usage::peak(late));
    println!("first half {early:?}\nsecond half {late:?}");
    assert!(
        late.resident_kib <= early.resident_kib + 16 * 1024,
        "memory grows"
    );
    assert!(
        late.descriptors <= early.descriptors + 24,
        "descriptors grow"
    );
    assert!(late.files <= early.files + new_files + 24, "files grow");
}
