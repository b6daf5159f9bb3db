//! A whole broker, without sockets, on a simulated disk that already holds some of everything.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::{Builder, Runtime};
use uuid::Uuid;

use super::NOW_MS;
use super::damage::Files;
use super::logs::{self, Served};
use super::samples::{self, NAME};
use crate::api::{Budget, Context, Endpoint, Part, Refusal, Request};
use crate::auth::Realm;
use crate::batch::Codec;
use crate::batch::testing::BatchBuilder;
use crate::broker::Broker;
use crate::bucket::Client;
use crate::catalog::{NewTopic, Topic};
use crate::clock::Clock;
use crate::config::{Config, Origin, Sources};
use crate::fs::sim::SimFs;
use crate::store::{Partition, Search};

/// A fetch or a join is parked if it has no answer once all tasks and writes have had this many turns.
const TURNS_MAX: usize = 3;
/// How long a patient client then waits.
const PARKED_MAX: Duration = Duration::from_millis(5);

pub(super) const DATA_DIR: &str = "/data";

/// A stopped broker's files. It has a compacted topic with holes and tombstones, a group's offset,
/// and an aborted, a committed and an open transaction.
pub(super) struct Fixture {
    pub files: Files,
    pub topic_id: Uuid,
    /// Of the partition that has the data.
    pub partition_dir: PathBuf,
}

pub(super) static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| runtime().block_on(make_fixture()));

static CONFIG: LazyLock<Config> = LazyLock::new(|| config(&[]));

static BUCKET_CONFIG: LazyLock<Config> = LazyLock::new(|| {
    config(&[
        ("bucket.url", "s3://simulated"),
        ("bucket.take.over", "true"),
        ("bucket.bootstrap", "true"),
        ("bucket.journal.interval.ms", "0"),
    ])
});

static REALM: LazyLock<Arc<Realm>> = LazyLock::new(|| {
    let Config { security, .. } = config(&[
        ("listeners", "SASL_PLAINTEXT://localhost:9092"),
        ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256"),
        ("sasl.users.u", "p"),
    ]);
    let (name, listener) = security.listeners.iter().next().unwrap();
    Arc::new(Realm::new(name, listener, &security, None).unwrap())
});

fn config(more: &[(&str, &str)]) -> Config {
    let mut sources = Sources::default();
    let usual = [
        ("log.dirs", DATA_DIR),
        ("log.cleanup.policy", "compact"),
        ("log.disk.reserve.bytes", "0"),
        // Its files are filled with zeros before use.
        ("log.journal.bytes", "65536"),
        ("num.partitions", "2"),
        // Making thousands takes as long as thousands of inputs.
        ("max.partitions", "32"),
        ("group.min.session.timeout.ms", "1"),
        ("connection.failed.authentication.delay.ms", "0"),
    ];
    for (name, value) in usual.iter().chain(more) {
        sources.set(name, *value, Origin::Code);
    }
    sources.into_config().unwrap()
}

pub(super) fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

/// A broker and one connection to it.
pub(super) struct Sandbox {
    pub broker: Arc<Broker>,
    context: Context,
    is_patient: bool,
}

impl Sandbox {
    pub async fn start(disk: &SimFs) -> Result<Sandbox, String> {
        Self::on(disk, None).await
    }

    pub async fn on(disk: &SimFs, bucket: Option<&Client>) -> Result<Sandbox, String> {
        let config = bucket.map_or_else(|| &*CONFIG, |_| &*BUCKET_CONFIG);
        Self::new(disk, bucket, config.clone()).await
    }

    pub async fn with(disk: &SimFs, settings: &[(&str, &str)]) -> Result<Sandbox, String> {
        Self::new(disk, None, config(settings)).await
    }

    async fn new(disk: &SimFs, bucket: Option<&Client>, config: Config) -> Result<Sandbox, String> {
        let started = Broker::start_on(
            bucket,
            config,
            Arc::new(disk.clone()),
            Clock::manual(NOW_MS),
        );
        let broker = started.await.map_err(|error| error.to_string())?;
        Ok(Sandbox {
            context: connect(&broker, None),
            broker,
            is_patient: true,
        })
    }

    /// A client that is not patient hangs up as soon as its request is parked.
    pub fn reconnect(&mut self, is_patient: bool) {
        (self.context, self.is_patient) = (connect(&self.broker, None), is_patient);
    }

    /// To a listener that wants a login.
    pub fn reconnect_for_sasl(&mut self) {
        self.context = connect(&self.broker, Some(REALM.clone()));
    }

