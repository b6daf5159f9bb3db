//! Where a connection stands with SASL, and so which requests it may make.

use kafka_protocol::messages::ApiKey;

use crate::api::Refusal;
use crate::auth::{Exchange, Mechanism};

/// One connection's login.
pub(in crate::api) struct Login {
    pub(super) stage: Stage,
    /// How the client last logged in. It must use the same way to renew its session.
    pub(super) proved_by: Option<Mechanism>,
}

pub(super) enum Stage {
    AwaitingHandshake,
    Exchanging {
        mechanism: Mechanism,
        exchange: Exchange,
        /// After a handshake of version 0, SASL messages travel as frames with no header.
        is_bare: bool,
    },
    /// Logged in, or on a listener that has no SASL.
    Admitted {
        until_ms: Option<i64>,
    },
    Failed,
}

impl Login {
    pub fn new(is_required: bool) -> Self {
        let stage = match is_required {
            true => Stage::AwaitingHandshake,
            false => Stage::Admitted { until_ms: None },
        };
        Self {
            stage,
            proved_by: None,
        }
    }

    pub fn is_admitted(&self) -> bool {
        matches!(self.stage, Stage::Admitted { .. })
    }

    pub fn expects_bare_message(&self) -> bool {
        matches!(self.stage, Stage::Exchanging { is_bare: true, .. })
    }

    /// Every request passes here before its body is decoded.
    pub fn permit(&self, key: i16, now_ms: impl FnOnce() -> i64) -> Result<(), Refusal> {
        let is = |api: ApiKey| key == api as i16;
        let (is_permitted, otherwise) = match self.stage {
            Stage::Admitted { until_ms } => (
                until_ms.is_none_or(|until_ms| now_ms() < until_ms) || is(ApiKey::SaslHandshake),
                "after its session ended (connections.max.reauth.ms)",
            ),
            Stage::AwaitingHandshake => (
                is(ApiKey::ApiVersions) || is(ApiKey::SaslHandshake),
                "before logging in, and this listener needs SASL",
            ),
            Stage::Exchanging { .. } => {
                (is(ApiKey::SaslAuthenticate), "in the middle of its login")
            }
            Stage::Failed => (false, "after its login failed"),
        };
        match is_permitted {
            true => Ok(()),
            false => Err(Refusal::Denied(format!("it sent API {key} {otherwise}"))),
        }
    }
}
