//! A client's properties file, with Java's names or with librdkafka's.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;

use crate::auth::{Login, Mechanism};
use crate::config::Sources;
use crate::tls;

/// Kafka's tools try for this long, and init jobs count on that to outwait the broker's start.
const PATIENCE: Duration = Duration::from_secs(60);

/// How to talk to a broker.
#[derive(Clone)]
pub struct ClientSettings {
    /// How long to go on trying.
    pub patience: Duration,
    pub(super) tls: Option<Arc<ClientConfig>>,
    pub(super) login: Option<Login>,
}

impl ClientSettings {
    pub fn plaintext(patience: Duration) -> Self {
        Self {
            patience,
            tls: None,
            login: None,
        }
    }

    /// Other names are passed over: such a file is often shared with producers and consumers.
    pub fn read(path: Option<&Path>) -> Result<Self, String> {
        let Some(path) = path else {
            return Ok(Self::plaintext(PATIENCE));
        };
        let mut properties = Sources::default();
        properties.add_file(path).map_err(|it| it.to_string())?;
        Self::of(&properties).map_err(|reason| format!("{}: {reason}", path.display()))
    }

    fn of(properties: &Sources) -> Result<Self, String> {
        let property = |name| properties.text_of(name).map(str::trim);
        let protocol = property("security.protocol").unwrap_or("PLAINTEXT");
        let (has_tls, has_sasl) = match protocol.to_uppercase().as_str() {
            "PLAINTEXT" => (false, false),
            "SSL" => (true, false),
            "SASL_PLAINTEXT" => (false, true),
            "SASL_SSL" => (true, true),
            _ => {
                return Err(format!(
                    "security.protocol is {protocol:?}, and must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"
                ));
            }
        };
        let patience = property("default.api.timeout.ms").and_then(|text| text.parse().ok());
        Ok(Self {
            patience: patience.map_or(PATIENCE, Duration::from_millis),
            tls: has_tls.then(|| tls_of(properties)).transpose()?,
            login: has_sasl.then(|| login_of(properties)).transpose()?,
        })
    }

    pub(super) fn protocol(&self) -> &'static str {
        match (&self.tls, &self.login) {
            (None, None) => "PLAINTEXT",
            (Some(_), None) => "SSL",
            (None, Some(_)) => "SASL_PLAINTEXT",
            (Some(_), Some(_)) => "SASL_SSL",
        }
    }
}

fn tls_of(properties: &Sources) -> Result<Arc<ClientConfig>, String> {
    let algorithm = properties.text_of("ssl.endpoint.identification.algorithm");
    let checks_name = !matches!(algorithm.map(str::trim), Some("" | "none"));
    let stores = properties.client_tls().map_err(|it| it.to_string())?;
    tls::kafka_client_config(&stores, checks_name).map(Arc::new)
}

fn login_of(properties: &Sources) -> Result<Login, String> {
    let property = |name| properties.text_of(name).map(str::trim);
    let name = property("sasl.mechanism").or(property("sasl.mechanisms"));
    let mechanism = name.and_then(|name| Mechanism::named(&name.to_uppercase()));
    let mechanism =
        mechanism.ok_or("sasl.mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")?;
    let given = property("sasl.username").zip(property("sasl.password"));
    match (property("sasl.jaas.config"), given) {
        (Some(text), _) => Login::from_jaas(mechanism, text)
            .map_err(|it| format!("in the value of sasl.jaas.config: {it}")),
        (None, Some((user, password))) => Ok(Login {
            mechanism,
            user: user.to_owned(),
            password: password.to_owned(),
        }),
        (None, None) => {
            Err("SASL needs sasl.jaas.config, or sasl.username with sasl.password".to_owned())
        }
    }
}
