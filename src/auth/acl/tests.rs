//! The index against the rules written out plainly, on small worlds in which everything collides.

use std::collections::BTreeSet;
use std::net::IpAddr;

use proptest::prelude::*;
use proptest::sample::select;

use super::Operation::*;
use super::index::{Index, Question};
use super::*;
use crate::config::Config;

/// "é" and "è" share their first byte.
const LETTERS: [&str; 5] = ["a", "b", "*", "é", "è"];
const OPERATIONS: [Operation; 6] = [All, Read, Write, Describe, AlterConfigs, DescribeConfigs];
const TYPES: [ResourceType; 2] = [ResourceType::Topic, ResourceType::Group];
const USERS: [&str; 2] = ["User:al", "User:bo"];
const ADDRESSES: [&str; 2] = ["10.0.0.1", "::1"];

/// Each host that an ACL may have, and the addresses that it stands for.
const HOSTS: [(&str, &[&str]); 5] = [
    ("*", &ADDRESSES),
    ("10.0.0.1", &["10.0.0.1"]),
    ("10.0.0.0/8", &["10.0.0.1"]),
    ("0:0:0:0:0:0:0:1", &["::1"]),
    ("localhost", &[]),
];

fn name(letters_max: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(&LETTERS[..]), 1..=letters_max).prop_map(|it| it.concat())
}

prop_compose! {
    fn acl()(
        resource_type in select(&TYPES[..]),
        pattern_type in select(PatternType::EACH),
        name in name(2),
        principal in select(vec![USERS[0], USERS[1], EVERYONE]),
        host in prop_oneof![Just(HOSTS[0]), select(&HOSTS[..])],
        operation in select(&OPERATIONS[..]),
        effect in select(vec![Effect::Deny, Effect::Allow, Effect::Allow]),
    ) -> Acl {
        let (principal, host) = (principal.to_owned(), host.0.to_owned());
        Acl { resource_type, pattern_type, name, principal, host, operation, effect }
    }
}

prop_compose! {
    fn question()(
        principal in select(&USERS[..]),
        address in select(&ADDRESSES[..]),
        operation in select(&OPERATIONS[1..]),
        resource_type in select(&TYPES[..]),
    ) -> Question<'static> {
        Question { principal, address: address.parse().unwrap(), operation, resource_type }
    }
}

fn acls() -> impl Strategy<Value = Vec<Acl>> {
    prop::collection::vec(acl(), 0..60)
}

fn index_of<'a>(acls: impl IntoIterator<Item = &'a Acl>) -> Index {
    let mut index = Index::default();
    acls.into_iter().for_each(|acl| index.insert(acl.clone()));
    index
}

