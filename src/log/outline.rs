//! A log's state at one moment, for its second copy. Unlike a backup's cut it keeps no file.

use super::disk::Disk;
use super::local::Log;
use super::manifest::Manifest;
use super::meta::SegmentMeta;
use super::state::Edit;

pub struct Outline {
    /// Each with whether it is sealed.
    pub segments: Vec<(SegmentMeta, bool)>,
    pub end_offset: i64,
    edits: Vec<Edit>,
}

impl Outline {
    /// `None` if the log was never written. It does no I/O.
    pub fn of(log: &Log) -> Option<Self> {
        log.inspect(|state| {
            let (version, mut edits) = (&state.version, state.to_edits());
            let empty = version.segments.iter().filter(|it| it.bytes() == 0);
            edits.extend(empty.map(|it| Edit::RemoveSegment(it.id)));
            // So a successor appends to a new segment, and needs none of these to begin.
            edits.push(Edit::End {
                offset: version.end_offset,
                has_active: false,
            });
            let segments = version.segments.iter().filter(|it| it.bytes() > 0);
            let is_sealed = |it: &SegmentMeta| version.active().is_none_or(|last| last.id != it.id);
            (version.end_offset > 0).then(|| Self {
                segments: segments.map(|it| (it.clone(), is_sealed(it))).collect(),
                end_offset: version.end_offset,
                edits,
            })
        })
    }

    /// The bytes of its manifest file.
    pub fn manifest(&self, disk: &Disk) -> Vec<u8> {
        Manifest::encode(disk, &self.edits)
    }
}
