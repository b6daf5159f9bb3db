//! The routes that read and write whole records.

use axum::extract::DefaultBodyLimit;
use axum::http::header::CONNECTION;
use axum::response::IntoResponse;
use axum::routing::post;
use axum::{Extension, Json, Router};

use super::{Answer, Body, Rejected, Shared, to_the_end, topic_and_key};
use crate::inspect::report::{
    KeyRequest, Keys, KeysRequest, LoadRequest, Loaded, PutRequest, RecordsRequest,
    WRITE_BODY_BYTES_MAX, Wrote,
};

pub fn routes() -> Router {
    let large = DefaultBodyLimit::max(WRITE_BODY_BYTES_MAX);
    Router::new()
        .route("/api/keys", post(keys))
        .route("/api/records", post(records))
        .route("/api/put", post(put).layer(large))
        .route("/api/delete", post(delete))
        .route("/api/load", post(load).layer(large))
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

async fn put(Extension(inspector): Shared, body: Body<PutRequest>) -> Answer<Wrote> {
    let Json(request) = body?;
    to_the_end(async move { inspector.put(request).await }).await
}

async fn delete(Extension(inspector): Shared, body: Body<KeyRequest>) -> Answer<Wrote> {
    let (topic, key) = topic_and_key(body)?;
    to_the_end(async move { inspector.delete(&topic, key).await }).await
}

async fn load(Extension(inspector): Shared, body: Body<LoadRequest>) -> Answer<Loaded> {
    let Json(request) = body?;
    to_the_end(async move { inspector.load(request).await }).await
}
