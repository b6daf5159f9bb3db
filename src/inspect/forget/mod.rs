//! `find`, `forget` and `receipts`: finding a person in every topic, removing them, and proving it.
//!
//! An [`order`] says whom to look for and where. [`clearing`] removes what matches from one
//! partition, and then searches it again. [`run`] does that everywhere, and [`receipt`] words the
//! result. The verdict rests on searches of the files alone, and whatever cannot be searched counts
//! against it.

mod apply;
mod clearing;
mod find;
mod jobs;
mod mask;
mod order;
mod pending;
mod receipt;
mod receipts;
mod run;
mod scope;
mod tally;

pub(super) use self::jobs::Jobs;
pub(super) use self::receipt::out_of_reach;
pub use self::receipts::verify;
