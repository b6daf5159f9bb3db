//! The log, the cleaner and the store together, on the simulated file system and a manual clock.

mod cost;
mod damage;
mod deadlines;
mod faults;
mod groups;
mod history;
mod interleaving;
mod journal;
mod journal_power;
mod manifest;
mod model;
mod power;
mod producers;
mod random;
mod reading;
mod refused_write;
mod retention;
mod retired;
mod rig;
mod scheduling;
mod takeover;
mod transactions;
