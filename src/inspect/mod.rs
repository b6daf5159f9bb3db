//! Answers about stored keys and deadlines, as plain data.
