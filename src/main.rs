//! The `lastword` binary.

fn main() {}
