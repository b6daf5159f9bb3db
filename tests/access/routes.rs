//! Every route of the HTTP port, as a user with no rights, and the everyday ones right by right.

use std::fs;

use regex_lite::Regex;
use serde_json::{Value, json};

use crate::guarded::Guarded;
use crate::http::{SECRETS, answer, ask, teams};
use crate::inspect::{ANN, assert_mentions, table};
use crate::support::access::acl;
use crate::support::{files_below, repository};

/// They need no right, and show what the caller may see. Every other route must refuse.
const OPEN: [&str; 13] = [
    "/health",
    "/health/ready",
    "/metrics",
    "/api/status",
    "/api/outline",
    "/api/progress",
    "/api/topics",
    "/api/groups",
    "/api/jobs",
    "/api/jobs/cancel",
    "/api/receipts",
    "/api/receipts/{id}",
    "/api/receipts/verify",
];

/// A sound request about the topic `payroll` or the group `accountants`.
fn request(method: &str, path: &str) -> (String, Value) {
    let (topic, group) = ("payroll", "accountants");
    let record = json!({"key": "ann", "value": "changed"});
    let query = match path {
        "/api/progress" | "/api/topics/describe" => "?topic=payroll",
        "/api/tail" => "?topic=payroll&partition=0",
        "/api/record" => "?topic=payroll&partition=0&offset=0",
        _ => "",
    };
    let body = match path.trim_start_matches("/api/") {
        "get" | "explain" | "erase" | "delete" => json!({"topic": topic, "key": "ann"}),
        "find" | "forget" => json!({"selectors": [{"text": ANN}], "topics": topic}),
        "put" => json!({"topic": topic, "record": record}),
        "load" => json!({"topic": topic, "records": [record]}),
        "topics/alter" => json!({"topic": topic, "settings": {"retention.ms": "-1"}}),
        "topics/create" => json!({"topic": topic, "if_not_exists": true}),
        "groups/reset" => json!({"group": group, "topics": [topic], "to": "latest"}),
        "groups/delete" => json!({"group": group}),
        "jobs/cancel" => json!({"job": "j"}),
        "backup" | "receipts/apply" => json!({"directory": "relative"}),
        "advance-clock" => json!({"by_ms": 1}),
        _ => json!({"topic": topic}),
    };
    let path = path.replace("{id}", "0");
    (format!("{} {path}{query}", method.to_uppercase()), body)
}

