//! TLS and SASL. Whatever asks for security that we do not give stops the start.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::USER_PREFIX;
use crate::config::setting::{class, int, list, long, password, section, string};
use crate::config::value::Value;
use crate::config::values::{LISTENER_PREFIX, Values};
use crate::config::{ConfigError, NetworkConfig, Origin, Protocol, Secret, listeners};

const STORE_TYPES: &[&str] = &["JKS", "PKCS12", "PEM"];
/// As they are spelt in the name of a setting.
pub(super) const MECHANISMS: [&str; 5] = [
    "plain",
    "scram-sha-256",
    "scram-sha-512",
    "gssapi",
    "oauthbearer",
];
/// The managers of keys and of trust that Java itself has.
const MANAGERS: &[&str] = &["PKIX", "SunPKIX", "SunX509", "NewSunX509", "X509", "X.509"];
pub(super) const REAUTHENTICATE: &str = "connections.max.reauth.ms";

section! {
    /// Who may connect, and how.
    pub struct SecurityConfig {
        /// A JAAS file whose `KafkaServer` section lists users. `KAFKA_OPTS` can name it too.
        jaas_file: Option<PathBuf> = string("java.security.auth.login.config").hidden(),
        /// What `KAFKA_OPTS` holds. Its `-DNAME=VALUE` options fill in `${NAME}` in the JAAS file.
        java_options: Option<Secret> = password("java.options").hidden().ours(),
        /// How long the answer to a failed authentication is held back.
        failed_authentication_delay_ms: i64 = int("connection.failed.authentication.delay.ms")
            .default("100").at_least(0),
        /// How long a new connection has to authenticate.
        authentication_timeout_ms: i64 = long("connections.max.authentication.ms").default("10000").at_least(1).ours(),
        /// The largest request before authentication.
        handshake_bytes_max: usize = int("sasl.server.max.receive.size").default("8192").at_least(1),
    }
    derived {
        /// The settings of each listener that has TLS or SASL, by its upper-case name.
        listeners: BTreeMap<String, ListenerSecurity> = secured_listeners,
        /// Passwords by user name.
        users: BTreeMap<String, Secret> = users,
    }
    rows {
        /// The password of the user NAME, for every enabled mechanism.
        _ = password("sasl.users.NAME").hidden().ours(),
        /// Java classes cannot be loaded, so the policy would not be enforced.
        _ = class("create.topic.policy.class.name").refused(),
        /// Java classes cannot be loaded, so the policy would not be enforced.
        _ = class("alter.config.policy.class.name").refused(),
        /// Java classes cannot be loaded, so its quotas would not be enforced.
        _ = class("client.quota.callback.class").hidden().refused(),
        /// Java classes cannot be loaded, so a placeholder would be taken for the secret itself.
        _ = list("config.providers").default("").refused(),
        /// Java classes cannot be loaded, so their cryptography would not be the one in use.
        _ = string("security.providers").hidden().refused(),
    }
}

