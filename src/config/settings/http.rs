//! The HTTP port, which serves the commands, the page and the metrics.

use crate::config::setting::{int, password, section, string};
use crate::config::values::Values;
use crate::config::{ConfigError, HostPort, ListenerSecurity, Secret};

const LISTEN: &str = "http.listen";
const TOKEN: &str = "http.token";
const KEYSTORE: &str = "http.ssl.keystore.location";
const CERTIFICATE: &str = "http.ssl.certificate.location";
const KEY: &str = "http.ssl.key.location";
const KEYSTORE_PASSWORD: &str = "http.ssl.keystore.password";
const KEY_PASSWORD: &str = "http.ssl.key.password";

section! {
    /// Where the HTTP port is, and who may use it.
    pub struct HttpConfig {
        /// Once set, it is needed for all but health and metrics. Beyond loopback, or beside a Kafka listener
        /// that authenticates, nothing else is served without one or, under ACLs, a user's login.
        token: Option<Secret> = password(TOKEN).ours(),
        /// The most groups, committed offsets and missed deletes, each, that `/metrics` and `status` list one by one.
        listed_max: usize = int("http.max.listed.offsets").default("10000").at_least(0).ours(),
    }
    derived {
        /// `None` if it is off.
        listen: Option<HostPort> = listen,
        /// Nobody chose the port, so the broker may run without it if it is taken.
        listen_is_default: bool = |values: &Values| Ok(!values.is_set(LISTEN)),
        /// `None` if the port speaks plain HTTP.
        tls: Option<ListenerSecurity> = tls,
    }
    rows {
        /// `HOST:PORT` for the commands, the page and the metrics, or `off`.
        _ = string(LISTEN).default("127.0.0.1:9192").ours(),
        /// A key store, as for `ssl.keystore.location`. With it the port speaks HTTPS, and only that.
        _ = string(KEYSTORE).ours(),
        /// A PEM file with the certificate chain. With `http.ssl.key.location` it replaces the key store.
        _ = string(CERTIFICATE).ours(),
        /// A PEM file with the private key of that certificate.
        _ = string(KEY).ours(),
        /// The password of the key store, if it is JKS or PKCS12.
        _ = password(KEYSTORE_PASSWORD).ours(),
        /// The password of the key in it, if that has its own.
        _ = password(KEY_PASSWORD).ours(),
        /// The file's contents tell its format.
        _ = string("http.ssl.keystore.type").hidden().ours().inert(),
        /// The HTTP port does not ask clients for certificates.
        _ = string("http.ssl.client.auth").default("none").hidden().ours().refused(),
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

fn tls(values: &Values) -> Result<Option<ListenerSecurity>, ConfigError> {
    let files = [KEYSTORE, CERTIFICATE, KEY];
    let [keystore_location, certificate_location, key_location] = files.map(|it| values.get(it));
    if [&keystore_location, &certificate_location, &key_location] == [&None; 3] {
        let mut settings = files.into_iter().chain([KEYSTORE_PASSWORD, KEY_PASSWORD]);
        return match settings.find(|name| values.is_set(name)) {
            Some(name) => Err(values.error(name, format!("HTTPS needs a file in {KEYSTORE}"))),
            None => Ok(None),
        };
    }
    Ok(Some(ListenerSecurity {
        keystore_location,
        certificate_location,
        key_location,
        keystore_password: values.get(KEYSTORE_PASSWORD),
        key_password: values.get(KEY_PASSWORD),
        tls_versions: values.get("ssl.enabled.protocols"),
        cipher_suites: values.get("ssl.cipher.suites"),
        ..ListenerSecurity::default()
    }))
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
