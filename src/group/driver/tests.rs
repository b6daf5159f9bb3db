//! The driver on the simulated disk: power cuts, failing writes, and doing nothing.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::Groups;
use crate::batch::testing::BatchBuilder;
use crate::catalog::{Catalog, NewTopic};
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::sim::{Call, Fault, SimFs, Stall};
use crate::group::error::GroupError;
use crate::group::request::{
    CommitOptions, CommitRequest, ConsumerHeartbeat, FetchRequest, MemberIdentity,
};
use crate::group::testing::{GROUP, commit_request, enter_as, member, outsider};
use crate::store::Store;

const TOPICS: [&str; 2] = ["a", "b"];
const PRODUCER_ID: i64 = 7;

struct Running {
    store: Arc<Store>,
    groups: Arc<Groups>,
}

impl Running {
    async fn on(fs: &SimFs) -> Self {
        let config = Arc::new(Config::with(&[
            ("log.dirs", "/data"),
            ("log.disk.reserve.bytes", "0"),
        ]));
        let store = Store::open(Arc::new(fs.clone()), Clock::manual(1), &config.storage).unwrap();
        let catalog = Catalog::open(Arc::clone(&store), Arc::clone(&config)).unwrap();
        for name in TOPICS
            .into_iter()
            .filter(|name| catalog.topic(name).is_none())
        {
            catalog.create_topic(NewTopic::named(name)).await.unwrap();
        }
        let groups = Groups::open(Arc::clone(&store), catalog, &config).unwrap();
        Self { store, groups }
    }

    async fn after_power_cut(self, fs: &SimFs) -> Self {
        let disk = fs.power_cut();
        self.store.shutdown().await;
        Self::on(&disk).await
    }

    /// Commits the offset for both topics.
    async fn commit(
        &self,
        from: &MemberIdentity,
        offset: i64,
        transaction: Option<i64>,
    ) -> Result<(), GroupError> {
        let offsets = TOPICS
            .iter()
            .flat_map(|topic| commit_request(from, topic, offset).offsets);
        let request = CommitRequest {
            offsets: offsets.collect(),
            transaction,
            ..commit_request(from, "", 0)
        };
        let options = CommitOptions {
            retention_ms: None,
            knows_epochs: true,
        };
        self.groups
            .commit_offsets(request, options)
            .await
            .into_iter()
            .collect()
    }

    async fn end_transaction(&self, commit: bool) -> Result<(), GroupError> {
        let ended = self.groups.end_transaction(PRODUCER_ID, commit).await;
        ended.map_err(|_| GroupError::Unavailable)
    }

    /// The offset that both topics have, or 0.
    async fn committed(&self) -> i64 {
        let request = FetchRequest {
            group_id: GROUP.to_owned(),
            member_id: None,
            member_epoch: -1,
            topics: Some(TOPICS.map(|topic| (topic.to_owned(), vec![0])).into()),
            require_stable: true,
        };
        let fetched = self
            .groups
            .fetch_offsets(&request)
            .await
            .unwrap()
            .into_iter();
        let offsets: Vec<_> = fetched
            .map(|mut topic| {
                topic
                    .partitions
                    .remove(0)
                    .1
                    .unwrap()
                    .map_or(0, |it| it.offset)
            })
            .collect();
        assert_eq!(offsets[0], offsets[1], "half of a commit was kept");
        offsets[0]
    }

    async fn beat(&self, epoch: i32) -> Result<i32, GroupError> {
        let request = ConsumerHeartbeat {
            epoch,
            ..enter_as("x", &TOPICS)
        };
        Ok(self.groups.consumer_heartbeat(GROUP, request).await?.epoch)
    }
}

/// What a client has been told.
#[derive(Default)]
struct Acknowledged {
    epoch: Option<i32>,
    offset: i64,
}

async fn work(running: &Running, fs: &SimFs, told: &mut Acknowledged) -> Result<(), GroupError> {
    let epoch = running.beat(0).await?;
    // A dead machine answers nobody. The simulator only fails the write, which a join outlives.
    told.epoch = fs.is_powered().then_some(epoch);
    running.commit(&member("x", epoch), 1, None).await?;
    told.offset = 1;
    running
        .commit(&member("x", epoch), 2, Some(PRODUCER_ID))
        .await?;
    running.end_transaction(true).await?;
    told.offset = 2;
    Ok(())
}

