//! The broker's own files: a data directory with one file [damaged](super::damage).
//!
//! Most inputs open, or else repair, only the log that the file belongs to. A share of them put a
//! whole broker to work on the directory, and repair all of it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::damage::{self, Damage, Files, forge};
use super::logs::{Served, disk_with, empty_journal, mount, read_all};
use super::sandbox::{DATA_DIR, FIXTURE, put_to_work};
use super::{NOW_MS, Target, batch, is_one_in};
use crate::broker::repair::Examination;
use crate::clock::Clock;
use crate::format::manifest::v2;
use crate::log::names::MANIFEST;
use crate::log::{Log, max_timestamp, offset_for_time};
use crate::repair::{VerifiedLog, rebuild};

/// Manifests, segments, indexes, filters and the internal logs.
pub const FILES: Target = Target { run, seeds };

/// The same, with a broker for every input. Only a broker replays the internal logs' records.
pub const DIRECTORIES: Target = Target {
    run: in_a_broker,
    seeds,
};

/// One input in this many gets a broker.
const BROKER_SHARES: u64 = 256;

/// The files of each directory, and the records in them.
static LOGS: LazyLock<BTreeMap<&Path, (Files, Vec<Served>)>> = LazyLock::new(|| {
    let mut logs = BTreeMap::<_, (Files, _)>::new();
    for file in &FIXTURE.files {
        let log = logs.entry(file.0.parent().unwrap()).or_default();
        log.0.push(file.clone());
    }
    for (dir, (files, served)) in &mut logs {
        *served = serve(files, dir).unwrap();
    }
    logs
});

static UNDAMAGED: LazyLock<Vec<Served>> =
    LazyLock::new(|| put_to_work(&FIXTURE.files, None).unwrap());

fn run(input: &[u8]) -> bool {
    if is_one_in(BROKER_SHARES, input) {
        return in_a_broker(input);
    }
    let Some(damage) = Damage::of(input, &FIXTURE.files, forge_file) else {
        return false;
    };
    let dir = damage.path.parent().unwrap();
    let (files, undamaged) = &LOGS[dir];
    let files = damage.among(files);
    if dir == DATA_DIR {
        let disk = Arc::new(disk_with(&files));
        let examined = Examination::of(disk, Clock::manual(NOW_MS), dir);
        let is_sound =
            examined.is_ok_and(|it| it.found().problems.iter().all(|it| it.file != damage.path));
        let is_changed = !damage.sound.is_empty() && damage.bytes.as_deref() != Some(damage.sound);
        assert!(
            damage.is_forged || !(is_sound && is_changed),
            "damage went unseen"
        );
        is_sound
    } else if is_one_in(3, input) {
        verify_and_repair(&files, &damage, undamaged) == Some(true)
    } else {
        let served = serve(&files, dir).unwrap_or_default();
        damage.assert_genuine(&served, undamaged);
        served == *undamaged
    }
}

fn serve(files: &Files, dir: &Path) -> Option<Vec<Served>> {
    let log = Log::open(empty_journal(&mount(&disk_with(files))), dir.into(), 0).ok()?;
    let _any_may_fail = (
        offset_for_time(&log, NOW_MS, true),
        max_timestamp(&log, false),
    );
    Some(read_all(&log))
}

/// Whether the log was sound, unless it is refused.
fn verify_and_repair(files: &Files, damage: &Damage, undamaged: &[Served]) -> Option<bool> {
    let (disk, dir) = (mount(&disk_with(files)), damage.path.parent()?);
    let verified = VerifiedLog::of(&disk, dir, false).ok()?;
    if !verified.problems.is_empty() {
        rebuild(&verified, &disk, dir, 0, &[]).ok()?;
        let is_whole = VerifiedLog::of(&disk, dir, false).is_ok_and(|it| it.problems.is_empty());
        assert!(damage.is_forged || is_whole, "a repair left damage");
        let repaired = Log::open(empty_journal(&disk), dir.into(), 0).ok()?;
        // No checksum covers a batch's offset, so damage can move it into a hole beside it.
        let bytes = |served: &[Served]| Vec::from_iter(served.iter().map(|it| it.1.clone()));
        damage.assert_genuine(&bytes(&read_all(&repaired)), &bytes(undamaged));
    }
    Some(verified.problems.is_empty())
}

fn in_a_broker(input: &[u8]) -> bool {
    let Some(damage) = Damage::of(input, &FIXTURE.files, forge_file) else {
        return false;
    };
    let files = damage.among(&FIXTURE.files);
    let served = put_to_work(&files, None).unwrap_or_default();
    damage.assert_genuine(&served, &UNDAMAGED);
    let is_whole = is_whole_after_repair(&files);
    assert!(
        damage.is_forged || is_whole != Some(false),
        "a repair left damage"
    );
    served == *UNDAMAGED
}

/// `None` if the repair is refused.
fn is_whole_after_repair(files: &Files) -> Option<bool> {
    let (disk, directory) = (disk_with(files), DATA_DIR.as_ref());
    let examine = || Examination::of(Arc::new(disk.clone()), Clock::manual(NOW_MS), directory);
    examine().and_then(Examination::repair).ok()?;
    Some(examine().is_ok_and(|again| again.found().problems.is_empty()))
}

fn forge_file(path: &Path, bytes: &mut [u8]) {
    match path.extension() {
        Some(extension) if extension == "log" => batch::fix_checksums(bytes),
        _ if path.ends_with(MANIFEST) => _ = forge_manifest(bytes),
        _ => _ = forge(bytes, 0),
    }
}

/// Forges the header, and each frame for as long as their lengths make sense.
pub(super) fn forge_manifest(bytes: &mut [u8]) -> Option<()> {
    let (header, mut rest) = bytes.split_at_mut_checked(v2::HEADER_BYTES)?;
    let mut crc = forge(header, 0).and(Some(0))?;
    loop {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let frame;
        (frame, rest) = rest.split_at_mut_checked(length + 8)?;
        crc = forge(frame, crc)?;
    }
}

fn seeds() -> Vec<Vec<u8>> {
    damage::seeds(&FIXTURE.files)
}

/// The log opened with fewer files than segments, and its first sync panicked.
#[test]
fn a_forged_manifest_that_repeats_a_segment_is_damage() {
    let input = "0b0100000000000000000000000000000000000000000044000000d800000000000000000000000000cacacacacacaca\
        ca99cacacacacacacacacacacacacacacacacacacacacacacacad3cacacacacaca00000000000000000000cacacacaca\
        cacacacacacaca010000003d00030100000000000000000000000000000000000000000000000000000000000000107a\
        000000000000ff0100004407ffffffffffffffffff0000000000000000001600000000000000007a0000000001000000\
        000000000000000000000000000000000000000000000000000000";
    let damage = Damage::of(&hex::decode(input).unwrap(), &FIXTURE.files, forge_file).unwrap();
    let journal = empty_journal(&mount(&disk_with(&damage.among(&FIXTURE.files))));
    let opened = Log::open(journal, damage.path.parent().unwrap().into(), 0);
    let refusal = opened.err().unwrap().to_string();
    assert!(refusal.contains("a segment twice"), "{refusal}");
}
