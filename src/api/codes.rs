//! Error codes that several families share.