section! {
    /// The TLS and SASL settings of one listener.
    pub struct ListenerSecurity {
        /// The file with the broker's key and certificate chain. It is read again when it changes.
        keystore_location: Option<PathBuf> = string("ssl.keystore.location").per_listener(),
        /// A PEM file with the certificate chain. With `ssl.key.location` it replaces the key store.
        certificate_location: Option<PathBuf> = string("ssl.certificate.location").per_listener().ours(),
        /// A PEM file with the private key of `ssl.certificate.location`.
        key_location: Option<PathBuf> = string("ssl.key.location").per_listener().ours(),
        /// The password of a JKS or PKCS12 key store.
        keystore_password: Option<Secret> = password("ssl.keystore.password").per_listener(),
        /// The password of an encrypted private key.
        key_password: Option<Secret> = password("ssl.key.password").per_listener(),
        /// The private key as PEM text, in place of a file.
        keystore_key: Option<Secret> = password("ssl.keystore.key").per_listener(),
        /// The certificate chain as PEM text, in place of a file.
        keystore_certificate_chain: Option<Secret> = password("ssl.keystore.certificate.chain").per_listener(),
        /// The file with the authorities that sign client certificates, or with those certificates themselves.
        truststore_location: Option<PathBuf> = string("ssl.truststore.location").per_listener(),
        /// The password of a JKS or PKCS12 trust store.
        truststore_password: Option<Secret> = password("ssl.truststore.password").per_listener(),
        /// The trusted certificates as PEM text, in place of a file.
        truststore_certificates: Option<Secret> = password("ssl.truststore.certificates").per_listener(),
        /// Whether clients must show a certificate.
        client_auth: String = string("ssl.client.auth").default("none")
            .one_of(&["required", "requested", "none"]).per_listener(),
        /// How a certificate's subject becomes a user's name: `RULE:pattern/replacement/[LU]` or `DEFAULT`,
        /// with commas between them.
        principal_rules: String = string("ssl.principal.mapping.rules").default("DEFAULT").per_listener(),
        /// The TLS versions to offer.
        tls_versions: Vec<String> = list("ssl.enabled.protocols").default("TLSv1.2,TLSv1.3").per_listener(),
        /// The cipher suites to offer. Empty is all that rustls has.
        cipher_suites: Vec<String> = list("ssl.cipher.suites").default("").per_listener(),
        /// The SASL mechanisms to offer.
        mechanisms: Vec<String> = list("sasl.enabled.mechanisms").default("PLAIN,SCRAM-SHA-256,SCRAM-SHA-512")
            .per_listener(),
        /// How long a SASL session lasts before the client must authenticate again; 0 is for ever.
        /// `listener.name.LISTENER.MECHANISM.` before it sets it for one mechanism.
        reauthenticate_ms: i64 = long(REAUTHENTICATE).default("0").at_least(0).per_listener(),
    }
    derived {
        /// JAAS text by upper-case mechanism. The empty name holds the text for every mechanism.
        jaas: BTreeMap<String, Secret> = jaas_by_mechanism,
        /// What replaces `reauthenticate_ms`, by upper-case mechanism.
        reauthenticate_ms_by_mechanism: BTreeMap<String, i64> = reauthenticate_ms_by_mechanism,
    }
    rows {
        /// A key store may be PEM, PKCS12 or JKS, and its contents tell which.
        _ = string("ssl.keystore.type").default("JKS").one_of(STORE_TYPES).per_listener().inert(),
        /// A trust store may be PEM, PKCS12 or JKS, and its contents tell which.
        _ = string("ssl.truststore.type").default("JKS").one_of(STORE_TYPES).per_listener().inert(),
        /// Java's own all act alike here. Another would be a class, which cannot be loaded.
        _ = string("ssl.keymanager.algorithm").default("SunX509").one_of(MANAGERS).per_listener().hidden().inert(),
        /// Java's own all act alike here. Another would be a class, whose checks would not be made.
        _ = string("ssl.trustmanager.algorithm").default("PKIX").one_of(MANAGERS).per_listener().hidden().inert(),
        /// TLS comes from rustls, so a provider such as one for FIPS would not be the one in use.
        _ = string("ssl.provider").default("SunJSSE").per_listener().hidden().refused(),
        /// A JAAS entry with `user_NAME="PASSWORD"` options. Set it as `listener.name.LISTENER.MECHANISM.sasl.jaas.config`.
        _ = password("sasl.jaas.config").per_listener(),
        /// Java classes cannot be loaded, so its checks would not be made.
        _ = class("sasl.server.callback.handler.class").per_listener().refused(),
        /// Java classes cannot be loaded, so its checks would not be made.
        _ = class("ssl.engine.factory.class").per_listener().refused(),
        /// Java classes cannot be loaded, so its checks would not be made.
        _ = class("principal.builder.class").per_listener().refused()
            .default("org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"),
    }
}

impl SecurityConfig {
    /// The value that `KAFKA_OPTS` gives a system property of Java's.
    pub fn java_property(&self, name: &str) -> Option<&str> {
        java_property(self.java_options.as_ref()?.expose(), name)
    }

    /// Whether any listener asks who its clients are, by SASL or by certificate.
    pub fn has_authentication(&self, network: &NetworkConfig) -> bool {
        network.listeners.iter().any(|listener| {
            let settings = self.listeners.get(&listener.name);
            listener.protocol.has_sasl() || settings.is_some_and(|it| it.client_auth != "none")
        })
    }
}

/// The last `-DNAME=VALUE`. Kafka's scripts split the options at white space, whatever the quotes.
pub(in crate::config) fn java_property<'a>(options: &'a str, name: &str) -> Option<&'a str> {
    let mut last_first = options.split_whitespace().rev();
    last_first.find_map(|option| {
        option
            .strip_prefix("-D")?
            .strip_prefix(name)?
            .strip_prefix('=')
    })
}

