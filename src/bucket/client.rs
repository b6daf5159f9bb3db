//! Requests to the store: their timeouts, their retries, their count, and words for their failures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error, GetOptions, ObjectStore, PutMode, PutPayload, PutResult, UpdateVersion};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use crate::format::FormatError;
use crate::log::StorageError;

/// How long one try may take, beside the time for its bytes.
pub(super) const TRY_TIMEOUT: Duration = Duration::from_secs(5);
const BYTES_PER_SECOND_MIN: u64 = 256 * 1024;
/// Transfers share the link, so each try that runs out of time allows the next twice as much.
const SLACK_MAX: u64 = 32;
const PAUSE_MIN: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_secs(1);
/// S3 lists, and deletes, this many objects in one request.
const PAGE_OBJECTS: usize = 1000;

/// What fencing rests on. The simulator breaks each in turn, and must then find a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Store a journal object, then read the head, and acknowledge only if it is still ours.
    CheckAfterPut,
    /// A successor swaps the head, and only then reads the journal.
    SwapBeforeRead,
    /// It publishes a checkpoint before it serves, which fixes where the old epoch ended.
    CheckpointBeforeServing,
    /// Delete only after a checkpoint of one's own, and nothing of a later epoch.
    SpareLaterEpochs,
}

/// Since the start. Each try counts.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Requests {
    pub get: u64,
    pub put: u64,
    pub list: u64,
    pub delete: u64,
    pub failed: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

/// A request that has failed, and is being tried again.
#[derive(Clone, Debug)]
pub struct Trouble {
    pub since: Instant,
    pub cause: String,
}

/// Its clones share the count of requests and the list of troubles.
#[derive(Clone)]
pub struct Client {
    store: Arc<dyn ObjectStore>,
    url: Arc<str>,
    requests: Arc<Mutex<Requests>>,
    troubles: Arc<Mutex<BTreeMap<u64, Trouble>>>,
    /// How long a request is tried. `None` is for ever, even if the store refuses it.
    patience: Option<Duration>,
    #[cfg(test)]
    pub broken_rule: Option<Rule>,
}

#[derive(Clone, Copy, Debug)]
enum Verb {
    Get,
    Put,
    List,
    Delete,
}

/// Why one try failed.
struct Failure {
    cause: String,
    /// The store has answered, and would say the same again.
    is_refusal: bool,
}

/// Takes a request off the list of troubles, however it ends.
struct Listed<'a>(&'a Client, u64);

impl Client {
    pub fn new(store: Arc<dyn ObjectStore>, url: &str) -> Self {
        Self {
            store,
            url: url.into(),
            requests: Arc::default(),
            troubles: Arc::default(),
            patience: None,
            #[cfg(test)]
            broken_rule: None,
        }
    }

    /// A client for one kind of work, with troubles of its own.
    pub fn lane(&self, patience: Option<Duration>) -> Self {
        Self {
            troubles: Arc::default(),
            patience,
            ..self.clone()
        }
    }

