//! What a file held when it was last good.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

type Parse<T> = Box<dyn Fn(&[u8]) -> Result<T, String> + Send>;

pub(super) struct Watched<T> {
    pub contents: T,
    file: Option<File<T>>,
}

struct File<T> {
    /// The setting and the path.
    label: String,
    path: PathBuf,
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
        path: &Path,
        parse: impl Fn(&[u8]) -> Result<T, String> + Send + 'static,
    ) -> Result<Self, String> {
        let label = format!("{setting} {}", path.display());
        let (bytes, last_hash) = read(path);
        let contents = bytes.and_then(|bytes| parse(&bytes));
        Ok(Self {
            contents: contents.map_err(|reason| format!("{label}: {reason}"))?,
            // A pipe can be read only once.
            file: path.is_file().then(|| File {
                label,
                path: path.to_owned(),
                parse: Box::new(parse),
                last_hash,
            }),
        })
    }

    pub fn is_in_a_file(&self) -> bool {
        self.file.is_some()
    }

    /// Takes the file's contents if they have changed and are good, and says whether it did.
    pub fn refresh(&mut self, port: &str, even_if_unchanged: bool) -> bool {
        let Some(file) = &mut self.file else {
            return false;
        };
        let (bytes, hash) = read(&file.path);
        if std::mem::replace(&mut file.last_hash, hash) == hash && !even_if_unchanged {
            return false;
        }
        let label = &file.label;
        match bytes.and_then(|bytes| (file.parse)(&bytes)) {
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

fn read(path: &Path) -> (Result<Vec<u8>, String>, u64) {
    let bytes = std::fs::read(path).map_err(|error| error.to_string());
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    (bytes, hasher.finish())
}
