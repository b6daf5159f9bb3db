//! A [damaged](super::damage) file of the journal, beside two logs that lost their last writes to a
//! power cut.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::damage::{self, Damage, Files, forge};
use super::logs::{Served, disk_with, empty_journal, mount, read_all};
use super::{NOW_MS, Target, batch};
use crate::batch::testing::BatchBuilder;
use crate::format::journal::{Entry, entries, marker_of};
use crate::fs::sim::SimFs;
use crate::log::{AppendRules, Journal, Journaled, Log};

/// The journal on the disk.
pub const JOURNAL: Target = Target { run, seeds };

const LOGS: [&str; 2] = ["/a", "/b"];
const RULES: AppendRules = AppendRules {
    segment_bytes: 1 << 20,
    segment_ms: i64::MAX,
    flush_messages: 1,
    producers_max: 1,
    overtakes: false,
};

struct Fixture {
    /// Each has its first batch. The journal has the others.
    logs: Files,
    journal: Files,
    /// The first log's, one from each batch.
    records: Vec<Served>,
}

static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let disk = SimFs::new(1);
    let journal = empty_journal(&mount(&disk));
    let logs = LOGS.map(|dir| Log::empty(journal.clone(), dir.into(), 0));
    let batch = || BatchBuilder::new().timestamp(NOW_MS);
    for log in &logs {
        log.append(&batch().put("a", "1").checked(), RULES).unwrap();
        log.checkpoint().unwrap();
    }
    let synced = disk.contents();
    journal.grow(700).unwrap();
    for batch in [
        batch().put("a", "2"),
        batch().delete("a"),
        batch().put("b", "3"),
    ] {
        for log in &logs {
            log.append(&batch.checked(), RULES).unwrap();
            let Ok(Journaled::Copied(reach, _)) = log.journal() else {
                panic!("the journal has room");
            };
            journal.sync().unwrap();
            log.publish(Some(reach));
        }
    }
    Fixture {
        logs: synced,
        journal: journal_on(&disk),
        records: read_all(&logs[0]),
    }
});

fn run(input: &[u8]) -> bool {
    let Some(damage) = Damage::of(input, &FIXTURE.journal, forge_entries) else {
        return false;
    };
    let disk = disk_with(&damage.among(&FIXTURE.logs));
    // A simulated file has no holes, and a forged entry may lie gigabytes into its segment.
    disk.set_capacity(Some(1 << 16));
    let journal = Arc::new(Journal::open(mount(&disk), Path::new("/")).unwrap());
    let log = Log::open(journal.clone(), LOGS[0].into(), 0);
    let served = log.as_ref().map(read_all).unwrap_or_default();
    journal.erase_remnants().unwrap();
    for dir in LOGS {
        journal.erase(dir.as_ref(), None).unwrap();
    }
    if !damage.is_forged {
        let bytes = damage.bytes.unwrap_or_default();
        let own = entries(damage.sound, marker(damage.path).unwrap()).step_by(LOGS.len());
        let spared = own.take_while(|(at, _)| {
            memchr::memmem::find(&bytes, &damage.sound[at.clone()]).is_some()
        });
        assert_eq!(served, FIXTURE.records[..=spared.count()]);
        let mut left = journal_on(&disk).into_iter().flat_map(|it| it.1);
        assert!(left.all(|byte| byte == 0), "an erasure left something");
    }
    served == FIXTURE.records
}

fn marker(path: &Path) -> Option<u64> {
    marker_of(path.file_name()?.to_str()?)
}

fn journal_on(disk: &SimFs) -> Files {
    let files = disk.contents().into_iter();
    files.filter(|it| marker(&it.0).is_some()).collect()
}

fn forge_entries(path: &Path, bytes: &mut [u8]) {
    batch::fix_checksums(bytes);
    let marker = marker(path).unwrap().to_be_bytes();
    for start in Vec::from_iter(memchr::memmem::find_iter(bytes, &marker)) {
        forge_entry(&mut bytes[start..]);
    }
}

fn forge_entry(bytes: &mut [u8]) -> Option<u32> {
    let (&name_bytes, rest) = bytes.get(20..)?.split_first()?;
    let length = usize::from(name_bytes) + u32::from_be_bytes(*rest.first_chunk()?) as usize;
    let (log, base_offset, position) = ("", 0, 0);
    let empty = Entry {
        log,
        base_offset,
        position,
        bytes: &[],
    };
    forge(bytes.get_mut(..empty.size() + length)?, 0)
}

fn seeds() -> Vec<Vec<u8>> {
    damage::seeds(&FIXTURE.journal)
}
