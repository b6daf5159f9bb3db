//! One process's way to a store in memory. Requests are slow, fail, lose their answers, or arrive
//! after their sender has given up.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;

use super::client::Client;

#[derive(Clone, Default)]
pub struct Bucket {
    store: Arc<InMemory>,
    late: Arc<Mutex<Vec<Arrival>>>,
}

type Arrival = std::pin::Pin<Box<dyn Future<Output = ()> + Send>>;

#[derive(Clone)]
pub struct Link {
    bucket: Bucket,
    rng: Arc<Mutex<Rng>>,
    pub state: watch::Sender<State>,
    is_alive: Arc<dyn Fn() -> bool + Send + Sync>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Sound,
    Faulty,
    /// Requests and answers wait, as they do for a process that is stopped.
    Paused,
    Down,
}

impl Bucket {
    /// Once `is_alive` is false nothing new reaches the store, and the head seems to be gone.
    pub fn link(&self, seed: u64, is_alive: impl Fn() -> bool + Send + Sync + 'static) -> Link {
        Link {
            bucket: self.clone(),
            rng: Arc::new(Rng::with_seed(seed).into()),
            state: watch::Sender::new(State::Sound),
            is_alive: Arc::new(is_alive),
        }
    }

    /// Lets one of the requests arrive that were given up, and says whether there was one.
    pub async fn deliver_late(&self, rng: &mut Rng) -> bool {
        let request = {
            let mut late = self.late.lock();
            rng.choice(0..late.len()).map(|it| late.swap_remove(it))
        };
        match request {
            Some(request) => request.await,
            None => return false,
        }
        true
    }

    /// Every object's name and bytes.
    pub async fn objects(&self) -> Vec<(String, Vec<u8>)> {
        let (copy, mut objects) = (self.store.fork(), Vec::new());
        for meta in copy.list(None).try_collect::<Vec<_>>().await.unwrap() {
            let bytes = copy.get(&meta.location).await.unwrap().bytes().await;
            objects.push((meta.location.into(), bytes.unwrap().into()));
        }
        objects
    }

    pub async fn holding(objects: Vec<(String, Vec<u8>)>) -> Self {
        let bucket = Self::default();
        for (name, bytes) in objects {
            bucket.store.put(&name.into(), bytes.into()).await.unwrap();
        }
        bucket
    }
}

impl Link {
    pub fn client(&self) -> Client {
        Client::new(Arc::new(self.clone()), "s3://simulated")
    }

    pub fn set(&self, state: State) {
        self.state.send_replace(state);
    }

    async fn travel(&self) {
        let draw = self.rng.lock().u64(..100);
        if *self.state.borrow() == State::Faulty && draw < 30 {
            sleep(Duration::from_millis(draw * draw / 100)).await;
        }
        let mut state = self.state.subscribe();
        let _never_closed = state.wait_for(|it| *it != State::Paused).await.map(drop);
    }

    async fn send<T: Send, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        request: impl FnOnce(Arc<InMemory>) -> F + Send + 'static,
    ) -> Result<T> {
        let failure = |status| Error::Generic {
            store: "simulated",
            source: format!("status code: {status}: ").into(),
        };
        // The process is gone, and this only makes its remains end soon.
        let store = match (self.is_alive)() {
            true => self.bucket.store.clone(),
            false => return request(Arc::default()).await,
        };
        self.travel().await;
        let draw = match *self.state.borrow() {
            State::Down => 0,
            State::Faulty => self.rng.lock().u8(..40),
            _ => u8::MAX,
        };
        let answer = match draw {
            0 => Err(failure("503 Slow Down")),
            1 => request(store).await.and(Err(failure("502 Bad Gateway"))),
            2 => {
                let arrive = Box::pin(async move { drop(request(store).await) });
                self.bucket.late.lock().push(arrive);
                Err(failure("504 Gateway Timeout"))
            }
            _ => request(store).await,
        };
        self.travel().await;
        answer
    }

    /// One request with many answers.
    fn send_for_stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(Arc<InMemory>) -> BoxStream<'static, Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let link = self.clone();
        let all = async move { link.send(|it| request(it).try_collect::<Vec<_>>()).await };
        let each = stream::once(all).map_ok(|all| stream::iter(all).map(Ok));
        each.try_flatten().boxed()
    }
}

#[async_trait]
impl ObjectStore for Link {
    async fn put_opts(&self, at: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        let at = at.clone();
        (self.send(|it| async move { it.put_opts(&at, bytes, how).await })).await
    }

    async fn get_opts(&self, at: &Path, how: GetOptions) -> Result<GetResult> {
        let at = at.clone();
        (self.send(|it| async move { it.get_opts(&at, how).await })).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.send_for_stream(|it| it.delete_stream(paths))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let prefix = prefix.cloned();
        self.send_for_stream(move |it| it.list(prefix.as_ref()))
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        panic!("its parts would hide from a listing")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        panic!("the broker has no use for it")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        panic!("the broker has no use for it")
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a simulated link")
    }
}

impl std::fmt::Display for Link {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, formatter)
    }
}
