//! A Produce whose partition cannot be added to its transaction yet.

use kafka_protocol::ResponseError::{self, *};

use super::life::{Life, Machine};
use super::wire::Wire;
use crate::batch::testing::BatchBuilder;
use crate::fs::sim::{Call, Fault};
use crate::txn::Producer;

const ID: &str = "app";

async fn write(
    wire: &mut Wire<'_>,
    index: i32,
    producer: Producer,
    sequence: i32,
) -> Option<Result<i64, ResponseError>> {
    let batch = BatchBuilder::new().producer(producer.id, producer.epoch, sequence);
    let batch = batch.transactional().put("k", "v").build();
    wire.produce_version = 12;
    wire.send_batch(("t", index), batch, Some(ID)).await?;
    let acked = wire.receive_ack().await?;
    Some(acked.map_err(|code| ResponseError::try_from_code(code).unwrap()))
}

fn fail_writes(life: &Life, log: &'static str) {
    life.fs.fail_when(move |call, path| {
        let is_refused = call == Call::Write && path.to_string_lossy().contains(log);
        is_refused.then_some(Fault::ShortWrite)
    });
}

#[test]
fn it_is_not_stored_and_the_batch_behind_it_does_not_overtake_it() {
    for (log, refusal) in [
        ("transactions.", NotEnoughReplicas),
        ("t-0.", ConcurrentTransactions),
    ] {
        let lived = Machine::new(0, &[]).live(async |life| {
            let (mut wire, transactions) = (Wire::connect(life).await, &life.broker.transactions);
            wire.create_topic("t", &[]).await?;
            let first = transactions.start_producer(ID, 60_000, None).await.unwrap();
            write(&mut wire, 0, first, 0).await?.unwrap();
            fail_writes(life, log);
            // Either the commit fails, or its marker is still owed.
            let ended = transactions.end_and_renew(ID, first, true).await;
            let producer = ended.unwrap_or(first);
            assert_eq!(write(&mut wire, 1, producer, 0).await?, Err(refusal));

            life.fs.heal();
            assert_eq!(
                write(&mut wire, 1, producer, 1).await?,
                Err(KafkaStorageError)
            );
            assert_eq!(write(&mut wire, 1, producer, 0).await?, Ok(0));
            assert_eq!(write(&mut wire, 1, producer, 1).await?, Ok(1));
            Some(())
        });
        assert!(lived.is_some());
    }
}
