//! Commits, aborts, fencing, timeouts, expiry and limits.

use super::rig::{ID, Rig, TIMEOUT_MS, TOPIC, write};
use crate::catalog::NewTopic;
use crate::txn::TransactionError::*;
use crate::txn::{Phase, Producer};

const ABORTED: Option<Phase> = Some(Phase::Complete { commit: false });

#[tokio::test]
async fn records_and_offsets_appear_at_the_commit_and_never_after_an_abort() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    rig.write_everywhere(producer, 0, 1).await.unwrap();
    assert_eq!(
        (rig.committed().await, rig.offset()),
        (vec![vec![]; 3], None)
    );
    rig.transactions.end(ID, producer, true).await.unwrap();
    assert_eq!(
        (rig.committed().await, rig.offset()),
        (vec![vec![1]; 3], Some(1))
    );

    rig.write_everywhere(producer, 1, 2).await.unwrap();
    rig.transactions.end(ID, producer, false).await.unwrap();
    assert_eq!(
        (rig.committed().await, rig.offset()),
        (vec![vec![1]; 3], Some(1))
    );
    assert!(rig.is_stable().await);
}

#[tokio::test]
async fn an_end_may_be_repeated_but_not_contradicted() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    assert_eq!(
        rig.transactions.end(ID, producer, false).await,
        Err(InvalidState)
    );
    rig.write_everywhere(producer, 0, 1).await.unwrap();
    let end = |commit| rig.transactions.end(ID, producer, commit);
    assert_eq!(
        tokio::join!(biased; end(true), end(true), end(false)),
        (Ok(()), Ok(()), Err(InvalidState))
    );
    assert_eq!(
        rig.partitions[0].offsets().await.unwrap().high_watermark,
        2,
        "one record and one marker"
    );
}

#[tokio::test]
async fn nothing_is_written_outside_a_transaction() {
    let rig = Rig::new(&[]).await;
    let (transactions, producer) = (&rig.transactions, rig.start().await.unwrap());
    transactions
        .add_partitions(ID, producer, &rig.partitions[..1])
        .await
        .unwrap();
    assert!(write(&rig.partitions[1], producer, 0, 1).await.is_err());
    assert_eq!(transactions.why_not_admitted(ID, producer), NotAdded);
    assert_eq!(
        transactions.with_offsets(ID, producer, || ()).await,
        Err(NotAdded)
    );
    transactions.end(ID, producer, true).await.unwrap();
    assert!(
        write(&rig.partitions[0], producer, 0, 1).await.is_err(),
        "a batch that comes late"
    );
    assert!(rig.is_stable().await);
}

#[tokio::test]
async fn a_new_producer_aborts_and_fences_the_old_one() {
    let rig = Rig::new(&[]).await;
    let (transactions, old) = (&rig.transactions, rig.start().await.unwrap());
    rig.write_everywhere(old, 0, 1).await.unwrap();
    let new = rig.start().await.unwrap();
    assert_eq!(new, Producer { epoch: 2, ..old });
    rig.write_everywhere(new, 0, 2).await.unwrap();

    assert!(write(&rig.partitions[0], old, 1, 1).await.is_err());
    assert_eq!(transactions.why_not_admitted(ID, old), Fenced);
    assert_eq!(transactions.add_offsets(ID, old).await, Err(Fenced));
    assert_eq!(transactions.with_offsets(ID, old, || ()).await, Err(Fenced));
    assert_eq!(transactions.end(ID, old, true).await, Err(Fenced));
    assert_eq!(
        transactions.start_producer(ID, TIMEOUT_MS, Some(old)).await,
        Err(Fenced)
    );

    transactions.end(ID, new, true).await.unwrap();
    assert_eq!(
        (rig.committed().await, rig.offset()),
        (vec![vec![2]; 3], Some(2))
    );
}

#[tokio::test]
async fn a_producer_may_ask_twice_for_its_next_epoch() {
    let rig = Rig::new(&[]).await;
    let renew = |claimed| {
        rig.transactions
            .start_producer(ID, TIMEOUT_MS, Some(claimed))
    };
    let first = rig.start().await.unwrap();
    let second = Producer { epoch: 1, ..first };
    assert_eq!(
        (renew(first).await, renew(first).await),
        (Ok(second), Ok(second))
    );

    rig.write_everywhere(second, 0, 1).await.unwrap();
    let third = Producer { epoch: 2, ..first };
    assert_eq!(
        (renew(second).await, renew(second).await),
        (Ok(third), Ok(third))
    );
    assert!(rig.is_stable().await);
    assert_eq!(renew(first).await, Err(Fenced));
}

#[tokio::test]
async fn when_the_epochs_run_out_the_producer_id_changes() {
    for is_open in [false, true] {
        let rig = Rig::new(&[]).await;
        let last = rig.start_late(0).await;
        if is_open {
            rig.write_everywhere(last, 0, 1).await.unwrap();
        }
        let renew = || rig.transactions.start_producer(ID, TIMEOUT_MS, Some(last));
        let next = renew().await.unwrap();
        assert_eq!(
            (next, renew().await),
            (
                Producer {
                    id: last.id + 1,
                    epoch: 0
                },
                Ok(next)
            )
        );
        assert_eq!(
            rig.transactions.end(ID, last, true).await,
            Err(UnknownProducer)
        );
        assert_eq!(rig.transactions.transactional_id(last.id), None);
        assert_eq!(
            rig.transactions.transactional_id(next.id).as_deref(),
            Some(ID)
        );
        assert!(rig.is_stable().await);
    }
}

