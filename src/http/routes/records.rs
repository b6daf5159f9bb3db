//! The routes that read and write whole records.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONNECTION;
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Extension, Json, Router};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;

use super::{Answer, Body, Rejected, Shared, to_the_end};
use crate::inspect::InspectError;
use crate::inspect::report::{
    Keys, KeysRequest, Loaded, RecordsRequest, WRITE_BODY_BYTES_MAX, Wrote,
};

/// Records take many times the memory of their JSON, so only this many requests are parsed and
/// written at once.
const WRITES_MAX: usize = 4;

type Turns = State<Arc<Semaphore>>;
type Unparsed = Body<Box<RawValue>>;

pub fn routes() -> Router {
    let large = DefaultBodyLimit::max(WRITE_BODY_BYTES_MAX);
    Router::new()
        .route("/api/keys", post(keys))
        .route("/api/records", post(records))
        .route("/api/put", post(put).layer(large))
        .route("/api/delete", post(delete))
        .route("/api/load", post(load).layer(large))
        .with_state(Arc::new(Semaphore::new(WRITES_MAX)))
}

async fn keys(Extension(inspector): Shared, body: Body<KeysRequest>) -> Answer<Keys> {
    Ok(Json(inspector.keys(body?.0).await?))
}

/// Readers that follow for ever would otherwise come to hold all of the port's connections.
async fn records(
    Extension(inspector): Shared,
    body: Body<RecordsRequest>,
) -> Result<impl IntoResponse, Rejected> {
    let page = inspector.records(body?.0).await?;
    Ok(([(CONNECTION, "close")], Json(page)))
}

async fn put(Extension(inspector): Shared, State(turns): Turns, body: Unparsed) -> Answer<Wrote> {
    in_turn(turns, body, |request| async move {
        inspector.put(request).await
    })
    .await
}

async fn delete(
    Extension(inspector): Shared,
    State(turns): Turns,
    body: Unparsed,
) -> Answer<Wrote> {
    in_turn(turns, body, |request| async move {
        inspector.delete(request).await
    })
    .await
}

async fn load(Extension(inspector): Shared, State(turns): Turns, body: Unparsed) -> Answer<Loaded> {
    in_turn(turns, body, |request| async move {
        inspector.load(request).await
    })
    .await
}

/// A write keeps its turn to its end, also if its client hangs up.
async fn in_turn<R, T, F>(
    turns: Arc<Semaphore>,
    body: Unparsed,
    write: impl FnOnce(R) -> F + Send + 'static,
) -> Answer<T>
where
    R: DeserializeOwned + Send + 'static,
    T: Send + 'static,
    F: Future<Output = Result<T, InspectError>> + Send,
{
    let (Json(json), turn) = (body?, turns.acquire_owned().await);
    to_the_end(async move {
        let _turn = turn;
        let parse = move || serde_json::from_str(json.get());
        let request = tokio::task::spawn_blocking(parse).await?;
        write(request.map_err(|error| InspectError::Invalid(error.to_string()))?).await
    })
    .await
}
