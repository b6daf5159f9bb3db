//! Golden bytes. A test here fails only if stored data would be read otherwise than it was meant:
//! add a version, and never change these.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::envelope::Envelope;
use super::manifest::v2;
use super::record::Record;
use super::{
    acl, bucket, catalog, credential, group, identity, import, journal, manifest, quota, receipt,
    segment, transaction,
};

const ID: &str = "69696969-6969-6969-6969-696969696969";

fn bytes(golden: &str) -> Vec<u8> {
    hex::decode(golden.replace([' ', '\n'], "")).unwrap()
}

/// JSON names each field, so two fields that change places are noticed.
fn named(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap()
}

fn typed<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

#[track_caller]
fn record<T: Record>(golden: &str, value: Value) {
    let encoded = postcard::to_extend(&typed::<T>(&value), vec![T::VERSION]).unwrap();
    assert_eq!(hex::encode(&encoded), hex::encode(bytes(golden)));
    assert_eq!(
        named(&postcard::from_bytes::<T>(&encoded[1..]).unwrap()),
        value
    );
}

#[test]
fn the_identity_file() {
    let secret = [7; 16];
    let first = bytes("4c574444 0001 026964 07070707070707070707070707070707 386e573a");
    let second = bytes(
        "4c574444 0002 026964 07070707070707070707070707070707 010667726f757073 06 01 4b5ca05d",
    );
    let expected = |logs: &[&str], leader_epoch: i32, is_behind: bool| {
        json!({
            "cluster_id": "id", "secret": secret, "internal_logs": logs,
            "leader_epoch": leader_epoch, "is_behind": is_behind,
        })
    };
    assert_eq!(
        named(&identity::decode(&first).unwrap()),
        json!([1, expected(&[], 0, false)])
    );
    assert_eq!(
        named(&identity::decode(&second).unwrap()),
        json!([2, expected(&["groups"], 3, true)])
    );
    assert_eq!(
        identity::FILE.encode(&typed::<identity::V2>(&expected(&["groups"], 3, true))),
        second
    );
}

#[test]
fn the_index_and_the_key_filter() {
    let chunk = json!({"next_offset": 2, "max_timestamp": 3, "end_position": 4, "fingerprint": 5});
    let index = typed::<segment::Index>(&json!({"base_offset": 1, "chunks": [chunk]}));
    assert_eq!(
        hex::encode(segment::INDEX_FILE.encode(&index)),
        hex::encode(bytes("4c574958 0001 02 01 04060405 36721cb7"))
    );
    let golden = bytes("4c574b46 0002 0202 03 01 040a06 05 0708090a0b 807712f9");
    let filter: segment::KeyFilter<'_> = segment::FILTER_FILE.decode(&golden).unwrap();
    let expected = json!({
        "segment": {"base_offset": 1, "generation": 2},
        "secret_identity": 3,
        "parts": [[{"bytes": 4, "next_offset": 5, "fingerprint": 6}, [7, 8, 9, 10, 11]]],
    });
    assert_eq!(named(&filter), expected);
    assert_eq!(segment::FILTER_FILE.encode(&filter), golden);
    // Version 1 is no damage. It is not read, and the next pass replaces it.
    let first = bytes("4c574b46 0001 0202 03 01 040a06 01 070809020a0b 66285fa1");
    assert!(segment::FILTER_FILE.open(&first).is_ok());
    assert!(
        segment::FILTER_FILE
            .decode::<segment::KeyFilter<'_>>(&first)
            .is_err()
    );
}

