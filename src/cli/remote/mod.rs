//! Commands that ask a running broker, over its HTTP port.
