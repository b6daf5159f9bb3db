//! A whole broker, without sockets, on a simulated disk that already holds some of everything.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::{Builder, Runtime};
use uuid::Uuid;

use super::NOW_MS;
use super::samples::{self, NAME};
use crate::api::{Budget, Context, Endpoint, Part, Refusal, Request};
use crate::batch::Codec;
use crate::batch::testing::BatchBuilder;
use crate::broker::Broker;
use crate::catalog::NewTopic;
use crate::clock::Clock;
use crate::config::{Config, Origin, Sources};
use crate::fs::sim::SimFs;
use crate::fs::{self, Fs};
use crate::store::Partition;

/// How long a fetch or a join may stay parked before its client hangs up.
const PARKED_MAX: Duration = Duration::from_millis(5);

pub(super) const DATA_DIR: &str = "/data";

pub(super) type Files = Vec<(PathBuf, Vec<u8>)>;

/// A stopped broker's files. It has a compacted topic with holes and tombstones, a group's offset,
/// and an aborted, a committed and an open transaction.
pub(super) struct Fixture {
    pub files: Files,
    pub topic_id: Uuid,
}

pub(super) static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| runtime().block_on(make_fixture()));

static CONFIG: LazyLock<Config> = LazyLock::new(|| config(&[]));

fn config(more: &[(&str, &str)]) -> Config {
    let mut sources = Sources::default();
    let usual = [
        ("log.dirs", DATA_DIR),
        ("log.cleanup.policy", "compact"),
        ("log.disk.reserve.bytes", "0"),
        ("num.partitions", "2"),
        ("group.min.session.timeout.ms", "1"),
    ];
    for (name, value) in usual.iter().chain(more) {
        sources.set(name, *value, Origin::Code);
    }
    sources.into_config().unwrap()
}

pub(super) fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

pub(super) fn disk_with(files: &Files) -> SimFs {
    let disk = SimFs::new(1);
    for (path, bytes) in files {
        fs::create_dir_all(&disk, path.parent().unwrap()).unwrap();
        disk.create(path).unwrap().write_at(&[bytes], 0).unwrap();
    }
    disk
}

/// A broker and one connection to it.
pub(super) struct Sandbox {
    pub broker: Arc<Broker>,
    context: Context,
}

impl Sandbox {
    pub async fn start(disk: &SimFs) -> Result<Sandbox, String> {
        Self::with(disk, &[]).await
    }

    pub async fn with(disk: &SimFs, settings: &[(&str, &str)]) -> Result<Sandbox, String> {
        let config = match settings {
            [] => CONFIG.clone(),
            settings => config(settings),
        };
        let started = Broker::start(config, Arc::new(disk.clone()), Clock::manual(NOW_MS));
        let broker = started.await.map_err(|error| error.to_string())?;
        let listener = Endpoint {
            name: "PLAINTEXT".into(),
            node_id: broker.config.node.id.into(),
            host: "localhost".into(),
            port: 9092,
            is_encrypted: false,
            realm: None,
        };
        let (budget, peer) = (Arc::new(Budget::new(64 << 20)), ([127, 0, 0, 1], 1).into());
        let context = Context::new(broker.clone(), listener, budget, Arc::default(), peer);
        Ok(Sandbox { broker, context })
    }

    /// The bytes of the answer that are in memory, length included. A parked request has none.
    pub async fn answer(&mut self, frame: Bytes) -> Result<Vec<u8>, Refusal> {
        let request = Request::parse(frame, &self.context)?;
        let limit = if request.api.is_cancellable {
            PARKED_MAX
        } else {
            Duration::MAX
        };
        let answer = tokio::time::timeout(limit, request.answer(&mut self.context, None));
        let Ok(reply) = answer.await else {
            return Ok(Vec::new());
        };
        let mut reply = reply?;
        let _not_waited_for = self.context.take_mute();
        if let Some(pending) = reply.pending.take() {
            reply = pending.await?;
        }
        let parts = reply.parts.iter().filter_map(|part| match part {
            Part::Bytes(bytes) => Some(&bytes[..]),
            Part::File(_) => None,
        });
        Ok(Vec::from_iter(parts).concat())
    }

    /// Lets every deadline of the data pass, and meets it.
    pub async fn pass_deadlines(&self) {
        for _first_the_values_then_the_tombstones in 0..2 {
            self.broker.clock.advance(Duration::from_hours(30));
            self.broker.store.run_due().await;
        }
    }
}

pub(super) async fn append(partition: &Arc<Partition>, batch: BatchBuilder) -> Option<()> {
    partition.append(batch.checked()).await.ok().map(drop)
}

async fn make_fixture() -> Fixture {
    let disk = SimFs::new(1);
    let mut sandbox = Sandbox::start(&disk).await.unwrap();
    let topic = sandbox
        .broker
        .catalog
        .create_topic(NewTopic::named(NAME))
        .await
        .unwrap();
    let partition = &topic.partitions[1];
    for codec in [Codec::None, Codec::Lz4] {
        let batch = || BatchBuilder::new().codec(codec).timestamp(NOW_MS);
        let values = batch()
            .put("a", "1")
            .put("b", "2")
            .put(codec.to_string(), "3");
        append(partition, values).await.unwrap();
        append(partition, batch().put("a", "4").delete("b"))
            .await
            .unwrap();
        partition.compact_now().await.unwrap();
    }
    for frame in samples::history() {
        sandbox.answer(frame.into()).await.unwrap();
    }
    let offsets = partition.offsets().await.unwrap();
    assert_eq!((offsets.last_stable, offsets.high_watermark), (14, 15));
    sandbox.broker.shutdown().await;
    Fixture {
        files: disk.contents(),
        topic_id: topic.id,
    }
}
