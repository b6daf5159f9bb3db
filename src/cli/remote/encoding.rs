//! Text files, in the encodings that editors, shells and spreadsheets save them in.

/// Which code page a file is in cannot be told. What is not Unicode becomes U+FFFD.
pub fn unicode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let units = Vec::from_iter(pairs.iter().map(|&pair| unit(pair)));
        String::from_utf16_lossy(&units) + &"\u{fffd}".repeat(odd.len())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    // Old exporters end a file with Ctrl-Z.
    text.trim_matches(['\u{feff}', '\x1a']).into()
}
