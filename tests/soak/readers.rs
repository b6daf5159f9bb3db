//! A group under each protocol, reading `EVENTS` and committing as it goes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::EVENTS;
use crate::crew::Crew;
use crate::history::{Change, History};
use crate::support::{Broker, rd, wait_until};

pub struct Group {
    name: String,
    delivered: Mutex<BTreeSet<Change>>,
    /// By partition, the highest commit that the broker has acknowledged.
    acknowledged: Mutex<BTreeMap<i32, i64>>,
}

/// `settings` are for librdkafka.
pub fn start(
    crew: &mut Crew,
    addresses: &str,
    settings: &[(&str, &str)],
    size: usize,
) -> Vec<Arc<Group>> {
    let start = |protocol| {
        let name = format!("librdkafka-{protocol}");
        let settings = [settings, &[("group.protocol", protocol)]].concat();
        let members = (0..size).map(|_| rd::subscribe(addresses, &name, EVENTS, &settings));
        Group::start(crew, &name, members)
    };
    ["classic", "consumer"].map(start).into()
}

pub trait Member: Send + 'static {
    /// A change that has come, with its partition and offset.
    fn next(&mut self) -> Option<(i32, i64, Change)>;

    /// Says whether the commit was acknowledged.
    fn commit(&mut self, partition: i32, offset: i64) -> bool;
}

impl Member for BaseConsumer {
    fn next(&mut self) -> Option<(i32, i64, Change)> {
        use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure};
        let message = match self.poll(Duration::from_millis(2))? {
            Err(KafkaError::MessageConsumption(AllBrokersDown | BrokerTransportFailure)) => {
                return None;
            }
            polled => polled.unwrap(),
        };
        let change = Change::from(&rd::record(&message));
        Some((message.partition(), message.offset(), change))
    }

    fn commit(&mut self, partition: i32, offset: i64) -> bool {
        let mut offsets = TopicPartitionList::new();
        offsets
            .add_partition_offset(EVENTS, partition, Offset::Offset(offset))
            .unwrap();
        Consumer::commit(self, &offsets, CommitMode::Sync).is_ok()
    }
}

impl Group {
    pub fn start(
        crew: &mut Crew,
        name: &str,
        members: impl IntoIterator<Item = impl Member>,
    ) -> Arc<Group> {
        let group = Arc::new(Group {
            name: name.to_owned(),
            delivered: Mutex::default(),
            acknowledged: Mutex::default(),
        });
        let commits = crew.counter(&format!("the {name} group"));
        for mut member in members {
            let (group, commits) = (group.clone(), commits.clone());
            crew.add_reader(move || {
                if group.read_and_commit(&mut member) {
                    commits.fetch_add(1, SeqCst);
                }
            });
        }
        group
    }

    /// Says whether a commit was acknowledged.
    fn read_and_commit(&self, member: &mut impl Member) -> bool {
        let mut positions = BTreeMap::new();
        while let Some((partition, offset, change)) = member.next() {
            self.delivered.lock().insert(change);
            positions.insert(partition, offset + 1);
        }
        // A commit may fail in a rebalance or a restart, and then promises nothing.
        positions
            .into_iter()
            .filter(|&(partition, offset)| self.commit(member, partition, offset))
            .count()
            > 0
    }

    fn commit(&self, member: &mut impl Member, partition: i32, offset: i64) -> bool {
        // After a rebalance a member may read records again. Commits must not go back with it.
        if self.acknowledged.lock().get(&partition) >= Some(&offset) {
            return false;
        }
        let acknowledged = member.commit(partition, offset);
        if acknowledged {
            self.acknowledged.lock().insert(partition, offset);
        }
        acknowledged
    }

    pub fn check_offsets(&self, broker: &Broker) {
        let acknowledged = self.acknowledged.lock().clone();
        for (partition, offset) in acknowledged {
            let stored = broker.client().committed(&self.name, EVENTS, partition);
            assert!(
                stored >= Some(offset),
                "{} committed {offset}, and has {stored:?}",
                self.name
            );
        }
    }

    /// With the writers paused: the group gets all that was committed, and nothing else.
    pub fn check_deliveries(&self, histories: &[Arc<History>]) {
        let committed: BTreeSet<Change> = histories
            .iter()
            .flat_map(|history| history.committed.lock().clone())
            .collect();
        wait_until(&format!("the {} group to catch up", self.name), || {
            self.delivered.lock().is_superset(&committed)
        });
        let delivered = self.delivered.lock();
        assert_eq!(
            delivered.difference(&committed).next(),
            None,
            "{} read what was aborted",
            self.name
        );
    }
}
