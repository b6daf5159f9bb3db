//! The crate's public surface.
