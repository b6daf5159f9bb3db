//! The broker's answers, laid out for people.

mod admin;
mod clients;
mod found;
mod key;
mod receipt;
mod records;
mod status;

use unicode_width::UnicodeWidthStr;

pub use self::admin::{group, group_list, reset, topic, topic_list};
pub use self::clients::clients;
pub use self::found::{found, preview, skipped_rows};
pub use self::key::{erased, explanation, lookup};
pub use self::receipt::{applied, receipt, receipts, verified};
pub use self::records::{loaded, record, wrote};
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
    /// Any topic's name fits. After a wider cell the row goes on in the next line, in its columns.
    const WIDTH_MAX: usize = 249;
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].width());
        widths.filter(|&it| it <= WIDTH_MAX).max().unwrap_or(0)
    });
    let mut out = String::new();
    for row in rows {
        let (mut line, mut end) = (String::new(), 0);
        for (cell, width) in row.iter().zip(widths) {
            end += 2 + width;
            line += &match width.checked_sub(cell.width()) {
                Some(gap) => format!("  {cell}{:gap$}", ""),
                None => format!("  {cell}\n{:end$}", ""),
            };
        }
        out += line.trim_end();
        out.push('\n');
    }
    out
}