fn by_the_rules(acls: &[Acl], question: Question, name: &str) -> Option<bool> {
    let covering = Vec::from_iter(acls.iter().filter(|acl| {
        acl.resource_type == question.resource_type
            && match acl.pattern_type {
                PatternType::Literal => acl.name == name || acl.name == "*",
                PatternType::Prefixed => name.starts_with(&acl.name),
            }
    }));
    let has = |effect, operations: &[Operation]| {
        covering.iter().any(|acl| {
            let (_, addresses) = HOSTS.iter().find(|(host, _)| *host == acl.host).unwrap();
            acl.effect == effect
                && operations.contains(&acl.operation)
                && [question.principal, "User:*"].contains(&acl.principal.as_str())
                && (addresses.iter()).any(|it| it.parse::<IpAddr>() == Ok(question.address))
        })
    };
    let granting: &[Operation] = match question.operation {
        Describe => &[All, Describe, Read, Write],
        DescribeConfigs => &[All, DescribeConfigs, AlterConfigs],
        other => &[All, other],
    };
    let is_denied = has(Effect::Deny, &[All, question.operation]);
    (!covering.is_empty()).then(|| has(Effect::Allow, granting) && !is_denied)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_index_judges_by_the_rules(acls in acls(), question in question(), name in name(3)) {
        prop_assert_eq!(index_of(&acls).allows(question, &name), by_the_rules(&acls, question, &name));
    }

    #[test]
    fn a_right_on_any_resource_means_that_some_name_is_allowed(acls in acls(), question in question()) {
        // No pattern has a z, so these stand for every name that a pattern covers.
        let mut names = acls.iter().flat_map(|acl| [acl.name.clone(), format!("{}z", acl.name)]).chain(["z".into()]);
        let some = names.any(|name| by_the_rules(&acls, question, &name) == Some(true));
        prop_assert_eq!(index_of(&acls).allows_any(question), some);
    }

    #[test]
    fn a_removed_acl_leaves_no_trace(kept in acls(), gone in acls(), question in question(), name in name(3)) {
        let mut index = index_of(gone.iter().chain(&kept));
        gone.iter().for_each(|acl| index.remove(acl));
        let left = Vec::from_iter(&BTreeSet::from_iter(kept) - &BTreeSet::from_iter(gone));
        prop_assert_eq!(index.len(), left.len());
        prop_assert_eq!(BTreeSet::from_iter(index.iter()), BTreeSet::from_iter(&left));
        prop_assert_eq!(index.allows(question, &name), by_the_rules(&left, question, &name));
    }

    #[test]
    fn a_covering_filter_lists_all_that_decides(acls in acls(), question in question(), name in name(3)) {
        let filter = Filter {
            resource_type: Some(question.resource_type),
            patterns: Patterns::Covering,
            name: Some(name.clone()),
            ..Filter::default()
        };
        let listed = Vec::from_iter(acls.iter().filter(|acl| filter.passes(acl)).cloned());
        prop_assert_eq!(by_the_rules(&listed, question, &name), by_the_rules(&acls, question, &name));
        for acl in listed {
            prop_assert!(by_the_rules(&[acl], question, &name).is_some());
        }
    }
}

const AUTHORIZER: (&str, &str) = (
    "authorizer.class.name",
    "kafka.security.authorizer.AclAuthorizer",
);
const TEAM: [(&str, &str); 4] = [
    AUTHORIZER,
    ("acls.team.principals", "User:CN=al,O=shop, User:bo"),
    ("acls.team.allow", "read"),
    ("acls.team.topics", "orders,shop-*"),
];

#[test]
fn a_declared_table_stands_for_an_acl_of_each_combination() {
    let more = [("acls.team.deny", "All"), ("acls.team.groups", "*")];
    let config = Config::with(&[&TEAM[..], &more].concat());
    let acls = declared::expand(&config.access.declared_acls[0]);
    assert_eq!(acls.len(), 2 * 2 * 3);
    for expected in [
        r#"Allow "User:CN=al,O=shop" at host "*" to Read Literal Topic "orders""#,
        r#"Allow "User:bo" at host "*" to Read Prefixed Topic "shop-""#,
        r#"Deny "User:bo" at host "*" to All Literal Group "*""#,
    ] {
        assert!(acls.iter().any(|it| it.to_string() == expected), "{acls:?}");
    }
}

#[test]
fn a_declared_table_that_might_not_mean_what_it_says_stops_the_start() {
    for (name, value, expected) in [
        ("authorizer.class.name", "", "nothing would enforce it"),
        ("acls.team.host", "10.0.0.1", "comes one of principals,"),
        ("acls.team.hosts", "db.example", "not an IP address"),
        ("acls.team.hosts", "", "list of hosts is empty"),
        ("acls.team.principals", "al", "not of the form User:NAME"),
        ("acls.team.principals", "", "names no principals"),
        ("acls.team.allow", "Reed", "any of All, Read"),
        ("acls.team.allow", "", "needs allow or deny"),
        ("acls.team.topics", "", "needs topics, groups"),
        ("acls.team.topics", "*-eu", "not at its end"),
        ("acls.team.topics", "shop-.*", "no regular expression"),
        ("super.users", "User: admin", "not of the form User:NAME"),
        ("super.users", "admin", "not of the form User:NAME"),
    ] {
        let settings = [&TEAM[..], &[(name, value)]].concat();
        let error = Config::try_with(&settings).unwrap_err().to_string();
        assert!(error.contains(expected), "{name}={value}: {error}");
    }
}
