//! A group of two under each protocol, reading `EVENTS` and committing as it goes.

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
    /// Also its protocol.
    name: &'static str,
    delivered: Mutex<BTreeSet<Change>>,
    /// By partition, the highest commit that the broker has acknowledged.
    acknowledged: Mutex<BTreeMap<i32, i64>>,
}

pub fn start(crew: &mut Crew, broker: &Broker) -> [Arc<Group>; 2] {
    ["classic", "consumer"].map(|name| {
        let group = Arc::new(Group {
            name,
            delivered: Mutex::default(),
            acknowledged: Mutex::default(),
        });
        let commits = crew.counter(&format!("the {name} group"));
        for _ in 0..2 {
            let member =
                rd::subscribe(&broker.address(), name, EVENTS, &[("group.protocol", name)]);
            let (group, commits) = (group.clone(), commits.clone());
            crew.add_reader(move || {
                if group.read_and_commit(&member) {
                    commits.fetch_add(1, SeqCst);
                }
            });
        }
        group
    })
}

impl Group {
    /// Says whether a commit was acknowledged.
    fn read_and_commit(&self, member: &BaseConsumer) -> bool {
        use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure};
        let mut positions = BTreeMap::new();
        while let Some(polled) = member.poll(Duration::from_millis(2)) {
            let message = match polled {
                Err(KafkaError::MessageConsumption(AllBrokersDown | BrokerTransportFailure)) => {
                    continue;
                }
                polled => polled.unwrap(),
            };
            self.delivered
                .lock()
                .insert(Change::from(&rd::record(&message)));
            positions.insert(message.partition(), message.offset() + 1);
        }
        // A commit may fail in a rebalance or a restart, and then promises nothing.
        positions
            .into_iter()
            .filter(|&(partition, offset)| self.commit(member, partition, offset))
            .count()
            > 0
    }

    fn commit(&self, member: &BaseConsumer, partition: i32, offset: i64) -> bool {
        // After a rebalance a member may read records again. Commits must not go back with it.
        if self.acknowledged.lock().get(&partition) >= Some(&offset) {
            return false;
        }
        let mut offsets = TopicPartitionList::new();
        offsets
            .add_partition_offset(EVENTS, partition, Offset::Offset(offset))
            .unwrap();
        let acknowledged = member.commit(&offsets, CommitMode::Sync).is_ok();
        if acknowledged {
            self.acknowledged.lock().insert(partition, offset);
        }
        acknowledged
    }

    pub fn check_offsets(&self, broker: &Broker) {
        let acknowledged = self.acknowledged.lock().clone();
        for (partition, offset) in acknowledged {
            let stored = broker.client().committed(self.name, EVENTS, partition);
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
