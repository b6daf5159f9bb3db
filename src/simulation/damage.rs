//! Each object in a bucket is spoilt in turn, and a broker on an empty disk takes over.

use std::sync::Arc;

use super::life::{DATA_DIR, WALL_MS};
use super::rivals::read_all;
use crate::batch::{Checked, Entry};
use crate::broker::Broker;
use crate::bucket::faulty::Bucket;
use crate::catalog::NewTopic;
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::sim::SimFs;

const TOPIC: &str = "events";
const WRITES: u64 = 12;

async fn take_over(bucket: &Bucket, fs: &SimFs) -> Result<Arc<Broker>, String> {
    let config = Config::with(&[
        ("log.dirs", DATA_DIR),
        ("log.retention.ms", "-1"),
        ("bucket.url", "s3://simulated"),
        ("bucket.take.over", "true"),
        ("bucket.bootstrap", "true"),
        ("bucket.journal.interval.ms", "0"),
    ]);
    let powered = fs.clone();
    let client = bucket.link(0, move || powered.is_powered()).client();
    let (fs, clock) = (Arc::new(fs.clone()), Clock::manual(WALL_MS));
    let started = Broker::start_on(Some(&client), config, fs, clock).await;
    started.map_err(|it| it.to_string())
}

/// What a killed broker leaves: most writes in segments, and the last three in the journal.
async fn objects() -> Vec<(String, Vec<u8>)> {
    let (bucket, fs) = (Bucket::default(), SimFs::new(0));
    let broker = take_over(&bucket, &fs).await.unwrap();
    let topic = NewTopic {
        overrides: [("internal.segment.bytes".into(), "300".into())].into(),
        ..NewTopic::named(TOPIC)
    };
    broker.catalog.create_topic(topic).await.unwrap();
    let topic = broker.catalog.topic(TOPIC).unwrap();
    for count in 0..WRITES {
        if count == WRITES - 3 {
            broker.store.settle_bucket().await.unwrap();
        }
        let entry = Entry {
            key: "key".into(),
            value: Some(format!("<0 {count}>").into()),
        };
        let batch = Checked::from_entries(&[entry], WALL_MS);
        topic.partitions[0].append(batch).await.unwrap();
    }
    fs.kill();
    broker.shutdown().await;
    bucket.objects().await
}

/// How many writes are served, each of them right.
async fn served(objects: Vec<(String, Vec<u8>)>) -> Result<u64, String> {
    let broker = take_over(&Bucket::holding(objects).await, &SimFs::new(0)).await?;
    let read = read_all(&broker.catalog.topic(TOPIC).unwrap().partitions[0]).await;
    broker.shutdown().await;
    let read = read?;
    let written = (0..read.len() as u64).map(|count| (count as i64, (0, count)));
    assert_eq!(read, Vec::from_iter(written));
    Ok(read.len() as u64)
}

#[tokio::test]
async fn a_damaged_or_missing_object_is_named_and_never_served() {
    let sound = objects().await;
    assert_eq!(served(sound.clone()).await, Ok(WRITES));
    let newest = sound.iter().rposition(|it| it.0.starts_with("journal/"));
    for (place, (name, bytes)) in sound.iter().enumerate() {
        let [mut flipped, mut cut, mut missing] = [(); 3].map(|()| sound.clone());
        flipped[place].1[bytes.len() / 2] ^= 1;
        cut[place].1.pop();
        missing.remove(place);
        if Some(place) == newest {
            // It looks as if it was never written.
            assert_eq!(served(missing).await, Ok(WRITES - 1));
            missing = cut.clone();
        }
        for objects in [flipped, cut, missing] {
            let error = served(objects).await.expect_err(name);
            assert!(error.contains(name), "{name}: {error}");
        }
    }
}
