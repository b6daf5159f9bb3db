//! A borrowed view of a v2 record batch, its records and its codecs.
