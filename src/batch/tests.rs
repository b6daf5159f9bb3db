//! Reading and rebuilding batches.
