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
    /// As in `Produce`.
    pub(super) name: &'static str,
    pub(super) versions: RangeInclusive<i16>,
    pub(super) header_version: fn(i16) -> i16,
    pub(super) serve: Serve,
    /// Whether the handler may be dropped half way, when its client hangs up or its memory is needed.
    pub is_cancellable: bool,
}

impl Api {
    /// For [`api!`] alone.
    pub(super) const fn new<R: Request>(
        type_name: &'static str,
        versions: RangeInclusive<i16>,
        serve: Serve,
    ) -> Self {
        assert!(R::VERSIONS.min <= *versions.start() && *versions.end() <= R::VERSIONS.max);
        Self {
            key: R::KEY,
            name: type_name.split_at(type_name.len() - "Request".len()).0,
            versions,
            header_version: R::header_version,
            serve,
            is_cancellable: false,
        }
    }

    /// Marks a handler that may wait for long, and that is safe to drop at any `await`. All
    /// others run to their end even if the client has gone.
    pub(super) const fn cancellable(mut self) -> Self {
        self.is_cancellable = true;
        self
    }
}

/// Makes the row for a request type, its versions, one or more permissions and its handler. The
/// versions are written out, so that a newer protocol crate advertises nothing by itself.
///
/// `api!(R, 0..=2, [PERMISSION, ...], handle)` is for a handler that returns `R`'s response. With
/// `raw handle`, it seals its own envelope and returns `Result<Reply, Refusal>`; such a row may also
/// name its own `decode`.
macro_rules! api {
    ($request:ident, $versions:expr, $permissions:tt, raw $handler:path) => {
        api!($request, $versions, $permissions, raw $handler, $crate::api::Context::decode)
    };
    ($request:ident, $versions:expr, $permissions:tt, raw $handler:path, $decode:path) => {
        api!(@row $request, $versions, $permissions, $decode, |context, request, amendments| {
            assert!(amendments.is_empty(), "a raw answer cannot be amended");
            $handler(context, request).await
        })
    };
    ($request:ident, $versions:expr, $permissions:tt, $handler:path) => {
        api!(@row $request, $versions, $permissions, $crate::api::Context::decode,
            |context, request, amendments| {
                let mut response = context.run($handler(context, request)).await?;
                for amend in amendments {
                    amend(&context.caller, &mut response);
                }
                context.answer::<<$request as kafka_protocol::protocol::Request>::Response>(response)
            })
    };
    (@row $type:ident, $versions:expr, [$($permission:expr),+], $decode:path,
        |$context:ident, $request:ident, $amendments:ident| $handle:block) => {
        $crate::api::Api::new::<$type>(stringify!($type), $versions, |$context, body| {
            Box::pin(async move {
                let mut $request: $type = $decode($context, body).await?;
                let verdict =
                    $crate::api::permission::authorize($context, &mut $request, &[$(&$permission),+]);
                match verdict {
                    Ok($amendments) => $handle,
                    Err(refusal) => $context.answer(refusal),
                }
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
