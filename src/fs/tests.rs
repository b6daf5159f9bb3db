//! The contract of the seam, checked on the real file system and on the simulator.
