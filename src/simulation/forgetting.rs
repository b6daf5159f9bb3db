//! `forget` on the simulator: among the other clients and faults, and with the power cut at each call.

use std::cell::RefCell;

use fastrand::Rng;
use serde_json::Value;

use super::clients::dawdle;
use super::history::{EVENTS, History, Outcome, PARTITIONS, TABLE};
use super::life::{DATA_DIR, Life, Machine};
use super::wire::{At, Record, Wire};
use crate::batch::Codec;
use crate::batch::testing::BatchBuilder;
use crate::inspect::Inspector;
use crate::inspect::report::{ApplyRequest, SearchRequest, SelectorRequest};
use crate::log::names::is_set_aside;

const ANN: &str = "ann@example.com";
const BACKUP_DIR: &str = "/backup";

/// `None` if it got no receipt.
async fn forget(life: &Life, text: &str) -> Option<Value> {
    let selector = SelectorRequest {
        text: Some(text.to_owned()),
        ..SelectorRequest::default()
    };
    let request = SearchRequest {
        selectors: vec![selector],
        ..SearchRequest::default()
    };
    let inspector = Inspector::new(life.broker.clone());
    inspector.forget(request).await.ok()
}

/// Whether a file below `dir` holds the text, uncompressed.
fn is_stored(life: &Life, dir: &str, text: &str) -> bool {
    let mut files = life.fs.contents().into_iter();
    files.any(|(path, bytes)| {
        path.starts_with(dir)
            && !is_set_aside(&path.to_string_lossy())
            && String::from_utf8_lossy(&bytes).contains(text)
    })
}

/// People write to a table and to the events, at first without their address, and are forgotten.
pub async fn come_and_go(life: &Life, history: &RefCell<History>, mut rng: Rng) -> Option<()> {
    let mut wire = Wire::connect(life).await;
    'people: for _ in 0..3 {
        let key = format!("person{}", history.borrow().records.len());
        let address = format!("{key}@example.com");
        let [table, events] = [0..2, 2..4].map(|places| PARTITIONS[rng.usize(places)]);
        let writes = [
            (table, format!("<{key} signs up>")),
            (table, format!("<{address}>")),
            (events, format!("<{address} buys>")),
        ];
        for (at, value) in writes {
            let batch = BatchBuilder::new().put(&key, &value).build();
            let act = history.borrow_mut().begin(Outcome::Unknown);
            let (key, value) = (key.clone(), Some(value));
            history
                .borrow_mut()
                .records
                .push((at, Record { key, value }, act));
            wire.send_batch(at, batch, None).await?;
            if wire.receive_ack().await?.is_err() {
                continue 'people;
            }
            history.borrow_mut().outcomes[act] = Outcome::Happened;
            dawdle(&mut rng).await;
        }
        history.borrow_mut().forgotten.insert(key.clone(), false);
        if forget(life, &address)
            .await
            .is_some_and(|it| it["complete"] == true)
        {
            assert!(
                !is_stored(life, DATA_DIR, &address),
                "{address} is behind a complete receipt"
            );
            history.borrow_mut().forgotten.insert(key, true);
        }
    }
    Some(())
}

/// What may be left of a forgotten key: no value after a complete receipt, and never an older value
/// as the key's last word.
#[track_caller]
pub fn assert_left(at: At, left: &[Option<&str>], is_complete: bool) {
    assert!(
        !is_complete || left.iter().all(Option::is_none),
        "{left:?} is back in {at:?}"
    );
    let is_older = |value: &str| !value.contains('@');
    assert!(
        !left.last().copied().flatten().is_some_and(is_older),
        "{left:?} in {at:?}"
    );
}

/// A machine with Ann among others in many segments, and a backup of that.
fn machine(seed: u64) -> Machine {
    let settings = [
        ("log.retention.ms", "-1"),
        ("log.cleaner.min.cleanable.ratio", "1"),
        ("log.roll.ms", "1000"),
    ];
    let machine = Machine::new(seed, &settings);
    let filled = machine.live(async |life| {
        let mut wire = Wire::connect(life).await;
        wire.create_topic(TABLE, &[("cleanup.policy", "compact")])
            .await?;
        wire.create_topic(EVENTS, &[]).await?;
        for (ann, shared) in [("signs up", ANN), (ANN, "bob@example.com")] {
            for (at, codec) in [((TABLE, 0), Codec::Lz4), ((EVENTS, 0), Codec::None)] {
                let batch = BatchBuilder::new()
                    .codec(codec)
                    .put("other", "kept")
                    .put("ann", ann);
                wire.send_batch(at, batch.put("shared", shared).build(), None)
                    .await?;
                wire.receive_ack().await?.unwrap();
            }
            life.pass_time(1000).await;
        }
        let store = life.broker.store.clone();
        let backup = tokio::task::spawn_blocking(move || store.backup(BACKUP_DIR.as_ref()));
        backup.await.unwrap().ok()
    });
    assert!(filled.is_some());
    machine.next(true)
}

