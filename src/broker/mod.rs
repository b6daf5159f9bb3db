//! Owns the parts, and starts and stops them.

pub mod repair;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::auth::Credentials;
use crate::catalog::{Catalog, CatalogError, Topic};
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::Fs;
use crate::group::Groups;
use crate::store::{StorageError, Store};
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
    /// Opens the data directory, replays the internal logs and creates the declared topics.
    /// Partitions open later, on first use or in the background.
    pub async fn start(
        config: Config,
        fs: Arc<dyn Fs>,
        clock: Clock,
    ) -> Result<Arc<Self>, StartError> {
        let store = Store::open(fs, clock.clone(), &config.storage)?;
        let started = Self::start_on(Arc::clone(&store), Arc::new(config), clock).await;
        if started.is_err() {
            store.shutdown().await;
        }
        started
    }

    async fn start_on(
        store: Arc<Store>,
        config: Arc<Config>,
        clock: Clock,
    ) -> Result<Arc<Self>, StartError> {
        let catalog = Catalog::open(Arc::clone(&store), Arc::clone(&config))?;
        let groups = Groups::open(Arc::clone(&store), Arc::clone(&catalog), &config)?;
        let transactions = Transactions::open(
            Arc::clone(&store),
            Arc::clone(&catalog),
            Arc::clone(&groups),
            &config,
        )?;
        let credentials = Credentials::open(&store)?;
        store.start(groups.clone());
        transactions.resume().await;
        catalog.create_declared_topics().await?;

        let mut timers = JoinSet::new();
        timers.spawn(vital(
            &store,
            "the groups' timer",
            Arc::clone(&groups).run(),
        ));
        timers.spawn(vital(
            &store,
            "the transactions' timer",
            Arc::clone(&transactions).run(),
        ));
        timers.spawn(Arc::clone(&catalog).finish_deletions());
        Ok(Arc::new(Self {
            config,
            clock,
            store,
            catalog,
            groups,
            transactions,
            credentials,
            timers: Mutex::new(timers),
        }))
    }

    /// Deletes a topic, its files and the offsets that groups have committed in it.
    pub async fn delete_topic(&self, topic: &Topic) -> Result<(), CatalogError> {
        self.catalog.delete_topic(topic.id).await?;
        self.groups.forget_topic(topic.id).await;
        Ok(())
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
