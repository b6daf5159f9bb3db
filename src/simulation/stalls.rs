//! A stalled disk delays only the requests that need it.

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::*;

use super::life::{Life, Machine};
use super::wire::{At, Wire, name};
use crate::batch::testing::BatchBuilder;
use crate::fs::sim::{Call, Stall};
use crate::inspect::Inspector;

const STALLED: At = ("stalled", 0);
const OTHER: At = ("other", 0);

async fn send(wire: &mut Wire<'_>, at: At, bytes: usize) -> Option<()> {
    let batch = BatchBuilder::new().put("k", vec![b'v'; bytes]);
    wire.send_batch(at, batch.build(), None).await
}

async fn put(wire: &mut Wire<'_>, at: At) -> Option<i64> {
    send(wire, at, 1).await?;
    Some(wire.receive_ack().await?.unwrap())
}

async fn with_records(life: &Life) -> Option<Wire<'_>> {
    let mut wire = Wire::connect(life).await;
    for at in [STALLED, OTHER] {
        wire.create_topic(at.0, &[]).await?;
        put(&mut wire, at).await?;
    }
    Some(wire)
}

/// Gives the member's id. Its generation is 1.
async fn join(wire: &mut Wire<'_>, group: &str) -> Option<String> {
    let protocol = JoinGroupRequestProtocol::default().with_name(name("range"));
    let request = JoinGroupRequest::default()
        .with_group_id(name(group))
        .with_session_timeout_ms(6000)
        .with_rebalance_timeout_ms(6000)
        .with_protocol_type(name("consumer"))
        .with_protocols(vec![protocol]);
    let member = wire.call(3, &request).await?.member_id;
    let request = SyncGroupRequest::default()
        .with_group_id(name(group))
        .with_generation_id(1);
    assert_eq!(
        wire.call(3, &request.with_member_id(member.clone()))
            .await?
            .error_code,
        0
    );
    Some(member.to_string())
}

#[test]
fn through_a_minute_of_a_frozen_disk_all_that_is_in_memory_is_answered_and_no_group_rebalances() {
    let machine = Machine::new(0, &[("queued.max.request.bytes", "1048576")]);
    let lived = machine.live(async |life| {
        let mut wire = with_records(life).await?;
        let member = join(&mut wire, "classic").await?;
        let beat = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(name("consumer"))
            .with_member_id(name("member"));
        let first = (beat
            .clone()
            .with_rebalance_timeout_ms(6000)
            .with_topic_partitions(Some(Vec::new())))
        .with_subscribed_topic_names(Some(vec![name(STALLED.0)]));
        let epoch = wire.call(1, &first).await?.member_epoch;
        assert_eq!(wire.commit("idle", None, STALLED, 1).await?, 0);

        let crowd = Vec::from_iter((0..20).map(|n| &*format!("crowd{n}").leak()));
        for topic in &crowd {
            wire.create_topic(topic, &[]).await?;
        }

        let stall = Stall::when(&life.fs, |_, _| true);
        // These take every thread of the flusher, so the groups' log gets none.
        let mut crowding = Wire::connect(life).await;
        for topic in crowd {
            send(&mut crowding, (topic, 0), 1).await?;
        }
        while !stall.holds(16) {
            tokio::task::yield_now().await;
        }
        // Between them they take all the memory that writes have.
        let mut producers = Vec::new();
        for bytes in [1, 100_000, 100_000, 100_000] {
            producers.push(Wire::connect(life).await);
            send(producers.last_mut()?, STALLED, bytes).await?;
        }
        for offset in 0..30 {
            // As real consumers do, the member commits on the connection of its heartbeats.
            let committed = wire
                .commit("classic", Some((&member, 1)), STALLED, offset)
                .await?;
            assert_eq!(committed, ResponseError::CoordinatorLoadInProgress.code());
            life.broker.clock.advance(Duration::from_secs(2));
            let request = HeartbeatRequest::default()
                .with_group_id(name("classic"))
                .with_generation_id(1);
            assert_eq!(
                wire.call(3, &request.with_member_id(name(&member)))
                    .await?
                    .error_code,
                0
            );
            let answer = wire.call(1, &beat.clone().with_member_epoch(epoch)).await?;
            assert_eq!((answer.error_code, answer.member_epoch), (0, epoch));
            assert_eq!(wire.poll(STALLED, 0).await?.unwrap().0.len(), 1);
            assert_eq!(wire.committed("idle", STALLED).await?, 1);
        }
        let topic = metadata_request::MetadataRequestTopic::default()
            .with_name(Some(name(&"t".repeat(200))));
        let large = MetadataRequest::default()
            .with_allow_auto_topic_creation(false)
            .with_topics(Some(vec![topic; 100]));
        assert_eq!(wire.call(9, &large).await?.brokers.len(), 1);
        join(&mut wire, "newcomers").await?;
        let health = Inspector::new(life.broker.clone()).health().await;
        assert!(
            health.reasons[0].contains("waiting for the disk for 60 s"),
            "{health:?}"
        );

        drop(stall);
        for producer in &mut producers {
            producer.receive_ack().await?.unwrap();
        }
        // Only the first commit waited and was queued: heartbeats must not wait behind each one.
        while wire.commit("idle", None, STALLED, 1).await? != 0 {}
        assert_eq!(wire.committed("classic", STALLED).await?, 0);
        while wire
            .commit("classic", Some((&member, 1)), STALLED, 2)
            .await?
            != 0
        {}
        Some(())
    });
    assert!(lived.is_some());
}

#[test]
fn a_stalled_write_or_sync_of_one_log_holds_up_no_other() {
    for stalled_call in [Call::Write, Call::SyncFile] {
        let lived = Machine::new(0, &[]).live(async |life| {
            let (mut wire, mut producer) = (with_records(life).await?, Wire::connect(life).await);
            let stall = Stall::when(&life.fs, move |call, path| {
                call == stalled_call && path.to_string_lossy().contains(STALLED.0)
            });
            // It is too large for the journal.
            send(&mut producer, STALLED, 40_000).await?;
            while !stall.holds(1) {
                tokio::task::yield_now().await;
            }
            assert_eq!(put(&mut wire, OTHER).await?, 1);
            assert_eq!(wire.commit("readers", None, STALLED, 1).await?, 0);
            wire.create_topic("new", &[]).await?;
            assert_eq!(wire.poll(STALLED, 0).await?.unwrap().0.len(), 1);
            drop(stall);
            assert_eq!(producer.receive_ack().await?, Ok(1));
            Some(())
        });
        assert!(lived.is_some());
    }
}

#[test]
fn health_does_not_wait_for_a_log_that_cannot_open() {
    let machine = Machine::new(0, &[]);
    machine
        .live(async |life| with_records(life).await.map(drop))
        .unwrap();
    let machine = machine.next(true);
    let stall = Stall::when(&machine.fs, |call, path| {
        call.is_sync() && path.to_string_lossy().contains(STALLED.0)
    });
    let lived = machine.live(async move |life| {
        while !stall.holds(1) {
            tokio::task::yield_now().await;
        }
        life.broker.clock.advance(Duration::from_secs(10));
        Some(Inspector::new(life.broker.clone()).health().await)
    });
    assert!(lived.unwrap().reasons[0].contains("waiting for the disk"));
}