/// The edits that a manifest of version 1 stands for, and then those that it has no use for.
fn edits() -> (Vec<Value>, Vec<Value>) {
    let (id, recent) = (
        json!({"base_offset": 17, "generation": 18}),
        json!({"first_sequence": 36, "last_sequence": 37, "base_offset": 38}),
    );
    let state = json!([
        {"Start": 3},
        {"End": {"offset": 4, "has_active": true}},
        {"Generation": 10},
        {"Cleaned": {
            "clean_offset": 5, "purged_offset": 6, "last_pass_wall_ms": 11,
            "horizons": [{"offset": 7, "first_ms": 8, "last_ms": 9}],
        }},
        {"PutSegment": {
            "id": id, "extent": {"bytes": 19, "next_offset": 20, "fingerprint": 21},
            "records": 22, "max_timestamp": 23, "tombstones": 24, "tombstone_offsets": [25, 26],
            "first_spent_marker": 27, "open_producers": [28],
            "arrivals": {"first_ms": 29, "last_ms": 30, "deletes": {"first_ms": 31, "last_offset": 32}},
        }},
        {"Abort": {"producer_id": 43, "first_offset": 44, "last_offset": 45}},
        {"Miss": {"group": "g", "committed_offset": 14, "tombstone_offset": 15, "wall_ms": 16}},
        {"Producer": [34, {
            "epoch": 35, "recent": [recent], "last_seen_ms": 39, "last_timestamp": 40,
            "coordinator_epoch": 41, "transaction_start": 42,
        }]},
    ]);
    let others = json!([
        {"RemoveSegment": id}, {"ForgetAbortsBelow": 46}, {"Producer": [34, null]}, {"ForgetMiss": "g"},
        {"Epoch": {"epoch": 47, "offset": 48}},
    ]);
    (typed(&state), typed(&others))
}

#[test]
fn the_manifest() {
    let frame = |edits| json!({"wall_ms": 1, "monotonic_ms": 2, "edits": edits});
    let (state, others) = edits();
    let first = bytes(
        "4c574d46 0001 0204 0608 01 0a0c 010e1012 0a 01160c0d 0101671c1e20
         01 2212 132815 162e18 013234 0136 0138 3a3c013e40 0156585a
         01 44 46 01484a4c 4e5052 0154 015444 b685ef57",
    );
    assert_eq!(
        named(&manifest::decode(&first).unwrap().frames),
        json!([frame(&state)])
    );

    let frames = [frame(&state), frame(&others)];
    let (mut written, end) = v2::encode(&typed(&frames[0]));
    let (appended, end) = end.encode(&typed(&frames[1]));
    written.extend(appended);
    assert!(manifest::decode(&written).unwrap().may_be_unsynced);
    written[..v2::HEADER_BYTES].copy_from_slice(&end.header());
    let second = bytes(
        "4c574d46 0002 0000000000000072 35bde48d
         0000003f 0204 08 0206 030801 040a 050a0c010e10120116 00 2212 132815 162e18 013234 0136 0138 3a3c013e40
         0656585a 0901671c1e20 0844 01 46 01484a4c 4e5052 0154 62a50526
         00000011 0204 05 012212 075c 084400 0a0167 0b5e60 d605e1f5",
    );
    assert_eq!(hex::encode(&written), hex::encode(second));
    assert_eq!(
        named(&manifest::decode(&written).unwrap().frames),
        json!(frames)
    );
}

#[track_caller]
fn enveloped<T: Serialize + DeserializeOwned>(envelope: Envelope, golden: &str, value: Value) {
    let encoded = envelope.encode(&typed::<T>(&value));
    assert_eq!(hex::encode(&encoded), hex::encode(bytes(golden)));
    assert_eq!(named(&envelope.decode::<T>(&encoded).unwrap()), value);
}

