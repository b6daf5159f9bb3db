//! The variables through which Kafka's images name key stores, passwords and users.

use std::path::Path;

use super::{Environment, Sources, read_text};
use crate::config::assign::unquote;
use crate::config::{ConfigError, Origin, settings};

/// Where the apache and confluentinc images look for the files that variables name.
const SECRETS: &str = "/etc/kafka/secrets";
/// The bitnami image looks for files with fixed names in these.
const BITNAMI_CERTIFICATES: [&str; 2] = [
    "/opt/bitnami/kafka/config/certs",
    "/bitnami/kafka/config/certs",
];

/// Every variable read here but `KAFKA_OPTS`.
pub(super) const VARIABLES: &[&str] = &[
    "KAFKA_SSL_KEYSTORE_FILENAME",
    "KAFKA_SSL_TRUSTSTORE_FILENAME",
    "KAFKA_SSL_KEY_CREDENTIALS",
    "KAFKA_SSL_KEYSTORE_CREDENTIALS",
    "KAFKA_SSL_TRUSTSTORE_CREDENTIALS",
    "KAFKA_TLS_TYPE",
    "KAFKA_TLS_CLIENT_AUTH",
    "KAFKA_CERTIFICATE_PASSWORD",
    "KAFKA_CERTIFICATE_PASSWORD_FILE",
    "KAFKA_CLIENT_USERS",
    "KAFKA_CLIENT_USERS_FILE",
    "KAFKA_CLIENT_PASSWORDS",
    "KAFKA_CLIENT_PASSWORDS_FILE",
];

pub(super) fn add(sources: &mut Sources, environment: &Environment) -> Result<(), ConfigError> {
    add_jaas_file(sources, environment);
    add_named_files(sources, environment)?;
    add_bitnami_tls(sources, environment)?;
    add_bitnami_users(sources, environment)
}

fn add_jaas_file(sources: &mut Sources, environment: &Environment) {
    const NAME: &str = "java.security.auth.login.config";
    let Some((options, origin)) = environment.get("KAFKA_OPTS") else {
        return;
    };
    for option in unquote(options).split_whitespace() {
        if let Some((name, path)) = option.split_once('=')
            && name.strip_prefix("-D") == Some(NAME)
        {
            sources.set(NAME, path.trim_start_matches('='), origin.clone());
        }
    }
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

fn add_bitnami_tls(sources: &mut Sources, environment: &Environment) -> Result<(), ConfigError> {
    if let Some((mode, origin)) = environment.get("KAFKA_TLS_CLIENT_AUTH") {
        sources.set("ssl.client.auth", mode, origin);
    }
    if let Some((password, origin)) = value_or_file(environment, "KAFKA_CERTIFICATE_PASSWORD")? {
        for name in [
            "ssl.key.password",
            "ssl.keystore.password",
            "ssl.truststore.password",
        ] {
            sources.set(name, &password, origin.clone());
        }
    }
    let Some((kind, origin)) = environment.get("KAFKA_TLS_TYPE") else {
        return Ok(());
    };
    let find = |file: &str| {
        BITNAMI_CERTIFICATES
            .iter()
            .map(|it| Path::new(it).join(file))
            .find(|it| it.exists())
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
    for (name, file) in [
        ("ssl.keystore.certificate.chain", "kafka.keystore.pem"),
        ("ssl.keystore.key", "kafka.keystore.key"),
    ] {
        if let Some(path) = find(file) {
            sources.set(name, read(&path, &origin)?, origin.clone());
        }
    }
    Ok(())
}

fn add_bitnami_users(sources: &mut Sources, environment: &Environment) -> Result<(), ConfigError> {
    let Some((users, origin)) = value_or_file(environment, "KAFKA_CLIENT_USERS")? else {
        return Ok(());
    };
    let passwords = value_or_file(environment, "KAFKA_CLIENT_PASSWORDS")?
        .map(|(text, _)| text)
        .unwrap_or_default();
    let (users, passwords) = (items(&users), items(&passwords));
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

/// The content of the file that `NAME_FILE` names, or else the value of `NAME`.
fn value_or_file(
    environment: &Environment,
    name: &str,
) -> Result<Option<(String, Origin)>, ConfigError> {
    match environment.get(&format!("{name}_FILE")) {
        Some((path, origin)) => Ok(Some((read(Path::new(path), &origin)?, origin))),
        None => Ok(environment
            .get(name)
            .map(|(text, origin)| (text.to_owned(), origin))),
    }
}

fn read(path: &Path, origin: &Origin) -> Result<String, ConfigError> {
    read_text(path).map_err(|reason| ConfigError::at(origin, reason))
}
