//! The product's main job, played against the real binary: a key is written, deleted and gone.

#[path = "../support/mod.rs"]
mod support;
