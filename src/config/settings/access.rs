//! What users may do, and how fast: the authorizer, the ACLs that the settings declare, and quotas.

use std::collections::BTreeSet;

use crate::config::setting::{Setting, boolean, int, list, section, string};
use crate::config::value::{FromValue, Value};
use crate::config::values::Values;
use crate::config::{AddressRange, ConfigError, Origin};

/// Begins the names `acls.NAME.FIELD`, which together declare the ACLs called NAME.
pub(in crate::config) const ACL_PREFIX: &str = "acls.";

const AUTHORIZER: &str = "authorizer.class.name";
const SUPER_USERS: &str = "super.users";
const ALLOW_EVERYONE: &str = "allow.everyone.if.no.acl.found";

/// Kafka's own authorizer, as Kafka 3, 2.4 and 0.9 named it.
const AUTHORIZERS: [&str; 3] = [
    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "kafka.security.authorizer.AclAuthorizer",
    "kafka.security.auth.SimpleAclAuthorizer",
];

const OPERATIONS: &[&str] = &[
    "All",
    "Read",
    "Write",
    "Create",
    "Delete",
    "Alter",
    "Describe",
    "ClusterAction",
    "DescribeConfigs",
    "AlterConfigs",
    "IdempotentWrite",
];

section! {
    /// Who may do what, and how fast.
    pub struct AccessConfig {
        /// Whether everyone may use a resource that no ACL covers.
        allows_by_default: bool = boolean(ALLOW_EVERYONE).default("false").hidden(),
        /// How many seconds' worth of its quota a client may use in a burst.
        quota_burst_seconds: i64 = int("quota.window.size.seconds").default("1").at_least(1),
    }
    derived {
        /// Whether ACLs are enforced.
        has_authorizer: bool = |values: &Values| Ok(has_authorizer(values)),
        /// The principals that no ACL binds.
        super_users: Vec<String> = super_users,
        /// The ACLs that are in force for as long as the settings declare them.
        declared_acls: Vec<DeclaredAcls> = declared_acls,
    }
    rows {
        /// Turns ACLs on.
        _ = string(AUTHORIZER).default("").checked(
            "org.apache.kafka.metadata.authorizer.StandardAuthorizer, or one of its older names",
            check_authorizer,
        ),
        /// The users who may do everything, as in `User:alice;User:bob`.
        _ = string(SUPER_USERS).hidden(),
        /// Whom the ACLs called NAME are for, as in `User:alice;User:bob`. `User:*` is everyone.
        _ = string("acls.NAME.principals").hidden().ours(),
        /// The operations that they allow.
        _ = list("acls.NAME.allow").one_of(OPERATIONS).hidden().ours(),
        /// The operations that they deny.
        _ = list("acls.NAME.deny").one_of(OPERATIONS).hidden().ours(),
        /// The topics that they cover. A name that ends in `*` is a prefix.
        _ = list("acls.NAME.topics").hidden().ours(),
        /// The groups that they cover, likewise.
        _ = list("acls.NAME.groups").hidden().ours(),
        /// The transactional ids that they cover, likewise.
        _ = list("acls.NAME.transactional.ids").hidden().ours(),
        /// Whether they cover the cluster.
        _ = boolean("acls.NAME.cluster").hidden().ours(),
        /// The IP addresses or ranges that they apply to, if not to all.
        _ = list("acls.NAME.hosts").hidden().ours(),
    }
}

/// One `[acls.NAME]` table. It stands for an ACL for each principal, host, operation and resource.
#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredAcls {
    pub principals: Vec<String>,
    pub hosts: Vec<String>,
    pub allowed: Vec<String>,
    pub denied: Vec<String>,
    pub topics: Vec<String>,
    pub groups: Vec<String>,
    pub transactional_ids: Vec<String>,
    pub cluster: bool,
}

/// The row for `acls.NAME.FIELD`, and NAME.
pub(in crate::config) fn acl_row(name: &str) -> Option<(&'static Setting, &str)> {
    let rest = name.strip_prefix(ACL_PREFIX)?;
    AccessConfig::ROWS.iter().find_map(|row| {
        let label = rest.strip_suffix(row.name.strip_prefix("acls.NAME")?)?;
        Some((row, label))
    })
}

/// Warns of settings that mean nothing without an authorizer, as they do on Kafka.
pub(in crate::config) fn check(values: &Values, warnings: &mut Vec<String>) {
    for name in [SUPER_USERS, ALLOW_EVERYONE] {
        if let Some(origin) = values.origin(name).filter(|_| !has_authorizer(values)) {
            warnings.push(format!(
                "{origin}: {name} has no effect without {AUTHORIZER}: every user may do everything"
            ));
        }
    }
}

