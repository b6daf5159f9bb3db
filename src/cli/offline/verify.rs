//! `verify`, and its repair.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::OfflineError;
use crate::clock::Clock;
use crate::fs::RealFs;
use crate::inspect::text::{count, shell_word, size};
use crate::store::offline::{self, Loss, Problem, Verification};

const LOST_TOMBSTONES: &str = "\
A lost tombstone can bring its key back, and a lost value can bring back an older one.
If you have a backup, or a copy of the damaged files, consider restoring instead.";

/// Whether the directory is sound.
pub fn check(data_dir: &Path, out: &mut impl Write) -> Result<bool, OfflineError> {
    let found = offline::verify(&RealFs, data_dir)?;
    present(&found, out)?;
    if !found.problems.is_empty() && is_repairable(&found) {
        let directory = shell_word(&data_dir.to_string_lossy());
        writeln!(out, "To repair it: lastword verify {directory} --repair")?;
    }
    Ok(found.problems.is_empty())
}

/// Whether the directory is sound afterwards.
pub fn repair(
    data_dir: &Path,
    is_confirmed: bool,
    out: &mut impl Write,
) -> Result<bool, OfflineError> {
    let found = offline::verify(&RealFs, data_dir)?;
    present(&found, out)?;
    if found.problems.is_empty() || !is_repairable(&found) {
        return Ok(found.problems.is_empty());
    }
    // What will be lost is on the screen before anything is.
    out.flush()?;
    if !is_confirmed && !confirm(out)? {
        writeln!(
            out,
            "\nNothing was changed. Answer yes, or pass --yes, to repair."
        )?;
        return Ok(false);
    }
    offline::repair(Arc::new(RealFs), Clock::system(), data_dir)?;
    writeln!(out, "\nRepaired. Checking again:")?;
    let left = offline::verify(&RealFs, data_dir)?;
    present(&left, out)?;
    Ok(left.problems.is_empty())
}

fn is_repairable(found: &Verification) -> bool {
    found
        .problems
        .iter()
        .all(|problem| problem.loss != Loss::Unrepairable)
}

fn confirm(out: &mut impl Write) -> io::Result<bool> {
    write!(out, "Repair, and accept these losses? Type yes: ")?;
    out.flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().eq_ignore_ascii_case("yes"))
}

fn present(found: &Verification, out: &mut impl Write) -> io::Result<()> {
    for problem in &found.problems {
        let offset = problem
            .offset
            .map(|offset| format!(", offset {offset}"))
            .unwrap_or_default();
        writeln!(
            out,
            "DAMAGED {} at byte {}{offset}: {}",
            problem.file.display(),
            problem.position,
            problem.what
        )?;
        writeln!(out, "  {}", loss(problem))?;
    }
    for (log, bytes) in &found.torn_tails {
        let bytes = size(*bytes);
        writeln!(
            out,
            "Note: {} ends in an unfinished write of {bytes}, which the next start drops.",
            log.display()
        )?;
    }
    for path in &found.set_aside {
        writeln!(
            out,
            "Note: damaged bytes are kept in {}. `lastword erase` reports them until you remove them.",
            path.display()
        )?;
    }
    let verdict = match found.problems.len() {
        0 => "no damage".to_owned(),
        problems => count(problems as u64, "problem"),
    };
    let (segments, logs) = (count(found.segments, "segment"), count(found.logs, "log"));
    writeln!(
        out,
        "Checked {segments} ({}) in {logs}: {verdict}.",
        size(found.bytes)
    )?;
    if found
        .problems
        .iter()
        .any(|problem| matches!(problem.loss, Loss::Records(_)))
    {
        writeln!(out, "{LOST_TOMBSTONES}")?;
    }
    Ok(())
}

fn loss(problem: &Problem) -> String {
    let is_internal = problem
        .file
        .parent()
        .and_then(Path::extension)
        .is_some_and(|extension| extension == "internal");
    let whose = if is_internal {
        " They are the broker's own: topics, group offsets, transactions or users."
    } else {
        ""
    };
    match &problem.loss {
        Loss::Nothing => "A repair loses nothing: the file is rebuilt.".into(),
        Loss::Records(offsets) if offsets.is_empty() => "A repair loses these bytes, which cover no offset.".into(),
        Loss::Records(offsets) if offsets.end == i64::MAX => {
            format!("A repair loses this file's records from offset {} on.{whose}", offsets.start)
        }
        Loss::Records(offsets) => {
            format!("A repair loses the records at offsets {} to {}.{whose}", offsets.start, offsets.end - 1)
        }
        Loss::Offsets => "A repair keeps every record, but some may have other offsets than they were given.".into(),
        Loss::Bookkeeping => "A repair keeps every record. It loses producers' sequences, missed deletes and the \
                              start offset, and offsets past the last stored record are used again."
            .into(),
        Loss::ClusterId => "A repair gives the directory a new cluster id. If it is an unfinished backup, data is missing too.".into(),
        Loss::Unrepairable => "No repair helps: restore a backup.".into(),
    }
}
