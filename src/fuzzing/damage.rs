//! An input as a change to one of some files, or of a bucket's objects.
//!
//! The first byte picks the file and the second what befalls it. The rest is XORed onto the file and
//! sets its length. So an input means the same although ids and secrets differ from run to run, and
//! the fuzzer cannot copy a right checksum out of a comparison.
//!
//! Plain damage must never be served as data. Damage under a checksum that was put right cannot be
//! told from data, and must only not crash the broker.

use std::path::{Path, PathBuf};

pub(super) type Files = Vec<(PathBuf, Vec<u8>)>;

const DAMAGE: u8 = 0;
const FORGE: u8 = 1;
const REMOVE: u8 = 2;
/// Forged too, with a varint made huge where the last two bytes of the input say.
const WIDEN: u8 = 3;

pub(super) struct Damage<'a> {
    pub path: &'a Path,
    pub sound: &'a [u8],
    /// `None` if the file is gone.
    pub bytes: Option<Vec<u8>>,
    pub is_forged: bool,
}

impl<'a> Damage<'a> {
    /// `forge` puts a file's checksums right.
    pub fn of(input: &[u8], files: &'a Files, forge: fn(&Path, &mut [u8])) -> Option<Self> {
        let (&[file, fate], mask) = input.split_first_chunk()?;
        let (path, sound) = &files[usize::from(file) % files.len()];
        let mut bytes = mask.to_vec();
        (bytes.iter_mut().zip(sound)).for_each(|(byte, sound)| *byte ^= sound);
        let is_forged = matches!(fate, FORGE | WIDEN);
        if fate == WIDEN {
            let place = usize::from(u16::from_be_bytes(*mask.last_chunk()?)) % bytes.len();
            bytes.splice(place..place, [0xff; 7]);
        }
        // Random ids may look like the start of a batch, and forging that would spoil a sound file.
        if is_forged && bytes != *sound {
            forge(path, &mut bytes);
        }
        Some(Self {
            path,
            sound,
            bytes: (fate != REMOVE).then_some(bytes),
            is_forged,
        })
    }

    /// The files, with this in the place of the sound one.
    pub fn among(&self, files: &Files) -> Files {
        let others = files.iter().filter(|it| it.0 != self.path).cloned();
        let own = self.bytes.clone().map(|it| (self.path.to_owned(), it));
        others.chain(own).collect()
    }

    #[track_caller]
    pub fn assert_genuine<T: PartialEq>(&self, served: &[T], undamaged: &[T]) {
        assert!(
            self.is_forged || served.iter().all(|it| undamaged.contains(it)),
            "damage was served"
        );
    }
}

/// Inputs that change nothing.
pub(super) fn seeds(files: &Files) -> Vec<Vec<u8>> {
    let files = (0..).zip(files).filter(|(_, (_, bytes))| !bytes.is_empty());
    let seeds = files.flat_map(|(index, (_, bytes))| {
        [DAMAGE, FORGE].map(|fate| [vec![index, fate], vec![0; bytes.len()]].concat())
    });
    seeds.collect()
}

/// Puts right the checksum that ends `bytes`, which continues `crc`.
pub(super) fn forge(bytes: &mut [u8], crc: u32) -> Option<u32> {
    let (covered, stored) = bytes.split_last_chunk_mut()?;
    let crc = crc32c::crc32c_append(crc, covered);
    *stored = crc.to_be_bytes();
    Some(crc)
}
