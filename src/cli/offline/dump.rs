//! `dump`: files as they are, damaged or not. It takes no lock and changes nothing.

use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use super::OfflineError;
use crate::batch::{Batch, BatchError, HEADER_BYTES, Header, Marker, Record};
use crate::clock::Clock;
use crate::fs::RealFs;
use crate::inspect::text::{count, quoted, size, time};
use crate::log::names::{DAMAGED_EXTENSION, MANIFEST, SEGMENT_EXTENSION};
use crate::log::{AtPath, Disk, Manifest};
use crate::store::{StorageError, offline};

/// Whether all that was read is sound.
pub fn run(path: &Path, out: &mut impl Write) -> Result<bool, OfflineError> {
    let has_extension = |wanted: &str| {
        path.extension()
            .is_some_and(|extension| extension == wanted)
    };
    if fs::metadata(path).at(path)?.is_dir() {
        directory(path, out)
    } else if has_extension(SEGMENT_EXTENSION) || has_extension(DAMAGED_EXTENSION) {
        segment(path, out)
    } else if let Some(log_dir) = path.parent().filter(|_| path.ends_with(MANIFEST)) {
        manifest(log_dir, out)
    } else {
        Err(OfflineError::Unknown(path.to_owned()))
    }
}

fn directory(path: &Path, out: &mut impl Write) -> Result<bool, OfflineError> {
    let segments = offline::segment_files(&RealFs, path)?;
    let mut is_sound = true;
    if !segments.is_empty() || path.join(MANIFEST).exists() {
        is_sound &= manifest(path, out)?;
        for file in segments {
            is_sound &= segment(&file, out)?;
        }
        return Ok(is_sound);
    }
    let mut logs = offline::log_dirs(&RealFs, path)?;
    if logs.is_empty() {
        return Err(OfflineError::Unknown(path.to_owned()));
    }
    // The broker's own records are binary, and some are password hashes. Name one to see it.
    logs.retain(|log| {
        log.extension()
            .is_some_and(|extension| extension != "internal")
    });
    for log in logs.iter().filter(|log| log.join(MANIFEST).exists()) {
        is_sound &= directory(log, out)?;
    }
    Ok(is_sound)
}

fn manifest(log_dir: &Path, out: &mut impl Write) -> Result<bool, OfflineError> {
    writeln!(out, "{}", log_dir.join(MANIFEST).display())?;
    let disk = Disk::new(Arc::new(RealFs), Clock::system(), 1, || {});
    let (manifest, state) = match Manifest::read(&disk, log_dir) {
        Ok(read) => read,
        Err(error) if error.is_not_found() || matches!(error, StorageError::Damaged { .. }) => {
            writeln!(out, "  DAMAGED: {error}")?;
            return Ok(false);
        }
        Err(error) => return Err(error.into()),
    };
    let (version, cleaned) = (&state.version, &state.version.cleaned);
    writeln!(out, "  written at {}", time(manifest.written_wall_ms))?;
    writeln!(
        out,
        "  offsets: start {}, purged below {}, clean below {}, end {}",
        version.start_offset, cleaned.purged_offset, cleaned.clean_offset, version.end_offset
    )?;
    for meta in &version.segments {
        let (records, tombstones) = (
            count(meta.records, "record"),
            count(meta.tombstones, "tombstone"),
        );
        let name = meta.id.file_name(SEGMENT_EXTENSION);
        writeln!(
            out,
            "  segment {name}: {}, {records}, {tombstones}",
            size(meta.extent.bytes)
        )?;
    }
    for horizon in &cleaned.horizons {
        writeln!(
            out,
            "  cleaned below {} at {}",
            horizon.offset,
            time(horizon.last_ms.saturating_add(manifest.clock_gap_ms()))
        )?;
    }
    for range in state.aborted.between(0..i64::MAX) {
        let (first, last) = (range.first_offset, range.last_offset);
        writeln!(
            out,
            "  aborted: offsets {first}..{last} of producer {}",
            range.producer_id
        )?;
    }
    for producer in state.producers.describe() {
        let open = producer
            .transaction_start
            .map(|offset| format!(", in a transaction since offset {offset}"));
        let (id, epoch, sequence) = (producer.producer_id, producer.epoch, producer.last_sequence);
        writeln!(
            out,
            "  producer {id}: epoch {epoch}, sequence {sequence}{}",
            open.unwrap_or_default()
        )?;
    }
    for missed in state.missed.values() {
        writeln!(
            out,
            "  group {} missed the delete at offset {}",
            quoted(&*missed.group),
            missed.tombstone_offset
        )?;
    }
    Ok(true)
}

