//! The contract of the seam, checked on the real file system and on the simulator.

use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::sim::SimFs;
use super::{Fs, RealFs, create_dir_all, read_file, remove_dir_all};

fn on_both(check: impl Fn(&dyn Fs, &Path)) {
    check(&RealFs, tempfile::tempdir().unwrap().path());
    check(&SimFs::new(0), Path::new("/"));
}

#[test]
fn writes_land_at_their_position_and_gaps_read_as_zeros() {
    on_both(|fs, root| {
        let file = fs.create(&root.join("a")).unwrap();
        file.write_at(&[b"", b"ab", b"", b"cd"], 0).unwrap();
        file.write_at(&[b"XYZ"], 3).unwrap();
        file.write_at(&[b"!"], 8).unwrap();
        file.write_at(&[b""], 100).unwrap();
        assert_eq!(read_file(fs, &root.join("a")).unwrap(), b"abcXYZ\0\0!");
        file.truncate(2).unwrap();
        assert_eq!(file.size().unwrap(), 2);
        assert_eq!(
            file.read_at(&mut [0; 2], 1).unwrap_err().kind(),
            ErrorKind::UnexpectedEof
        );
        assert_eq!(fs.create(&root.join("a")).unwrap().size().unwrap(), 0);
    });
}

#[test]
fn a_write_may_have_more_parts_than_one_system_call_takes() {
    on_both(|fs, root| {
        let file = fs.create(&root.join("a")).unwrap();
        file.write_at(&[b"xy".as_slice(); 3000], 0).unwrap();
        assert_eq!(read_file(fs, &root.join("a")).unwrap(), b"xy".repeat(3000));
    });
}

#[test]
fn a_cached_read_gives_the_bytes_or_declines() {
    on_both(|fs, root| {
        let file = fs.create(&root.join("a")).unwrap();
        file.write_at(&[b"hello"], 0).unwrap();
        let mut buffer = [0; 4];
        match file.read_cached_at(&mut buffer, 1) {
            Ok(()) => assert_eq!(&buffer, b"ello"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
        }
        let past_the_end = file.read_cached_at(&mut buffer, 2).unwrap_err().kind();
        assert!(matches!(
            past_the_end,
            ErrorKind::UnexpectedEof | ErrorKind::WouldBlock
        ));
    });
}

#[test]
fn an_open_file_outlives_its_name() {
    on_both(|fs, root| {
        let (old, new) = (root.join("old"), root.join("new"));
        let replaced = fs.create(&old).unwrap();
        replaced.write_at(&[b"1"], 0).unwrap();
        fs.create(&new).unwrap().write_at(&[b"22"], 0).unwrap();
        assert_eq!(fs.list(root).unwrap(), ["new", "old"]);
        fs.rename(&new, &old).unwrap();
        assert_eq!(read_file(fs, &old).unwrap(), b"22");
        fs.remove_file(&old).unwrap();
        assert_eq!(fs.open(&old).unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(replaced.size().unwrap(), 1);
    });
}

#[test]
fn directories_refuse_what_posix_refuses() {
    on_both(|fs, root| {
        let kind = |result: std::io::Result<()>| result.unwrap_err().kind();
        assert_eq!(kind(fs.create_dir(&root.join("a/b"))), ErrorKind::NotFound);
        create_dir_all(fs, &root.join("a/b")).unwrap();
        create_dir_all(fs, &root.join("a/b")).unwrap();
        fs.create(&root.join("a/b/file")).unwrap();
        assert_eq!(
            kind(fs.create_dir(&root.join("a"))),
            ErrorKind::AlreadyExists
        );
        assert_eq!(
            kind(fs.remove_dir(&root.join("a"))),
            ErrorKind::DirectoryNotEmpty
        );
        assert_eq!(
            kind(fs.create_dir(&root.join("a/b/file/c"))),
            ErrorKind::NotADirectory
        );
        remove_dir_all(fs, &root.join("a")).unwrap();
        remove_dir_all(fs, &root.join("a")).unwrap();
        assert!(fs.list(root).unwrap().is_empty());
    });
}

#[test]
fn a_lock_is_held_until_it_is_dropped() {
    on_both(|fs, root| {
        let held = fs.lock(&root.join("lock")).unwrap();
        assert_eq!(
            fs.lock(&root.join("lock")).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        drop(held);
        fs.lock(&root.join("lock")).unwrap();
        let space = fs.space(root).unwrap();
        assert!((1..=space.total_bytes).contains(&space.available_bytes));
    });
}

#[test]
fn real_files_are_private_to_their_user() {
    let root = tempfile::tempdir().unwrap();
    let mode = |name| {
        root.path()
            .join(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    RealFs.create_dir(&root.path().join("directory")).unwrap();
    RealFs.create(&root.path().join("file")).unwrap();
    RealFs.lock(&root.path().join("lock")).unwrap();
    assert_eq!(
        ["directory", "file", "lock"].map(mode),
        [0o700, 0o600, 0o600]
    );
}

#[test]
fn removing_a_tree_does_not_follow_a_link_inside_it() {
    let root = tempfile::tempdir().unwrap();
    let (doomed, kept) = (root.path().join("doomed"), root.path().join("kept"));
    RealFs.create_dir(&doomed).unwrap();
    RealFs.create_dir(&kept).unwrap();
    RealFs.create(&kept.join("file")).unwrap();
    symlink(&kept, doomed.join("link")).unwrap();
    remove_dir_all(&RealFs, &doomed).unwrap();
    assert_eq!(RealFs.list(root.path()).unwrap(), ["kept"]);
    assert_eq!(RealFs.list(&kept).unwrap(), ["file"]);
}
