//! Round trips, foreign encodings and bombs.

use std::io::Write;

use fastrand::Rng;
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

use super::Codec;
use crate::batch::BatchError;

const COMPRESSING: [Codec; 4] = [Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];

fn compress(codec: Codec, plain: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    codec.compress(plain, None, &mut out).unwrap();
    out
}

fn decompress(codec: Codec, input: &[u8], limit: usize) -> Result<Vec<u8>, BatchError> {
    codec
        .decompress(input, limit, &mut Vec::new())
        .map(Vec::from)
}

/// Noise that no codec can shrink, then a run that every codec can.
fn sample(size: usize) -> Vec<u8> {
    let mut plain = vec![b'x'; size];
    Rng::with_seed(1).fill(&mut plain[..size / 3]);
    plain
}

fn lz4(frame: FrameInfo, plain: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_limit_is_exact_at_every_size() {
    for codec in COMPRESSING {
        for size in [1, 4096, 4097, 65_536, 200_001] {
            let (plain, limit) = (sample(size), size - 1);
            let input = compress(codec, &plain);
            assert!(
                decompress(codec, &input, size) == Ok(plain),
                "{codec} {size}"
            );
            assert_eq!(
                decompress(codec, &input, limit),
                Err(BatchError::TooLarge { limit }),
                "{codec} {size}"
            );
        }
    }
}

#[test]
fn a_bomb_never_gets_more_memory_than_the_limit() {
    let (zeros, limit) = (vec![0; 4 << 20], 100_000);
    let raw_snappy = snap::raw::Encoder::new().compress_vec(&zeros).unwrap();
    let mut bombs = COMPRESSING
        .map(|codec| (codec, compress(codec, &zeros)))
        .to_vec();
    bombs.push((Codec::Snappy, raw_snappy));
    bombs.push((
        Codec::Lz4,
        lz4(FrameInfo::new().block_size(BlockSize::Max4MB), &zeros),
    ));
    for codec in [Codec::Gzip, Codec::Snappy, Codec::Zstd] {
        bombs.push((codec, compress(codec, &zeros[..60_000]).repeat(100)));
    }
    for (codec, bomb) in bombs {
        let mut scratch = Vec::new();
        assert_eq!(
            codec.decompress(&bomb, limit, &mut scratch).err(),
            Some(BatchError::TooLarge { limit }),
            "{codec}"
        );
        assert!(
            scratch.capacity() <= limit + 1,
            "{codec} took {}",
            scratch.capacity()
        );
    }
}

#[test]
fn a_false_size_reserves_nothing() {
    let claims_a_gibibyte = [0x80, 0x80, 0x80, 0x80, 0x04, 0];
    let mut scratch = Vec::new();
    assert!(
        Codec::Snappy
            .decompress(&claims_a_gibibyte, usize::MAX / 2, &mut scratch)
            .is_err()
    );
    assert_eq!(scratch.capacity(), 0);
}

#[test]
fn input_that_is_cut_short_or_runs_on_is_refused() {
    let plain = sample(300);
    for codec in COMPRESSING {
        let input = compress(codec, &plain);
        for end in 0..input.len() {
            // Where nothing is malformed nothing comes out, and the batch then lacks its records.
            let output = decompress(codec, &input[..end], 1000);
            assert!(
                output.unwrap_or_default().is_empty(),
                "{codec} cut at {end}"
            );
        }
        let longer = [&input[..], b"more"].concat();
        assert_eq!(
            decompress(codec, &longer, 1000),
            Err(BatchError::Decompression(codec))
        );
        assert_eq!(
            decompress(codec, &input, 1000),
            Ok(plain.clone()),
            "a failure leaves no trace"
        );
    }
}

#[test]
fn snappy_is_read_raw_and_with_any_xerial_version() {
    let plain = sample(1000);
    let raw = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
    assert_eq!(decompress(Codec::Snappy, &raw, 1000), Ok(plain.clone()));
    let mut xerial = compress(Codec::Snappy, &plain);
    xerial[8..16].reverse();
    assert_eq!(decompress(Codec::Snappy, &xerial, 1000), Ok(plain));
}

#[test]
fn gzip_headers_may_have_every_option() {
    let builder = flate2::GzBuilder::new()
        .extra([1, 0, 2])
        .filename("name")
        .comment("comment");
    let mut encoder = builder.write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(b"plain").unwrap();
    let mut input = encoder.finish().unwrap();
    assert_eq!(decompress(Codec::Gzip, &input, 1000), Ok(b"plain".into()));
    let checksum_at = input.len() - 8;
    input[checksum_at] ^= 1;
    assert!(decompress(Codec::Gzip, &input, 1000).is_err());
}

#[test]
fn lz4_frames_are_those_that_java_reads() {
    let plain = sample(100_000);
    assert_eq!(compress(Codec::Lz4, &plain)[4..7], [0x60, 0x40, 0x82]);
    let checked = FrameInfo::new()
        .block_checksums(true)
        .content_checksum(true)
        .content_size(Some(100_000));
    let input = lz4(checked, &plain);
    assert!(decompress(Codec::Lz4, &input, 100_000) == Ok(plain.clone()));
    for at in [6, 14, 100, input.len() - 1] {
        let mut damaged = input.clone();
        damaged[at] ^= 1;
        assert!(
            decompress(Codec::Lz4, &damaged, 100_000).is_err(),
            "byte {at}"
        );
    }
    let linked = lz4(FrameInfo::new().block_mode(BlockMode::Linked), &plain);
    assert!(decompress(Codec::Lz4, &linked, 100_000).is_err());
}

#[test]
fn a_zstd_window_that_consumers_would_refuse_is_refused() {
    // One stored block that holds "x", under a window of 2^log bytes.
    let frame = |log: u8| [0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3, 9, 0, 0, b'x'];
    assert_eq!(decompress(Codec::Zstd, &frame(27), 10), Ok(b"x".into()));
    assert!(decompress(Codec::Zstd, &frame(28), 10).is_err());
}
