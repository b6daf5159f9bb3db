//! Starts the image named by `IMAGE` through Testcontainers for Rust, and round-trips a tombstone.
#![cfg(test)]

use rskafka::chrono::DateTime;
use rskafka::client::ClientBuilder;
use rskafka::client::partition::{Compression, UnknownTopicHandling};
use rskafka::record::Record;
use testcontainers_modules::kafka::{self, apache};
use testcontainers_modules::testcontainers::core::ContainerPort;
use testcontainers_modules::testcontainers::runners::AsyncRunner;
use testcontainers_modules::testcontainers::{Image, ImageExt};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[tokio::test]
async fn the_apache_module_starts_it() -> Outcome {
    round_trip(apache::Kafka::default(), apache::KAFKA_PORT).await
}

#[tokio::test]
async fn the_default_module_starts_it() -> Outcome {
    round_trip(kafka::Kafka::default(), kafka::KAFKA_PORT).await
}

async fn round_trip(module: impl Image, port: ContainerPort) -> Outcome {
    let image = std::env::var("IMAGE")?;
    let (name, tag) = image.rsplit_once(':').ok_or("IMAGE has no tag")?;
    let kafka = module.with_name(name).with_tag(tag).start().await?;
    let port = kafka.get_host_port_ipv4(port).await?;

    let client = ClientBuilder::new(vec![format!("127.0.0.1:{port}")])
        .build()
        .await?;
    client
        .controller_client()?
        .create_topic("users", 1, 1, 30_000)
        .await?;
    let partition = client
        .partition_client("users", 0, UnknownTopicHandling::Retry)
        .await?;
    let written = [Some(b"Alice".to_vec()), None].map(|value| Record {
        key: Some(b"user1".to_vec()),
        value,
        headers: Default::default(),
        timestamp: DateTime::UNIX_EPOCH,
    });
    partition
        .produce(written.to_vec(), Compression::NoCompression)
        .await?;

    let (read, _) = partition.fetch_records(0, 1..1_000_000, 30_000).await?;
    let read: Vec<Record> = read.into_iter().map(|it| it.record).collect();
    assert_eq!(read, written);
    Ok(())
}
