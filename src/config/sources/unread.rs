//! Variables that do something in Kafka's images and nothing here. Whoever sets one must hear so.

use super::{Environment, Sources};
use crate::config::ConfigError;

const METRICS: &str = "there is no JVM. Prometheus can scrape /metrics on http.listen";

/// What wurstmeister's image runs in a shell, and the variable to set in its place.
const COMMANDS: [(&str, &str); 4] = [
    ("HOSTNAME_COMMAND", "KAFKA_ADVERTISED_LISTENERS"),
    ("PORT_COMMAND", "KAFKA_ADVERTISED_LISTENERS"),
    ("BROKER_ID_COMMAND", "KAFKA_NODE_ID"),
    ("RACK_COMMAND", "KAFKA_BROKER_RACK"),
];

/// Each with the reason, or what to do.
const OTHERS: [(&str, &str); 5] = [
    ("CUSTOM_INIT_SCRIPT", "lastword runs no commands"),
    ("JMX_PORT", METRICS),
    ("KAFKA_JMX_PORT", METRICS),
    (
        "KAFKA_LOG4J_LOGGERS",
        "there is one level for the whole log, in KAFKA_LOG4J_ROOT_LOGLEVEL",
    ),
    (
        "KAFKA_INTER_BROKER_USER",
        "there is no other broker. If clients log in as this user, add it to KAFKA_CLIENT_USERS",
    ),
];

/// Whatever reaches the command line of Kafka's JVM.
const JAVA_OPTIONS: [&str; 6] = [
    "KAFKA_OPTS",
    "EXTRA_ARGS",
    "JAVA_TOOL_OPTIONS",
    "KAFKA_HEAP_OPTS",
    "KAFKA_JMX_OPTS",
    "KAFKA_JVM_PERFORMANCE_OPTS",
];

/// Call it once the variables that are settings have been read.
pub(super) fn warn(sources: &mut Sources, environment: &Environment) -> Result<(), ConfigError> {
    let has_listeners = sources.last("listeners").is_some();
    let mut warn = |name: &str, applies: &dyn Fn(&str) -> bool, advice: &str| {
        if let Some((_, origin)) = environment.get(name).filter(|(text, _)| applies(text)) {
            (sources.warnings).push(format!("{origin} has no effect: {advice}"));
        }
    };
    for (name, cure) in COMMANDS {
        let advice = format!("lastword runs no commands. Write the result in {cure}");
        warn(name, &|_| true, &advice);
    }
    for (name, advice) in OTHERS {
        warn(name, &|_| true, advice);
    }
    // Kubernetes sets it to a URL.
    let is_another_port = |text: &str| text.parse().is_ok_and(|port: u16| port != 9092);
    if !has_listeners {
        let advice = "set KAFKA_LISTENERS=PLAINTEXT://:PORT";
        warn("KAFKA_PORT", &is_another_port, advice);
    }
    if environment.get("KAFKA_CLIENT_USERS").is_none() {
        let advice = "there is no default user. Name one in KAFKA_CLIENT_USERS";
        warn("KAFKA_CLIENT_PASSWORDS", &|_| true, advice);
    }
    for name in JAVA_OPTIONS {
        let Some((text, origin)) = environment.get(name) else {
            continue;
        };
        if text.contains("-javaagent") {
            (sources.warnings).push(format!("{origin}: -javaagent has no effect: {METRICS}"));
        }
        if text.contains("-Djava.security.auth.login.config") && name != "KAFKA_OPTS" {
            let warning = format!("{origin}: its JAAS file is not read: name it in KAFKA_OPTS");
            sources.warnings.push(warning);
        }
    }
    refuse_placeholders(sources)
}

/// An address that a command was to fill in cannot be guessed.
fn refuse_placeholders(sources: &Sources) -> Result<(), ConfigError> {
    let addresses = ["advertised.listeners", "listeners", "advertised.host.name"];
    for setting in addresses.iter().filter_map(|name| sources.last(name)) {
        let mut placeholders = COMMANDS.iter().map(|(name, _)| format!("_{{{name}}}"));
        if let Some(placeholder) = placeholders.find(|it| setting.text.contains(it)) {
            let reason = format!("lastword runs no commands: write the value of {placeholder}");
            return Err(ConfigError::at(&setting.origin, reason));
        }
    }
    Ok(())
}
