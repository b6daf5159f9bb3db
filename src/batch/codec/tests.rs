//! Round trips, foreign encodings and bombs.
