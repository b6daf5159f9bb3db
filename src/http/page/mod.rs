//! The one page, built into the binary.
//!
//! `page.js` is the way in, and each view is a module that it imports.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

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
    let mut router = Router::new();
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
