//! The routes that read and write whole records.

use axum::routing::post;
use axum::{Extension, Json, Router};

use super::{Answer, Body, Shared};
use crate::inspect::report::{Keys, KeysRequest};

pub fn routes() -> Router {
    Router::new().route("/api/keys", post(keys))
}

async fn keys(Extension(inspector): Shared, body: Body<KeysRequest>) -> Answer<Keys> {
    Ok(Json(inspector.keys(body?.0).await?))
}
