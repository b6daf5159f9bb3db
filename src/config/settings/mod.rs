//! The settings table, in sections. To add a setting, add a row to its section, then refresh the
//! reference page with `cargo run -- config --reference > docs/settings.md`.

pub(super) mod access;
pub(super) mod bucket;
pub(super) mod group;
pub(super) mod http;
pub(super) mod ignored;
pub(super) mod network;
pub(super) mod node;
pub(super) mod older;
pub(super) mod security;
pub(super) mod storage;
pub(super) mod topic;
pub(super) mod topics;
pub(super) mod transaction;

use std::collections::HashMap;
use std::sync::LazyLock;

use super::setting::Setting;
use super::values::LISTENER_PREFIX;

/// Each section's title and rows, in the order of the reference page.
pub(super) const SECTIONS: &[(&str, &[Setting])] = &[
    ("Topic settings", topic::TopicConfig::ROWS),
    ("Creating topics", topics::TopicsConfig::ROWS),
    ("Listeners and connections", network::NetworkConfig::ROWS),
    ("Storage and cleaning", storage::StorageConfig::ROWS),
    ("The bucket", bucket::BucketConfig::ROWS),
    ("Consumer groups", group::GroupConfig::ROWS),
    ("Transactions", transaction::TransactionConfig::ROWS),
    ("The HTTP port", http::HttpConfig::ROWS),
    ("Security", security::SecurityConfig::ROWS),
    ("Security of a listener", security::ListenerSecurity::ROWS),
    ("ACLs and quotas", access::AccessConfig::ROWS),
    ("Identity and logging", node::NodeConfig::ROWS),
    ("Other Kafka settings", ignored::ROWS),
];

/// `sasl.users.NAME` holds the password of the user NAME.
pub(super) const USER_PREFIX: &str = "sasl.users.";

pub(super) fn all() -> impl Iterator<Item = &'static Setting> {
    SECTIONS.iter().flat_map(|(_, rows)| *rows)
}

pub(super) fn by_name(name: &str) -> Option<&'static Setting> {
    static INDEX: LazyLock<HashMap<&str, &Setting>> =
        LazyLock::new(|| all().map(|setting| (setting.name, setting)).collect());
    INDEX.get(name).copied()
}

/// The row for a topic-level name.
pub(super) fn on_topic(name: &str) -> Option<&'static Setting> {
    topic::TopicConfig::ROWS
        .iter()
        .find(|setting| setting.topic_name == Some(name))
}

/// The row for a broker-level name, which may be that of one listener, user or set of ACLs.
pub(super) fn on_broker(name: &str) -> Option<&'static Setting> {
    if name
        .strip_prefix(USER_PREFIX)
        .is_some_and(|user| !user.is_empty())
    {
        return by_name("sasl.users.NAME");
    }
    if let Some((row, _)) = access::acl_row(name) {
        return Some(row);
    }
    let Some(rest) = name.strip_prefix(LISTENER_PREFIX) else {
        return by_name(name).filter(|setting| setting.on_broker);
    };
    // After the listener's name, a SASL mechanism may come before the setting's.
    let (_listener, rest) = rest.split_once('.')?;
    let of_mechanism = || {
        let (mechanism, name) = rest.split_once('.')?;
        // Not any word: the variables of the listener SASL_SSL have this shape too.
        let is_mechanism = security::MECHANISMS.contains(&mechanism);
        let fits = name.starts_with("sasl.") || name == security::REAUTHENTICATE;
        by_name(name).filter(|_| is_mechanism && fits)
    };
    by_name(rest)
        .or_else(of_mechanism)
        .filter(|setting| setting.per_listener)
}
