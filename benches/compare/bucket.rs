//! MinIO behind a proxy that delays and counts requests, and plain requests that take the same path.

use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::{ObjectStoreExt, PutPayload};
use tokio::runtime::Runtime;

use crate::broker::Recipe;
use crate::figures::Side;
use crate::session::Session;
use crate::support::s3::{self, S3};
use crate::support::s3_proxy::{Fault, Proxy};
use crate::text;

const DELAY: Duration = Duration::from_millis(50);
/// As many as the broker has journal objects in flight.
const AT_ONCE: usize = 16;

/// One prefix, with a proxy of its own. The server and its files go with the last one.
pub struct Bucket {
    pub proxy: Proxy,
    prefix: String,
    client: AmazonS3,
    runtime: Runtime,
    server: Rc<S3>,
}

impl Bucket {
    /// On a new server, with the delay of the session's side.
    pub fn start(session: &Session) -> Bucket {
        // The server's files belong on the disk that is measured.
        let _already_there = tempfile::env::override_temp_dir(session.directory);
        Bucket::on(Rc::new(S3::start()), session.side)
    }

    /// Another prefix on the same server.
    pub fn neighbour(&self, side: Side) -> Bucket {
        Bucket::on(self.server.clone(), side)
    }

    fn on(server: Rc<S3>, side: Side) -> Bucket {
        let proxy = Proxy::to(&server.address());
        let bucket = Bucket {
            prefix: format!("{:08x}", fastrand::u32(..)),
            client: s3::client(&proxy.address()),
            runtime: Runtime::new().unwrap(),
            proxy,
            server,
        };
        bucket.set_delay(side);
        bucket
    }

    pub fn set_delay(&self, side: Side) {
        self.proxy.set(match side {
            Side::Baseline => Fault::None,
            Side::Subject => Fault::Delay(DELAY),
        });
    }

    /// A broker on this prefix, with `acks` as its `bucket.acks`.
    pub fn recipe(&self, acks: &str) -> Recipe {
        Recipe {
            settings: vec![
                format!("bucket.url=s3://{}/{}", s3::BUCKET, self.prefix),
                format!("bucket.acks={acks}"),
            ],
            environment: s3::environment(&self.proxy.address()).into(),
            ..Recipe::default()
        }
    }

    /// The keys of the objects that hold a topic's batches, oldest segment first.
    pub fn objects_of(&self, topic: &str) -> Vec<String> {
        let mut keys = self.server.list(&self.prefix);
        keys.retain(|key| key.contains(topic) && key.contains(".log."));
        keys
    }

    /// Stores `count` new objects of `bytes` each, and returns how long that took.
    pub fn put(&self, count: u64, bytes: u64) -> Duration {
        let payload = PutPayload::from_static(text::value(0, bytes as usize).as_bytes());
        let put = |_| {
            let (client, payload) = (self.client.clone(), payload.clone());
            let key = format!("plain/{:016x}", fastrand::u64(..)).into();
            async move { client.put(&key, payload).await.map(|_| bytes) }
        };
        self.in_parallel((0..count).map(put)).1
    }

    /// Reads whole objects, and returns their bytes and how long that took.
    pub fn get(&self, keys: &[String]) -> (u64, Duration) {
        let get = |key: &String| {
            let (client, key) = (self.client.clone(), key.as_str().into());
            let count = async |sum, part: Bytes| Ok(sum + part.len() as u64);
            async move { (client.get(&key).await?.into_stream().try_fold(0, count)).await }
        };
        self.in_parallel(keys.iter().map(get))
    }

    fn in_parallel(
        &self,
        requests: impl Iterator<Item = impl Future<Output = object_store::Result<u64>> + Send + 'static>,
    ) -> (u64, Duration) {
        let start = Instant::now();
        let tasks = stream::iter(requests).map(|request| self.runtime.spawn(request));
        let sizes = (tasks.buffer_unordered(AT_ONCE)).map(|size| size.unwrap().unwrap());
        let sizes: Vec<u64> = self.runtime.block_on(sizes.collect());
        (sizes.iter().sum(), start.elapsed())
    }
}
