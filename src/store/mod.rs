//! The data directory and everything in it.
