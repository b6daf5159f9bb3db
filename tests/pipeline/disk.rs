//! A search of the data directory that shares no code with the broker.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use crate::people::parts;
use crate::support::{Batch, Broker, files_below, wait_for};

/// Where something was found: for each file, its folder's name up to the partition number.
#[derive(Debug, Default, PartialEq)]
pub struct Traces {
    pub in_tombstone_keys: BTreeSet<String>,
    pub elsewhere: BTreeSet<String>,
}

/// Searches every file, with the batches of segments decompressed.
pub fn search(broker: &Broker, wanted: impl Fn(&[u8]) -> bool) -> Traces {
    // A file that goes during the search may have a successor that the listing missed.
    wait_for("the files to hold still", || {
        let mut traces = Traces::default();
        for path in files_below(broker.data_dir()) {
            match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
                bytes => search_file(&path, &bytes.unwrap(), &wanted, &mut traces),
            }
        }
        Some(traces)
    })
}

fn search_file(path: &Path, mut bytes: &[u8], wanted: impl Fn(&[u8]) -> bool, traces: &mut Traces) {
    let folder = path.parent().and_then(Path::file_name).unwrap();
    let folder = folder.to_str().unwrap();
    // A partition's folder is TOPIC-PARTITION.ID.
    let partition = folder.rsplit_once('.').map_or(folder, |(name, _)| name);
    let place = partition.rsplit_once('-').map_or(folder, |(name, _)| name);

    let is_segment = path.extension().is_some_and(|ending| ending == "log");
    while is_segment && let Some((batch, rest)) = split_batch(bytes) {
        for record in &Batch::parse_all(batch)[0].records {
            let mut parts = parts(record);
            let is_tombstone = record.key.is_some() && record.value.is_none();
            if is_tombstone && parts.next().is_some_and(&wanted) {
                traces.in_tombstone_keys.insert(place.to_owned());
            }
            if parts.any(&wanted) {
                traces.elsewhere.insert(place.to_owned());
            }
        }
        bytes = rest;
    }
    // Any other file, and whatever follows a segment's last batch.
    if wanted(bytes) {
        traces.elsewhere.insert(place.to_owned());
    }
}

fn split_batch(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = u32::from_be_bytes(bytes.get(8..12)?.try_into().unwrap());
    bytes.split_at_checked(12 + length as usize)
}
