//! The variables through which Kafka's images name key stores, passwords and users.

use std::path::{Path, PathBuf};

use super::{Environment, Sources, read_text};
use crate::config::assign::unquote;
use crate::config::settings::security::java_property;
use crate::config::{ConfigError, Origin, settings};

/// Where the apache and confluentinc images look for the files that variables name.
const SECRETS: &str = "/etc/kafka/secrets";
/// The bitnami image looks for files with fixed names in these.
const BITNAMI_CERTIFICATES: [&str; 2] = [
    "/opt/bitnami/kafka/config/certs",
    "/bitnami/kafka/config/certs",
];

/// Whether a variable is read here. `KAFKA_OPTS` is too.
pub(super) fn reads(variable: &str) -> bool {
    let name_of_file = variable.strip_suffix("_FILE");
    VARIABLES.contains(&variable)
        || name_of_file.is_some_and(|it| IN_FILES.contains(&it))
        || listener_of_client_auth(variable).is_some()
}

const VARIABLES: &[&str] = &[
    "KAFKA_SSL_KEYSTORE_FILENAME",
    "KAFKA_SSL_TRUSTSTORE_FILENAME",
    "KAFKA_SSL_KEY_CREDENTIALS",
    "KAFKA_SSL_KEYSTORE_CREDENTIALS",
    "KAFKA_SSL_TRUSTSTORE_CREDENTIALS",
    "KAFKA_TLS_TYPE",
    "KAFKA_TLS_CLIENT_AUTH",
    "KAFKA_TLS_TRUSTSTORE_FILE",
    "KAFKA_CERTIFICATE_PASSWORD",
    "KAFKA_CLIENT_USERS",
    "KAFKA_CLIENT_PASSWORDS",
];

/// For each of these, the bitnami image takes the value from the file that `NAME_FILE` names.
const IN_FILES: [&str; 9] = [
    "KAFKA_CERTIFICATE_PASSWORD",
    "KAFKA_CFG_SASL_ENABLED_MECHANISMS",
    "KAFKA_CLIENT_PASSWORDS",
    "KAFKA_CLIENT_USERS",
    "KAFKA_KRAFT_CLUSTER_ID",
    "KAFKA_OPTS",
    "KAFKA_TLS_CLIENT_AUTH",
    "KAFKA_TLS_TRUSTSTORE_FILE",
    "KAFKA_TLS_TYPE",
];

/// The environment in which the content of each `NAME_FILE` has replaced `NAME`.
pub(super) fn with_files_read(environment: &Environment) -> Result<Environment, ConfigError> {
    let mut environment = environment.clone();
    for name in IN_FILES {
        if let Some((path, origin)) = environment.get(&format!("{name}_FILE")) {
            let text = read(Path::new(path), &origin)?;
            environment.insert(name, &text);
        }
    }
    Ok(environment)
}

pub(super) fn add(sources: &mut Sources, environment: &Environment) -> Result<(), ConfigError> {
    add_jaas_file(sources, environment);
    add_named_files(sources, environment)?;
    add_bitnami_tls(sources, environment);
    add_bitnami_users(sources, environment)
}

/// Takes the JAAS file from `KAFKA_OPTS`, and keeps the rest for the placeholders in that file.
fn add_jaas_file(sources: &mut Sources, environment: &Environment) {
    const NAME: &str = "java.security.auth.login.config";
    let Some((options, origin)) = environment.get("KAFKA_OPTS") else {
        return;
    };
    if let Some(path) = java_property(unquote(options), NAME) {
        sources.set(NAME, path.trim_start_matches('='), origin.clone());
    }
    sources.set("java.options", unquote(options), origin);
}

fn add_named_files(sources: &mut Sources, environment: &Environment) -> Result<(), ConfigError> {
    for store in ["key", "keystore", "truststore"] {
        let variable =
            |suffix| environment.get(&format!("KAFKA_SSL_{}_{suffix}", store.to_uppercase()));
        let path = |file| Path::new(SECRETS).join(unquote(file));
        if let Some((file, origin)) = variable("FILENAME") {
            sources.set(
                &format!("ssl.{store}.location"),
                path(file).to_string_lossy(),
                origin,
            );
        }
        if let Some((file, origin)) = variable("CREDENTIALS") {
            sources.set(
                &format!("ssl.{store}.password"),
                read(&path(file), &origin)?,
                origin,
            );
        }
    }
    Ok(())
}