#[test]
fn the_objects_in_a_bucket() {
    let (prefix_id, nonce, stamp) = ([7; 16], [8; 16], json!({"epoch": 3, "serial": 4}));
    enveloped::<bucket::Head>(
        bucket::HEAD,
        "4c574844 0001 07070707070707070707070707070707 026964 01 08080808080808080808080808080808
         0168 02 010304 050601 c49de31a",
        json!({
            "prefix_id": prefix_id, "cluster_id": "id", "epoch": 1, "nonce": nonce, "owner": "h",
            "counter": 2, "checkpoint": stamp,
            "pulse": {"interval_ms": 5, "beats_left": 6, "is_heard": true},
        }),
    );
    enveloped::<bucket::Claim>(
        bucket::CLAIM,
        "4c57434c 0001 0175 07070707070707070707070707070707 0108080808080808080808080808080808
         02 01 756d366f",
        json!({
            "url": "u", "prefix_id": prefix_id, "nonces": [nonce], "served_epoch": 2, "is_partial": true,
        }),
    );
    let end = json!({"bytes": 10, "next_offset": 11, "fingerprint": 12});
    let piece = |bytes: u64| json!({"stamp": stamp, "bytes": bytes, "end": end});
    let copy = json!({"pieces": [piece(13)], "index": piece(14), "filter": piece(15)});
    let segments = json!([[{"base_offset": 6, "generation": 7}, copy]]);
    enveloped::<bucket::Checkpoint>(
        bucket::CHECKPOINT,
        "4c574350 0001 0101 02 01 01 016c 0105 01 0c07 01 03040d0a160c 01 03040e0a160c 01 03040f0a160c
         22106025",
        json!({
            "identity": [1], "next_journal": 2, "may_trail": true,
            "logs": [{"name": "l", "manifest": [5], "segments": segments}],
        }),
    );

    let header = json!({"stamp": stamp, "wall_ms": 5, "stored": {"start": 1, "end": 2}});
    let mut body = Vec::new();
    bucket::push_batch(&mut body, "l", &[&[6], &[7]]);
    let (front, crc) = bucket::frame_journal(&typed(&header), &body);
    let golden = bytes("4c57424a 0001 0304 0a 0102 016c 020607 d7021377");
    assert_eq!([&front, &body, &crc[..]].concat(), golden);
    let decoded = bucket::decode_journal(&golden).unwrap();
    assert_eq!(named(&decoded), json!([header, [["l", [6, 7]]]]));

    assert_eq!(hex::encode(bucket::block_crc("o", 1, &[2])), "0f6d1327");
    assert_eq!(bucket::block_range(1_048_577, 1), 1_048_580..1_048_585);
}

#[test]
fn the_catalog() {
    record::<catalog::Key>("01 00", json!("BrokerSettings"));
    record::<catalog::Key>("01 01", json!("ProducerIds"));
    record::<catalog::Key>(
        "01 02 1069696969696969696969696969696969",
        json!({"Topic": ID}),
    );
    let settings = json!({"this_broker": [["a", "b"]], "cluster_default": [["c", "d"]]});
    record::<catalog::Value>(
        "01 00 0101610162 0101630164",
        json!({"BrokerSettings": settings}),
    );
    record::<catalog::Value>("01 01 02", json!({"ProducerIds": {"end": 1}}));
    let topic = json!({"id": ID, "name": "t", "partitions": 1, "overrides": [["a", "b"]]});
    record::<catalog::Value>(
        "01 02 1069696969696969696969696969696969 0174 02 0101610162",
        json!({"Topic": topic}),
    );
    record::<catalog::Value>(
        "01 03 1069696969696969696969696969696969",
        json!({"TopicDeleted": ID}),
    );
}

#[test]
fn the_credentials() {
    record::<credential::Key>(
        "01 00 0175 00",
        json!({"Scram": {"user": "u", "hash": "Sha256"}}),
    );
    record::<credential::Key>(
        "01 00 0175 01",
        json!({"Scram": {"user": "u", "hash": "Sha512"}}),
    );
    let value = json!({"iterations": 1, "salt": [2], "stored_key": [3], "server_key": [4]});
    record::<credential::Value>("01 01 0102 0103 0104", value);
}

#[test]
fn the_acls() {
    let types = "Topic Group Cluster TransactionalId DelegationToken User".split(' ');
    let operations = "All Read Write Create Delete Alter Describe ClusterAction DescribeConfigs \
                      AlterConfigs IdempotentWrite CreateTokens DescribeTokens TwoPhaseCommit";
    for (index, (operation, of)) in operations.split(' ').zip(types.cycle()).enumerate() {
        let bit = index % 2;
        let golden = format!(
            "01 {:02x} {bit:02x} 016e 0170 0168 {index:02x} {bit:02x}",
            index % 6
        );
        let (pattern, effect) = [("Literal", "Deny"), ("Prefixed", "Allow")][bit];
        let key = json!({
            "resource_type": of, "pattern_type": pattern, "name": "n", "principal": "p", "host": "h",
            "operation": operation, "effect": effect,
        });
        record::<acl::Key>(&golden, key);
    }
}

