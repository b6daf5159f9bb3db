//! The receipts of `forget` and `erase`: a signed chain in an internal log, beside what it takes to
//! repeat each erasure on a copy.
//!
//! A job stores a draft of its receipt before it changes anything. If the broker stops first, the
//! next start signs that draft, so no job ends without a word. Only the end of the chain is kept in
//! memory.

mod document;
pub mod record;
pub mod signature;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value as Json;
use uuid::Uuid;

pub use self::document::Document;
pub use self::record::Erasure;
use self::record::{Key, Value, decode, entry};
use self::signature::Signer;
pub use self::signature::{Link, verify};
use crate::store::{InternalLog, StorageError, Store};

const LOG_NAME: &str = "receipts";

pub struct Receipts {
    log: InternalLog,
    signer: Arc<Signer>,
    last: Arc<Mutex<Link>>,
    /// The drafts that the last stop left.
    unfinished: Mutex<BTreeMap<Uuid, String>>,
    /// Keys the fingerprints of selectors.
    pub fingerprint_key: [u8; 32],
}

/// All that the log holds of one job.
#[derive(Default)]
pub struct StoredJob {
    /// `None` until the job has ended.
    pub receipt: Option<StoredReceipt>,
    /// Part 0 has the selectors, and each later one some keys that they deleted.
    pub erasures: BTreeMap<u32, Erasure>,
}

pub struct StoredReceipt {
    pub link: Link,
    pub json: String,
}

impl StoredReceipt {
    fn new(json: String) -> Result<Self, String> {
        let link = Link::of_stored(&json).map_err(|error| error.to_string())?;
        Ok(Self { link, json })
    }
}

fn parse(json: &str) -> Result<Json, String> {
    let fields = serde_json::from_str(json).map_err(|error| error.to_string())?;
    Ok(Json::Object(fields))
}

impl Receipts {
    pub fn open(store: &Store) -> Result<Self, StorageError> {
        let log = store.logs.open_internal(LOG_NAME)?;
        let (mut drafts, mut last) = (BTreeMap::new(), Link::default());
        log.replay(|key, value| {
            match decode(key, value)? {
                (Key::Receipt { job }, Value::Draft(json)) => drop(drafts.insert(job, json)),
                (Key::Receipt { job }, Value::Signed(json)) => {
                    drafts.remove(&job);
                    last = StoredReceipt::new(json)?.link;
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(Self {
            log,
            signer: Arc::new(Signer::new(&store.derive_key("signing receipts"))),
            last: Arc::new(Mutex::new(last)),
            unfinished: Mutex::new(drafts),
            fingerprint_key: store.derive_key("fingerprints of selectors"),
        })
    }

    pub fn public_key(&self) -> String {
        self.signer.public_key()
    }

    /// Signs the drafts of the jobs that the last stop ended.
    pub async fn close_unfinished(&self) {
        let drafts = std::mem::take(&mut *self.unfinished.lock());
        for (job, draft) in drafts {
            tracing::warn!("the broker stopped before job {job} had ended: run its command again");
            if let Ok(draft) = parse(&draft) {
                let _else_at_the_next_start = self.finish(job, draft).await;
            }
        }
    }

    pub async fn begin(
        &self,
        job: Uuid,
        draft: String,
        erasure: Erasure,
    ) -> Result<(), StorageError> {
        let draft = entry(&Key::Receipt { job }, &Value::Draft(draft));
        let erasure = entry(&Key::Erasure { job, part: 0 }, &Value::Erasure(erasure));
        self.log.append(vec![draft, erasure]).await
    }

    /// It replaces any earlier erasure of the same part.
    pub async fn add(&self, job: Uuid, part: u32, erasure: Erasure) -> Result<(), StorageError> {
        let erasure = entry(&Key::Erasure { job, part }, &Value::Erasure(erasure));
        self.log.append(vec![erasure]).await
    }

    /// Signs the receipt, which must be an object, as the next in the chain, and stores it.
    pub async fn finish(&self, job: Uuid, mut receipt: Json) -> Result<Json, StorageError> {
        let (signer, last) = (self.signer.clone(), self.last.clone());
        let signed = self.log.submit(move |log| {
            let previous = last.lock().clone();
            signer.sign(&mut receipt, &previous);
            log.append(&[entry(
                &Key::Receipt { job },
                &Value::Signed(receipt.to_string()),
            )])?;
            *last.lock() = Link::of(&receipt);
            Ok(receipt)
        });
        signed.await
    }

    /// Gives each signed receipt and its size to `visit`, oldest first.
    pub async fn fold<T: Send + 'static>(
        &self,
        state: T,
        visit: impl Fn(&mut T, Json, usize) + Send + 'static,
    ) -> Result<T, StorageError> {
        let folded = self.log.fold(state, move |state, key, value| {
            if let (_, Value::Signed(json)) = decode(key, value)? {
                visit(state, parse(&json)?, json.len());
            }
            Ok(())
        });
        folded.await
    }

    pub async fn jobs(&self) -> Result<BTreeMap<Uuid, StoredJob>, StorageError> {
        let jobs = self
            .log
            .fold(BTreeMap::<_, StoredJob>::new(), |jobs, key, value| {
                match decode(key, value)? {
                    (Key::Receipt { job }, Value::Signed(json)) => {
                        jobs.entry(job).or_default().receipt = Some(StoredReceipt::new(json)?);
                    }
                    (Key::Erasure { job, part }, Value::Erasure(erasure)) => {
                        jobs.entry(job).or_default().erasures.insert(part, erasure);
                    }
                    _ => {}
                }
                Ok(())
            });
        jobs.await
    }

    /// The files that a repair set aside.
    pub async fn damaged_files(&self) -> Result<Vec<PathBuf>, StorageError> {
        self.log.damaged_files().await
    }

    /// Stores jobs that ended on the original of this data directory, with their signatures.
    pub async fn adopt(&self, mut jobs: Vec<(Uuid, StoredJob)>) -> Result<(), StorageError> {
        jobs.sort_by_key(|(_, job)| job.receipt.as_ref().map(|it| it.link.number));
        for (job, stored) in jobs {
            let erasure = |(part, it)| entry(&Key::Erasure { job, part }, &Value::Erasure(it));
            let receipt = |it: StoredReceipt| entry(&Key::Receipt { job }, &Value::Signed(it.json));
            let erasures = stored.erasures.into_iter().map(erasure);
            let entries = erasures.chain(stored.receipt.map(receipt));
            self.log.append(entries.collect()).await?;
        }
        Ok(())
    }
}