/// Warns of what is asked of a listener that is not there, and of TLS or SASL where it is not in use.
pub(in crate::config) fn check(
    values: &Values,
    network: &NetworkConfig,
    warnings: &mut Vec<String>,
) {
    let controllers: Vec<String> = values.get("controller.listener.names");
    let mut has_named_users = false;
    for (name, value, origin) in values.iter() {
        let listener = name.strip_prefix(LISTENER_PREFIX);
        let listener = listener.and_then(|it| Some(it.split_once('.')?.0));
        let is_named = |it: &str| listener.is_none_or(|name| it.eq_ignore_ascii_case(name));
        let is_for_controller = listener.is_some() && controllers.iter().any(|it| is_named(it));
        if is_for_controller || *origin == Origin::Image {
            continue;
        }
        let (kind, fits): (_, fn(Protocol) -> bool) = match super::on_broker(name).map(|it| it.name)
        {
            Some("ssl.client.auth") if listener.is_none() && value.to_string() == "none" => {
                continue;
            }
            Some("ssl.client.auth" | "ssl.principal.mapping.rules" | "ssl.keystore.location") => {
                ("TLS listener", Protocol::has_tls)
            }
            Some("sasl.users.NAME") if std::mem::replace(&mut has_named_users, true) => continue,
            Some("sasl.users.NAME" | "sasl.jaas.config" | "java.security.auth.login.config") => {
                ("SASL listener", Protocol::has_sasl)
            }
            _ => ("listener", |_| true),
        };
        if !(network.listeners.iter()).any(|it| is_named(&it.name) && fits(it.protocol)) {
            let why = match listener {
                Some(_) => format!("no {kind} has that name"),
                None => format!("there is no {kind}"),
            };
            warnings.push(format!("{origin}: {name} has no effect, since {why}"));
        }
    }
}

fn secured_listeners(values: &Values) -> Result<BTreeMap<String, ListenerSecurity>, ConfigError> {
    let mut secured = BTreeMap::new();
    for listener in listeners::resolve(values)? {
        if listener.protocol != Protocol::Plaintext {
            let is_own = |name| values.of_listener(&listener.name, name).is_some();
            let has_own_store = is_own("ssl.keystore.location") && !is_own("ssl.key.location");
            let values = values.for_listener(&listener.name);
            let mut security = ListenerSecurity::read(&values)?;
            if has_own_store {
                (security.certificate_location, security.key_location) = (None, None);
            }
            // Kafka does not apply bitnami's default to a listener that has SASL.
            if listener.protocol.has_sasl()
                && values.origin("ssl.client.auth") == Some(&Origin::Image)
            {
                security.client_auth = "none".to_owned();
            }
            if listener.protocol.has_tls() && security.client_auth != "none" {
                refuse_revocation_checks(&values)?;
            }
            secured.insert(listener.name, security);
        }
    }
    Ok(secured)
}

fn refuse_revocation_checks(values: &Values) -> Result<(), ConfigError> {
    const PROPERTY: &str = "com.sun.net.ssl.checkRevocation";
    let options: Option<Secret> = values.get("java.options");
    match options
        .as_ref()
        .and_then(|it| java_property(it.expose(), PROPERTY))
    {
        Some(value) if value.eq_ignore_ascii_case("true") => Err(values.error(
            "java.options",
            format!("-D{PROPERTY} is not supported: a revoked certificate would be let in"),
        )),
        _ => Ok(()),
    }
}

fn reauthenticate_ms_by_mechanism(values: &Values) -> Result<BTreeMap<String, i64>, ConfigError> {
    let entry = |(name, value, _): (&str, &Value, _)| {
        let mechanism = name.strip_suffix(REAUTHENTICATE)?.strip_suffix('.')?;
        match value {
            Value::Number(ms) if !mechanism.contains('.') => Some((mechanism.to_uppercase(), *ms)),
            _ => None,
        }
    };
    Ok(values.iter().filter_map(entry).collect())
}

fn users(values: &Values) -> Result<BTreeMap<String, Secret>, ConfigError> {
    Ok(secrets(values, |name| {
        Some(name.strip_prefix(USER_PREFIX)?.to_owned())
    }))
}

fn jaas_by_mechanism(values: &Values) -> Result<BTreeMap<String, Secret>, ConfigError> {
    Ok(secrets(values, |name| {
        let mechanism = name.strip_suffix("sasl.jaas.config")?.trim_end_matches('.');
        (!mechanism.contains('.')).then(|| mechanism.to_uppercase())
    }))
}

/// The secrets whose setting's name `key_of` accepts, under the key that it gives.
fn secrets(values: &Values, key_of: impl Fn(&str) -> Option<String>) -> BTreeMap<String, Secret> {
    let entry = |(name, value, _): (_, &Value, _)| match value {
        Value::Secret(secret) => Some((key_of(name)?, secret.clone())),
        _ => None,
    };
    values.iter().filter_map(entry).collect()
}
