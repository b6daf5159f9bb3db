//! The four compression codecs of a record batch.

use std::io::{Read, Write};

use bytes::Buf;

/// Java frames snappy: this magic, two version numbers, then blocks behind their lengths.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";

/// The discriminants are the low bits of a batch's attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Codec {
    #[default]
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Codec {
    pub const ALL: [Codec; 5] = [
        Codec::None,
        Codec::Gzip,
        Codec::Snappy,
        Codec::Lz4,
        Codec::Zstd,
    ];

    /// The value for a producer's `compression.type`.
    pub fn name(self) -> &'static str {
        ["none", "gzip", "snappy", "lz4", "zstd"][self as usize]
    }

    pub fn compress(self, plain: &[u8]) -> Vec<u8> {
        match self {
            Codec::None => plain.to_vec(),
            Codec::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(plain).unwrap();
                encoder.finish().unwrap()
            }
            Codec::Snappy => snap::raw::Encoder::new().compress_vec(plain).unwrap(),
            Codec::Lz4 => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
                encoder.write_all(plain).unwrap();
                encoder.finish().unwrap()
            }
            Codec::Zstd => zstd::encode_all(plain, 1).unwrap(),
        }
    }

    pub fn decompress(self, packed: &[u8]) -> Vec<u8> {
        match self {
            Codec::None => packed.to_vec(),
            Codec::Gzip => read_to_end(flate2::read::MultiGzDecoder::new(packed)),
            Codec::Snappy => unsnap(packed),
            Codec::Lz4 => read_to_end(lz4_flex::frame::FrameDecoder::new(packed)),
            Codec::Zstd => zstd::decode_all(packed).unwrap(),
        }
    }
}

fn read_to_end(mut decoder: impl Read) -> Vec<u8> {
    let mut plain = Vec::new();
    decoder.read_to_end(&mut plain).unwrap();
    plain
}

fn unsnap(packed: &[u8]) -> Vec<u8> {
    let mut decoder = snap::raw::Decoder::new();
    let Some(mut blocks) = packed.strip_prefix(XERIAL_MAGIC) else {
        return decoder.decompress_vec(packed).unwrap();
    };
    blocks.advance(8);
    let mut plain = Vec::new();
    while blocks.has_remaining() {
        let length = blocks.get_u32() as usize;
        plain.extend(decoder.decompress_vec(&blocks[..length]).unwrap());
        blocks.advance(length);
    }
    plain
}