/// Checks that nobody else has lost a record, and says whether Ann is gone.
async fn is_forgotten(life: &Life) -> Option<bool> {
    let (mut wire, mut is_gone) = (Wire::connect(life).await, true);
    for (at, kept) in [((TABLE, 0), &[0, 3, 5][..]), ((EVENTS, 0), &[0, 1, 3, 5])] {
        let records = wire.read_all(at).await?;
        let values = Vec::from_iter(
            records
                .iter()
                .filter(|it| it.1.value.is_some())
                .map(|it| it.0),
        );
        assert!(
            kept.iter().all(|offset| values.contains(offset)),
            "{records:?}"
        );
        is_gone &= values == kept;
        let own = records
            .iter()
            .filter(|it| it.1.key == "ann" && at.0 == TABLE);
        let own = Vec::from_iter(own.map(|it| it.1.value.as_deref()));
        assert_left(at, &own, false);
        assert!(
            at.0 != TABLE || !own.is_empty(),
            "consumers must learn of the delete"
        );
    }
    Some(is_gone && !is_stored(life, life.broker.store.data_dir().to_str()?, ANN))
}

async fn receipts(life: &Life) -> Vec<Value> {
    let list = Inspector::new(life.broker.clone()).receipts(0).await;
    list.unwrap().receipts
}

/// Cuts the power at each call of `work` in turn, and has `check` look at each outcome.
fn with_each_cut(work: impl AsyncFn(&Life, u64) -> Option<()>, check: impl Fn(Machine, bool)) {
    let is_whole_life = |&call: &u64| {
        let machine = machine(call);
        let is_whole = machine.live(async |life| work(life, call).await).is_some();
        check(machine.next(true), is_whole);
        is_whole
    };
    assert!((0..1000).find(is_whole_life).unwrap() > 40);
}

#[test]
fn a_power_cut_at_any_call_of_forget_loses_no_other_record_and_leaves_a_receipt() {
    let work = async |life: &Life, call| {
        life.fs.cut_power_at(life.fs.calls() + call);
        (forget(life, ANN).await?["complete"] == true).then_some(())
    };
    with_each_cut(work, |machine, was_complete| {
        machine.verify(DATA_DIR);
        let checked = machine.live(async |life| {
            let (is_gone, kept) = (is_forgotten(life).await?, receipts(life).await);
            let is_untouched = Wire::connect(life).await.read_all((TABLE, 0)).await?.len() == 6
                && Wire::connect(life).await.read_all((EVENTS, 0)).await?.len() == 6;
            match &kept[..] {
                [] => assert!(is_untouched && !was_complete, "a job ran with no receipt"),
                [receipt] if receipt["complete"] == true => assert!(is_gone),
                [_unfinished] => assert!(!was_complete),
                more => panic!("{more:?}"),
            }
            assert_eq!(forget(life, ANN).await?["complete"], true);
            let chain = Value::from(receipts(life).await);
            assert!(crate::inspect::verify(&chain, None).valid);
            is_forgotten(life).await
        });
        assert_eq!(checked, Some(true));
    });
}

#[test]
fn a_power_cut_at_any_call_of_applying_receipts_is_mended_by_applying_them_again() {
    let apply = async |life: &Life| {
        let request = ApplyRequest {
            directory: BACKUP_DIR.into(),
            job: None,
        };
        let applied = Inspector::new(life.broker.clone()).apply(request).await;
        applied.ok()?.complete.then_some(())
    };
    let work = async |life: &Life, call| {
        forget(life, ANN).await.unwrap();
        life.fs.cut_power_at(life.fs.calls() + call);
        apply(life).await
    };
    with_each_cut(work, |machine, was_complete| {
        assert!(was_complete || machine.live(apply).is_some());
        let restored = machine.next(true).serving(BACKUP_DIR);
        restored.verify(BACKUP_DIR);
        let checked = restored
            .live(async |life| Some((is_forgotten(life).await?, receipts(life).await.len())));
        assert_eq!(checked, Some((true, 1)));
    });
}
