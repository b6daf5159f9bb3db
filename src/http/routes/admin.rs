//! The routes of `topics` and `groups`.

use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;

use super::{Answer, Body, Parameters, Shared, to_the_end};
use crate::inspect::report::{
    AlterTopicRequest, Changed, CreateTopicRequest, GroupList, GroupRequest, Reset, ResetRequest,
    TopicDescription, TopicList, TopicRequest,
};

pub fn routes() -> Router {
    Router::new()
        .route("/api/topics", get(topics))
        .route("/api/topics/describe", get(describe_topic))
        .route("/api/topics/create", post(create_topic))
        .route("/api/topics/alter", post(alter_topic))
        .route("/api/topics/delete", post(delete_topic))
        .route("/api/groups", get(groups))
        .route("/api/groups/reset", post(reset_group))
        .route("/api/groups/delete", post(delete_group))
}

async fn topics(Extension(inspector): Shared) -> Json<TopicList> {
    Json(inspector.list_topics().await)
}

async fn describe_topic(
    Extension(inspector): Shared,
    query: Parameters<TopicRequest>,
) -> Answer<TopicDescription> {
    Ok(Json(inspector.describe_topic(&query?.topic).await?))
}

async fn create_topic(
    Extension(inspector): Shared,
    body: Body<CreateTopicRequest>,
) -> Answer<Changed> {
    let Json(request) = body?;
    to_the_end(async move { inspector.create_topic(request).await }).await
}

async fn alter_topic(
    Extension(inspector): Shared,
    body: Body<AlterTopicRequest>,
) -> Answer<Changed> {
    let Json(request) = body?;
    to_the_end(async move { inspector.alter_topic(request).await }).await
}

async fn delete_topic(Extension(inspector): Shared, body: Body<TopicRequest>) -> Answer<Changed> {
    let Json(TopicRequest { topic }) = body?;
    to_the_end(async move { inspector.delete_topic(topic).await }).await
}

#[derive(Deserialize)]
struct GroupQuery {
    group: Option<String>,
}

async fn groups(Extension(inspector): Shared, query: Parameters<GroupQuery>) -> Answer<GroupList> {
    Ok(Json(inspector.list_groups(query?.group.as_deref()).await?))
}

async fn reset_group(Extension(inspector): Shared, body: Body<ResetRequest>) -> Answer<Reset> {
    let Json(request) = body?;
    to_the_end(async move { inspector.reset_group(request).await }).await
}

async fn delete_group(Extension(inspector): Shared, body: Body<GroupRequest>) -> Answer<Changed> {
    let Json(GroupRequest { group }) = body?;
    to_the_end(async move { inspector.delete_group(group).await }).await
}
