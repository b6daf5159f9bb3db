//! Version 2 of the protocol, in which each end raises the epoch.

use super::rig::{ID, Rig, TIMEOUT_MS, write};
use crate::txn::TransactionError::*;
use crate::txn::{Phase, Producer};

fn after(producer: Producer) -> Producer {
    Producer {
        epoch: producer.epoch + 1,
        ..producer
    }
}

#[tokio::test]
async fn an_end_is_repeated_by_its_old_epoch_until_the_next_transaction_begins() {
    for commit in [true, false] {
        let rig = Rig::new(&[]).await;
        let first = rig.start().await.unwrap();
        rig.write_everywhere(first, 0, 1).await.unwrap();
        let second = after(first);
        assert_eq!(rig.end(first, commit).await, Ok(second));
        let rig = rig.restart(0).await;
        assert_eq!(rig.end(first, commit).await, Ok(second));
        assert_eq!(rig.end(first, !commit).await, Err(InvalidState));
        assert_eq!(rig.end(second, true).await, Err(InvalidState));

        rig.write_everywhere(second, 0, 2).await.unwrap();
        assert_eq!(rig.end(first, commit).await, Err(Fenced));
        assert_eq!(rig.end(second, !commit).await, Ok(after(second)));
        assert_eq!(rig.end(first, commit).await, Err(Fenced));
        let number = if commit { 1 } else { 2 };
        assert_eq!(
            (rig.committed().await, rig.offset()),
            (vec![vec![number]; 3], Some(number.into()))
        );
    }
}

#[tokio::test]
async fn an_abort_of_nothing_shuts_out_a_first_write_that_is_still_on_its_way() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    assert_eq!(rig.end(producer, true).await, Err(InvalidState));
    assert_eq!(rig.end(producer, false).await, Ok(after(producer)));
    let late = rig.transactions.enrol(ID, producer, &rig.partitions);
    assert_eq!(late.await, Err(Fenced));
}

#[tokio::test]
async fn only_a_producer_that_enrols_must_begin_at_sequence_0() {
    let rig = Rig::new(&[]).await;
    let (transactions, producer) = (&rig.transactions, rig.start().await.unwrap());
    let (enrolled, added) = rig.partitions.split_at(1);
    transactions.enrol(ID, producer, enrolled).await.unwrap();
    (transactions.add_partitions(ID, producer, added).await).unwrap();
    assert!(write(&enrolled[0], producer, 1, 1).await.is_err());
    write(&enrolled[0], producer, 0, 1).await.unwrap();
    write(&added[0], producer, 1, 1).await.unwrap();
}

#[tokio::test]
async fn after_a_timeout_the_producer_cannot_commit_but_may_go_on() {
    for by_abort in [true, false] {
        let rig = Rig::new(&[]).await;
        let late = rig.start().await.unwrap();
        rig.write_everywhere(late, 0, 1).await.unwrap();
        rig.pass(TIMEOUT_MS as u64).await;
        assert_eq!(rig.transactions.add_offsets(ID, late).await, Err(Fenced));
        assert_eq!(rig.end(late, true).await, Err(InvalidState));
        let next = match by_abort {
            true => rig.end(late, false).await,
            false => (rig.transactions.start_producer(ID, TIMEOUT_MS, Some(late))).await,
        };
        rig.write_everywhere(next.unwrap(), 0, 2).await.unwrap();
        rig.end(after(late), true).await.unwrap();
        assert_eq!(rig.committed().await, vec![vec![2]; 3]);
    }
}

#[tokio::test]
async fn a_producer_that_was_fenced_is_never_given_the_next_epoch() {
    let rig = Rig::new(&[]).await;
    let old = rig.start().await.unwrap();
    let new = rig.start().await.unwrap();
    rig.write_everywhere(new, 0, 1).await.unwrap();
    rig.transactions.end(ID, new, false).await.unwrap();
    assert_eq!(rig.end(old, false).await, Err(Fenced), "by a successor");

    rig.write_everywhere(new, 1, 2).await.unwrap();
    let forced = rig.transactions.force_markers(new, false, &rig.partitions);
    assert_eq!(forced.await, [Ok(()); 3]);
    assert_eq!(rig.end(new, false).await, Err(Fenced), "by an operator");

    let last = rig.start_late(0).await;
    rig.write_everywhere(last, 0, 3).await.unwrap();
    rig.transactions.fence_all().await.unwrap();
    for producer in [last, after(last)] {
        assert_eq!(rig.end(producer, false).await, Err(Fenced), "by a restore");
    }
}

#[tokio::test]
async fn the_last_epoch_ends_under_its_own_producer_id_and_then_gets_a_new_one() {
    let rig = Rig::new(&[]).await;
    let last = rig.start_late(0).await;
    rig.write_everywhere(last, 0, 1).await.unwrap();
    rig.fail_writes("orders-1");
    assert_eq!(rig.end(last, true).await, Err(StillEnding));
    assert_eq!(rig.end(last, true).await, Err(StillEnding));
    rig.fs.heal();
    let next = rig.end(last, true).await.unwrap();
    assert_eq!((next.id, next.epoch), (last.id + 1, 0));

    let rig = rig.restart(0).await;
    assert_eq!(rig.end(last, true).await, Ok(next));
    rig.write_everywhere(next, 0, 2).await.unwrap();
    assert_eq!(rig.end(last, true).await, Err(UnknownProducer));
    assert_eq!(rig.phase(), Some(Phase::Ongoing));
    rig.end(next, true).await.unwrap();
    assert_eq!(
        (rig.committed().await, rig.offset()),
        (vec![vec![1, 2]; 3], Some(2))
    );
}

#[tokio::test]
async fn a_timeout_in_the_last_epoch_leads_to_a_new_producer_id_too() {
    let rig = Rig::new(&[]).await;
    let last = rig.start_late(0).await;
    rig.write_everywhere(last, 0, 1).await.unwrap();
    rig.pass(TIMEOUT_MS as u64).await;
    let next = rig.end(last, false).await.unwrap();
    assert_eq!((next.id, next.epoch), (last.id + 1, 0));
    assert!(rig.is_stable().await);
}
