//! What is kept of a selector: enough to recognise what it named, and nothing to read.
//!
//! How each hash is made is as frozen as this type. `selector/tests/fingerprint.rs` pins them.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Fingerprint {
    Text {
        digest: [u8; 16],
        length: u32,
        rolling: u32,
    },
    Field {
        digest: [u8; 16],
        path: String,
        /// The digest of the value in lower case, or of a number in its shortest form.
        loose: [u8; 16],
    },
    Key {
        digest: [u8; 16],
    },
}
