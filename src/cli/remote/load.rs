//! `load`: every line is checked by the broker, and only then is any written.
//!
//! The checked lines wait in a temporary file without a name. So the input is read once and may be
//! a pipe, and what is written is what was checked.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::mem::take;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clap::Args;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::client::{Client, ClientError};
use super::{Options, output, print, progress, show};
use crate::inspect::report::{LoadRequest, Loaded, NewRecord, WRITE_BODY_BYTES_MAX};

/// A request ends at whichever comes first.
const CHUNK_BYTES: usize = 2 * 1024 * 1024;
const CHUNK_RECORDS: usize = 20_000;

#[derive(Debug, Args)]
pub struct Load {
    /// The topic's name
    topic: String,
    /// JSON Lines as `export` writes them, or - for the standard input
    file: PathBuf,
    /// Store the records compressed; max.message.bytes then counts what is stored
    #[arg(long)]
    compress: bool,
    /// Check every line, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pub options: Options,
}

/// A line's number, its record and its length.
type Line = (u64, NewRecord, usize);

impl Load {
    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let unwritten = |error| ClientError::Failed(format!("{error}\nNothing was written."));
        let (mut loaded, checked) = self.check(client).map_err(unwritten)?;
        if !self.dry_run {
            self.write(client, checked, &mut loaded)?;
        }
        print(&self.options, &loaded, show::loaded)?;
        output::notes(&loaded.notes);
        Ok(true)
    }

    fn request(&self, dry_run: bool) -> LoadRequest {
        LoadRequest {
            topic: self.topic.clone(),
            compress: self.compress,
            dry_run,
            ..LoadRequest::default()
        }
    }

    /// Gives the sums, and the file of checked lines.
    fn check(&self, client: &Client) -> Result<(Loaded, File), ClientError> {
        // A wrong topic or password shows before a long input is read, and with an empty one.
        let mut total: Loaded = client.post("/api/load", &self.request(true))?;
        total.dry_run = self.dry_run;
        let mut checked = BufWriter::new(tempfile::tempfile().map_err(no_room)?);
        let mut has_named = false;
        in_chunks(self.lines()?, self.request(true), |chunk| {
            let answer = client.post::<Loaded>("/api/load", chunk);
            let mut answer = answer.map_err(|error| match error {
                ClientError::TooLarge => bad_line(chunk.lines[0], error),
                other => other,
            })?;
            let records = chunk.lines.iter().zip(&mut chunk.records);
            for ((line, record), chosen) in records.zip(take(&mut answer.partitions)) {
                // The check's choice saves searching a growing topic for the key. But a line that
                // names its partition may give a key a new home, which later lines must find.
                has_named |= record.partition.is_some();
                let partitions = match has_named {
                    true => vec![record.partition],
                    false => Vec::from_iter(chosen.into_iter().map(Some)),
                };
                for partition in partitions.into_iter().filter(|_| !self.dry_run) {
                    record.partition = partition;
                    serde_json::to_writer(&mut checked, &(line, &record)).map_err(no_room)?;
                    checked.write_all(b"\n").map_err(no_room)?;
                }
            }
            add(&mut total, answer);
            Ok(())
        })?;
        let mut checked = checked.into_inner().map_err(no_room)?;
        checked.rewind().map_err(no_room)?;
        Ok((total, checked))
    }

    /// Replaces the check's sums with those of what is written.
    fn write(&self, client: &Client, checked: File, total: &mut Loaded) -> Result<(), ClientError> {
        let records = take(&mut total.records);
        total.tombstones = 0;
        let lines = BufReader::new(checked).lines().map(|line| {
            let line = line.map_err(no_room)?;
            let (number, record) = serde_json::from_str(&line).map_err(no_room)?;
            Ok((number, record, line.len()))
        });
        let (done, mut in_doubt) = (AtomicU64::new(0), (1, 1));
        let write = || {
            in_chunks(lines, self.request(false), |chunk| {
                in_doubt = (chunk.lines[0], chunk.lines[chunk.lines.len() - 1]);
                add(total, client.post("/api/load", chunk)?);
                done.store(total.records, Relaxed);
                Ok(())
            })
        };
        let written = progress::with_bar("loading", || Some((done.load(Relaxed), records)), write);
        written.map_err(|error| {
            let (first, last) = in_doubt;
            let before = match done.load(Relaxed) {
                0 => "Lines".to_owned(),
                _ => format!("The lines before {first} are written, lines"),
            };
            ClientError::Failed(format!(
                "{error}\nThe load is NOT complete. {before} {first} to {last} may be written in \
                 part, and no later one is. Loading the file again gives the same table."
            ))
        })
    }

    /// The input's records. It is UTF-8, or UTF-16 with a byte order mark.
    fn lines(&self) -> Result<impl Iterator<Item = Result<Line, ClientError>>, ClientError> {
        let unreadable = |error| ClientError::Failed(format!("{}: {error}", self.file.display()));
        let input: Box<dyn Read> = match self.file.as_os_str() == "-" {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(&self.file).map_err(unreadable)?),
        };
        let decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input);
        let (mut input, mut line, mut number) = (BufReader::new(decoded), Vec::new(), 0);
        Ok(std::iter::from_fn(move || {
            loop {
                line.clear();
                number += 1;
                return Some(
                    match (&mut input)
                        .take(WRITE_BODY_BYTES_MAX as u64)
                        .read_until(b'\n', &mut line)
                    {
                        Ok(0) => return None,
                        Ok(WRITE_BODY_BYTES_MAX) => Err(bad_line(number, ClientError::TooLarge)),
                        Ok(_) if line.trim_ascii().is_empty() => continue,
                        Ok(bytes) => parse(&line)
                            .map(|it| (number, it, bytes))
                            .map_err(|why| bad_line(number, why)),
                        Err(error) => Err(unreadable(error)),
                    },
                );
            }
        }))
    }
}

