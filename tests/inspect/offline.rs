//! `dump`, `verify` and the repair.

use std::fs;
use std::path::Path;

use crate::support::{BatchBuilder, Broker, Codec, Finished, lastword, run, run_with_input};
use crate::tools::{
    HOSTILE, Transaction, assert_defused, assert_mentions, files, segments, snapshot, table,
};

fn offline(command: &str, path: &Path) -> Finished {
    run(lastword().arg(command).arg(path))
}

/// Flips one bit of `needle` in the file.
fn flip(path: &Path, needle: &str) {
    let mut bytes = fs::read(path).unwrap();
    let at = bytes
        .windows(needle.len())
        .position(|window| window == needle.as_bytes());
    bytes[at.unwrap()] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn dump_prints_a_segment_a_manifest_a_partition_or_everything() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    let records = BatchBuilder::new()
        .codec(Codec::Zstd)
        .put("a", HOSTILE)
        .header("h", None)
        .delete("b");
    client.produce("t", 0, records.build());
    Transaction::begin(&broker, "x", "t", BatchBuilder::new().put("c", "null")).end("t", false);
    broker.stop();

    let segment = segments(broker.data_dir(), "t").remove(0);
    let partition = segment.parent().unwrap();
    let records = [
        "batch 0..1",
        "zstd",
        r#"header "h"=null"#,
        r#"key "b" tombstone"#,
        r#"value "null""#,
        "abort marker",
    ];
    let manifest = ["start 0", "end 4", "1 tombstone", "aborted: offsets 2..3"];
    assert_mentions(offline("dump", &segment).exits(0), &records);
    assert_mentions(
        offline("dump", &partition.join("manifest")).exits(0),
        &manifest,
    );
    let whole = offline("dump", partition).exits(0);
    assert_mentions(&whole, &[&records[..], &manifest].concat());
    assert_defused(&whole);
    assert_eq!(offline("dump", broker.data_dir()).exits(0), whole);

    assert_mentions(
        offline("dump", broker.scratch()).exits(2),
        &["is not a segment"],
    );
    assert_mentions(
        offline("dump", &partition.join("nothing.log")).exits(2),
        &["nothing.log"],
    );
}

#[test]
fn damage_is_named_then_repaired_on_request_and_erase_reports_what_was_set_aside() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    client.put("t", "returning-key", "v");
    client.produce(
        "t",
        0,
        BatchBuilder::new()
            .delete("returning-key")
            .header("target", None)
            .build(),
    );
    client.put("t", "later", "v");
    let data_dir = broker.data_dir().to_owned();
    assert_mentions(offline("verify", &data_dir).exits(2), &["locked"]);
    broker.stop();
    assert_mentions(offline("verify", &data_dir).exits(0), &["no damage"]);

    let segment = segments(&data_dir, "t").remove(0);
    flip(&segment, "target");
    let before = snapshot(&data_dir);
    let name = segment.to_str().unwrap();
    assert_mentions(
        offline("verify", &data_dir).exits(1),
        &[name, "offset 1", "--repair"],
    );
    assert_mentions(
        offline("dump", &segment).exits(1),
        &["DAMAGED", r#"key "later""#],
    );
    let repair = |answer| {
        run_with_input(
            lastword().arg("verify").arg(&data_dir).arg("--repair"),
            answer,
        )
    };
    assert_mentions(
        repair("").exits(1),
        &[
            "offsets 1 to 1",
            "can bring its key back",
            "Nothing was changed",
        ],
    );
    assert!(snapshot(&data_dir) == before);

    broker.restart();
    assert_mentions(
        broker.cli(&["erase", "t", "other"]).exits(1),
        &["could not be searched", name],
    );
    assert_mentions(broker.cli(&["health"]).exits(1), &["degraded", name]);
    broker.stop();

    assert_mentions(
        repair("yes\n").exits(0),
        &["Repaired", "no damage", ".damaged"],
    );
    broker.restart();
    assert_eq!(
        broker.client().contents("t"),
        ["returning-key=v", "later=v"]
    );
    let mut aside = files(&data_dir);
    aside.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "damaged")
    });
    assert_mentions(
        broker.cli(&["erase", "t", "returning-key"]).exits(1),
        &[aside[0].to_str().unwrap()],
    );
    aside.iter().for_each(|path| fs::remove_file(path).unwrap());
    broker.cli(&["erase", "t", "returning-key"]).exits(0);
}

#[test]
fn erase_tells_consumers_of_the_delete_though_the_partition_cannot_be_searched() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("internal.segment.bytes", "100")]);
    client.put("t", "k", "target");
    client.put("t", "in the next segment", "v");
    broker.stop();
    flip(&segments(broker.data_dir(), "t")[0], "target");
    broker.restart();
    let erased = broker.json(&["erase", "t", "k"], 1);
    assert_eq!(erased["tombstones"][0]["offset"], 2, "{erased}");
}

#[test]
fn verify_names_every_damaged_file() {
    let mut broker = Broker::start();
    for topic in ["cut", "missing", "unlisted", "sound"] {
        table(&broker, topic, 1, &[]).put(topic, "k", "v");
    }
    broker.stop();
    let first = |topic| segments(broker.data_dir(), topic).remove(0);
    let (cut, missing, manifest) = (
        first("cut"),
        first("missing"),
        first("unlisted").with_file_name("manifest"),
    );
    fs::write(&cut, &fs::read(&cut).unwrap()[..30]).unwrap();
    fs::remove_file(&missing).unwrap();
    fs::write(&manifest, "rubbish").unwrap();

    let printed = offline("verify", broker.data_dir()).exits(1);
    assert_mentions(
        &printed,
        &[
            cut.to_str().unwrap(),
            missing.to_str().unwrap(),
            manifest.to_str().unwrap(),
            "3 problems",
        ],
    );
    assert!(!printed.contains("sound-0"));

    run(lastword()
        .arg("verify")
        .arg(broker.data_dir())
        .args(["--repair", "--yes"]))
    .exits(0);
    broker.restart();
    assert_eq!(broker.client().contents("unlisted"), ["k=v"]);
    assert_eq!(broker.client().put("cut", "k", "again"), 1);
    assert_mentions(offline("verify", broker.scratch()).exits(2), &["no logs"]);
}
