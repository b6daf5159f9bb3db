//! Transactions, after `verify --repair` has given up some of their records.

use std::fs;
use std::path::PathBuf;

use crate::protocol::stable_offset;
use crate::read_committed;
use crate::session::{GROUP, Session, TOPIC, broker_with_topic};
use crate::support::{Broker, files_below};

/// The segments of the log whose directory begins like this, in order.
fn segments(broker: &Broker, log: &str) -> Vec<PathBuf> {
    let mut files = files_below(broker.data_dir());
    files.retain(|path| {
        let name = path
            .strip_prefix(broker.data_dir())
            .unwrap()
            .to_str()
            .unwrap();
        name.starts_with(log) && name.ends_with(".log")
    });
    files.sort();
    files
}

fn damage(broker: &mut Broker, log: &str, is_hit: impl Fn(usize, usize) -> bool) {
    assert!(broker.stop().success());
    spoil(broker, log, is_hit);
}

/// Spoils those of the last segment's batches whose place and number `is_hit` accepts.
fn spoil(broker: &Broker, log: &str, is_hit: impl Fn(usize, usize) -> bool) {
    let path = segments(broker, log).pop().unwrap();
    let (mut bytes, mut ends) = (fs::read(&path).unwrap(), vec![0]);
    while let Some(&start) = ends.last().filter(|&&it| it < bytes.len()) {
        let length = u32::from_be_bytes(bytes[start + 8..start + 12].try_into().unwrap());
        ends.push(start + 12 + length as usize);
    }
    for (place, end) in ends[1..].iter().enumerate() {
        bytes[end - 1] ^= u8::from(is_hit(place, ends.len() - 1));
    }
    fs::write(path, bytes).unwrap();
}

fn transact(session: &mut Session, key: &str, commit: bool) {
    session.write(0, key, Some("v"));
    assert_eq!(session.end(commit), 0);
}

#[test]
fn a_lost_abort_marker_hides_no_later_commit() {
    for lost in [1..2, 0..2] {
        let mut broker = broker_with_topic();
        let mut session = Session::start(&broker, "writer");
        for (key, commit) in [("a", false), ("b", true), ("c", false), ("d", true)] {
            transact(&mut session, key, commit);
        }
        damage(&mut broker, &format!("{TOPIC}-0"), |place, _| {
            lost.contains(&place)
        });
        broker.repair();
        assert_eq!(read_committed(&broker.address(), TOPIC, 0), ["b=v", "d=v"]);
    }
}

#[test]
fn an_abort_marker_at_the_end_or_in_a_missing_segment_is_restored_too() {
    for is_missing in [false, true] {
        let mut broker = broker_with_topic();
        transact(&mut Session::start(&broker, "writer"), "a", false);
        damage(&mut broker, &format!("{TOPIC}-0"), |place, _| place == 1);
        if is_missing {
            fs::remove_file(&segments(&broker, &format!("{TOPIC}-0"))[0]).unwrap();
        }
        broker.repair();
        transact(&mut Session::start(&broker, "writer"), "b", true);
        assert_eq!(read_committed(&broker.address(), TOPIC, 0), ["b=v"]);
    }
}

#[test]
fn an_old_decision_does_not_commit_the_next_transaction() {
    for marker in ["kept", "deleted", "damaged", "repaired"] {
        let mut broker = broker_with_topic();
        let mut session = Session::start(&broker, "writer");
        transact(&mut session, "committed", true);
        if marker == "deleted" {
            let alter = [
                "topics",
                "alter",
                TOPIC,
                "--config",
                "cleanup.policy=delete",
            ];
            broker.cli(&alter).success();
            session.client.delete_records(TOPIC, 2);
        }
        session.write(0, "open", Some("v"));
        if marker == "repaired" {
            damage(&mut broker, &format!("{TOPIC}-0"), |place, _| place == 1);
            broker.repair();
        }
        damage(&mut broker, "transactions", |place, count| {
            place + 2 >= count
        });
        if marker == "damaged" {
            spoil(&broker, &format!("{TOPIC}-0"), |place, _| place == 1);
        }
        assert!(broker.repair().contains("is fenced"));
        let read = read_committed(&broker.address(), TOPIC, 0);
        assert!(
            read.iter().all(|it| it == "committed=v"),
            "{marker}: {read:?}"
        );
        assert!(broker.cli(&["status"]).stdout.contains("abort"), "{marker}");
    }
}