#[test]
fn the_quotas() {
    for (golden, user, quota) in [
        ("01 00 01 00", json!("Absent"), "Produce"),
        ("01 01 01 01", json!("Default"), "Fetch"),
        ("01 020175 01 02", json!({"Given": "u"}), "Request"),
    ] {
        let entity = json!({"user": user, "client_id": "Default"});
        record::<quota::Key>(golden, json!({"entity": entity, "quota": quota}));
    }
    record::<quota::Value>("01 000000000000f83f", json!({"limit": 1.5}));
}

#[test]
fn the_transactions() {
    for (golden, phase) in [
        ("00", json!("Empty")),
        ("01", json!("Ongoing")),
        ("0201", json!({"Decided": {"commit": true}})),
        ("0300", json!({"Complete": {"commit": false}})),
    ] {
        let golden = format!(
            "01 00 0204 010608 0a {golden} 01 1069696969696969696969696969696969 0c 01 010e 10"
        );
        let value = json!({"Transaction": {
            "producer": {"id": 1, "epoch": 2}, "previous": {"id": 3, "epoch": 4}, "timeout_ms": 5,
            "phase": phase, "partitions": [[ID, 6]], "has_offsets": true, "started_ms": 7, "updated_ms": 8,
        }});
        record::<transaction::Value>(&golden, value);
    }
}

#[test]
fn the_groups() {
    let (at, at_bytes) = (
        json!({"topic_id": ID, "index": 1}),
        "1069696969696969696969696969696969 02",
    );
    for (golden, item) in [
        ("00".to_owned(), json!("Group")),
        ("01 016d".to_owned(), json!({"Member": "m"})),
        (format!("02 {at_bytes}"), json!({"Offset": at})),
        (
            format!("03 08 {at_bytes}"),
            json!({"PendingOffset": [4, at]}),
        ),
        (format!("04 {at_bytes}"), json!({"ExpiredOffset": at})),
    ] {
        record::<group::Key>(
            &format!("01 0167 {golden}"),
            json!({"group": "g", "item": item}),
        );
    }
    let (client, protocols) = (
        json!({"id": "c", "host": "h"}),
        json!([{"name": "p", "metadata": [9]}]),
    );
    let member = json!({
        "instance_id": "i", "client": client, "session_timeout_ms": 3, "rebalance_timeout_ms": 4,
        "protocols": protocols, "assignment": [5],
    });
    let classic = json!({
        "generation": 1, "protocol_type": "t", "protocol": "p", "leader": "l", "empty_since_ms": 2,
        "members": [["m", member]],
    });
    let golden = "01 00 02 0174 0170 016c 04 01016d 010169 01630168 06 08 0101700109 0105";
    record::<group::Value>(golden, json!({"Classic": classic}));
    let consumer =
        json!({"epoch": 1, "assignment_epoch": 2, "topics_hash": 3, "empty_since_ms": 4});
    record::<group::Value>("01 01 02 04 03 08", json!({"Consumer": consumer}));
    for (tag, assignor) in [("00", "Uniform"), ("01", "Range")] {
        let member = json!({
            "instance_id": "i", "rack_id": "r", "client": client, "rebalance_timeout_ms": 1,
            "subscription": {"names": ["n"], "regex": "x"}, "assignor": assignor,
            "classic": {"session_timeout_ms": 2, "protocols": protocols}, "epoch": 3, "previous_epoch": 4,
            "target": [at], "assigned": [[at, 5]], "revoking": [[at, 6]],
        });
        let golden = format!(
            "01 02 010169 010172 01630168 02 01016e0178 01{tag} 01040101700109 06 08
             01 {at_bytes} 01 {at_bytes} 0a 01 {at_bytes} 0c"
        );
        record::<group::Value>(&golden, json!({"Member": member}));
    }
    let offset = json!({"offset": 1, "leader_epoch": 2, "metadata": "m", "committed_ms": 3, "expires_ms": 4});
    record::<group::Value>("01 03 02 04 016d 06 0108", json!({"Offset": offset}));
}

