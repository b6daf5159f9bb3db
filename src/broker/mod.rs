//! Owns the parts, and starts and stops them.

pub mod admin;
pub mod repair;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::auth::acl::Authorizer;
use crate::auth::quota::Quotas;
use crate::auth::{Access, Caller, Credentials};
use crate::bucket::Client;
use crate::catalog::{Catalog, CatalogError, Topic};
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::Fs;
use crate::group::Groups;
use crate::metrics::Traffic;
use crate::receipt::Receipts;
use crate::store::{StorageError, Store};
use crate::tls::Certificates;
use crate::txn::Transactions;

/// Everything that a request can act on.
pub struct Broker {
    pub config: Arc<Config>,
    pub clock: Clock,
    pub store: Arc<Store>,
    pub catalog: Arc<Catalog>,
    pub groups: Arc<Groups>,
    pub transactions: Arc<Transactions>,
    pub credentials: Credentials,
    pub access: Arc<Access>,
    pub quotas: Arc<Quotas>,
    pub receipts: Receipts,
    pub traffic: Traffic,
    pub certificates: Arc<Certificates>,
    /// The coordinators' timer loops, and the removal of half-deleted topics.
    timers: Mutex<JoinSet<()>>,
}

/// Why a broker cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
}

impl Broker {
    #[cfg(any(test, fuzzing))]
    pub async fn start(
        config: Config,
        fs: Arc<dyn Fs>,
        clock: Clock,
    ) -> Result<Arc<Self>, StartError> {
        Self::start_on(None, config, fs, clock).await
    }

    /// Opens the data directory, replays the internal logs and creates the declared topics. Without
    /// a bucket, partitions open later, on first use or in the background.
    pub async fn start_on(
        bucket: Option<&Client>,
        config: Config,
        fs: Arc<dyn Fs>,
        clock: Clock,
    ) -> Result<Arc<Self>, StartError> {
        let store = match bucket {
            Some(bucket) => Store::open_on(bucket, fs, clock, &config).await?,
            None => Store::open(fs, clock, &config.storage)?,
        };
        let broker = Self::on(store, config).await?;
        match broker.begin_work().await {
            Ok(()) => Ok(broker),
            Err(error) => {
                broker.shutdown().await;
                Err(error.into())
            }
        }
    }

    /// Opens the data directory and replays the internal logs. Nothing happens by itself in such a
    /// broker: no pass, no retention and no timeout.
    pub async fn open(
        config: Config,
        fs: Arc<dyn Fs>,
        clock: Clock,
    ) -> Result<Arc<Self>, StorageError> {
        Self::on(Store::open(fs, clock, &config.storage)?, config).await
    }

    async fn on(store: Arc<Store>, config: Config) -> Result<Arc<Self>, StorageError> {
        let clock = store.clock().clone();
        let opened = Self::replay(Arc::clone(&store), Arc::new(config), clock);
        if opened.is_err() {
            store.shutdown().await;
        }
        opened
    }

    fn replay(
        store: Arc<Store>,
        config: Arc<Config>,
        clock: Clock,
    ) -> Result<Arc<Self>, StorageError> {
        let catalog = Catalog::open(Arc::clone(&store), Arc::clone(&config))?;
        let groups = Groups::open(Arc::clone(&store), Arc::clone(&catalog), &config)?;
        let transactions = Transactions::open(
            Arc::clone(&store),
            Arc::clone(&catalog),
            Arc::clone(&groups),
            &config,
        )?;
        let authorizer = Authorizer::open(&store, &config.access)?;
        let traffic = Traffic::default();
        Ok(Arc::new(Self {
            credentials: Credentials::open(&store)?,
            access: Access::new(authorizer, clock.clone(), traffic.clone()),
            quotas: Quotas::open(&store, &config.access)?,
            receipts: Receipts::open(&store)?,
            config,
            clock,
            store,
            catalog,
            groups,
            transactions,
            traffic,
            certificates: Arc::default(),
            timers: Mutex::default(),
        }))
    }

    /// Makes a copy that may lack acknowledged writes safe to serve, and does nothing to any other
    /// directory. The store has raised the leader epoch already, which takes care of consumers,
    /// producer ids and sequences. After a crash the next start does it all again.
    async fn take_over(&self) -> Result<(), StorageError> {
        if !self.store.is_behind() {
            return Ok(());
        }
        self.transactions.fence_all().await?;
        self.store.mark_taken_over().await?;
        tracing::info!(
            "this data directory is a copy that may lack the last writes: the leader epoch is now {}, \
             open transactions are aborted, and transactional producers must start again",
            self.store.leader_epoch()
        );
        Ok(())
    }

    async fn begin_work(&self) -> Result<(), CatalogError> {
        let Self {
            store,
            catalog,
            groups,
            transactions,
            ..
        } = self;
        store.check_logs().await?;
        self.take_over().await?;
        store.begin_copying().await?;
        store.start(groups.clone());
        transactions.resume().await;
        self.receipts.close_unfinished().await;
        catalog.create_declared_topics().await?;

        let mut timers = self.timers.lock();
        timers.spawn(vital(store, "the groups' timer", Arc::clone(groups).run()));
        timers.spawn(vital(
            store,
            "the transactions' timer",
            Arc::clone(transactions).run(),
        ));
        timers.spawn(Arc::clone(catalog).finish_deletions());
        Ok(())
    }

    /// The topics that the caller may describe.
    pub fn topics_seen_by(&self, caller: &Caller) -> Vec<Arc<Topic>> {
        let mut topics = self.catalog.topics();
        topics.retain(|topic| caller.sees(&topic.name));
        topics
    }

    /// Deletes a topic, its files and the offsets that groups have committed in it.
    pub async fn delete_topic(&self, topic: &Topic) -> Result<(), CatalogError> {
        self.catalog.delete_topic(topic.id).await?;
        self.groups.forget_topic(topic.id).await;
        Ok(())
    }

    /// Moves the clock forward, and returns when all that this makes due is done.
    pub async fn advance_clock(&self, by: Duration) {
        self.clock.advance(by);
        self.groups.expire_offsets().await;
        self.store.run_due().await;
    }

    /// Syncs what is written and releases the data directory. Stop the listeners first.
    pub async fn shutdown(&self) {
        let mut timers = std::mem::take(&mut *self.timers.lock());
        timers.shutdown().await;
        self.store.shutdown().await;
    }
}

/// Has the broker stop if `task` panics.
fn vital<F: Future>(
    store: &Arc<Store>,
    name: &'static str,
    task: F,
) -> impl Future<Output = F::Output> + use<F> {
    let store = Arc::clone(store);
    async move {
        let _fatal = store.stop_on_panic(name);
        task.await
    }
}
