//! Steps that many scenarios begin with. Kafka applies changes to its metadata after it has
//! answered them, so these wait until a change shows.

use std::sync::atomic::{AtomicI64, Ordering};

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::*;
use uuid::Uuid;

use crate::message::message;
use crate::requests::{TOPIC, create_topics, describe_configs, new_topic};
use crate::session::Session;
use crate::support::{BatchBuilder, Client, wait_until};

/// The timestamp of the first record of each topic. It is fixed, so that both brokers store the same.
pub const EPOCH_MS: i64 = 1_700_000_000_000;

/// The topic whose settings [`Session::settle`] changes.
const BARRIER: &str = "barrier";

#[derive(Clone, Copy)]
pub struct Topic {
    pub name: &'static str,
    pub id: Uuid,
}

/// Kafka makes its coordinators on first use, and is unavailable until it has.
pub fn warm_up(address: &str) {
    let mut client = Client::connect(address);
    client.create_topic(BARRIER, 1, &[]);
    wait_until_led(&mut client, BARRIER, 0);
    let init = message!(InitProducerIdRequest {
        transactional_id: "warm-up",
        transaction_timeout_ms: 60_000
    });
    for key_type in [0, 1] {
        let request = message!(FindCoordinatorRequest {
            key: "warm-up",
            key_type: key_type
        });
        wait_until("a coordinator", || client.call(3, &request).error_code == 0);
    }
    wait_until("the group coordinator", || {
        client.try_commit("warm-up", BARRIER, 0, 0).unwrap() == 0
    });
    wait_until("the transaction coordinator", || {
        client.call(4, &init).error_code == 0
    });
}

/// A batch whose records are dated [`EPOCH_MS`].
pub fn batch() -> BatchBuilder {
    BatchBuilder::new().timestamp(EPOCH_MS)
}

pub fn list_offsets(topic: &str, partition: i32, timestamp: i64) -> ListOffsetsRequest {
    let partition = message!(ListOffsetsPartition {
        partition_index: partition,
        timestamp: timestamp
    });
    let topic = message!(ListOffsetsTopic {
        name: topic,
        partitions: [partition]
    });
    message!(ListOffsetsRequest {
        replica_id: -1,
        topics: [topic],
        timeout_ms: 60_000
    })
}

pub fn wait_until_led(client: &mut Client, topic: &str, partition: i32) {
    let request = list_offsets(topic, partition, -1);
    wait_until("a partition's leader", || {
        client.call(7, &request).topics[0].partitions[0].error_code == 0
    });
}

impl Session {
    /// A new topic that keeps its records however old they are.
    pub fn topic(&mut self, name: &str, partitions: i32, settings: &[(&str, &str)]) -> Topic {
        let name = self.name(name);
        let mut settings = [settings, &[("retention.ms", "-1")]].concat();
        // Kafka would roll between a record of 2023 and a marker of today, and end a fetch there.
        if settings.iter().all(|(name, _)| *name != "segment.ms") {
            settings.push(("segment.ms", "9223372036854775807"));
        }
        let request = create_topics([new_topic(name, partitions, &settings)]);
        let forget_settings = |it: &mut CreateTopicsResponse| it.topics[0].configs = None;
        let response = self.check_edited(7, "a scenario's topic", &request, forget_settings);
        assert_eq!(response.topics[0].error_code, 0, "{response:?}");
        (0..partitions).for_each(|index| wait_until_led(&mut self.client, name, index));
        Topic {
            name,
            id: response.topics[0].topic_id,
        }
    }

    /// Waits until every earlier change to topics and settings is in force. Kafka applies changes
    /// in order and in groups, so once two later ones show, the group before them is complete.
    pub fn settle(&mut self) {
        static NEXT: AtomicI64 = AtomicI64::new(1 << 40);
        for _ in 0..2 {
            let value = NEXT.fetch_add(1, Ordering::Relaxed).to_string();
            self.client
                .alter_topic(BARRIER, &[("retention.ms", &value)]);
            let request = describe_configs((TOPIC, BARRIER), &["retention.ms"]);
            wait_until("a change to show", || {
                let response = self.client.call(4, &request);
                response.results[0].configs[0].value.as_deref() == Some(&value)
            });
        }
    }
}
