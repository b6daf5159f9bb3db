//! The table of APIs that are served.

use std::ops::RangeInclusive;
use std::pin::Pin;

use bytes::Bytes;
use kafka_protocol::protocol::Request;

use super::{Context, Refusal, Reply, admin, data, group, security, txn};

pub(super) type Answer<'a> = Pin<Box<dyn Future<Output = Result<Reply, Refusal>> + Send + 'a>>;
type Serve = for<'a> fn(&'a mut Context, Bytes) -> Answer<'a>;

/// One row: an API, its versions and its handler.
#[derive(Debug)]
pub struct Api {
    pub key: i16,
    pub(super) versions: RangeInclusive<i16>,
    pub(super) header_version: fn(i16) -> i16,
    pub(super) serve: Serve,
    /// Whether the handler may be dropped half way, when its client hangs up or its memory is needed.
    pub is_cancellable: bool,
}

impl Api {
    /// A row for every version of `R` that the protocol crate has.
    pub(super) const fn new<R: Request>(serve: Serve) -> Self {
        Self {
            key: R::KEY,
            versions: R::VERSIONS.min..=R::VERSIONS.max,
            header_version: R::header_version,
            serve,
            is_cancellable: false,
        }
    }

    /// Serves and advertises only these versions.
    pub(super) const fn versions(mut self, versions: RangeInclusive<i16>) -> Self {
        self.versions = versions;
        self
    }

    /// Marks a handler that may wait for long, and that is safe to drop at any `await`. All
    /// others run to their end even if the client has gone.
    pub(super) const fn cancellable(mut self) -> Self {
        self.is_cancellable = true;
        self
    }
}

/// Makes the row for a request type and its handler.
///
/// `api!(R, handle)` is for a handler that returns `R`'s response. `api!(R, raw handle)` is for
/// one that returns `Result<Reply, Refusal>`.
macro_rules! api {
    ($request:ty, raw $handler:path) => {
        $crate::api::Api::new::<$request>(|context, body| {
            Box::pin(async move {
                let request = context.decode::<$request>(body).await?;
                $handler(context, request).await
            })
        })
    };
    ($request:ty, $handler:path) => {
        $crate::api::Api::new::<$request>(|context, body| {
            Box::pin(async move {
                let request = context.decode::<$request>(body).await?;
                let response: <$request as kafka_protocol::protocol::Request>::Response =
                    context.run($handler(context, request)).await?;
                context.encode(&response)
            })
        })
    };
}
pub(super) use api;

/// Every row, the busiest first.
pub(super) fn all() -> impl Iterator<Item = &'static Api> {
    const FAMILIES: [&[Api]; 5] = [
        data::APIS,
        group::APIS,
        txn::APIS,
        admin::APIS,
        security::APIS,
    ];
    FAMILIES.into_iter().flatten()
}

pub(super) fn find(key: i16) -> Option<&'static Api> {
    all().find(|api| api.key == key)
}
