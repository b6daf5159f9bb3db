//! Copying a Kafka cluster into a data directory, with every offset unchanged.
//!
//! A run surveys the source, marks its topics as unfinished in the directory's ledger, copies and
//! compares each partition, copies the groups, surveys again, and only then marks the topics whole.
//! No broker starts on an unfinished topic, so a run that is killed needs only to be repeated.

mod choice;
mod compare;
mod fault;
mod groups;
mod orphans;
mod partition;
mod pool;
mod progress;
mod reader;
mod report;
mod run;
mod settings;
mod source;
mod survey;
mod topics;

use std::sync::Arc;
use std::time::Instant;

use tokio::runtime::Handle;

pub use self::choice::Pattern;
pub use self::fault::Fault;
pub use self::progress::{Glance, Progress};
pub use self::report::Report;
use self::run::Run;
use self::source::Source;
use crate::broker::Broker;
use crate::client::ClientSettings;
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::Fs;
use crate::store::Ledger;

/// What to copy, and from where.
pub struct Order {
    pub servers: Vec<String>,
    pub client: ClientSettings,
    /// None chooses all.
    pub topics: Vec<Pattern>,
    /// Topics to delete from the copy first.
    pub drop: Vec<Pattern>,
}

/// It blocks, and must be called from outside `runtime`.
pub fn import(
    order: &Order,
    mut config: Config,
    fs: Arc<dyn Fs>,
    runtime: &Handle,
    progress: &Progress,
) -> Result<Report, Fault> {
    let started = Instant::now();
    let source = Source::connect(&order.servers, &order.client, progress)?;
    // The operator has asked by name, which that setting is not meant to stop.
    config.topics.delete_enabled = true;
    let broker = runtime.block_on(Broker::open(config, fs, Clock::system()))?;
    let ledger = runtime.block_on(ledger_for(&broker, &source.layout.cluster_id));
    let report = ledger.and_then(|ledger| {
        let run = Run {
            order,
            broker: &broker,
            runtime,
            progress,
            source,
            ledger,
            report: Report::default(),
            started_ms: broker.clock.wall_ms(),
        };
        run.run()
    });
    runtime.block_on(broker.shutdown());
    if let Some(failure) = broker.store.failure() {
        return Err(Fault::Failed(failure.to_owned()));
    }
    Ok(Report {
        elapsed_ms: started.elapsed().as_millis(),
        ..report?
    })
}

async fn ledger_for(broker: &Broker, cluster_id: &str) -> Result<Ledger, Fault> {
    let (store, dir) = (&broker.store, broker.store.data_dir());
    let reason = match Ledger::read(&**store.fs(), dir)? {
        Some(_) if !broker.receipts.jobs().await?.is_empty() => {
            "`forget` or `erase` has run in it, and the source would bring back what that removed"
                .to_owned()
        }
        Some(ledger) if ledger.cluster_id == cluster_id => return Ok(ledger),
        Some(Ledger {
            cluster_id: ours, ..
        }) => {
            format!("it is a copy of the cluster {ours}, and the source is {cluster_id}")
        }
        None if broker.catalog.topics().is_empty() && !store.is_behind() => {
            return Ok(Ledger {
                cluster_id: cluster_id.to_owned(),
                ..Ledger::default()
            });
        }
        None => "it has data that no import put there".to_owned(),
    };
    let dir = dir.display();
    Err(Fault::Failed(format!(
        "cannot import into {dir}: {reason}. Use an empty directory"
    )))
}
