//! What a listener asks of a connection before it serves it: TLS, SASL, both or neither.

use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::BindError;
use super::closed::Closed;
use super::socket::Socket;
use crate::auth::Realm;
use crate::config::{Listener, SecurityConfig};
use crate::tls::{self, Acceptor, Rules};

/// How long a client whose TLS handshake failed has to read why.
const ALERT_TIME: std::time::Duration = std::time::Duration::from_secs(1);

#[derive(Default)]
pub(super) struct ListenerSecurity {
    pub tls: Option<Arc<Acceptor>>,
    /// `None` where a certificate does not name the user, since SASL does.
    rules: Option<Rules>,
    pub realm: Option<Arc<Realm>>,
    /// Whether only clients that prove who they are get in.
    pub is_authenticated: bool,
}

impl ListenerSecurity {
    /// Reads the listener's key stores and users.
    pub fn load(listener: &Listener, security: &SecurityConfig) -> Result<Self, BindError> {
        Self::read(listener, security).map_err(|reason| BindError::Security {
            listener: listener.name.clone(),
            reason,
        })
    }

    fn read(listener: &Listener, security: &SecurityConfig) -> Result<Self, String> {
        let Some(settings) = security.listeners.get(&listener.name) else {
            return Ok(Self::default());
        };
        let mut loaded = Self::default();
        if listener.protocol.has_tls() {
            loaded.tls = Some(Acceptor::for_listener(&listener.name, settings)?);
            if !listener.protocol.has_sasl() {
                loaded.rules = Some(Rules::parse(&settings.principal_rules)?);
            }
            loaded.is_authenticated = settings.client_auth == "required";
        }
        if listener.protocol.has_sasl() {
            let read = |path: &std::path::PathBuf| {
                std::fs::read_to_string(path)
                    .map_err(|error| format!("the JAAS file {}: {error}", path.display()))
            };
            let jaas_file = security.jaas_file.as_ref().map(read).transpose()?;
            let realm = Realm::new(&listener.name, settings, security, jaas_file.as_deref())?;
            loaded.realm = Some(Arc::new(realm));
            loaded.is_authenticated = true;
        }
        Ok(loaded)
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// Runs the TLS handshake if there is one. Also returns the user that a certificate proves.
    pub async fn open(&self, stream: TcpStream) -> Result<(Socket, Option<String>), Closed> {
        let Some(acceptor) = &self.tls else {
            return Ok((Socket::Plain(stream), None));
        };
        // Boxed, so that the task of a plain connection stays small.
        match Box::pin(acceptor.accept(stream).into_fallible()).await {
            Ok(stream) => {
                let chain = stream.get_ref().1.peer_certificates();
                let certified = self.rules.as_ref().zip(chain.and_then(<[_]>::first));
                let name = certified.map(|(rules, certificate)| rules.user(certificate));
                let name = name.transpose().map_err(Closed::Nameless)?;
                Ok((Socket::Tls(Box::new(stream)), name))
            }
            // A port probe just hangs up, which is not worth a warning.
            Err((error, _)) if error.kind() != std::io::ErrorKind::InvalidData => {
                Err(Closed::Socket(error))
            }
            Err((error, mut stream)) => {
                // Closing with bytes unread would reset the connection, and lose the alert.
                let drain = async {
                    stream.shutdown().await?;
                    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
                };
                let _best_effort = tokio::time::timeout(ALERT_TIME, drain).await;
                Err(Closed::Tls(tls::explain(&error)))
            }
        }
    }
}