    pub fn obeys(&self, rule: Rule) -> bool {
        #[cfg(test)]
        let broken = self.broken_rule;
        #[cfg(not(test))]
        let broken = None;
        broken != Some(rule)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn requests(&self) -> Requests {
        *self.requests.lock()
    }

    /// The oldest.
    pub fn trouble(&self) -> Option<Trouble> {
        let troubles = self.troubles.lock();
        troubles.values().min_by_key(|it| it.since).cloned()
    }

    pub fn error(&self, reason: impl Into<String>) -> StorageError {
        StorageError::Bucket {
            url: self.url.clone(),
            reason: reason.into(),
        }
    }

    pub fn missing(&self, name: &str) -> StorageError {
        self.error(format!("the object {name} is missing"))
    }

    pub fn unreadable(&self, name: &str, error: FormatError) -> StorageError {
        self.error(match error {
            FormatError::Damaged(reason) => format!("the object {name} is damaged: {reason}"),
            FormatError::Newer { found, known } => format!(
                "the object {name} has format version {found}, and this lastword reads up to \
                 {known}: use a newer release"
            ),
        })
    }

    /// The bytes and the ETag, if there is such an object.
    pub async fn get(
        &self,
        name: &str,
        range: Option<Range<u64>>,
    ) -> Result<Option<(Bytes, Option<String>)>, StorageError> {
        let (path, range) = (&Path::from(name), &range);
        let get = |slack| async move {
            let options = GetOptions::new().with_range(range.clone());
            let found = match within(0, self.store.get_opts(path, options)).await? {
                Err(error @ Error::NotFound { .. }) if !lacks_bucket(&error) => return Ok(None),
                found => found?,
            };
            let (etag, size) = (
                found.meta.e_tag.clone(),
                found.range.end - found.range.start,
            );
            let bytes = within(size * slack, found.bytes()).await??;
            self.requests.lock().bytes_received += size;
            Ok(Some((bytes, etag)))
        };
        self.retry(Verb::Get, name, get).await
    }

    /// The name must never be given other contents, so that a late try does no harm.
    pub async fn put(&self, name: &str, payload: PutPayload) -> Result<(), StorageError> {
        let (payload, mode) = (&payload, &PutMode::Overwrite);
        let put = |slack| async move { Ok(self.try_put(name, payload, mode, slack).await??) };
        self.retry(Verb::Put, name, put).await.map(drop)
    }

    /// Writes if the object has this ETag, or with none, if there is no object. `None` says that
    /// the condition failed, perhaps only because an earlier try succeeded.
    pub async fn put_if(
        &self,
        name: &str,
        bytes: Vec<u8>,
        etag: Option<&str>,
    ) -> Result<Option<PutResult>, StorageError> {
        let payload = PutPayload::from(bytes);
        let mode = etag.map_or(PutMode::Create, |etag| {
            PutMode::Update(UpdateVersion {
                e_tag: Some(etag.to_owned()),
                version: None,
            })
        });
        let put = |_| async {
            match self.try_put(name, &payload, &mode, 1).await? {
                Err(Error::Precondition { .. } | Error::AlreadyExists { .. }) => Ok(None),
                stored => Ok(Some(stored?)),
            }
        };
        self.retry(Verb::Put, name, put).await
    }

    async fn try_put(
        &self,
        name: &str,
        payload: &PutPayload,
        mode: &PutMode,
        slack: u64,
    ) -> Result<Result<PutResult, Error>, Failure> {
        let (path, size) = (Path::from(name), payload.content_length() as u64);
        self.requests.lock().bytes_sent += size;
        within(
            size * slack,
            self.store
                .put_opts(&path, payload.clone(), mode.clone().into()),
        )
        .await
    }

    /// The names under `dir`, or all of them.
    pub async fn list(&self, dir: Option<&str>) -> Result<Vec<String>, StorageError> {
        let path = dir.map(Path::from);
        let list = |_| async {
            let (mut listing, mut names) = (self.store.list(path.as_ref()), Vec::new());
            // The time for about a page of XML.
            while let Some(object) = within(1 << 20, listing.try_next()).await?? {
                names.push(object.location.into());
            }
            self.requests.lock().list += (names.len() / PAGE_OBJECTS) as u64;
            Ok(names)
        };
        self.retry(Verb::List, dir.unwrap_or("the prefix"), list)
            .await
    }

    pub async fn delete(&self, names: &[String]) -> Result<(), StorageError> {
        for page in names.chunks(PAGE_OBJECTS) {
            let delete = |_| async {
                let paths = Vec::from_iter(page.iter().map(|name| Ok(Path::from(&**name))));
                let mut deleted = self.store.delete_stream(stream::iter(paths).boxed());
                while let Some(outcome) = within(16 << 20, deleted.next()).await? {
                    match outcome {
                        Ok(_) | Err(Error::NotFound { .. }) => {}
                        Err(error) => return Err(error.into()),
                    }
                }
                Ok(())
            };
            self.retry(Verb::Delete, &page[0], delete).await?;
        }
        Ok(())
    }

    async fn retry<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        verb: Verb,
        name: &str,
        request: impl Fn(u64) -> F,
    ) -> Result<T, StorageError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let listed = Listed(self, NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let (since, mut pause, mut slack) = (Instant::now(), PAUSE_MIN, 1);
        loop {
            *verb.count_in(&mut self.requests.lock()) += 1;
            let began = Instant::now();
            let failure = match request(slack).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            self.requests.lock().failed += 1;
            let verb = format!("{verb:?}").to_uppercase();
            let cause = format!("{verb} of {name} failed: {}", failure.cause);
            if (self.patience).is_some_and(|it| failure.is_refusal || since.elapsed() >= it) {
                return Err(self.error(cause));
            }
            (self.troubles.lock()).insert(listed.1, Trouble { since, cause });
            if began.elapsed() >= TRY_TIMEOUT {
                slack = SLACK_MAX.min(slack * 2);
            }
            sleep(pause).await;
            pause = PAUSE_MAX.min(pause * 2);
        }
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.troubles.lock().remove(&self.1);
    }
}

