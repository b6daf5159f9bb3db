//! The routes, each a thin skin over [`Inspector`].
//!
//! A key always travels in a POST body, so that it reaches no proxy's log and no browser's history.

mod admin;
mod records;

use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{ConnectInfo, DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::Value;

use super::auth::Guard;
use super::listener::Activity;
use super::login::Logins;
use super::{metrics, page};
use crate::inspect::record::Place;
use crate::inspect::report::{
    Applied, ApplyRequest, Backup, BackupRequest, Clients, ClientsRequest, ClockMoved,
    ClockRequest, Compaction, Erased, Explanation, Failure, Found, Health, HealthState, JobRequest,
    KeyRequest, Lookup, Progress, ReceiptList, RunningJob, SearchRequest, Status, Tail,
    TopicRequest, Verified, WholeRecord,
};
use crate::inspect::{self, InspectError, Inspector};
use crate::receipt::Document;

/// For a request with a selector for each row of a large file, and for its receipt.
const LARGE_BODY: DefaultBodyLimit = DefaultBodyLimit::max(16 * 1024 * 1024);

/// It has the rights of the request's caller.
type Shared = Extension<Inspector>;
type Body<T> = Result<Json<T>, JsonRejection>;
type Parameters<T> = Result<Query<T>, QueryRejection>;
type Answer<T> = Result<Json<T>, Rejected>;

/// What stands between a request and its route.
pub struct Gate {
    pub guard: Guard,
    pub logins: Arc<Logins>,
    pub inspector: Inspector,
}

/// `kafka_port` is the one that the first listener is bound to.
pub fn router(gate: Gate, kafka_port: u16) -> Router {
    let outline = async move |inspector: Shared| Json(inspector.outline(kafka_port).await);
    let unknown = async || Rejected(StatusCode::NOT_FOUND, "no such path".into());
    let wrong_method = async || {
        Rejected(
            StatusCode::METHOD_NOT_ALLOWED,
            "wrong method for this path".into(),
        )
    };
    page::routes()
        .merge(admin::routes())
        .merge(records::routes())
        .route("/health", get(health))
        .route("/health/ready", get(ready))
        .route("/metrics", get(scrape))
        .route("/api/status", get(status))
        .route("/api/clients", get(clients))
        .route("/api/progress", get(progress))
        .route("/api/outline", get(outline))
        .route("/api/tail", get(tail))
        .route("/api/record", get(record))
        .route("/api/get", post(lookup))
        .route("/api/explain", post(explain))
        .route("/api/compact", post(compact))
        .route("/api/erase", post(erase))
        .route("/api/find", post(find).layer(LARGE_BODY))
        .route("/api/forget", post(forget).layer(LARGE_BODY))
        .route("/api/jobs", get(jobs))
        .route("/api/jobs/cancel", post(cancel))
        .route("/api/receipts", get(receipts))
        .route("/api/receipts/{id}", get(receipt))
        .route("/api/receipts/verify", post(verify).layer(LARGE_BODY))
        .route("/api/receipts/apply", post(apply))
        .route("/api/backup", post(backup))
        .route("/api/advance-clock", post(advance_clock))
        .fallback(unknown)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(Arc::new(gate), guarded))
}

