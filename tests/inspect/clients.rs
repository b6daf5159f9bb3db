//! `lastword clients`.
