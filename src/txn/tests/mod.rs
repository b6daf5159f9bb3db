//! The coordinator with its real neighbours, on the simulated disk and a clock that stands still.

mod faults;
mod power_cuts;
mod renewal;
mod rig;
mod rules;