    /// The bytes of the answer that are in memory, length included. A parked request has none.
    pub async fn answer(&mut self, frame: Bytes) -> Result<Vec<u8>, Refusal> {
        let request = Request::parse(frame, &self.context)?;
        let (is_cancellable, is_patient) = (request.api.is_cancellable, self.is_patient);
        let parked = async {
            for _ in 0..TURNS_MAX {
                tokio::task::yield_now().await;
                self.broker.store.finish_writes().await;
            }
            if is_patient {
                tokio::time::sleep(PARKED_MAX).await;
            }
        };
        let reply = tokio::select! {
            biased;
            reply = request.answer(&mut self.context, None) => reply,
            () = parked, if is_cancellable => return Ok(Vec::new()),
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

    /// What a consumer is served from the first two partitions, each up to its end or first error.
    pub async fn read_all(&self) -> Vec<Served> {
        let mut served = Vec::new();
        for partition in self.partitions() {
            let mut next = Some(logs::from(0));
            while let Some(request) = next {
                next = match partition.read(request).await {
                    Ok(fetched) if fetched.is_pending => {
                        tokio::task::yield_now().await;
                        next
                    }
                    fetched => fetched
                        .ok()
                        .and_then(|it| logs::consume(request, it, &mut served)),
                };
            }
        }
        served
    }

    fn partitions(&self) -> Vec<Arc<Partition>> {
        let topics = self.broker.catalog.topics();
        Vec::from_iter(topics.iter().flat_map(|it| &it.partitions).take(2).cloned())
    }

    /// Lets every deadline of the data pass, meets it, and stops.
    pub async fn finish(&self) {
        for _first_the_values_then_the_tombstones in 0..2 {
            self.broker.clock.advance(Duration::from_hours(30));
            self.broker.store.run_due().await;
        }
        self.broker.shutdown().await;
        assert_eq!(self.broker.store.failure(), None);
    }

    /// Gives an empty broker the data of the [`Fixture`].
    pub async fn fill(&mut self) -> Arc<Topic> {
        let created = self.broker.catalog.create_topic(NewTopic::named(NAME));
        let topic = created.await.unwrap();
        let partition = &topic.partitions[1];
        for codec in [Codec::None, Codec::Lz4] {
            let batch = || BatchBuilder::new().codec(codec).timestamp(NOW_MS);
            let values = batch()
                .put("a", "1")
                .put("b", "2")
                .put(codec.to_string(), "3");
            for batch in [values, batch().put("a", "4").delete("b")] {
                partition.append(batch.checked()).await.unwrap();
            }
            partition.compact_now().await.unwrap();
        }
        for frame in samples::history() {
            self.answer(frame.into()).await.unwrap();
        }
        let offsets = partition.offsets().await.unwrap();
        assert_eq!((offsets.last_stable, offsets.high_watermark), (14, 15));
        self.broker.catalog.topic(NAME).unwrap()
    }
}

fn connect(broker: &Arc<Broker>, realm: Option<Arc<Realm>>) -> Context {
    let listener = Endpoint {
        name: "PLAINTEXT".into(),
        node_id: broker.config.node.id.into(),
        host: "localhost".into(),
        port: 9092,
        is_encrypted: false,
        realm,
    };
    let (budget, peer) = (Arc::new(Budget::new(64 << 20)), ([127, 0, 0, 1], 1).into());
    Context::new(broker.clone(), listener, budget, Arc::default(), peer)
}

/// Reads, searches, writes and compacts. Gives what a consumer is served at first, unless the broker
/// refuses to start.
pub(super) fn put_to_work(files: &Files, bucket: Option<&Client>) -> Option<Vec<Served>> {
    let disk = logs::disk_with(files);
    runtime().block_on(async {
        let sandbox = Sandbox::on(&disk, bucket).await.ok()?;
        let served = sandbox.read_all().await;
        for partition in sandbox.partitions() {
            let delete = BatchBuilder::new().timestamp(NOW_MS).delete("a");
            let _any_may_fail = (
                partition.offset_for_time(NOW_MS, true).await,
                partition.find_key(b"a", Search::Filtered).await,
                partition.status().await,
                partition.append(delete.checked()).await,
            );
        }
        sandbox.finish().await;
        Some(served)
    })
}

async fn make_fixture() -> Fixture {
    let disk = SimFs::new(1);
    let mut sandbox = Sandbox::start(&disk).await.unwrap();
    let topic = sandbox.fill().await;
    sandbox.broker.shutdown().await;
    let mut files = disk.contents();
    // Nothing reads it, and it is far larger than all the rest.
    let ballast = files
        .iter_mut()
        .find(|it| it.0.ends_with("lastword.ballast"));
    ballast.unwrap().1.clear();
    Fixture {
        files,
        topic_id: topic.id,
        partition_dir: Path::new(DATA_DIR).join(topic.partitions[1].id().dir_name()),
    }
}