#[test]
fn a_user_with_no_rights_gets_nothing_from_any_route() {
    let Guarded { broker, .. } = &teams();
    let sources = files_below(&repository("src/http")).into_iter();
    let sources = String::from_iter(sources.filter_map(|it| fs::read_to_string(it).ok()));
    let pattern = Regex::new(r#"\.route\(\s*"([^"]+)",\s*(\w+)\("#).unwrap();
    let routes = Vec::from_iter(pattern.captures_iter(&sources).map(|it| it.extract().1));
    assert!(routes.len() >= 34, "{routes:?}");
    for [path, method] in routes {
        let (line, body) = request(method, path);
        let (code, text) = ask(broker, "nobody", &line, body.clone());
        if OPEN.contains(&path) {
            assert!(
                !SECRETS.iter().any(|it| text.contains(it)),
                "{line}: {text}"
            );
        } else {
            assert_eq!(code, 403, "{line}: {text}");
        }
        assert!(!text.contains(ANN), "{line}: {text}");
        let headers = [
            "Authorization: Bearer correct-horse",
            "Origin: http://example.test",
        ];
        assert_mentions(
            broker.http(&line, &headers, &body.to_string()).body,
            &["another site"],
        );
    }
    let mut client = broker.client();
    assert_eq!(client.contents("payroll"), [format!("ann={ANN}")]);
    assert_eq!(client.committed("accountants", "payroll", 0), Some(0));
}

#[test]
fn each_everyday_route_takes_the_rights_of_its_kafka_request() {
    let rows: [(&str, &str, &[&str]); 13] = [
        ("post", "keys", &["Read Topic payroll"]),
        ("post", "records", &["Read Topic payroll"]),
        ("post", "put", &["Write Topic payroll"]),
        ("post", "delete", &["Write Topic payroll"]),
        ("post", "load", &["Write Topic payroll"]),
        ("get", "topics/describe", &["Describe Topic payroll"]),
        ("post", "topics/alter", &["AlterConfigs Topic payroll"]),
        (
            "get",
            "groups?group=accountants",
            &["Describe Group accountants"],
        ),
        (
            "post",
            "groups/reset",
            &["Read Group accountants", "Read Topic payroll"],
        ),
        ("post", "groups/delete", &["Delete Group accountants"]),
        ("post", "topics/create", &["Create Cluster"]),
        ("post", "topics/delete", &["Delete Topic payroll"]),
        ("post", "topics/create", &["Create Topic payroll"]),
    ];
    let users = Vec::from_iter((0..rows.len()).map(|it| format!("u{it}")));
    let none = Vec::from_iter(users.iter().map(|it| (it.as_str(), &[][..])));
    let Guarded { broker, .. } = &mut Guarded::start(&none);
    table(broker, "payroll", 1, &[]).commit("accountants", "payroll", 0, 0);
    for ((method, path, rights), user) in rows.into_iter().zip(&users) {
        let (line, body) = request(method, &format!("/api/{path}"));
        for right in rights {
            assert_eq!(ask(broker, user, &line, body.clone()).0, 403, "{line}");
            broker
                .client()
                .create_acls([acl(user, &format!("Allow {right}"))]);
        }
        answer(broker, user, &line, body);
    }
    let grow = json!({"topic": "payroll", "partitions": 2});
    assert_eq!(
        ask(broker, "u6", "POST /api/topics/alter", grow.clone()).0,
        403
    );
    broker
        .client()
        .create_acls([acl("u6", "Allow Alter Topic payroll")]);
    answer(broker, "u6", "POST /api/topics/alter", grow);
    let described = answer(
        broker,
        "u5",
        "GET /api/topics/describe?topic=payroll",
        json!(null),
    );
    assert_eq!(described["settings"], json!(null));

    for line in [
        r#"audit: denied Write on Topic "payroll" user="u2""#,
        r#"audit: changed the settings of topic "payroll": retention.ms="-1" user="u6""#,
        r#"audit: reset group "accountants" to Latest in payroll user="u8""#,
        r#"audit: deleted group "accountants" user="u9""#,
        r#"audit: deleted topic payroll user="u11""#,
        r#"audit: created topic payroll user="u12""#,
        r#"audit: gave topic payroll 2 partitions user="u6""#,
    ] {
        broker.wait_for_log(line);
    }
}

#[test]
fn a_writer_learns_of_no_key_and_a_list_of_groups_names_no_hidden_topic() {
    let Guarded { broker, .. } = &teams();
    table(broker, "drop-box", 7, &[]);
    let rights = ["Allow Write Topic drop-box", "Allow Describe Cluster"];
    broker
        .client()
        .create_acls(rights.map(|it| acl("nobody", it)));
    let written = |line, body| {
        let answer = answer(broker, "nobody", line, body);
        assert_mentions(&answer["notes"], &["without Read"]);
        let written = answer["written"].as_array().unwrap().iter();
        Vec::from_iter(written.map(|it| it["partition"].as_i64().unwrap()))
    };
    let put = |partition: Option<i64>| json!({"topic": "drop-box", "record": {"key": "k", "value": "v", "partition": partition}});
    let delete = json!({"topic": "drop-box", "key": "k"});
    assert_eq!(written("POST /api/delete", delete).len(), 7);
    let java = written("POST /api/put", put(None));
    answer(
        broker,
        "token",
        "POST /api/put",
        put(Some((java[0] + 1) % 7)),
    );
    assert_eq!(written("POST /api/put", put(None)), java);

    let groups = |user| answer(broker, user, "GET /api/groups", json!(null))["groups"].take();
    assert_mentions(groups("al"), &["a-readers", "shared"]);
    assert!(
        !SECRETS
            .iter()
            .any(|it| groups("al").to_string().contains(it))
    );
    let by_cluster = &groups("nobody")[1];
    assert_eq!(
        (&by_cluster["group"], &by_cluster["lag"]),
        (&json!("accountants"), &json!(null))
    );
    let reset = answer(
        broker,
        "al",
        "POST /api/groups/reset",
        json!({"group": "a-readers"}),
    );
    assert_eq!(reset["positions"].as_array().unwrap().len(), 2);
}
