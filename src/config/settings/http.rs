//! The HTTP port, which serves the commands, the page and the metrics.

use crate::config::setting::{password, section, string};
use crate::config::values::Values;
use crate::config::{ConfigError, HostPort, Secret};

const LISTEN: &str = "http.listen";

section! {
    /// Where the HTTP port is, and who may use it.
    pub struct HttpConfig {
        /// The bearer token that opens more than health and metrics beyond loopback, or beside authentication.
        token: Option<Secret> = password("http.token").ours(),
    }
    derived {
        /// `None` if it is off.
        listen: Option<HostPort> = listen,
        /// Nobody chose the port, so the broker may run without it if it is taken.
        listen_is_default: bool = |values: &Values| Ok(!values.is_set(LISTEN)),
    }
    rows {
        /// `HOST:PORT` for the commands, the page and the metrics, or `off`.
        _ = string(LISTEN).default("127.0.0.1:9192").ours(),
    }
}

fn listen(values: &Values) -> Result<Option<HostPort>, ConfigError> {
    let text: String = values.get(LISTEN);
    if text.eq_ignore_ascii_case("off") {
        return Ok(None);
    }
    let address = text
        .parse()
        .map_err(|reason| values.error(LISTEN, format!("{reason}; it takes HOST:PORT or off")))?;
    Ok(Some(address))
}
