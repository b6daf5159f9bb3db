//! Creating, finding and deleting ACLs, as a super user. Each scenario begins and ends with none.

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::*;

use crate::message::message;
use crate::session::Session;
use crate::support::access::{LITERAL, OPERATIONS, PREFIXED, acl};
use crate::support::text;

const UNKNOWN: i8 = 0;
const ANY: i8 = 1;
/// The pattern type that finds every ACL which bears on a name.
const MATCH: i8 = 2;

pub fn of(api: ApiKey) -> Option<fn(&mut Session)> {
    Some(match api {
        ApiKey::CreateAcls => create,
        ApiKey::DescribeAcls => describe,
        ApiKey::DeleteAcls => delete,
        _ => return None,
    })
}

pub fn anything() -> DeleteAclsFilter {
    message!(DeleteAclsFilter {
        resource_type_filter: ANY,
        resource_name_filter: None,
        pattern_type_filter: ANY,
        principal_filter: None,
        host_filter: None,
        operation: ANY,
        permission_type: ANY,
    })
}

pub fn describing(filter: DeleteAclsFilter) -> DescribeAclsRequest {
    message!(DescribeAclsRequest {
        resource_type_filter: filter.resource_type_filter,
        resource_name_filter: filter.resource_name_filter,
        pattern_type_filter: filter.pattern_type_filter,
        principal_filter: filter.principal_filter,
        host_filter: filter.host_filter,
        operation: filter.operation,
        permission_type: filter.permission_type,
    })
}

pub fn sort_described(response: &mut DescribeAclsResponse) {
    for resource in &mut response.resources {
        resource.acls.sort_by_cached_key(|it| format!("{it:?}"));
    }
    response
        .resources
        .sort_by_key(|it| (it.resource_type, it.pattern_type));
}

fn check_deletion(session: &mut Session, case: &str, filters: Vec<DeleteAclsFilter>) {
    let request = message!(DeleteAclsRequest { filters: filters });
    session.check_edited(session.version, case, &request, |response| {
        for result in &mut response.filter_results {
            result
                .matching_acls
                .sort_by_cached_key(|it| format!("{it:?}"));
        }
    });
}

fn check_all(session: &mut Session, case: &str) {
    session.settle();
    session.check_edited(3, case, &describing(anything()), sort_described);
}

fn create(session: &mut Session) {
    let good = |name: &str| acl("a", &format!("Allow Read Topic {name}"));
    let one = |rule: &str| vec![acl("a", rule)];
    let mut cases = vec![
        ("an ACL".to_owned(), vec![good("t")]),
        ("the same again".to_owned(), vec![good("t")]),
    ];
    let named = [
        ("nothing", Vec::new()),
        ("the same twice", vec![good("twice"); 2]),
        (
            "an empty name beside a good one",
            vec![good("beside"), good("")],
        ),
        (
            "an empty prefix",
            vec![good("").with_resource_pattern_type(PREFIXED)],
        ),
        ("a star as a prefix", vec![good("**")]),
        ("a name that no topic can have", vec![good("a/b?")]),
        ("the cluster", one("Deny Alter Cluster")),
        ("another cluster", one("Allow Alter Cluster other")),
        ("every cluster", one("Allow Alter Cluster *")),
        (
            "the cluster as a prefix",
            one("Allow Alter Cluster kafka-cluster*"),
        ),
        ("a token", one("Allow Describe Token t")),
        ("a user", one("Allow CreateTokens User User:b")),
        (
            "every operation",
            OPERATIONS
                .map(|it| acl("a", &format!("Allow {it} Group g")))
                .to_vec(),
        ),
    ];
    cases.extend(named.map(|(case, acls)| (case.to_owned(), acls)));
    for principal in [
        "User:*", "User:", "Group:a", "user:a", ":", "User:a:b", "*", "a", "",
    ] {
        let acl = good("principals").with_principal(text(principal));
        cases.push((format!("the principal {principal:?}"), vec![acl]));
    }
    for host in [
        "192.0.2.1",
        "::1",
        "0:0:0:0:0:0:0:1",
        "localhost",
        "192.0.2.*",
        " ",
        "",
        "192.0.2.0/24",
        "192.0.2.1/24",
        "0.0.0.0/0",
        "2001:db8::/32",
        "::ffff:192.0.2.0/120",
        "192.0.2.0/33",
        "2001:db8::/129",
        "192.0.2.0/",
        "192.0.2.0/-1",
        "192.0.2.0/24/1",
        "localhost/8",
    ] {
        cases.push((
            format!("the host {host:?}"),
            vec![good("hosts").with_host(text(host))],
        ));
    }
    type Setter = fn(AclCreation, i8) -> AclCreation;
    let fields: [(_, Setter); 4] = [
        ("resource type", AclCreation::with_resource_type),
        ("pattern type", AclCreation::with_resource_pattern_type),
        ("operation", AclCreation::with_operation),
        ("permission", AclCreation::with_permission_type),
    ];
    for (field, set) in fields {
        for code in [UNKNOWN, ANY, MATCH, 99] {
            let name = format!("{}-{code}", field.replace(' ', "-"));
            cases.push((
                format!("{field} {code}"),
                vec![good(&format!("beside-{name}")), set(good(&name), code)],
            ));
        }
    }
    for (case, acls) in cases {
        session.check(&case, &message!(CreateAclsRequest { creations: acls }));
    }
    check_all(session, "what was created");
    check_deletion(session, "a scenario's ACLs", vec![anything()]);
}

