//! What only the inside can see. `tests/startup` drives the public API.

use std::sync::Arc;

use super::{Running, runtime};
use crate::batch::testing::BatchBuilder;
use crate::catalog::NewTopic;
use crate::clock::Clock;
use crate::config::Config;

/// A cycle of `Arc`s would cost a test suite memory and descriptors for each broker that it starts.
#[test]
fn a_stopped_broker_is_freed() {
    let directory = tempfile::tempdir().unwrap();
    let config = Config::with(&[
        ("log.dirs", directory.path().to_str().unwrap()),
        ("listeners", "PLAINTEXT://127.0.0.1:0"),
        ("http.listen", "127.0.0.1:0"),
    ]);
    let (store, partition) = runtime(Some(1)).unwrap().block_on(async {
        let running = Running::start(config, Clock::system()).await.unwrap();
        let broker = running.broker();
        let topic = broker
            .catalog
            .create_topic(NewTopic::named("users"))
            .await
            .unwrap();
        let batch = BatchBuilder::new().put("user1", "Alice").checked();
        topic.partitions[0].append(batch).await.unwrap();
        let parts = (
            Arc::downgrade(&broker.store),
            Arc::downgrade(&topic.partitions[0]),
        );
        running.shutdown().await;
        parts
    });
    assert_eq!((store.strong_count(), partition.strong_count()), (0, 0));
}