/// Goes on past a bad batch if its header says where the next one is.
fn segment(path: &Path, out: &mut impl Write) -> Result<bool, OfflineError> {
    let mut file = BufReader::new(File::open(path).at(path)?);
    writeln!(out, "{}", path.display())?;
    let (mut bytes, mut scratch) = (Vec::new(), Vec::new());
    let (mut position, mut is_sound) = (0, true);
    loop {
        bytes.clear();
        // `take` grows the buffer as bytes come, so a false length allocates nothing.
        let mut read = |bytes: &mut Vec<u8>, len: usize| {
            file.by_ref().take(len as u64).read_to_end(bytes).at(path)
        };
        if read(&mut bytes, HEADER_BYTES)? == 0 {
            return Ok(is_sound);
        }
        if let Ok(header) = Header::parse(&bytes) {
            read(&mut bytes, header.size - HEADER_BYTES)?;
        }
        let batch = match Batch::parse(&bytes) {
            Ok(batch) => batch,
            Err(error) => {
                writeln!(
                    out,
                    "  DAMAGED or unfinished from byte {position} on: {error}"
                )?;
                return Ok(false);
            }
        };
        writeln!(out, "  {}", describe_batch(batch.header(), position))?;
        if let Err(error) = records(&batch, &mut scratch, out)? {
            writeln!(out, "    DAMAGED: {error}")?;
            is_sound = false;
        }
        position += bytes.len();
    }
}

fn describe_batch(header: &Header, position: usize) -> String {
    let mut line = format!(
        "batch {}..{} at byte {position}: {}, {} bytes, compression {}",
        header.base_offset,
        header.last_offset(),
        count(header.record_count.unsigned_abs().into(), "record"),
        header.size,
        header.codec(),
    );
    if header.producer_id >= 0 {
        let (id, epoch, sequence) = (
            header.producer_id,
            header.producer_epoch,
            header.base_sequence,
        );
        line += &format!(", producer {id} epoch {epoch} sequence {sequence}");
    }
    if header.is_transactional() {
        line += ", transactional";
    }
    line
}

fn records(
    batch: &Batch<'_>,
    scratch: &mut Vec<u8>,
    out: &mut impl Write,
) -> std::io::Result<Result<(), BatchError>> {
    let opened = batch
        .verify_crc()
        .and_then(|()| Ok((batch.marker()?, batch.records(scratch)?)));
    let (marker, records) = match opened {
        Ok(opened) => opened,
        Err(error) => return Ok(Err(error)),
    };
    for record in records {
        match record {
            Ok(record) => writeln!(out, "    {}", describe_record(&record, marker))?,
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(Ok(()))
}

fn describe_record(record: &Record<'_>, marker: Option<Marker>) -> String {
    let or_null = |bytes: Option<&[u8]>| bytes.map_or_else(|| "null".to_owned(), quoted);
    let mut line = format!("offset {} {} ", record.offset, time(record.timestamp));
    line += &match (marker, record.key, record.value) {
        (Some(Marker { commit: true, .. }), ..) => "commit marker".to_owned(),
        (Some(_), ..) => "abort marker".to_owned(),
        (None, Some(key), None) => format!("key {} tombstone", quoted(key)),
        (None, key, value) => format!("key {} value {}", or_null(key), or_null(value)),
    };
    line.extend(
        record
            .headers()
            .map(|(name, value)| format!(" header {}={}", quoted(name), or_null(value))),
    );
    line
}