/// Every request passes here first, whether or not it has a route.
async fn guarded(
    State(gate): State<Arc<Gate>>,
    ConnectInfo(activity): ConnectInfo<Activity>,
    mut request: Request,
    next: Next,
) -> Response {
    let pass = (gate.guard).check(request.method(), request.uri().path(), request.headers());
    let mut response = match gate.logins.caller(pass, activity.peer()).await {
        Ok(caller) => {
            (request.extensions_mut()).insert(gate.inspector.acting_for(caller));
            activity.during(next.run(request)).await
        }
        Err(refusal) => Rejected(refusal.status(), refusal.to_string()).into_response(),
    };
    // This makes a browser ask for a password, which may be the token.
    let challenge = (response.status() == StatusCode::UNAUTHORIZED).then_some((
        header::WWW_AUTHENTICATE,
        "Basic realm=\"lastword\", charset=\"UTF-8\"",
    ));
    let always = [
        // A value in a cache would outlive its erasure.
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, page::CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    for (name, value) in always.into_iter().chain(challenge) {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn health(Extension(inspector): Shared) -> (StatusCode, Json<Health>) {
    let health = inspector.health().await;
    let code = match health.state {
        HealthState::Ready => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    (code, Json(health))
}

/// For probes that restart or unlist what fails them, which would cure no degraded broker.
async fn ready(Extension(inspector): Shared) -> Json<Health> {
    Json(inspector.health().await)
}

async fn scrape(Extension(inspector): Shared) -> impl IntoResponse {
    let text = metrics::render(&inspector.measure().await);
    ([(header::CONTENT_TYPE, crate::metrics::CONTENT_TYPE)], text)
}

#[derive(Deserialize)]
struct StatusQuery {
    topic: Option<String>,
    /// The page polls, and the search for strays reads the disk.
    strays: Option<bool>,
    limit: Option<usize>,
}

async fn status(Extension(inspector): Shared, query: Parameters<StatusQuery>) -> Answer<Status> {
    let Query(StatusQuery {
        topic,
        strays,
        limit,
    }) = query?;
    Ok(Json(match topic {
        Some(topic) => {
            inspector
                .topic_status(&topic, strays.unwrap_or(true), limit)
                .await?
        }
        None => inspector.status(limit).await,
    }))
}

async fn clients(
    Extension(inspector): Shared,
    query: Parameters<ClientsRequest>,
) -> Answer<Clients> {
    Ok(Json(inspector.clients(query?.limit)?))
}

async fn progress(
    Extension(inspector): Shared,
    query: Parameters<TopicRequest>,
) -> Answer<Progress> {
    Ok(Json(inspector.progress(&query?.topic).await))
}

#[derive(Deserialize)]
struct TailQuery {
    topic: String,
    partition: i32,
}

async fn tail(Extension(inspector): Shared, query: Parameters<TailQuery>) -> Answer<Tail> {
    let Query(TailQuery { topic, partition }) = query?;
    Ok(Json(inspector.tail(&topic, partition).await?))
}

async fn record(Extension(inspector): Shared, query: Parameters<Place>) -> Answer<WholeRecord> {
    Ok(Json(inspector.record(query?.0).await?))
}

async fn lookup(Extension(inspector): Shared, body: Body<KeyRequest>) -> Answer<Lookup> {
    let (topic, key) = topic_and_key(body)?;
    Ok(Json(inspector.get(&topic, &key).await?))
}

async fn explain(Extension(inspector): Shared, body: Body<KeyRequest>) -> Answer<Explanation> {
    let (topic, key) = topic_and_key(body)?;
    Ok(Json(inspector.explain(&topic, &key).await?))
}

async fn compact(Extension(inspector): Shared, body: Body<TopicRequest>) -> Answer<Compaction> {
    let Json(TopicRequest { topic }) = body?;
    to_the_end(async move { inspector.compact(&topic).await }).await
}

async fn erase(Extension(inspector): Shared, body: Body<KeyRequest>) -> Answer<Erased> {
    let (topic, key) = topic_and_key(body)?;
    to_the_end(async move { inspector.erase(&topic, &key).await }).await
}

async fn find(Extension(inspector): Shared, body: Body<SearchRequest>) -> Answer<Found> {
    Ok(Json(inspector.find(body?.0).await?))
}

async fn forget(Extension(inspector): Shared, body: Body<SearchRequest>) -> Answer<Value> {
    let Json(request) = body?;
    to_the_end(async move { inspector.forget(request).await }).await
}

async fn jobs(Extension(inspector): Shared) -> Json<Vec<RunningJob>> {
    Json(inspector.jobs())
}

async fn cancel(Extension(inspector): Shared, body: Body<JobRequest>) -> Answer<RunningJob> {
    Ok(Json(inspector.cancel(&body?.job)?))
}

#[derive(Deserialize)]
struct PageQuery {
    after: Option<u64>,
}

async fn receipts(
    Extension(inspector): Shared,
    query: Parameters<PageQuery>,
) -> Answer<ReceiptList> {
    Ok(Json(inspector.receipts(query?.after.unwrap_or(0)).await?))
}

async fn receipt(Extension(inspector): Shared, Path(id): Path<String>) -> Answer<Value> {
    Ok(Json(inspector.receipt(&id).await?))
}

/// Against this broker's own key.
async fn verify(Extension(inspector): Shared, body: Body<Document>) -> Answer<Verified> {
    let (Json(Document(document)), key) = (body?, inspector.public_key());
    let verified = tokio::task::spawn_blocking(move || inspect::verify(&document, Some(&key)));
    Ok(Json(verified.await.map_err(InspectError::from)?))
}

async fn apply(Extension(inspector): Shared, body: Body<ApplyRequest>) -> Answer<Applied> {
    let Json(request) = body?;
    to_the_end(async move { inspector.apply(request).await }).await
}

async fn backup(Extension(inspector): Shared, body: Body<BackupRequest>) -> Answer<Backup> {
    let Json(BackupRequest { directory }) = body?;
    to_the_end(async move { inspector.backup(directory).await }).await
}

async fn advance_clock(
    Extension(inspector): Shared,
    body: Body<ClockRequest>,
) -> Answer<ClockMoved> {
    let Json(ClockRequest { by_ms }) = body?;
    to_the_end(async move { inspector.advance_clock(by_ms).await }).await
}

fn topic_and_key(body: Body<KeyRequest>) -> Result<(String, Vec<u8>), Rejected> {
    let Json(request) = body?;
    let key = request
        .key_encoding
        .decode(&request.key)
        .map_err(InspectError::Invalid)?;
    Ok((request.topic, key))
}

/// A change is not left half made because its client hung up.
async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = Result<T, InspectError>> + Send + 'static,
) -> Answer<T> {
    Ok(Json(
        tokio::spawn(change).await.map_err(InspectError::from)??,
    ))
}

struct Rejected(StatusCode, String);

impl IntoResponse for Rejected {
    fn into_response(self) -> Response {
        (self.0, Json(Failure { error: self.1 })).into_response()
    }
}

impl From<InspectError> for Rejected {
    fn from(error: InspectError) -> Self {
        let code = match error {
            InspectError::NotFound(_) => StatusCode::NOT_FOUND,
            InspectError::Invalid(_) => StatusCode::BAD_REQUEST,
            InspectError::Denied(_) => StatusCode::FORBIDDEN,
            InspectError::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(code, error.to_string())
    }
}

impl From<JsonRejection> for Rejected {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for Rejected {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}
