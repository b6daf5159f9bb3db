//! Every data directory that an earlier build wrote opens whole.
//!
//! Each folder under `fixtures` is such a directory, and is never edited. When the format changes,
//! add one: `SAVE_FIXTURE=format-2 cargo test --test upgrade`.

#[path = "../support/mod.rs"]
mod support;

mod contents;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use support::{Broker, files_below, forget, lastword, repository, run};
use tempfile::TempDir;

const FIXTURES: &str = "tests/upgrade/fixtures";

#[test]
fn every_fixture_opens_whole() {
    let fixtures: Vec<_> = fs::read_dir(repository(FIXTURES)).unwrap().collect();
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        let fixture = fixture.unwrap().path();
        println!("opening {}", fixture.display());
        open_a_copy(&fixture);
    }
}

#[test]
fn this_build_writes_a_fixture_that_opens_whole() {
    let mut broker = Broker::start();
    contents::write(&mut broker);
    open_a_copy(broker.data_dir());
    if let Some(name) = env::var_os("SAVE_FIXTURE") {
        let fixture = repository(FIXTURES).join(name);
        assert!(!fixture.exists(), "{} is there already", fixture.display());
        copy(broker.data_dir(), &fixture);
        // Random bytes that nothing reads.
        fs::remove_file(fixture.join("lastword.ballast")).unwrap();
    }
}

/// Auditors keep the public key, and receipts keep the hashes.
#[test]
fn a_directory_signs_and_hashes_with_the_same_keys_in_every_release() {
    let directory = TempDir::new().unwrap();
    copy(&repository(FIXTURES).join("format-1"), directory.path());
    let broker = Broker::builder().data_dir(directory.path()).start();
    let receipt = forget(&broker, &["--text", "large-1"]);
    assert_eq!(
        [
            &receipt["public_key"],
            &receipt["selectors"][0]["keyed_hash"]
        ],
        [
            "1bb2dfb9b919d8b31a645a472012a49fa7d7ed21224827cb46a8812d90e37207",
            "ddf89395ae5aaa4218e79e555cfc90d4"
        ]
    );
    assert_eq!(receipt["topics"][1]["tombstones_written"], 1);
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_untouched() {
    let directory = TempDir::new().unwrap();
    copy(&repository(FIXTURES).join("format-1"), directory.path());
    // The file is a magic number, a version, a body and a checksum.
    let identity = directory.path().join("lastword.meta");
    let mut bytes = fs::read(&identity).unwrap();
    bytes[4..6].copy_from_slice(&999u16.to_be_bytes());
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32c::crc32c(&bytes).to_be_bytes());
    fs::write(&identity, bytes).unwrap();
    let before = files(directory.path());

    let mut serve = lastword();
    serve.args([
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--override",
        "http.listen=off",
        "--data-dir",
    ]);
    let refusal = run(serve.arg(directory.path())).failure();
    assert!(
        refusal.contains("lastword.meta has format version 999"),
        "{refusal}"
    );
    assert!(
        files(directory.path()) == before,
        "the directory was changed"
    );
}

fn open_a_copy(fixture: &Path) {
    let directory = TempDir::new().unwrap();
    copy(fixture, directory.path());
    run(lastword().arg("verify").arg(directory.path())).success();
    let broker = Broker::builder()
        .data_dir(directory.path())
        .set("offsets.retention.minutes", i32::MAX)
        .start();
    contents::check(&broker);
}

fn copy(from: &Path, to: &Path) {
    for (path, bytes) in files(from) {
        let path = to.join(path.strip_prefix(from).unwrap());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

fn files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let with_bytes = |path: PathBuf| (path.clone(), fs::read(path).unwrap());
    files_below(directory).into_iter().map(with_bytes).collect()
}
