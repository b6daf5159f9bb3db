//! The one page, built into the binary, and the routes that only it uses.
//!
//! `page.js` is the way in, and each view is a module that it imports.

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Extension, Json, Router};

use crate::inspect::outline::Outline;
use crate::inspect::record::Place;
use crate::inspect::report::{Failure, WholeRecord};
use crate::inspect::{InspectError, Inspector};

/// The page may load its own files and call its own port. It cannot be framed.
pub const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),*) => { [$((concat!("/", $name), include_str!($name))),*] };
}

pub fn routes() -> Router {
    let html = [("/", include_str!("index.html"))];
    let scripts = files![
        "api.js",
        "broker.js",
        "bucket.js",
        "dom.js",
        "explain.js",
        "forget.js",
        "groups.js",
        "keys.js",
        "page.js",
        "partitions.js",
        "parts.js",
        "receipts.js",
        "search.js",
        "text.js",
        "topic.js",
        "traffic.js",
        "value.js",
        "words.js"
    ];
    let mut router = Router::new()
        .route("/api/outline", get(outline))
        .route("/api/record", get(record));
    for (kind, files) in [
        ("text/html; charset=utf-8", &html[..]),
        ("text/css; charset=utf-8", &files!["page.css"]),
        ("text/javascript; charset=utf-8", &scripts),
    ] {
        for &(path, contents) in files {
            router = router.route(path, get(async move || ([(CONTENT_TYPE, kind)], contents)));
        }
    }
    router
}

async fn outline(Extension(inspector): Extension<Inspector>) -> Json<Outline> {
    Json(inspector.outline().await)
}

async fn record(
    Extension(inspector): Extension<Inspector>,
    place: Result<Query<Place>, QueryRejection>,
) -> Result<Json<WholeRecord>, (StatusCode, Json<Failure>)> {
    let refusal = |code, error| (code, Json(Failure { error }));
    let Query(place) = place.map_err(|it| refusal(it.status(), it.body_text()))?;
    inspector.record(place).await.map(Json).map_err(|error| {
        let code = match error {
            InspectError::NotFound(_) => StatusCode::NOT_FOUND,
            InspectError::Denied(_) => StatusCode::FORBIDDEN,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        refusal(code, error.to_string())
    })
}