#[tokio::test]
async fn a_transaction_times_out_from_its_start_whatever_the_wall_clock_does() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    rig.pass(500_000).await;
    rig.transactions.add_offsets(ID, producer).await.unwrap();
    rig.pass(59_999).await;
    rig.clock.jump_wall(-3_600_000);
    rig.write_everywhere(producer, 0, 1).await.unwrap();
    rig.pass(1).await;
    assert_eq!(
        (rig.phase(), rig.is_stable().await, rig.offset()),
        (ABORTED, true, None)
    );
    assert_eq!(rig.transactions.end(ID, producer, true).await, Err(Fenced));
}

#[tokio::test]
async fn an_open_transaction_goes_on_after_a_restart() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    rig.transactions
        .add_partitions(ID, producer, &rig.partitions[..2])
        .await
        .unwrap();
    write(&rig.partitions[0], producer, 0, 1).await.unwrap();
    let rig = rig.restart(0).await;
    write(&rig.partitions[1], producer, 0, 1).await.unwrap();
    rig.transactions.end(ID, producer, true).await.unwrap();
    assert_eq!(rig.committed().await, [vec![1], vec![1], vec![]]);
}

#[tokio::test]
async fn a_timeout_counts_the_time_that_the_broker_was_off() {
    for (off_ms, left_ms) in [(50_000, 10_000), (-3_600_000, 60_000)] {
        let rig = Rig::new(&[]).await;
        rig.write_everywhere(rig.start().await.unwrap(), 0, 1)
            .await
            .unwrap();
        let rig = rig.restart(off_ms).await;
        rig.pass(left_ms - 1).await;
        assert_eq!(rig.phase(), Some(Phase::Ongoing));
        rig.pass(1).await;
        assert_eq!((rig.phase(), rig.is_stable().await), (ABORTED, true));
    }
}

#[tokio::test]
async fn an_idle_id_expires_and_makes_room_for_another() {
    let rig = Rig::new(&[
        ("transactional.id.expiration.ms", "1000"),
        ("max.transactional.ids", "2"),
    ])
    .await;
    let start = async |id: &str| rig.transactions.start_producer(id, TIMEOUT_MS, None).await;
    let full = Err(LimitReached("max.transactional.ids"));
    assert_eq!(
        start(&"x".repeat(513)).await,
        full,
        "a long id counts as several"
    );
    let (busy, idle) = (start(ID).await.unwrap(), start("idle").await.unwrap());
    rig.write_everywhere(busy, 0, 1).await.unwrap();
    assert_eq!(start("third").await, full);

    rig.pass(1000).await;
    assert_eq!(
        rig.transactions.add_offsets("idle", idle).await,
        Err(UnknownProducer)
    );
    start("third").await.unwrap();
    let rig = rig.restart(0).await;
    assert_eq!(
        (rig.phase(), rig.transactions.describe("idle")),
        (Some(Phase::Ongoing), None)
    );
}

#[tokio::test]
async fn open_transactions_share_a_limit_on_partitions() {
    let rig = Rig::new(&[("max.transaction.partitions", "4")]).await;
    let (transactions, first) = (&rig.transactions, rig.start().await.unwrap());
    let second = transactions
        .start_producer("second", TIMEOUT_MS, None)
        .await
        .unwrap();
    rig.write_everywhere(first, 0, 1).await.unwrap();
    let add = || transactions.add_partitions("second", second, &rig.partitions[..2]);
    assert_eq!(add().await, Err(LimitReached("max.transaction.partitions")));
    transactions.end(ID, first, true).await.unwrap();
    assert_eq!(add().await, Ok(()));
}

#[tokio::test]
async fn a_topic_made_again_gets_no_marker_of_the_old_one() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    rig.write_everywhere(producer, 0, 1).await.unwrap();
    rig.catalog
        .delete_topic(rig.partitions[0].id().topic_id)
        .await
        .unwrap();
    let again = rig
        .catalog
        .create_topic(NewTopic::named(TOPIC))
        .await
        .unwrap();
    rig.transactions.end(ID, producer, true).await.unwrap();
    assert_eq!(rig.phase(), Some(Phase::Complete { commit: true }));
    assert_eq!(
        again.partitions[0].offsets().await.unwrap().high_watermark,
        0
    );
}

#[tokio::test]
async fn an_operator_aborts_a_whole_transaction_and_cannot_commit_part_of_one() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    rig.write_everywhere(producer, 0, 1).await.unwrap();
    let force = |commit| {
        rig.transactions
            .force_markers(producer, commit, &rig.partitions[..2])
    };
    assert_eq!(force(true).await, [Err(InvalidState); 2]);
    assert_eq!(force(false).await, [Ok(()); 2]);
    assert_eq!((rig.phase(), rig.is_stable().await), (ABORTED, true));
    assert_eq!(rig.transactions.end(ID, producer, true).await, Err(Fenced));
}

#[tokio::test]
async fn an_operator_can_abort_what_the_coordinator_never_heard_of() {
    let rig = Rig::new(&[]).await;
    let stray = Producer { id: 99, epoch: 3 };
    rig.partitions[0]
        .admit_transaction(stray.id, stray.epoch, false)
        .await
        .unwrap();
    write(&rig.partitions[0], stray, 0, 1).await.unwrap();
    let force = |producer| {
        rig.transactions
            .force_markers(producer, false, &rig.partitions[..1])
    };
    assert_eq!(force(Producer { epoch: 2, ..stray }).await, [Err(Fenced)]);
    assert_eq!(force(stray).await, [Ok(())]);
    assert_eq!(
        (rig.committed().await, rig.is_stable().await),
        (vec![vec![]; 3], true)
    );
}
