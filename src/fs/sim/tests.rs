//! What the simulator loses, keeps and injects.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use super::{Call, Fault, SimFs};
use crate::fs::{File, Fs, create_dir_all, read_file, remove_dir_all};

fn path(name: &str) -> &Path {
    Path::new(name)
}

fn durable_file(fs: &SimFs, name: &str, contents: &[u8]) -> Arc<dyn File> {
    let file = fs.create(path(name)).unwrap();
    file.write_at(&[contents], 0).unwrap();
    file.sync().unwrap();
    fs.sync_dir(path("/")).unwrap();
    file
}

/// Every different disk that many power cuts leave, each as `name=contents` words.
fn outcomes(fs: &SimFs) -> BTreeSet<String> {
    let word = |(path, bytes): (std::path::PathBuf, Vec<u8>)| {
        format!(
            "{}={}",
            path.display(),
            String::from_utf8(bytes).unwrap().replace('\0', ".")
        )
    };
    let outcome = |_| {
        fs.power_cut()
            .contents()
            .into_iter()
            .map(word)
            .collect::<Vec<_>>()
            .join(" ")
    };
    (0..2000).map(outcome).collect()
}

fn set<const N: usize>(outcomes: [&str; N]) -> BTreeSet<String> {
    outcomes.map(String::from).into()
}

#[test]
fn an_unsynced_write_is_lost_torn_or_kept() {
    let fs = SimFs::new(1);
    durable_file(&fs, "/a", b"old")
        .write_at(&[b"XY"], 3)
        .unwrap();
    let expected = [
        "/a=old", "/a=old..", "/a=old.Y", "/a=oldX", "/a=oldX.", "/a=oldXY",
    ];
    assert_eq!(outcomes(&fs), set(expected));
}

#[test]
fn a_later_write_can_outlive_an_earlier_one() {
    let fs = SimFs::new(2);
    let file = durable_file(&fs, "/a", b"");
    file.write_at(&[b"1"], 0).unwrap();
    file.write_at(&[b"2"], 1).unwrap();
    assert!(outcomes(&fs).contains("/a=.2"));
}

#[test]
fn syncing_a_file_does_not_sync_its_name() {
    let fs = SimFs::new(3);
    let file = fs.create(path("/a")).unwrap();
    file.write_at(&[b"1"], 0).unwrap();
    file.sync().unwrap();
    assert_eq!(outcomes(&fs), set(["", "/a=1"]));
}

#[test]
fn a_rename_is_atomic_and_other_names_change_independently() {
    let fs = SimFs::new(4);
    for (name, contents) in [("/a", b"1"), ("/b", b"2"), ("/c", b"3")] {
        durable_file(&fs, name, contents);
    }
    fs.rename(path("/b"), path("/a")).unwrap();
    fs.remove_file(path("/c")).unwrap();
    assert_eq!(
        outcomes(&fs),
        set(["/a=1 /b=2 /c=3", "/a=1 /b=2", "/a=2 /c=3", "/a=2"])
    );
}

#[test]
fn the_tree_helpers_are_durable() {
    let fs = SimFs::new(5);
    create_dir_all(&fs, path("/a/b/c")).unwrap();
    create_dir_all(&fs, path("gone/too")).unwrap();
    remove_dir_all(&fs, path("gone")).unwrap();
    for _ in 0..50 {
        let after = fs.power_cut();
        assert_eq!(after.list(path("/")).unwrap(), ["a"]);
        assert_eq!(after.list(path("/a/b")).unwrap(), ["c"]);
    }
}

#[test]
fn a_killed_process_leaves_its_writes_visible_but_not_durable() {
    let fs = SimFs::new(6);
    let file = durable_file(&fs, "/a", b"");
    file.write_at(&[b"1"], 0).unwrap();
    let after = fs.kill();
    assert!(file.sync().is_err());
    assert_eq!(read_file(&after, path("/a")).unwrap(), b"1");
    assert!(outcomes(&after).contains("/a="));
}

#[test]
fn from_the_planned_call_on_everything_fails() {
    let fs = SimFs::new(7);
    let file = durable_file(&fs, "/a", b"1");
    assert_eq!((fs.calls(), fs.syncs()), (4, 2));
    fs.cut_power_at(5);
    file.write_at(&[b"2"], 1).unwrap();
    assert!(fs.is_powered());
    assert!(file.sync().is_err() && file.size().is_err() && fs.list(path("/")).is_err());
    assert!(!fs.is_powered());
    assert!(outcomes(&fs).contains("/a=1"));
}

