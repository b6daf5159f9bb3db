//! The broker's answers, laid out for people.

mod clients;
mod found;
mod key;
mod receipt;
mod status;

pub use self::clients::clients;
pub use self::found::{found, preview, skipped_rows};
pub use self::key::{erased, explanation, lookup};
pub use self::receipt::{applied, receipt, receipts, verified};
pub use self::status::status;
use crate::inspect::report::{Backup, Compaction, Health, HealthState, Identity};
use crate::inspect::text::{self, Encoding, count, size};

pub fn health(health: &Health) -> String {
    let state = match health.state {
        HealthState::Ready => "ready",
        HealthState::Degraded => "degraded",
        HealthState::NotReady => "not ready",
    };
    format!("{state}\n{}", bullets(&health.reasons))
}

pub fn compaction(pass: &Compaction) -> String {
    let verdict = if pass.done {
        "Compacted"
    } else {
        "Could not fully compact"
    };
    let mut out = identity(&pass.broker);
    out += &format!(
        "{verdict} {} in {}.\n",
        pass.topic,
        text::span(pass.elapsed_ms)
    );
    out += &bullets(&pass.reasons);
    let sizes = format!(
        "from {} to {}",
        size(pass.bytes_before),
        size(pass.bytes_after)
    );
    let tombstones = format!(
        "{} purged, {} kept for readers that have yet to see them",
        pass.tombstones_purged, pass.tombstones_kept
    );
    out + &table(&[
        [
            "freed".into(),
            format!("{}, {sizes}", size(pass.bytes_freed)),
        ],
        ["removed".into(), count(pass.records_removed, "record")],
        ["tombstones".into(), tombstones],
    ])
}

pub fn backup(backup: &Backup) -> String {
    let left_out = (backup.deleted_topics.iter())
        .map(|topic| format!("The topic {topic} was deleted meanwhile, and is not in the copy.\n"));
    let left_out = String::from_iter(left_out);
    format!(
        "{}Copied {} ({}) to {} in {}.\n{left_out}\
         To restore: lastword serve --data-dir {}\n\
         A restore brings back keys deleted after {}, and gives out later offsets again.\n\
         To keep those who are forgotten from now on out of it, see `lastword receipts apply`.",
        identity(&backup.broker),
        count(backup.logs, "log"),
        size(backup.bytes),
        backup.directory,
        text::span(backup.elapsed_ms),
        text::shell_word(&backup.directory),
        text::time(backup.at_ms),
    )
}

fn identity(broker: &Identity) -> String {
    format!(
        "Cluster {}, data in {}\n",
        broker.cluster_id, broker.data_dir
    )
}

fn bullets(lines: &[String]) -> String {
    lines.iter().map(|line| format!("  - {line}\n")).collect()
}

/// The bytes behind a key or value in an answer.
fn bytes_of(spelled: &str, encoding: Encoding) -> Vec<u8> {
    encoding.decode(spelled).unwrap_or_else(|_| spelled.into())
}

/// Rows in aligned columns, indented.
fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    /// One long name does not push every other row aside.
    const WIDTH_MAX: usize = 48;
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| width(column).unwrap_or(0).min(WIDTH_MAX));
    let mut out = String::new();
    for row in rows {
        let cells = row.iter().zip(widths);
        let line: String = cells
            .map(|(cell, width)| format!("  {cell:<width$}"))
            .collect();
        out += line.trim_end();
        out.push('\n');
    }
    out
}
