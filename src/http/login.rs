//! Turns what the guard let through into a caller, and checks a SASL user's password.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::auth::{Denial, Pass};
use crate::auth::{ANONYMOUS, Caller, LogLimit, Realm};
use crate::broker::Broker;

/// The listener's name in the metrics.
const LISTENER: &str = "http";

pub struct Logins {
    broker: Arc<Broker>,
    /// Whoever may log in to one of these may log in here.
    realms: Vec<Arc<Realm>>,
    failures: LogLimit,
    /// A hash outlives a caller who hangs up, on threads that the storage needs too.
    hashing: Arc<Semaphore>,
}

impl Logins {
    pub fn new(broker: Arc<Broker>, realms: Vec<Arc<Realm>>) -> Arc<Self> {
        Arc::new(Self {
            failures: LogLimit::new("failed logins to the HTTP port", broker.clock.clone()),
            broker,
            realms,
            hashing: Arc::new(Semaphore::new(2)),
        })
    }

    pub async fn caller(
        self: &Arc<Self>,
        pass: Result<Pass, Denial>,
        address: IpAddr,
    ) -> Result<Caller, Denial> {
        let access = &self.broker.access;
        let denial = match pass {
            Ok(Pass::Token) => return Ok(access.operator("http.token", address)),
            Ok(Pass::Open) if access.authorizer.is_none() => {
                return Ok(access.operator(ANONYMOUS, address));
            }
            Ok(Pass::Open) => return Ok(access.caller(ANONYMOUS, address)),
            Ok(Pass::Public) => return Ok(access.stranger(address)),
            Ok(Pass::Password { user, password }) => {
                if self.knows(user.clone(), password).await {
                    return Ok(access.caller(&user, address));
                }
                Denial::LoginWrong
            }
            Err(denial @ Denial::TokenWrong) => denial,
            Err(denial) => return Err(denial),
        };
        self.broker.traffic.login_failed(LISTENER);
        self.failures.log("", || {
            tracing::warn!("refused a request to the HTTP port from {address}: {denial}");
        });
        let delay_ms = self.broker.config.security.failed_authentication_delay_ms;
        tokio::time::sleep(Duration::from_millis(delay_ms.unsigned_abs())).await;
        Err(denial)
    }

    /// SCRAM's hashing takes milliseconds.
    async fn knows(self: &Arc<Self>, user: String, password: String) -> bool {
        let this = Arc::clone(self);
        let turn = Arc::clone(&self.hashing).acquire_owned().await;
        let knows = move || {
            let _turn = turn;
            let mut realms = this.realms.iter();
            realms.any(|realm| this.broker.credentials.admit(realm, &user, &password))
        };
        tokio::task::spawn_blocking(knows).await.unwrap_or(false)
    }
}