#[test]
fn a_skipped_sync_reports_success_and_saves_nothing() {
    let by_number = SimFs::new(8);
    by_number.skip_sync(0);
    durable_file(&by_number, "/a", b"1");
    assert_eq!(outcomes(&by_number), set(["/a=", "/a=.", "/a=1"]));

    let by_kind = SimFs::new(8);
    by_kind.skip_syncs(|call, path| call == Call::SyncDir && path == Path::new("/"));
    durable_file(&by_kind, "/a", b"1");
    assert_eq!(outcomes(&by_kind), set(["", "/a=1"]));
}

#[test]
fn retrying_a_failed_sync_falsely_succeeds() {
    let fs = SimFs::new(9);
    let file = durable_file(&fs, "/a", b"1");
    file.write_at(&[b"2"], 1).unwrap();
    fs.fail_at(fs.calls(), Fault::Io);
    assert!(file.sync().is_err());
    file.sync().unwrap();
    assert_eq!(outcomes(&fs), set(["/a=1"]));
}

#[test]
fn faults_last_until_the_disk_is_healed() {
    let fs = SimFs::new(10);
    let file = durable_file(&fs, "/a", b"");
    fs.fail_when(|call, _| match call {
        Call::Write => Some(Fault::ShortWrite),
        Call::Create => Some(Fault::NoSpace),
        _ => None,
    });
    assert!(file.write_at(&[&[7; 1000]], 0).is_err());
    assert!((1..1000).contains(&file.size().unwrap()));
    assert_eq!(
        fs.create(path("/b")).unwrap_err().kind(),
        ErrorKind::StorageFull
    );
    fs.heal();
    file.write_at(&[&[7; 1000]], 0).unwrap();
}

#[test]
fn an_unlinked_file_takes_room_until_it_is_closed() {
    let fs = SimFs::new(11);
    fs.set_capacity(Some(10));
    let unlinked = durable_file(&fs, "/a", b"secret");
    fs.remove_file(path("/a")).unwrap();
    let file = fs.create(path("/b")).unwrap();
    assert_eq!(
        file.write_at(&[b"12345"], 0).unwrap_err().kind(),
        ErrorKind::StorageFull
    );
    assert_eq!(
        fs.contents(),
        [
            ("/b".into(), b"1234".into()),
            ("/a".into(), b"secret".into())
        ]
    );
    assert_eq!(fs.space(path("/")).unwrap().available_bytes, 0);
    drop(unlinked);
    assert_eq!(
        (
            fs.used_bytes(),
            fs.space(path("/")).unwrap().available_bytes
        ),
        (4, 6)
    );
}

#[test]
fn traffic_is_counted_and_a_cold_cache_declines() {
    let fs = SimFs::new(12);
    let file = durable_file(&fs, "/a", b"12345");
    file.read_cached_at(&mut [0; 2], 0).unwrap();
    fs.set_cached(false);
    assert_eq!(
        file.read_cached_at(&mut [0; 2], 0).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
    assert_eq!((fs.bytes_written(), fs.bytes_read()), (5, 2));
}

#[test]
fn whatever_was_synced_survives_and_a_seed_repeats_itself() {
    let run = |seed| {
        let (fs, mut rng) = (SimFs::new(seed), fastrand::Rng::with_seed(seed));
        let file = durable_file(&fs, "/a", b"");
        let (mut written, mut synced) = (Vec::new(), 0);
        for _ in 0..30 {
            let bytes = vec![rng.u8(1..); rng.usize(..20)];
            file.write_at(&[&bytes], written.len() as u64).unwrap();
            written.extend(bytes);
            if rng.u8(..8) == 0 {
                file.sync().unwrap();
                synced = written.len();
            }
        }
        let left = read_file(&fs.power_cut(), path("/a")).unwrap();
        assert_eq!(left[..synced], written[..synced], "seed {seed}");
        assert!(left.len() <= written.len(), "seed {seed}");
        left
    };
    for seed in 0..200 {
        assert_eq!(run(seed), run(seed));
    }
}
