//! The HTTP port, which serves the commands, the page and the metrics.

use crate::config::setting::{int, password, section, string};
use crate::config::values::Values;
use crate::config::{ConfigError, HostPort, Secret};

const LISTEN: &str = "http.listen";
const TOKEN: &str = "http.token";

section! {
    /// Where the HTTP port is, and who may use it.
    pub struct HttpConfig {
        /// Once set, it is needed for all but health and metrics. Beyond loopback, or beside a Kafka listener
        /// that authenticates, nothing else is served without one.
        token: Option<Secret> = password(TOKEN).ours(),
        /// The most groups, committed offsets and missed deletes, each, that `/metrics` and `status` list one by one.
        listed_max: usize = int("http.max.listed.offsets").default("10000").at_least(0).ours(),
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
    check_token(values)?;
    let address = text
        .parse()
        .map_err(|reason| values.error(LISTEN, format!("{reason}; it takes HOST:PORT or off")))?;
    Ok(Some(address))
}

/// A variable that a compose file left empty must not leave the port open.
fn check_token(values: &Values) -> Result<(), ConfigError> {
    let token: Option<Secret> = values.get(TOKEN);
    let fits_a_header = |token: Secret| token.expose().bytes().all(|byte| byte.is_ascii_graphic());
    if values.is_set(TOKEN) && !token.is_some_and(fits_a_header) {
        return Err(values.error(
            TOKEN,
            "it must be printable ASCII without spaces, and not empty",
        ));
    }
    Ok(())
}
