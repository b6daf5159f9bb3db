//! Writes that fail while the broker goes on.

use super::rig::{ID, Rig};
use crate::txn::Phase;
use crate::txn::TransactionError::{InvalidState, StillEnding, Unavailable};

#[tokio::test]
async fn a_decision_that_cannot_be_stored_changes_nothing() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    rig.write_everywhere(producer, 0, 1).await.unwrap();
    rig.fail_writes("transactions");
    assert_eq!(
        rig.transactions.end(ID, producer, true).await,
        Err(Unavailable)
    );
    rig.pass(60_000).await;
    assert_eq!(
        (rig.phase(), rig.committed().await),
        (Some(Phase::Ongoing), vec![vec![]; 3])
    );

    rig.fs.heal();
    rig.pass(1000).await;
    assert_eq!(
        (rig.phase(), rig.is_stable().await),
        (Some(Phase::Complete { commit: false }), true)
    );
}

#[tokio::test]
async fn a_marker_that_cannot_be_written_is_owed_until_it_can() {
    let rig = Rig::new(&[]).await;
    let (transactions, producer) = (&rig.transactions, rig.start().await.unwrap());
    rig.write_everywhere(producer, 0, 1).await.unwrap();
    rig.fail_writes("orders-1");
    assert_eq!(transactions.end(ID, producer, true).await, Ok(()));
    assert_eq!(rig.committed().await, [vec![1], vec![], vec![1]]);
    assert_eq!(
        transactions.add_offsets(ID, producer).await,
        Err(StillEnding)
    );
    assert_eq!(
        transactions.end(ID, producer, false).await,
        Err(InvalidState)
    );
    assert!(rig.start().await.is_err());
    rig.pass(600_000).await;

    rig.fs.heal();
    rig.pass(1000).await;
    assert_eq!(
        (rig.committed().await, rig.offset()),
        (vec![vec![1]; 3], Some(1))
    );
    assert_eq!(
        rig.partitions[0].offsets().await.unwrap().high_watermark,
        2,
        "retries add no markers"
    );
}

#[tokio::test]
async fn offsets_that_cannot_be_written_are_owed_across_a_restart() {
    let rig = Rig::new(&[]).await;
    let producer = rig.start().await.unwrap();
    rig.write_everywhere(producer, 0, 1).await.unwrap();
    rig.fail_writes("groups");
    assert_eq!(rig.transactions.end(ID, producer, true).await, Ok(()));
    assert_eq!(
        (rig.phase(), rig.offset()),
        (Some(Phase::Decided { commit: true }), None)
    );
    let rig = rig.restart(0).await;
    assert_eq!(
        (rig.committed().await, rig.offset()),
        (vec![vec![1]; 3], Some(1))
    );
}
