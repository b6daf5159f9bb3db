//! The name of every object, under the prefix.

use crate::format::bucket::{Piece, SegmentCopy, Stamp};
use crate::log::names::{FILTER_EXTENSION, INDEX_EXTENSION, SEGMENT_EXTENSION, SegmentId};

/// The one object that is ever overwritten. It is never deleted.
pub const HEAD: &str = "head";
pub const CHECKPOINTS: &str = "checkpoints";

pub fn checkpoint(Stamp { epoch, serial }: Stamp) -> String {
    format!("{CHECKPOINTS}/{epoch}-{serial}")
}

pub fn journal_of(epoch: u64) -> String {
    format!("journal/{epoch}")
}

pub fn journal(stamp: Stamp) -> String {
    format!("{}/{:012}", journal_of(stamp.epoch), stamp.serial)
}

pub fn probe(Stamp { epoch, serial }: Stamp) -> String {
    format!("probes/{epoch}-{serial}")
}

/// A part of one of a segment's files.
pub fn piece(log: &str, id: SegmentId, extension: &str, Stamp { epoch, serial }: Stamp) -> String {
    format!(
        "segments/{log}/{}.{epoch}-{serial}",
        id.file_name(extension)
    )
}

/// The pieces of one of a segment's files, with their names.
pub fn pieces<'a>(
    log: &'a str,
    id: SegmentId,
    copy: &'a SegmentCopy,
    extension: &'a str,
) -> impl Iterator<Item = (String, &'a Piece)> {
    let pieces = match extension {
        SEGMENT_EXTENSION => &copy.pieces[..],
        INDEX_EXTENSION => copy.index.as_slice(),
        FILTER_EXTENSION => copy.filter.as_slice(),
        _ => &[],
    };
    (pieces.iter()).map(move |it| (piece(log, id, extension, it.stamp), it))
}

/// `None` for the head, and for a name that lastword does not give.
pub fn stamp_of(name: &str) -> Option<Stamp> {
    let mut numbers = name.rsplit(['/', '.', '-']).map(str::parse);
    let (serial, epoch) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
    let stamp = Stamp { epoch, serial };
    let as_piece = || {
        let (log, file) = name.strip_prefix("segments/")?.split_once('/')?;
        let (id, extension) = SegmentId::parse(file.rsplit_once('.')?.0)?;
        Some(piece(log, id, extension, stamp))
    };
    let mut known = [checkpoint, journal, probe].iter().map(|it| it(stamp));
    (known.any(|it| it == name) || as_piece().is_some_and(|it| it == name)).then_some(stamp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_names_have_a_stamp() {
        let stamp = Stamp {
            epoch: 3,
            serial: 17,
        };
        let piece = piece("a-1.b-0.ff", SegmentId::appended(5), "log", stamp);
        for name in [checkpoint(stamp), journal(stamp), probe(stamp), piece] {
            assert_eq!(stamp_of(&name), Some(stamp), "{name}");
            assert_eq!(stamp_of(&format!("journal/{name}")), None);
            assert_eq!(stamp_of(&format!("segments/{name}")), None);
        }
        for name in [HEAD, "photos/3-17", "journal/3/17", "segments/a/b.3-17"] {
            assert_eq!(stamp_of(name), None, "{name}");
        }
    }
}