fn add_bitnami_tls(sources: &mut Sources, environment: &Environment) {
    if let Some((password, origin)) = environment.get("KAFKA_CERTIFICATE_PASSWORD") {
        for name in [
            "ssl.key.password",
            "ssl.keystore.password",
            "ssl.truststore.password",
        ] {
            sources.set(name, password, origin.clone());
        }
    }
    let Some((kind, origin)) = bitnami_tls_type(environment) else {
        return;
    };
    for store in ["keystore", "truststore"] {
        sources.set(&format!("ssl.{store}.type"), kind, origin.clone());
    }
    for (name, file) in [
        ("ssl.keystore.location", "kafka.keystore.jks"),
        ("ssl.truststore.location", "kafka.truststore.jks"),
        ("ssl.truststore.location", "kafka.truststore.pem"),
    ] {
        if let Some(path) = find(file).filter(|_| file.ends_with(&unquote(kind).to_lowercase())) {
            sources.set(name, path.to_string_lossy(), origin.clone());
        }
    }
    if let Some((path, origin)) = environment.get("KAFKA_TLS_TRUSTSTORE_FILE") {
        sources.set("ssl.truststore.location", unquote(path), origin);
    }
    if let [Some(chain), Some(key)] = ["kafka.keystore.pem", "kafka.keystore.key"].map(find) {
        for (name, path) in [
            ("ssl.certificate.location", chain),
            ("ssl.key.location", key),
        ] {
            sources.set(name, path.to_string_lossy(), origin.clone());
        }
    }
}

/// The kind of key store, if TLS is set up in bitnami's way.
fn bitnami_tls_type(environment: &Environment) -> Option<(&str, Origin)> {
    let by_default = || find("kafka.keystore.jks").map(|_| ("JKS", Origin::Image));
    environment.get("KAFKA_TLS_TYPE").or_else(by_default)
}

fn find(file: &str) -> Option<PathBuf> {
    let mut paths = BITNAMI_CERTIFICATES
        .iter()
        .map(|it| Path::new(it).join(file));
    paths.find(|it| it.exists())
}

/// Call it after the settings' own variables: in bitnami's image these win over them. That image
/// asks clients for a certificate unless it is told otherwise.
pub(super) fn add_bitnami_client_auth(sources: &mut Sources, environment: &Environment) {
    const NAME: &str = "ssl.client.auth";
    if let Some((mode, origin)) = environment.get("KAFKA_TLS_CLIENT_AUTH") {
        sources.set(NAME, mode, origin);
    } else if bitnami_tls_type(environment).is_some() {
        sources.set_if_unset(NAME, "required", Origin::Image);
    }
    for (variable, mode) in environment.iter() {
        if let Some(listener) = listener_of_client_auth(variable) {
            let origin = Origin::Variable(variable.clone());
            sources.set(&format!("listener.name.{listener}.{NAME}"), mode, origin);
        }
    }
}

fn listener_of_client_auth(variable: &str) -> Option<&str> {
    variable
        .strip_prefix("KAFKA_TLS_")?
        .strip_suffix("_CLIENT_AUTH")
}

fn add_bitnami_users(sources: &mut Sources, environment: &Environment) -> Result<(), ConfigError> {
    let Some((users, origin)) = environment.get("KAFKA_CLIENT_USERS") else {
        return Ok(());
    };
    let passwords = environment
        .get("KAFKA_CLIENT_PASSWORDS")
        .map(|(text, _)| text)
        .unwrap_or_default();
    let (users, passwords) = (items(users), items(passwords));
    if users.len() != passwords.len() {
        let reason = format!(
            "it has {} users, but KAFKA_CLIENT_PASSWORDS has {} passwords",
            users.len(),
            passwords.len()
        );
        return Err(ConfigError::at(&origin, reason));
    }
    for (user, password) in users.into_iter().zip(passwords) {
        sources.set(
            &format!("{}{user}", settings::USER_PREFIX),
            password,
            origin.clone(),
        );
    }
    Ok(())
}

fn items(text: &str) -> Vec<&str> {
    text.split([',', ';'])
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .collect()
}

fn read(path: &Path, origin: &Origin) -> Result<String, ConfigError> {
    read_text(path).map_err(|reason| ConfigError::at(origin, reason))
}