#[tokio::test]
async fn what_a_client_was_told_is_kept_wherever_the_power_fails() {
    for seed in 0..4 {
        for call in 0.. {
            let fs = SimFs::new(seed * 1000 + call);
            let running = Running::on(&fs).await;
            fs.cut_power_at(fs.calls() + call);
            let mut told = Acknowledged::default();
            let finished = work(&running, &fs, &mut told).await.is_ok();

            let running = running.after_power_cut(&fs).await;
            running.end_transaction(false).await.unwrap();
            let kept = running.committed().await;
            assert!(
                (told.offset..=told.offset + 1).contains(&kept),
                "seed {seed}, call {call}"
            );
            if let Some(epoch) = told.epoch {
                assert_eq!(
                    running.beat(epoch).await,
                    Ok(epoch),
                    "seed {seed}, call {call}"
                );
            }
            running.store.shutdown().await;
            if finished {
                break;
            }
        }
    }
}

#[tokio::test]
async fn on_a_full_disk_commits_fail_and_members_join_and_are_saved_later() {
    let fs = SimFs::new(0);
    let running = Running::on(&fs).await;
    running.commit(&outsider(), 1, None).await.unwrap();
    fs.fail_when(|call, _| (call == Call::Write).then_some(Fault::NoSpace));
    let epoch = running.beat(0).await.unwrap();
    let reader = member("x", epoch);
    assert_eq!(
        running.commit(&reader, 2, None).await,
        Err(GroupError::Unavailable)
    );
    assert_eq!(running.committed().await, 1);

    fs.heal();
    running.commit(&reader, 3, None).await.unwrap();
    let running = running.after_power_cut(&fs).await;
    assert_eq!(
        (running.beat(epoch).await, running.committed().await),
        (Ok(epoch), 3)
    );
    running.store.shutdown().await;
}

#[tokio::test]
async fn a_group_with_nothing_new_to_read_never_touches_the_disk() {
    let fs = SimFs::new(0);
    let running = Running::on(&fs).await;
    let epoch = running.beat(0).await.unwrap();
    running.commit(&member("x", epoch), 1, None).await.unwrap();
    let calls = fs.calls();
    running.beat(epoch).await.unwrap();
    running.commit(&member("x", epoch), 1, None).await.unwrap();
    running.groups.expire_offsets().await;
    assert_eq!((running.committed().await, fs.calls()), (1, calls));
    running.store.shutdown().await;
}

#[tokio::test]
async fn a_heartbeat_that_changes_nothing_waits_for_no_commit_and_a_fetch_waits_for_its_own_group()
{
    let fs = SimFs::new(0);
    let running = Running::on(&fs).await;
    let epoch = running.beat(0).await.unwrap();
    let stall = Stall::when(&fs, |call, _| call == Call::SyncFile);
    let request = commit_request(&member("x", epoch), "a", 1);
    let options = CommitOptions {
        retention_ms: None,
        knows_epochs: true,
    };
    let commit = running.groups.queue_commit(request, options);
    stall.wait_for(1);
    let mut context = Context::from_waker(Waker::noop());
    assert_eq!(
        pin!(running.beat(epoch)).poll(&mut context),
        Poll::Ready(Ok(epoch))
    );
    assert!(pin!(running.committed()).poll(&mut context).is_pending());
    drop(stall);
    assert_eq!(commit.await, [Ok(())]);
    running.store.shutdown().await;
}

#[tokio::test]
async fn a_commit_ends_a_hold_and_an_abandoned_group_leaves_the_list_of_missed_deletes() {
    let running = Running::on(&SimFs::new(0)).await;
    let (store, groups) = (&running.store, &running.groups);
    store.start(groups.clone());
    let settings = [
        ("cleanup.policy", "compact"),
        ("tombstone.hold.max.ms", "86400000"),
    ];
    let overrides = settings
        .map(|(name, value)| (name.into(), value.into()))
        .into();
    let topic = NewTopic {
        overrides,
        ..NewTopic::named("table")
    };
    let partition = &groups
        .runtime
        .catalog
        .create_topic(topic)
        .await
        .unwrap()
        .partitions[0];
    let pass_days = async |days: u64| {
        for _ in 0..days {
            store.clock().advance(Duration::from_hours(24));
            store.run_due().await;
            groups.expire_offsets().await;
        }
    };
    let (delete, commit) = (
        async || {
            partition
                .append(BatchBuilder::new().put("k", "v").delete("k").checked())
                .await
                .unwrap()
        },
        async |offset| {
            groups
                .commit_offsets(
                    commit_request(&outsider(), "table", offset),
                    Default::default(),
                )
                .await
        },
    );
    let listed = async || partition.missed(|listed| listed.len()).await.unwrap();
    delete().await;
    commit(1).await;
    pass_days(2).await;
    assert_eq!(partition.status().await.unwrap().held_by.len(), 1);
    commit(2).await;
    let purged = async {
        while store.stats().tombstones_purged == 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), purged)
        .await
        .unwrap();

    delete().await;
    pass_days(3 + 13).await;
    assert_eq!((listed().await, groups.list().len()), (1, 0));
    pass_days(1).await;
    assert_eq!(listed().await, 0);
    store.shutdown().await;
}
