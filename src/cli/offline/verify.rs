//! `verify`, and its repair.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::OfflineError;
use crate::broker::repair::Examination;
use crate::clock::Clock;
use crate::fs::RealFs;
use crate::inspect::text::{count, printable, shell_word, size};
use crate::store::offline::{Loss, Problem, Verification};

const LOST_TOMBSTONES: &str = "\
A lost tombstone can bring its key back, and a lost value can bring back an older one.
If you have a backup, or a copy of the damaged files, consider restoring instead.";

/// Whether the directory is sound.
pub fn check(data_dir: &Path, out: &mut impl Write) -> Result<bool, OfflineError> {
    let examination = examine(data_dir, out)?;
    let is_sound = examination.found().problems.is_empty();
    if !is_sound && examination.is_repairable() {
        let directory = shell_word(&data_dir.to_string_lossy());
        writeln!(out, "To repair it: lastword verify {directory} --repair")?;
    }
    Ok(is_sound)
}

/// Whether the directory is sound afterwards.
pub fn repair(
    data_dir: &Path,
    is_confirmed: bool,
    out: &mut impl Write,
) -> Result<bool, OfflineError> {
    let examination = examine(data_dir, out)?;
    let is_sound = examination.found().problems.is_empty();
    if is_sound || !examination.is_repairable() {
        return Ok(is_sound);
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
    examination.repair()?;
    writeln!(out, "\nRepaired. Checking again:")?;
    check(data_dir, out)
}

fn examine(data_dir: &Path, out: &mut impl Write) -> Result<Examination, OfflineError> {
    let examination = Examination::of(Arc::new(RealFs), Clock::system(), data_dir)?;
    let found = examination.found();
    present(found, out)?;
    if let Some(url) = &found.bucket {
        let remote = count(found.remote_segments, "segment");
        writeln!(
            out,
            "It belongs to the bucket {}. Not checked: {remote} only there.",
            printable(url)
        )?;
        if !found.problems.is_empty() {
            writeln!(
                out,
                "It is not repaired, since the bucket has a copy: move the directory away, and start \
                 with --take-over."
            )?;
        }
    }
    Ok(examination)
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
            printable(problem.file.as_os_str().as_encoded_bytes()),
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
    if !found.journaled.is_empty() {
        writeln!(
            out,
            "Note: the .journal files hold the last writes of {}, which the next start restores. Keep those files, under their names.",
            count(found.journaled.len() as u64, "log")
        )?;
    }
    for (log, _) in found.journaled.iter().filter(|(_, exists)| !exists) {
        writeln!(
            out,
            "Note: {} is missing, though the journal has writes of it. Unless its topic was deleted, put it back before the next start.",
            log.display()
        )?;
    }
    for path in &found.set_aside {
        writeln!(
            out,
            "Note: damaged bytes are kept in {}. No pass erases a value in them, and only you remove them.",
            path.display()
        )?;
    }
    if let Some(reason) = &found.unfinished_import {
        writeln!(out, "Note: {reason}.")?;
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
    for consequence in &found.consequences {
        writeln!(out, "{consequence}")?;
    }
    Ok(())
}

/// What the records of an internal log stand for, if the file is or belongs to one.
fn meaning(file: &Path) -> &'static str {
    let mut names = file.iter().rev().take(2).flat_map(|name| name.to_str());
    match names.find_map(|name| name.strip_suffix(".internal")) {
        Some("catalog") => {
            " They define topics and their settings. No topic's records are removed."
        }
        Some("groups") => {
            " They are groups' offsets, so a group may go back to an older offset, or have none."
        }
        Some("transactions") => {
            " They are the state of transactions, so one may stay open until you abort it; `lastword health` names it."
        }
        Some("receipts") => {
            " They are receipts, so `receipts apply` may be unable to repeat an erasure on a backup."
        }
        Some("credentials") => {
            " They are SCRAM users, so a user may be gone, or have an older password, or be back."
        }
        Some("acls") => " They are ACLs, so one may be gone, or be back.",
        Some("quotas") => {
            " They are quotas, so one may be gone, or have an older value, or be back."
        }
        _ => "",
    }
}

fn loss(problem: &Problem) -> String {
    let whose = meaning(&problem.file);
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
        Loss::Bookkeeping => "A repair keeps every record that a segment holds. It loses producers' sequences, missed deletes and the \
                              start offset, and offsets past the last stored record are used again."
            .into(),
        Loss::RecentWrites => "A repair keeps what can be read. If the power failed, acknowledged writes of the last 5 minutes before that may be lost.".into(),
        Loss::ClusterId => "A repair gives the directory a new cluster id. If it is an unfinished backup, data is missing too.".into(),
        Loss::Import => "A repair removes this file. No import can then catch up, and one that was unfinished is served as it is.".into(),
        Loss::Unlisted => "A repair adds its records to the log.".into(),
        Loss::Unclaimed { topic } => format!("A repair adopts it, with every record, into the topic {topic}."),
        Loss::Unrepairable => "No topic can take it in. Move it out of the data directory.".into(),
    }
}
