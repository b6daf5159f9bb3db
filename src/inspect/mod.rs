//! What an operator can ask of a running broker, answered as plain data that `http` and `cli`
//! present.

pub mod report;
pub mod text;