impl Verb {
    fn count_in(self, requests: &mut Requests) -> &mut u64 {
        match self {
            Self::Get => &mut requests.get,
            Self::Put => &mut requests.put,
            Self::List => &mut requests.list,
            Self::Delete => &mut requests.delete,
        }
    }
}

async fn within<T>(bytes: u64, request: impl Future<Output = T>) -> Result<T, Failure> {
    let limit = TRY_TIMEOUT + Duration::from_secs(bytes / BYTES_PER_SECOND_MIN);
    timeout(limit, request).await.map_err(|_| Failure {
        cause: format!("no answer in {} s", limit.as_secs()),
        is_refusal: false,
    })
}

pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn lacks_bucket(error: &Error) -> bool {
    error.to_string().contains("<Code>NoSuchBucket</Code>")
}

/// An answer's body can repeat the request, keys and tokens too, so only its code is kept.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        let between = |start, end| Some(text.split_once(start)?.1.split_once(end)?.0);
        let code = between("<Code>", "</Code>");
        let code = code.filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let status = between("status code: ", ":");
        let hint = match code {
            Some("NoSuchBucket") => ": there is no such bucket",
            Some("InvalidAccessKeyId" | "SignatureDoesNotMatch") => {
                ": check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            }
            Some("AccessDenied") => ": the keys must allow get, put, list and delete",
            Some("PermanentRedirect" | "AuthorizationHeaderMalformed") => ": check AWS_REGION",
            _ => "",
        };
        let cause = match (status, code) {
            (Some(status), Some(code)) => format!("{status} ({code}){hint}"),
            (Some(only), None) | (None, Some(only)) => only.to_owned(),
            (None, None) => root_cause(&error),
        };
        let is_passing = |status: &str| {
            ["408", "409", "429", "5"]
                .iter()
                .any(|it| status.starts_with(it))
        };
        Self {
            cause: cause.replace(char::is_control, " "),
            is_refusal: status.is_some_and(|it| !is_passing(it)) && code != Some("RequestTimeout"),
        }
    }
}

#[cfg(test)]
mod tests {
    use object_store::memory::InMemory;

    use super::*;

    #[tokio::test]
    async fn a_transfer_that_ran_out_of_time_gets_more() {
        let client =
            Client::new(Arc::new(InMemory::new()), "s3://slow").lane(Some(TRY_TIMEOUT * 2));
        let transfer = |slack| async move {
            if slack == 1 {
                within(0, std::future::pending::<()>()).await?;
            }
            Ok(slack)
        };
        assert_eq!(client.retry(Verb::Put, "a", transfer).await.unwrap(), 2);
    }

    #[test]
    fn an_answers_body_stays_out_of_the_error() {
        let failure = |status: &str, body: &str| {
            Failure::from(Error::Generic {
                store: "S3",
                source: format!("Server returned non-2xx status code: {status}: {body}").into(),
            })
        };
        let refused = failure(
            "403 Forbidden",
            "<Error><Code>InvalidToken</Code><Token-0>secret</Token-0></Error>",
        );
        assert_eq!(refused.cause, "403 Forbidden (InvalidToken)");
        assert!(refused.is_refusal);
        let throttled = failure("503 Service Unavailable", "x-amz-security-token: secret");
        assert_eq!(throttled.cause, "503 Service Unavailable");
        assert!(!throttled.is_refusal);
    }
}
