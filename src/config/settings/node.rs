//! Who this broker is, and how it logs.

use crate::config::ConfigError;
use crate::config::setting::{int, list, section, string};
use crate::config::values::Values;

section! {
    /// The broker's identity, and its log.
    pub struct NodeConfig {
        /// The rack that clients are told.
        rack: Option<String> = string("broker.rack"),
        /// The least severe messages to log. Audit lines are logged at every level.
        log_level: String = string("logging.level").default("info")
            .one_of(&["off", "error", "warn", "info", "debug", "trace"]).ours(),
        /// Whether the log is for people, or one JSON object a line.
        log_format: String = string("logging.format").default("text").one_of(&["text", "json"]).ours(),
    }
    derived {
        /// The id that clients are told.
        id: i32 = id,
        /// Its data goes when it stops, so its clock may be moved. No setting turns this on.
        is_temporary: bool = |_| Ok(false),
    }
    rows {
        /// The id that clients are told.
        _ = int("node.id").default("1").at_least(0),
        /// Stands in for `node.id`.
        _ = int("broker.id").default("1").at_least(-1),
        /// It must include `broker`.
        _ = list("process.roles").default("broker,controller").one_of(&["broker", "controller"]),
        /// At most one voter: several would be unrelated brokers.
        _ = list("controller.quorum.voters").default(""),
        /// At most one server: several would be unrelated brokers.
        _ = list("controller.quorum.bootstrap.servers").default(""),
    }
}

fn id(values: &Values) -> Result<i32, ConfigError> {
    match values.get("broker.id") {
        id @ 0.. if !values.is_set("node.id") => Ok(id),
        _ => Ok(values.get("node.id")),
    }
}

/// Refuses a configuration that is meant for one member of a cluster, and warns of one that may be.
pub(in crate::config) fn check(
    values: &Values,
    warnings: &mut Vec<String>,
) -> Result<(), ConfigError> {
    let roles: Vec<String> = values.get("process.roles");
    if roles == ["controller"] {
        return Err(values.error(
            "process.roles",
            "lastword needs no controller and cannot be only one; remove this node",
        ));
    }
    if roles == ["broker"] {
        let why =
            "lastword joins no controller, and shares no topic with other brokers; run only one";
        warnings.push(values.error("process.roles", why).to_string());
    }
    let (node, broker): (i32, i32) = (id(values)?, values.get("broker.id"));
    if values.is_set("broker.id") && ![node, -1].contains(&broker) {
        let why = format!("it is ignored, because node.id is {node}");
        warnings.push(values.error("broker.id", why).to_string());
    }
    for name in [
        "controller.quorum.voters",
        "controller.quorum.bootstrap.servers",
    ] {
        let count = values.get::<Vec<String>>(name).len();
        if count > 1 {
            let reason = format!(
                "lastword runs on one machine, and {count} copies would be {count} unrelated brokers; run one"
            );
            return Err(values.error(name, reason));
        }
    }
    Ok(())
}
