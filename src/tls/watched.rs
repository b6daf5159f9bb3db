//! What a file held when it was last good. Several PEM files can count as one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

type Parse<T> = Box<dyn Fn(&[u8]) -> Result<T, String> + Send>;

pub(super) struct Watched<T> {
    pub contents: T,
    file: Option<File<T>>,
}

struct File<T> {
    /// The setting and the path.
    label: String,
    paths: Vec<PathBuf>,
    parse: Parse<T>,
    /// Of the last bytes or error. Dates and inodes would miss some of the ways to replace a file.
    last_hash: u64,
}

impl<T> Watched<T> {
    pub fn fixed(contents: T) -> Self {
        Self {
            contents,
            file: None,
        }
    }

    pub fn file(
        setting: &str,
        paths: &[&PathBuf],
        parse: impl Fn(&[u8]) -> Result<T, String> + Send + 'static,
    ) -> Result<Self, String> {
        let paths = Vec::from_iter(paths.iter().copied().cloned());
        let names = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
        let label = format!("{setting} {}", names.join(" and "));
        let (bytes, last_hash) = read(&paths);
        let contents = bytes.and_then(|bytes| parse(&bytes));
        Ok(Self {
            contents: contents.map_err(|reason| format!("{label}: {reason}"))?,
            // A pipe can be read only once.
            file: paths.iter().all(|path| path.is_file()).then(|| File {
                label,
                paths,
                parse: Box::new(parse),
                last_hash,
            }),
        })
    }

    pub fn is_in_a_file(&self) -> bool {
        self.file.is_some()
    }

    /// Takes the file's contents if they have changed and pass `check`, and says whether it did.
    pub fn refresh(
        &mut self,
        port: &str,
        even_if_unchanged: bool,
        check: impl FnOnce(T) -> Result<T, String>,
    ) -> bool {
        let Some(file) = &mut self.file else {
            return false;
        };
        let (bytes, hash) = read(&file.paths);
        if std::mem::replace(&mut file.last_hash, hash) == hash && !even_if_unchanged {
            return false;
        }
        let label = &file.label;
        match bytes.and_then(|bytes| (file.parse)(&bytes)).and_then(check) {
            Ok(contents) => {
                self.contents = contents;
                tracing::info!("{port} reloaded {label}");
                true
            }
            Err(reason) => {
                tracing::warn!(
                    "{port} keeps what it had, since it cannot reload {label}: {reason}"
                );
                false
            }
        }
    }
}

fn read(paths: &[PathBuf]) -> (Result<Vec<u8>, String>, u64) {
    let files: std::io::Result<Vec<_>> = paths.iter().map(std::fs::read).collect();
    let bytes = (files.map(|it| it.join(&b'\n'))).map_err(|error| error.to_string());
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    (bytes, hasher.finish())
}
