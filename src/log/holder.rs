//! A file that has left its log, and why its bytes still exist.

/// What keeps a retired file in existence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    /// Nothing: it is being unlinked.
    Unlinking,
    /// A backup has yet to copy it.
    Backup,
    /// It is unlinked, and a reader has it open.
    Reader,
    /// Unlinking it failed, and will be tried again.
    Failure(String),
    /// It is gone from the disk, and the bucket has yet to follow.
    Bucket,
}

/// Its times are monotonic.
#[derive(Clone, Debug)]
pub struct RetiredFile {
    pub holder: Holder,
    pub retired_ms: i64,
    /// By when something in it had to be gone.
    pub deadline_ms: Option<i64>,
}
