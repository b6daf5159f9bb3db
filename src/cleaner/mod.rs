//! One compaction pass over one log.
