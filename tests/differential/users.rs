//! The users of brokers that enforce ACLs, and their rights.
//!
//! Most are named after their rights: `GroupRead-TopicRead` may read the groups and the topics whose
//! names begin with `open`. They may also describe those that begin with `seen`, which shows where
//! that changes a refusal. They may do nothing with those that begin with `shut`.

use kafka_protocol::messages::create_acls_request::AclCreation;

use crate::support::access::{OPERATIONS, acl};

/// Has no ACL.
const NOBODY: &str = "nobody";
/// Has no rights but those for `seen`.
const ONLOOKER: &str = "onlooker";

/// Users whose ACLs try the rules of judging, and not the needs of an API.
const PECULIAR: &[(&str, &[&str])] = &[
    (
        "wildcard",
        &["Allow All Topic *", "Allow All Group *", "Allow All Txn *"],
    ),
    (
        "literal",
        &[
            "Allow Write Topic open",
            "Allow Read Group open",
            "Allow All Topic see",
        ],
    ),
    (
        "prefixes",
        &[
            "Allow Read Topic s*",
            "Allow Alter Topic sh*",
            "Allow All Topic opener*",
        ],
    ),
    (
        "star_prefix",
        &["Allow All Topic **", "Allow All Cluster kafka-cluster*"],
    ),
    (
        "no_describe",
        &[
            "Allow All Topic *",
            "Deny Describe Topic s*",
            "Allow All Group *",
            "Deny Describe Group s*",
        ],
    ),
    (
        "no_read",
        &[
            "Allow Read Topic *",
            "Deny Read Topic shut",
            "Allow AlterConfigs Topic *",
            "Deny AlterConfigs Topic seen",
        ],
    ),
    (
        "cluster_first",
        &["Allow All Cluster", "Deny All Topic s*", "Deny All Group *"],
    ),
    (
        "topics_first",
        &["Deny All Cluster", "Allow All Topic *", "Allow All Group *"],
    ),
    (
        "overruled",
        &[
            "Allow Write Topic open",
            "Allow Write Topic shut*",
            "Deny Write Topic op*",
            "Deny All Topic sh*",
        ],
    ),
    (
        "half_overruled",
        &[
            "Allow Write Topic s*",
            "Deny Write Topic shut*",
            "Deny Write Topic s",
        ],
    ),
    (
        "all_overruled",
        &["Allow Write Topic open", "Deny Write Topic *"],
    ),
    (
        "here",
        &[
            "Allow All Topic open 127.0.0.1",
            "Allow Read Topic s*",
            "Deny All Topic shut 127.0.0.1",
        ],
    ),
    (
        "elsewhere",
        &[
            "Allow All Topic open 192.0.2.1",
            "Allow Read Topic s*",
            "Deny All Topic shut 192.0.2.1",
        ],
    ),
    (
        "host_name",
        &[
            "Allow All Topic open localhost",
            "Allow All Topic seen 127.0.0.*",
        ],
    ),
    (
        "subnet",
        &[
            "Allow All Topic open 127.0.0.0/8",
            "Allow All Topic seen 192.0.2.0/24",
            "Allow All Topic shut ::/0",
        ],
    ),
];

/// The ACLs for `User:*`.
pub fn common_acls() -> [AclCreation; 2] {
    ["Allow Read Topic public", "Deny Delete Topic public"].map(|rule| acl("*", rule))
}

pub fn acls_of(user: &str) -> Vec<AclCreation> {
    if let Some((_, rules)) = PECULIAR.iter().find(|(name, _)| *name == user) {
        return rules.iter().map(|rule| acl(user, rule)).collect();
    }
    let mut rules = Vec::new();
    for kind in ["Topic", "Group", "Txn", "Cluster"] {
        let name = if kind == "Cluster" { "" } else { " open*" };
        let operations = user.split('-').filter_map(|right| right.strip_prefix(kind));
        rules.extend(operations.map(|operation| format!("Allow {operation} {kind}{name}")));
        if user != NOBODY && kind != "Cluster" {
            rules.push(format!("Allow Describe {kind} seen*"));
        }
    }
    rules.iter().map(|rule| acl(user, rule)).collect()
}

/// The user with no rights, and those who each lack one right of the user `full`.
pub fn short_of(full: &'static str) -> Vec<&'static str> {
    let without = |lacked| {
        let rest = Vec::from_iter(full.split('-').filter(|it| *it != lacked)).join("-");
        if rest.is_empty() {
            ONLOOKER
        } else {
            &*rest.leak()
        }
    };
    match full {
        NOBODY => Vec::new(),
        _ => full.split('-').map(without).chain([NOBODY]).collect(),
    }
}

/// For each operation a user who has it on the cluster and one who has it on the rest, which shows
/// what else would do for an API. Then those who get more from creating a topic, and the peculiar ones.
pub fn others() -> Vec<&'static str> {
    let served = OPERATIONS.iter().take_while(|it| !it.ends_with("Tokens"));
    let names = served.flat_map(|it| {
        [
            format!("Cluster{it}"),
            format!("Txn{it}-Group{it}-Topic{it}"),
        ]
    });
    let creators = [
        "TopicCreate-TopicDescribe",
        "TopicCreate-TopicDescribeConfigs",
    ];
    let peculiar = PECULIAR.iter().map(|(name, _)| *name);
    names
        .map(|it| &*it.leak())
        .chain(creators)
        .chain(peculiar)
        .collect()
}
