//! What must hold of the history, as clients can see it and as the files have it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::clients::{COMMITTED_ON, Idempotent};
use super::forgetting;
use super::history::{EVENTS, GROUP, History, Outcome, PARTITIONS, TABLE};
use super::life::{DATA_DIR, Life};
use super::nemesis::{RETENTION, RETENTION_MS};
use super::transactor::transactional_id;
use super::wire::{Record, Wire};
use crate::log::names::is_set_aside;

const LAG_MS: u64 = 2000;

/// Settles all that was in doubt, as the clients would, and then compares every record and offset.
pub async fn after_restart(
    life: &Life,
    history: &RefCell<History>,
    producers: &mut [Idempotent],
) -> Option<()> {
    let mut wire = Wire::connect(life).await;
    let (lag, retention) = (LAG_MS.to_string(), RETENTION_MS.to_string());
    let settings = [
        ("cleanup.policy", "compact"),
        ("max.compaction.lag.ms", &lag),
        (RETENTION, &retention),
    ];
    wire.create_topic(TABLE, &settings).await?;
    wire.create_topic(EVENTS, &[]).await?;
    for producer in producers {
        producer.deliver(&mut wire, history).await?;
    }
    for writer in [2, 3] {
        wire.init_producer(Some(&transactional_id(writer)))
            .await?
            .unwrap();
    }
    let mut read = Vec::new();
    for at in PARTITIONS {
        // A pass may commit between two fetches. Two equal readings show one moment.
        let mut records = wire.read_all(at).await?;
        while std::mem::replace(&mut records, wire.read_all(at).await?) != records {}
        read.push((at, records));
    }
    let committed = wire.committed(GROUP, COMMITTED_ON).await?;
    kept_tombstones(&mut wire, history).await?;

    let history = &mut *history.borrow_mut();
    for (at, records) in &read {
        records
            .iter()
            .for_each(|(offset, record)| history.observe(*at, *offset, record));
    }
    history.observe_offset(committed);
    for outcome in history
        .outcomes
        .iter_mut()
        .filter(|it| **it == Outcome::Unknown)
    {
        *outcome = Outcome::Failed;
    }
    let last = history
        .offsets
        .iter()
        .rposition(|&act| history.outcomes[act] == Outcome::Happened);
    assert_eq!(
        committed,
        last.map_or(-1, |last| last as i64),
        "the group's offset"
    );
    for (at, records) in read {
        let (sent, mut read) = (
            by_key(history.happened(at)),
            by_key(records.iter().map(|it| &it.1)),
        );
        for (key, &is_complete) in &history.forgotten {
            let left = read.remove(&**key).unwrap_or_default();
            forgetting::assert_left(at, &left, is_complete);
        }
        for (key, sent) in sent {
            let read = read.remove(key).unwrap_or_default();
            // A pass removes a key's oldest records, and a purge the tombstone that is left.
            let is_whole = match at.0 {
                EVENTS => read == sent,
                _ => sent.ends_with(&read) && (!read.is_empty() || sent.last() == Some(&None)),
            };
            assert!(
                is_whole,
                "{key} in {at:?} has {read:?}, and should have {sent:?}"
            );
        }
        assert!(read.is_empty(), "{read:?} were never committed");
    }
    Some(())
}

fn by_key<'a>(
    records: impl Iterator<Item = &'a Record>,
) -> BTreeMap<&'a str, Vec<Option<&'a str>>> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        by_key
            .entry(&*record.key)
            .or_default()
            .push(record.value.as_deref());
    }
    by_key
}

/// While their retention is a year, tombstones go only for a later record of their key.
pub async fn kept_tombstones(wire: &mut Wire<'_>, history: &RefCell<History>) -> Option<()> {
    for at in &PARTITIONS[..2] {
        let read = wire.read_all(*at).await?;
        for (_, offset, tombstone) in history
            .borrow()
            .kept_tombstones
            .iter()
            .filter(|it| it.0 == *at)
        {
            let stands = |(at, record): &(i64, Record)| at >= offset && record.key == tombstone.key;
            assert!(
                read.iter().any(stands),
                "the tombstone at {offset} of {at:?} went early"
            );
        }
    }
    Some(())
}

/// On the simulated clock, values go at their deadline, and tombstones within a tenth of their retention.
pub async fn deadlines(life: &Life, history: &RefCell<History>) -> Option<()> {
    let mut wire = Wire::connect(life).await;
    assert!(
        wire.alter_topic(TABLE, RETENTION, &RETENTION_MS.to_string())
            .await?
    );
    life.pass_time(LAG_MS).await;
    // For a reader's hold on a file that the pass replaced.
    life.pass_time(250).await;
    let files = life.fs.contents().into_iter();
    let files = files
        .filter(|(path, _)| path.starts_with(DATA_DIR) && !is_set_aside(&path.to_string_lossy()));
    let mut stored = Vec::from_iter(files.map(|it| it.1));
    life.broker.store.settle_bucket().await.unwrap();
    stored.extend(life.bucket.objects().await.into_iter().map(|it| it.1));
    let stored = String::from_iter(stored.iter().map(|it| String::from_utf8_lossy(it)));
    life.pass_time(RETENTION_MS * 11 / 10 - 250).await;
    for at in &PARTITIONS[..2] {
        let read = wire.read_all(*at).await?;
        let history = history.borrow();
        let mut live = by_key(history.happened(*at));
        live.values_mut()
            .for_each(|values| _ = values.drain(..values.len() - 1));
        live.retain(|_, values| values[0].is_some());
        let is_kept = |record: &&Record| !history.forgotten.contains_key(&record.key);
        assert_eq!(by_key(read.iter().map(|it| &it.1).filter(is_kept)), live);
        let values = history
            .records
            .iter()
            .filter(|it| it.0 == *at && history.forgotten.get(&it.1.key) != Some(&false))
            .filter_map(|it| it.1.value.as_deref());
        for value in values.filter(|value| !live.values().any(|it| it[0] == Some(value))) {
            assert!(!stored.contains(value), "{value} is past its deadline");
        }
    }
    Some(())
}
