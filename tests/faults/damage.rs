//! Damage takes down its own partition and no other, and what can be rebuilt is.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{BatchBuilder, Broker, files_below};
use crate::{STORAGE_ERROR, position_of};

const RECORDS: usize = 8;

/// A stopped broker with two cleaned partitions, each large enough to have an index and a filter.
fn stopped_broker() -> Broker {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("users", 2, &[("cleanup.policy", "compact")]);
    for partition in 0..2 {
        for key in 0..RECORDS {
            let batch = BatchBuilder::new().put(format!("key-{key}"), "v".repeat(50_000));
            client.produce("users", partition, batch.build());
        }
    }
    broker.cli(&["compact", "users"]).success();
    assert!(broker.stop().success());
    broker
}

/// The file of partition 0 whose name ends like this.
fn file(broker: &Broker, ending: &str) -> PathBuf {
    let is_it = |path: &PathBuf| {
        let path = path.to_string_lossy();
        path.contains("/users-0.") && path.ends_with(ending)
    };
    let found = files_below(broker.data_dir()).into_iter().find(is_it);
    found.unwrap_or_else(|| panic!("no file ends in {ending}"))
}

fn flip(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let position = position_of("key-3", path).unwrap_or(bytes.len() / 2);
    bytes[position] ^= 1;
    fs::write(path, bytes).unwrap();
}

fn cut(path: &Path) {
    let bytes = fs::read(path).unwrap();
    fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
}

fn remove(path: &Path) {
    fs::remove_file(path).unwrap();
}

const HARMS: [fn(&Path); 3] = [flip, cut, remove];

#[test]
fn a_damaged_segment_or_manifest_is_named_and_the_other_partition_goes_on() {
    for (ending, harm) in [".log", "manifest"]
        .into_iter()
        .flat_map(|it| HARMS.map(|harm| (it, harm)))
    {
        let mut broker = stopped_broker();
        let path = file(&broker, ending);
        harm(&path);
        broker.restart();

        let mut client = broker.client();
        let answer = client.fetch("users", 0, 3);
        assert_eq!(answer.error_code, STORAGE_ERROR, "{path:?}");
        assert!(answer.records.unwrap_or_default().is_empty());
        broker.wait_for_log(&path.to_string_lossy());
        assert!(broker.cli(&["health"]).failure().contains("users-0"));

        client.produce("users", 1, BatchBuilder::new().put("new", "v").build());
        assert_eq!(client.read_all("users", 1).len(), RECORDS + 1);
    }
}

#[test]
fn a_damaged_index_or_filter_costs_no_record_and_spares_no_deleted_value() {
    for (ending, harm) in [".idx", ".keys"]
        .into_iter()
        .flat_map(|it| HARMS.map(|harm| (it, harm)))
    {
        let mut broker = stopped_broker();
        harm(&file(&broker, ending));
        broker.restart();

        let mut client = broker.client();
        assert_eq!(client.read_all("users", 0).len(), RECORDS);
        client.delete("users", "key-3");
        broker.cli(&["compact", "users"]).success();
        let offsets = client.read_all("users", 0).into_iter().map(|it| it.offset);
        assert_eq!(Vec::from_iter(offsets), [0, 1, 2, 4, 5, 6, 7, 8]);
        broker.cli(&["health"]).success();
    }
}

#[test]
fn a_segment_that_is_cut_after_it_was_served_is_named_too() {
    let mut broker = stopped_broker();
    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.read_all("users", 0).len(), RECORDS);
    let path = file(&broker, ".log");
    let segment = fs::File::options().write(true).open(&path).unwrap();
    segment.set_len(175_000).unwrap();

    assert_eq!(client.fetch("users", 0, 0).error_code, STORAGE_ERROR);
    broker.wait_for_log(&path.to_string_lossy());
    assert!(broker.log().contains("offset 3"), "{}", broker.log());
}

#[test]
fn a_write_that_the_file_system_refuses_is_logged_with_its_file() {
    let mut broker = stopped_broker();
    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.end_offset("users", 0), RECORDS as i64);
    let next_segment = file(&broker, "manifest").with_file_name(format!("{RECORDS:020}.0.log"));
    fs::create_dir(&next_segment).unwrap();

    let batch = BatchBuilder::new().put("k", "v").build();
    assert_eq!(
        client.try_produce("users", 0, batch).unwrap().error_code,
        STORAGE_ERROR
    );
    broker.wait_for_log(&next_segment.to_string_lossy());
    fs::remove_dir(next_segment).unwrap();
    assert_eq!(client.put("users", "k", "v"), RECORDS as i64);
}