fn samples() -> [AclCreation; 11] {
    [
        acl("a", "Allow Read Topic orders"),
        acl("a", "Allow All Topic orders"),
        acl("b", "Deny Read Topic orders 192.0.2.1"),
        acl("*", "Allow Describe Topic orders 192.0.2.0/24"),
        acl("a", "Allow Write Topic orders*"),
        acl("a", "Allow Write Topic ord*"),
        acl("a", "Allow Write Topic orders-eu*"),
        acl("b", "Allow Read Topic *"),
        acl("a", "Allow Read Group orders"),
        acl("a", "Allow Write Txn ord*"),
        acl("b", "Allow Alter Cluster"),
    ]
}

fn filters() -> Vec<(String, DeleteAclsFilter)> {
    let mut filters = vec![("anything".to_owned(), anything())];
    for pattern in [ANY, MATCH, LITERAL, PREFIXED] {
        for name in [None, Some("orders"), Some("order"), Some("*"), Some("")] {
            let filter = anything()
                .with_pattern_type_filter(pattern)
                .with_resource_name_filter(name.map(text));
            filters.push((format!("pattern type {pattern} for {name:?}"), filter));
        }
    }
    for principal in ["User:a", "User:*", "a", ""] {
        filters.push((
            format!("the principal {principal:?}"),
            anything().with_principal_filter(Some(text(principal))),
        ));
    }
    for host in ["*", "192.0.2.1", "192.0.2.0/24", ""] {
        filters.push((
            format!("the host {host:?}"),
            anything().with_host_filter(Some(text(host))),
        ));
    }
    type Setter = fn(DeleteAclsFilter, i8) -> DeleteAclsFilter;
    let fields: [(_, Setter); 4] = [
        ("resource type", DeleteAclsFilter::with_resource_type_filter),
        ("pattern type", DeleteAclsFilter::with_pattern_type_filter),
        ("operation", DeleteAclsFilter::with_operation),
        ("permission", DeleteAclsFilter::with_permission_type),
    ];
    for (field, set) in fields {
        filters.extend(
            [UNKNOWN, 2, 3, 99].map(|code| (format!("{field} {code}"), set(anything(), code))),
        );
    }
    filters
}

fn describe(session: &mut Session) {
    check_all(session, "no ACLs");
    session.client.create_acls(samples());
    session.settle();
    for (case, filter) in filters() {
        session.check_edited(session.version, &case, &describing(filter), sort_described);
    }
    check_deletion(session, "a scenario's ACLs", vec![anything()]);
}

fn delete(session: &mut Session) {
    let of_b = anything().with_principal_filter(Some(text("User:b")));
    let each = filters().into_iter().map(|(case, it)| (case, vec![it]));
    let several = [
        ("no filters", Vec::new()),
        (
            "a bad filter beside a good one",
            vec![anything().with_operation(99), of_b.clone()],
        ),
        (
            "filters that overlap",
            vec![of_b.clone(), of_b, anything().with_operation(3)],
        ),
    ];
    for (case, filters) in each.chain(several.map(|(case, it)| (case.to_owned(), it))) {
        session.client.create_acls(samples());
        check_deletion(session, &case, filters);
    }
    check_all(session, "what is left");
    check_deletion(session, "a scenario's ACLs", vec![anything()]);
}