fn add(total: &mut Loaded, part: Loaded) {
    total.records += part.records;
    total.tombstones += part.tombstones;
    total.notes.extend(part.notes);
    total.notes.sort();
    total.notes.dedup();
}

fn parse(line: &[u8]) -> Result<NewRecord, String> {
    const SHAPE: &str = r#"Each line is one object, such as {"key": "k", "value": "v"}"#;
    let line = str::from_utf8(line).map_err(|error| {
        let column = error.valid_up_to() + 1;
        format!("byte {column} is not UTF-8. Save the file as UTF-8, and binary data as base64")
    })?;
    match line.trim() {
        "{" => {
            return Err(format!(
                "the object goes on past its line. {SHAPE}; `jq -c .` writes them so"
            ));
        }
        array if array.starts_with('[') => {
            return Err(format!(
                "it is an array. {SHAPE}; `jq -c '.[]'` writes them so"
            ));
        }
        object if object.starts_with('{') => {}
        _ => return Err(format!("it is not a JSON object. {SHAPE}")),
    }
    serde_json::from_str(line.trim_end()).map_err(|error| {
        let why = error
            .to_string()
            .replace(" at line 1 column ", " at column ");
        match error.is_data() {
            true => why,
            false if line.trim().contains('\r') => "lines must end in LF or CRLF, not in CR".into(),
            false => format!("it is not valid JSON: {why}"),
        }
    })
}

/// Gathers the lines in `chunk`, and has it sent whenever it is full. A long line goes alone.
fn in_chunks(
    lines: impl Iterator<Item = Result<Line, ClientError>>,
    mut chunk: LoadRequest,
    mut send: impl FnMut(&mut LoadRequest) -> Result<(), ClientError>,
) -> Result<(), ClientError> {
    let mut flush = |chunk: &mut LoadRequest| {
        if !chunk.records.is_empty() {
            send(chunk)?;
        }
        chunk.records.clear();
        chunk.lines.clear();
        Ok(())
    };
    let mut bytes = 0;
    for line in lines {
        // An earlier line may be bad too, and is the one to name.
        let (number, record, length) = line.or_else(|error| flush(&mut chunk).and(Err(error)))?;
        if bytes + length > CHUNK_BYTES || chunk.records.len() == CHUNK_RECORDS {
            flush(&mut chunk)?;
            bytes = 0;
        }
        bytes += length;
        chunk.lines.push(number);
        chunk.records.push(record);
    }
    flush(&mut chunk)
}

fn bad_line(number: u64, why: impl std::fmt::Display) -> ClientError {
    ClientError::Failed(format!("line {number}: {why}"))
}

fn no_room(error: impl std::error::Error) -> ClientError {
    let directory = std::env::temp_dir();
    ClientError::Failed(format!(
        "cannot keep the checked lines in {}: {error}. TMPDIR can name another place",
        directory.display()
    ))
}