#[test]
fn the_receipts_log() {
    let id = "69".repeat(16);
    record::<receipt::Key>(&format!("01 00 10{id}"), json!({"Receipt": {"job": ID}}));
    record::<receipt::Key>(
        &format!("01 01 10{id} 02"),
        json!({"Erasure": {"job": ID, "part": 2}}),
    );
    record::<receipt::Value>("01 00 027b7d", json!({"Draft": "{}"}));
    record::<receipt::Value>("01 01 027b7d", json!({"Signed": "{}"}));
    let (digest, loose) = ([1; 16], [2; 16]);
    let erasure = json!({
        "fingerprints": [
            {"Text": {"digest": digest, "length": 3, "rolling": 4}},
            {"Field": {"digest": digest, "path": "p", "loose": loose}},
            {"Key": {"digest": digest}},
        ],
        "partial": true, "topics": "t", "end_offsets": [[[ID, 5], 6]],
    });
    let (digest, loose) = ("01".repeat(16), "02".repeat(16));
    let golden =
        format!("01 02 03 00{digest}0304 01{digest}0170{loose} 02{digest} 01 010174 01 10{id}0a0c");
    record::<receipt::Value>(&golden, json!({"Erasure": erasure}));
}

#[test]
fn the_ledger_of_an_import() {
    let topic = json!({
        "source_id": ID, "id": null, "is_whole": true, "ends": [3, 4], "in_transaction": [1],
        "since_ms": 5,
    });
    let ledger = json!({"cluster_id": "c", "topics": [["t", topic]], "groups": ["g"]});
    let id = ID.replace('-', "");
    let golden = bytes(&format!(
        "4c57494d 0001 0163 01 0174 10{id} 00 01 020608 0102 0a 010167 c86995d5"
    ));
    assert_eq!(
        hex::encode(import::FILE.encode(&typed::<import::Ledger>(&ledger))),
        hex::encode(&golden)
    );
    assert_eq!(
        named(&import::FILE.decode::<import::Ledger>(&golden).unwrap()),
        ledger
    );
}

#[test]
fn a_journal_file() {
    let (marker, name) = (0x0123_4567_89ab_cdef, "lastword.0123456789abcdef.journal");
    assert_eq!(
        (&*journal::file_name(marker), journal::marker_of(name)),
        (name, Some(marker))
    );
    let entry = |bytes| journal::Entry {
        log: "t",
        base_offset: 1,
        position: 2,
        bytes,
    };
    let encode = |bytes: &[u8], marker| {
        let mut out = Vec::new();
        journal::Entry {
            bytes,
            ..entry(b"")
        }
        .put(marker, &mut out);
        out
    };
    let golden = bytes("0123456789abcdef 0000000000000001 00000002 01 00000002 74 6162 25ddafa1");
    assert_eq!(hex::encode(encode(b"ab", marker)), hex::encode(&golden));

    // A client's imitation, in an entry that is torn, lacks the marker.
    let imitation = encode(b"ab", marker + 1);
    let torn = encode(&imitation, marker);
    let file = [&[0; 3], &torn[..torn.len() - 1], &golden, &golden[..20]].concat();
    let start = torn.len() + 2;
    let found = Vec::from_iter(journal::entries(&file, marker));
    assert_eq!(found, [(start..start + golden.len(), entry(b"ab"))]);

    let (position, mut beyond_any_segment) = (u32::MAX - 1, Vec::new());
    journal::Entry {
        position,
        ..entry(b"ab")
    }
    .put(marker, &mut beyond_any_segment);
    assert_eq!(journal::entries(&beyond_any_segment, marker).count(), 0);
}
