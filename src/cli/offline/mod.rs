//! Commands that read files, with no broker running.