pub(super) fn has_authorizer(values: &Values) -> bool {
    !values.get::<String>(AUTHORIZER).is_empty()
}

fn check_authorizer(value: &Value) -> Result<(), String> {
    match value.to_string() {
        name if name.is_empty() || AUTHORIZERS.contains(&name.as_str()) => Ok(()),
        _ => Err("Java classes cannot be loaded".to_owned()),
    }
}

fn super_users(values: &Values) -> Result<Vec<String>, ConfigError> {
    match has_authorizer(values) {
        true => principals(values, SUPER_USERS),
        false => Ok(Vec::new()),
    }
}

/// A certificate's subject has commas in it, so a comma ends a principal only before the next one.
fn principals(values: &Values, name: &str) -> Result<Vec<String>, ConfigError> {
    let text = values.assigned(name).map(Value::to_string);
    let text = text.unwrap_or_default().replace(", User:", ",User:");
    let text = text.replace(",User:", ";User:");
    let listed = text.split(';').map(str::trim).filter(|it| !it.is_empty());
    let check = |principal: &str| match principal.strip_prefix("User:") {
        Some(user) if !user.is_empty() && !user.starts_with(' ') => Ok(principal.to_owned()),
        _ => Err(values.error(name, format!("{principal:?} is not of the form User:NAME"))),
    };
    listed.map(check).collect()
}

fn declared_acls(values: &Values) -> Result<Vec<DeclaredAcls>, ConfigError> {
    let mut seen = BTreeSet::new();
    let labels = values.iter().filter_map(|(name, _, origin)| {
        let (_, label) = acl_row(name)?;
        seen.insert(label).then_some((label, origin))
    });
    labels.map(|it| declared(values, it)).collect()
}

fn declared(
    values: &Values,
    (label, origin): (&str, &Origin),
) -> Result<DeclaredAcls, ConfigError> {
    let name = |field: &str| format!("{ACL_PREFIX}{label}.{field}");
    let assigned = |field: &str| values.assigned(&name(field)).cloned();
    let list = |field: &str| assigned(field).and_then(Vec::<String>::from_value);
    let acls = DeclaredAcls {
        principals: principals(values, &name("principals"))?,
        hosts: list("hosts").unwrap_or_else(|| vec!["*".to_owned()]),
        allowed: list("allow").unwrap_or_default(),
        denied: list("deny").unwrap_or_default(),
        topics: list("topics").unwrap_or_default(),
        groups: list("groups").unwrap_or_default(),
        transactional_ids: list("transactional.ids").unwrap_or_default(),
        cluster: assigned("cluster") == Some(Value::Bool(true)),
    };
    let fault = match has_authorizer(values) {
        true => acls.fault(),
        false => Some(format!(
            "nothing would enforce it: set {AUTHORIZER}={}",
            AUTHORIZERS[0]
        )),
    };
    match fault {
        Some(fault) => Err(ConfigError::at(
            origin,
            format!("{ACL_PREFIX}{label}: {fault}"),
        )),
        None => Ok(acls),
    }
}

impl DeclaredAcls {
    /// A rule that can match nothing is a mistake, and a dangerous one if it denies.
    fn fault(&self) -> Option<String> {
        let lists = [&self.topics, &self.groups, &self.transactional_ids];
        let names = || lists.into_iter().flatten();
        let is_host = |host: &&String| *host == "*" || AddressRange::parse(host).is_some();
        if self.principals.is_empty() {
            Some("it names no principals".to_owned())
        } else if self.allowed.is_empty() && self.denied.is_empty() {
            Some("it needs allow or deny".to_owned())
        } else if names().next().is_none() && !self.cluster {
            Some("it needs topics, groups, transactional.ids or cluster".to_owned())
        } else if let Some(name) =
            names().find(|it| it.find('*').is_some_and(|at| at + 1 < it.len()))
        {
            Some(format!("{name:?} has a * that is not at its end"))
        } else if let Some(name) = names().find(|it| *it == ".*" || it.ends_with("-.*")) {
            Some(format!(
                "{name:?} is no regular expression here: end a prefix with * alone"
            ))
        } else if self.hosts.is_empty() {
            Some("its list of hosts is empty".to_owned())
        } else {
            let host = self.hosts.iter().find(|host| !is_host(host))?;
            Some(format!("the host {host:?} is not an IP address or range"))
        }
    }
}