#[test]
fn an_old_decision_on_a_deleted_topic_does_not_commit_the_next_offsets() {
    let mut broker = broker_with_topic();
    let mut session = Session::start(&broker, "writer");
    assert_eq!([session.add_offsets(), session.commit_offset(1)], [0; 2]);
    transact(&mut session, "k", true);
    assert_eq!(session.client.delete_topic(TOPIC), 0);
    session.client.create_topic(TOPIC, 1, &[]);
    session.client.commit(GROUP, TOPIC, 0, 2);
    assert_eq!([session.add_offsets(), session.commit_offset(99)], [0; 2]);
    damage(&mut broker, "transactions", |place, count| {
        place + 2 >= count
    });
    broker.repair();
    assert_eq!(stable_offset(&broker), Ok(2));
}

#[test]
fn a_decision_whose_markers_were_lost_too_is_carried_out() {
    let mut broker = broker_with_topic();
    let mut session = Session::start(&broker, "writer");
    session.write(0, "k", Some("v"));
    assert!(broker.stop().success());
    let dir = segments(&broker, &format!("{TOPIC}-0"))[0].with_file_name("");
    let unmarked = Vec::from_iter(
        files_below(&dir)
            .into_iter()
            .map(|it| (fs::read(&it).unwrap(), it)),
    );
    broker.restart();
    session.client = broker.client();
    assert_eq!(session.end(true), 0);
    damage(&mut broker, "transactions", |place, count| {
        place + 1 == count
    });
    fs::remove_dir_all(&dir).unwrap();
    fs::create_dir(&dir).unwrap();
    for (bytes, path) in unmarked {
        fs::write(path, bytes).unwrap();
    }
    broker.repair();
    assert_eq!(read_committed(&broker.address(), TOPIC, 0), ["k=v"]);
}

#[test]
fn a_new_producer_can_write_although_its_last_epochs_are_lost() {
    let mut broker = broker_with_topic();
    let mut session = Session::start(&broker, "writer").renewing();
    (0..5).for_each(|_| transact(&mut session, "old", false));
    damage(&mut broker, "transactions", |place, _| place > 3);
    broker.repair();
    transact(
        &mut Session::start(&broker, "writer").renewing(),
        "new",
        true,
    );
    assert_eq!(read_committed(&broker.address(), TOPIC, 0), ["new=v"]);
}

#[test]
fn offsets_in_a_transaction_that_a_repair_has_lost_do_not_block_their_group() {
    let mut broker = broker_with_topic();
    broker.client().commit(GROUP, TOPIC, 0, 1);
    let mut lost = Session::start(&broker, "lost");
    assert_eq!([lost.add_offsets(), lost.commit_offset(5)], [0; 2]);
    assert!(broker.stop().success());
    fs::remove_dir_all(broker.data_dir().join("transactions.internal")).unwrap();
    broker.repair();
    assert_eq!(stable_offset(&broker), Ok(1));
}

#[test]
fn a_transaction_can_end_although_its_adopted_topic_lacks_a_partition_that_it_added() {
    let mut broker = broker_with_topic();
    let mut session = Session::start(&broker, "writer");
    session.write(0, "k", Some("v"));
    assert_eq!(session.add(&[2]), [0]);
    assert!(broker.stop().success());
    fs::remove_dir_all(broker.data_dir().join("catalog.internal")).unwrap();
    broker.repair();
    session.client = broker.client();
    assert_eq!([session.end(true), session.renew()], [0; 2]);
    assert_eq!(read_committed(&broker.address(), TOPIC, 0), ["k=v"]);
}
