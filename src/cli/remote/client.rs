//! The HTTP client behind the commands.

use std::io::{self, BufReader};
use std::net::{ToSocketAddrs, UdpSocket};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Response, StatusCode};
use ureq::typestate::WithoutBody;
use ureq::{Agent, Body, RequestBuilder};

use super::{Options, https};
use crate::inspect::report::{Failure, Health, WRITE_BODY_BYTES_MAX};
use crate::inspect::text::size;
use crate::tls;

/// For connecting and for `health`. The other commands take as long as their work does.
const QUICK_TIMEOUT: Duration = Duration::from_secs(10);
/// The broker closes an idle connection after 10 s at the soonest, and a request must not meet that.
const REUSE_WITHIN: Duration = Duration::from_secs(5);
const PASSWORD: &str = "LASTWORD_HTTP_PASSWORD";

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "no answer from {address}: {cause}. Is the broker running? If its http.listen is \
         another address, give that with --http HOST:PORT"
    )]
    Unreachable { address: String, cause: String },
    #[error("it is too large: a request to the HTTP port holds {} of JSON at most", size(WRITE_BODY_BYTES_MAX as u64))]
    TooLarge,
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    scheme: &'static str,
    address: String,
    authorization: Option<String>,
}

impl Client {
    /// With `is_insecure` it takes any certificate, and so sends no secret.
    pub fn new(options: &Options, is_insecure: bool) -> Result<Self, ClientError> {
        // Keys and the token go to the broker alone: through no proxy, and after no redirect.
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .max_idle_age(REUSE_WITHIN)
            .http_status_as_error(false)
            .timeout_connect(Some(QUICK_TIMEOUT))
            .build();
        let ca_file = options.ca_file.as_ref().filter(|it| !it.is_empty());
        let (scheme, address) = options
            .http
            .split_once("://")
            .unwrap_or(("", &options.http));
        let (scheme, agent) = match (scheme.to_lowercase().as_str(), ca_file) {
            ("http", _) | ("", None) => ("http", config.new_agent()),
            // Whoever names an authority expects TLS.
            ("https" | "", _) => {
                let tls = tls::client_config(ca_file.map(Path::new), is_insecure);
                (
                    "https",
                    https::agent(config, tls.map_err(ClientError::Failed)?),
                )
            }
            _ => {
                let reason = format!("--http takes http:// or https://, and not {scheme}://");
                return Err(ClientError::Failed(reason));
            }
        };
        Ok(Self {
            agent,
            scheme,
            address: address.trim_end_matches('/').to_owned(),
            authorization: if is_insecure {
                None
            } else {
                authorization(options)?
            },
        })
    }

    /// Whether the address is one of this machine's own: only those can be bound.
    pub fn is_local(&self) -> bool {
        let mut addresses = self.address.to_socket_addrs().into_iter().flatten();
        addresses.any(|address| UdpSocket::bind((address.ip(), 0)).is_ok())
    }

    pub fn health(&self) -> Result<Health, ClientError> {
        let request = self.start_get("/health/ready");
        self.read(
            request
                .config()
                .timeout_global(Some(QUICK_TIMEOUT))
                .build()
                .call(),
        )
    }

    pub fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        topic: Option<&str>,
    ) -> Result<T, ClientError> {
        self.get_where(path, topic.map(|topic| ("topic", topic)))
    }

    pub fn get_where<T: DeserializeOwned>(
        &self,
        path: &str,
        query: Option<(&str, &str)>,
    ) -> Result<T, ClientError> {
        self.read(self.start_get(path).query_pairs(query).call())
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ClientError> {
        self.post_within(None, path, body)
    }

    pub fn post_within<T: DeserializeOwned>(
        &self,
        limit: Option<Duration>,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ClientError> {
        let body =
            serde_json::to_vec(body).map_err(|error| ClientError::Failed(error.to_string()))?;
        // The broker would hang up in the middle of it, and its reason would be lost.
        if body.len() > WRITE_BODY_BYTES_MAX {
            return Err(ClientError::TooLarge);
        }
        let request = self.authorize(self.agent.post(self.url(path)));
        let request = request.config().timeout_global(limit).build();
        self.read(request.content_type("application/json").send(&body[..]))
    }

    fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.address)
    }

    fn start_get(&self, path: &str) -> RequestBuilder<WithoutBody> {
        self.authorize(self.agent.get(self.url(path)))
    }

    fn authorize<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.authorization {
            Some(value) => request.header("Authorization", value),
            None => request,
        }
    }

    fn read<T: DeserializeOwned>(
        &self,
        sent: Result<Response<Body>, ureq::Error>,
    ) -> Result<T, ClientError> {
        let response = sent.map_err(|error| self.unsent(error))?;
        let status = response.status();
        let body = BufReader::new(response.into_body().into_reader());
        let foreign = |error: serde_json::Error| {
            if error.is_io() {
                let (address, cause) = (self.address.clone(), "its answer was cut short".into());
                return ClientError::Unreachable { address, cause };
            }
            ClientError::Failed(format!(
                "the answer from {} ({status}) is not one of lastword's: {error}",
                self.address
            ))
        };
        if status == StatusCode::OK {
            return serde_json::from_reader(body).map_err(foreign);
        }
        let failure: Failure = serde_json::from_reader(body).map_err(foreign)?;
        Err(ClientError::Failed(failure.error))
    }

    fn unsent(&self, error: ureq::Error) -> ClientError {
        let address = self.address.clone();
        match error {
            ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::TlsRequired => {
                ClientError::Failed(format!(
                    "cannot use --http {address}, or the token: {error}"
                ))
            }
            ureq::Error::Io(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                ClientError::Failed(format!(
                    "cannot speak TLS with {address}: {}. Does the broker have \
                     http.ssl.keystore.location, and does --ca-file name its certificate or authority?",
                    tls::explain(&cause)
                ))
            }
            ureq::Error::Io(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                let cause = "it hung up, as a Kafka port or a stopping broker would".to_owned();
                ClientError::Unreachable { address, cause }
            }
            ureq::Error::Io(cause) => ClientError::Unreachable {
                address,
                cause: cause.to_string(),
            },
            cause => ClientError::Unreachable {
                address,
                cause: cause.to_string(),
            },
        }
    }
}

/// The header's value. A user comes before a token.
fn authorization(options: &Options) -> Result<Option<String>, ClientError> {
    let Some(user) = options.user.as_ref().filter(|it| !it.is_empty()) else {
        return Ok(options.token.as_ref().map(|it| format!("Bearer {it}")));
    };
    let failed = |reason| Err(ClientError::Failed(reason));
    if user.contains(':') {
        return failed(format!(
            "--user takes a name with no colon; the password goes in {PASSWORD}"
        ));
    }
    let Some(password) = std::env::var_os(PASSWORD).filter(|it| !it.is_empty()) else {
        return failed(format!("--user needs the password in {PASSWORD}"));
    };
    let pair = [user.as_bytes(), b":", password.as_bytes()].concat();
    Ok(Some(format!("Basic {}", BASE64_STANDARD.encode(pair))))
}
