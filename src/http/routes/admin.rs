//! The routes of `topics` and `groups`.

use axum::routing::get;
use axum::{Extension, Json, Router};
use serde::Deserialize;

use super::{Answer, Parameters, Shared};
use crate::inspect::report::GroupList;

pub fn routes() -> Router {
    Router::new().route("/api/groups", get(groups))
}

#[derive(Deserialize)]
struct GroupQuery {
    group: Option<String>,
}

async fn groups(Extension(inspector): Shared, query: Parameters<GroupQuery>) -> Answer<GroupList> {
    Ok(Json(inspector.list_groups(query?.group.as_deref()).await?))
}
