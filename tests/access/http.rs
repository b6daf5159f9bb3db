//! The HTTP port gives a user the rights that its Kafka clients have, and no more.

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_protocol::messages::AlterUserScramCredentialsRequest;
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use serde_json::{Value, json};

use crate::guarded::Guarded;
use crate::inspect::{ANN, Transaction, assert_mentions, on_disk, table};
use crate::login::salted;
use crate::support::access::{PASSWORD, acl};
use crate::support::{BatchBuilder, Broker, Client, lastword, run, text, wait_until};

const TOKEN: &str = "correct-horse";
/// No answer to al may hold one of these.
pub const SECRETS: [&str; 3] = ["payroll", "accountants", "salary-run"];

/// Ann is in every topic. The user al owns `a-*`, may read `shared` and knows nothing of `payroll`.
pub fn teams() -> Guarded {
    let al = [
        "Allow All Topic a-*",
        "Allow All Group a-*",
        "Allow Read Topic shared",
    ];
    let mut guarded = Guarded::start(&[
        ("al", &al),
        ("bo", &["Allow Describe Topic a-*"]),
        ("nobody", &[]),
    ]);
    guarded.broker.set("http.token", TOKEN);
    guarded.broker.restart();
    for topic in ["a-users", "shared", "payroll"] {
        let mut client = table(&guarded.broker, topic, 1, &[]);
        client.put(topic, "ann", ANN);
        client.commit("a-readers", topic, 0, 0);
        client.commit("accountants", topic, 0, 0);
    }
    guarded
}

/// As `user`, or with the token for "token", or with nothing for "".
pub fn ask(broker: &Broker, user: &str, line: &str, body: Value) -> (u16, String) {
    let authorization = match user {
        "token" => format!("Authorization: Bearer {TOKEN}"),
        "" => "Accept: */*".to_owned(),
        user if user.contains(':') => {
            format!("Authorization: Basic {}", BASE64_STANDARD.encode(user))
        }
        user => return ask(broker, &format!("{user}:{PASSWORD}"), line, body),
    };
    let headers = [&authorization, "Content-Type: application/json"];
    let reply = broker.http(line, &headers, &body.to_string());
    (reply.code, reply.body)
}

#[track_caller]
pub fn answer(broker: &Broker, user: &str, line: &str, body: Value) -> Value {
    let (code, text) = ask(broker, user, line, body);
    assert_eq!(code, 200, "{line}: {text}");
    serde_json::from_str(&text).unwrap()
}

fn ann_in(topics: Option<&str>) -> Value {
    json!({"selectors": [{"text": ANN}], "topics": topics})
}

#[test]
fn each_route_needs_its_right_on_the_topic() {
    let Guarded { broker, .. } = &teams();
    let codes = |user, topic: &str| {
        let (key, whole) = (json!({"topic": topic, "key": "k"}), json!({"topic": topic}));
        let nobody = json!({"selectors": [{"text": "nobody"}], "topics": topic});
        [
            (format!("GET /api/status?topic={topic}"), json!(null)),
            (
                format!("GET /api/tail?topic={topic}&partition=0"),
                json!(null),
            ),
            ("POST /api/get".into(), key.clone()),
            ("POST /api/explain".into(), key.clone()),
            ("POST /api/find".into(), nobody.clone()),
            ("POST /api/compact".into(), whole),
            ("POST /api/erase".into(), key),
            ("POST /api/forget".into(), nobody),
        ]
        .map(|(line, body)| ask(broker, user, &line, body).0)
    };
    assert_eq!(codes("al", "a-users"), [200; 8]);
    assert_eq!(codes("token", "payroll"), [200; 8]);
    assert_eq!(
        codes("al", "shared"),
        [200, 200, 200, 200, 200, 403, 403, 403]
    );
    assert_eq!(
        codes("bo", "a-users"),
        [200, 403, 403, 403, 403, 403, 403, 403]
    );
    assert_eq!(codes("al", "payroll"), [403; 8]);
    assert_eq!(codes("al", "no-such-topic"), [403; 8]);
    assert_eq!(codes("", "a-users"), [401; 8]);
    assert_eq!(codes("al:wrong", "a-users"), [401; 8]);

    let copy = json!({"directory": broker.scratch().join("copy")});
    for line in ["POST /api/backup", "POST /api/receipts/apply"] {
        assert_eq!(ask(broker, "al", line, copy.clone()).0, 403, "{line}");
        assert_eq!(ask(broker, "token", line, copy.clone()).0, 200, "{line}");
    }
    broker
        .client()
        .create_acls([acl("al", "Deny Read Topic shared")]);
    assert_eq!(codes("al", "shared")[..5], [200, 403, 403, 403, 403]);
}

#[test]
fn no_answer_names_what_the_user_may_not_describe() {
    let Guarded { broker, .. } = &teams();
    let mut client = broker.client();
    client.delete("a-users", "ann");
    let open = || BatchBuilder::new().put("ann", "later");
    let _open = Transaction::begin(broker, "salary-run", "shared", open());
    let late = [("max.compaction.lag.ms", "1"), ("cleanup.paused", "true")];
    client.alter_topic("payroll", &late);
    client.put("payroll", "ann", "again");
    wait_until("a missed deadline", || {
        ask(broker, "token", "GET /health", json!(null)).0 == 503
    });
    answer(
        broker,
        "token",
        "POST /api/forget",
        json!({"selectors": [{"text": "nobody"}]}),
    );

    let key = |topic| json!({"topic": topic, "key": "ann"});
    let everything = |user| {
        let requests = [
            ("GET /health", json!(null)),
            ("GET /metrics", json!(null)),
            ("GET /api/status", json!(null)),
            ("GET /api/status?topic=a-users", json!(null)),
            ("GET /api/status?topic=a-payrol", json!(null)),
            ("GET /api/receipts", json!(null)),
            ("POST /api/explain", key("a-users")),
            ("POST /api/explain", key("shared")),
            ("POST /api/find", ann_in(None)),
            ("POST /api/erase", key("a-users")),
        ];
        String::from_iter(requests.map(|(line, body)| ask(broker, user, line, body).1))
    };
    assert_mentions(everything("token"), &SECRETS);
    assert_mentions(everything("al"), &["a-users", "a-readers", "shared"]);
    for user in ["al", ""] {
        let seen = everything(user).replace("a-payrol", "");
        assert_eq!(SECRETS.iter().find(|it| seen.contains(*it)), None, "{seen}");
        assert_mentions(seen, &["degraded", "lastword_degraded 1"]);
    }
    let strangers = everything("");
    assert!(!strangers.contains("a-users") && !strangers.contains("max_compaction_delay"));
    assert_mentions(strangers, &["lastword_topics_hidden 1"]);
    assert_mentions(
        everything("token"),
        &["lastword_topics_hidden 0", "max_compaction_delay"],
    );
}

#[test]
fn a_receipt_names_its_user_and_what_it_could_not_search_and_keeps_to_that_in_a_backup() {
    let Guarded { broker, .. } = &teams();
    let (copy, deleted) = (broker.scratch().join("copy"), ["a-old", "old"]);
    for topic in deleted {
        table(broker, topic, 1, &[]).put(topic, "ann", ANN);
    }
    answer(
        broker,
        "token",
        "POST /api/backup",
        json!({"directory": copy}),
    );

    for topic in deleted {
        broker.client().delete_topic(topic);
    }

    let receipt = answer(broker, "al", "POST /api/forget", ann_in(None));
    assert_eq!(receipt["user"], "al");
    assert_eq!(receipt["topics_not_searched"], json!(["shared"]));
    assert_eq!(receipt["complete"], false);
    assert_mentions(&receipt["reasons"], &["lacks Delete", "may not describe"]);
    assert!(!SECRETS.iter().any(|it| receipt.to_string().contains(it)));
    let own = answer(broker, "al", "POST /api/forget", ann_in(Some("a-.*")));
    assert_eq!(own["complete"], true);
    // A right that comes later does not widen what the receipt says.
    (broker.client()).create_acls([acl("al", "Allow Delete Topic shared")]);

    answer(
        broker,
        "token",
        "POST /api/receipts/apply",
        json!({"directory": copy}),
    );
    let restored = Broker::builder().data_dir(copy).start();
    for broker in [broker, &restored] {
        let has_ann = |topic| broker.client().contents(topic).concat().contains(ANN);
        assert_eq!(
            ["a-users", "shared", "payroll"].map(has_ann),
            [false, true, true]
        );
    }
    assert!(on_disk(broker.data_dir(), ANN));
    let has_ann = |topic| restored.client().contents(topic).concat().contains(ANN);
    assert_eq!(deleted.map(has_ann), [false, true]);

    let one = format!("GET /api/receipts/{}", receipt["id"].as_str().unwrap());
    for (user, listed, code) in [("al", 2, 200), ("token", 2, 200), ("bo", 0, 404)] {
        let list = answer(broker, user, "GET /api/receipts", json!(null));
        assert_eq!(list["receipts"].as_array().unwrap().len(), listed, "{user}");
        assert_eq!(ask(broker, user, &one, json!(null)).0, code, "{user}");
    }
}

#[test]
fn a_match_in_a_group_that_the_user_may_only_describe_is_left_and_named() {
    let Guarded { broker, .. } = &teams();
    let mut admin = broker.client();
    admin.create_acls([acl("al", "Allow Describe Group visitors")]);
    let mut commit = <Client>::commit_request("visitors", "a-users", 0, 0);
    commit.topics[0].partitions[0].committed_metadata = Some(text(ANN));
    admin.call(8, &commit);
    let receipt = answer(broker, "al", "POST /api/forget", ann_in(Some("a-.*")));
    assert_eq!(receipt["complete"], false);
    assert_mentions(&receipt["reasons"], &["lacks Delete on group", "visitors"]);
}

#[test]
fn a_user_that_kafka_configs_made_logs_in_with_the_commands() {
    let mut guarded = teams();
    let broker = &mut guarded.broker;
    broker.set("sasl.enabled.mechanisms", "SCRAM-SHA-256");
    broker.restart();
    let user = ScramCredentialUpsertion::default()
        .with_name(text("cy"))
        .with_mechanism(1)
        .with_iterations(4096)
        .with_salt("salt".into())
        .with_salted_password(salted("p:ö", b"salt", 4096).to_vec().into());
    let request = AlterUserScramCredentialsRequest::default().with_upsertions(vec![user]);
    assert_eq!(broker.client().call(0, &request).results[0].error_code, 0);
    broker
        .client()
        .create_acls([acl("cy", "Allow Read Topic shared")]);
    let get = |user: &str, password: &str, topic: &str| {
        run(lastword()
            .args([
                "get",
                topic,
                "ann",
                "--user",
                user,
                "--http",
                &broker.http_address(),
            ])
            .env("LASTWORD_HTTP_PASSWORD", password))
    };
    assert_mentions(get("cy", "p:ö", "shared").success(), &[ANN]);
    assert_mentions(
        get("cy", "p:ö", "payroll").failure(),
        &["needs Read on the topic"],
    );
    assert_mentions(
        get("cy", "p", "shared").failure(),
        &["wrong user or password"],
    );
    // This one has only a password for PLAIN, which is now off.
    assert_mentions(
        get("al", PASSWORD, "shared").failure(),
        &["wrong user or password"],
    );
}

#[test]
fn without_acls_a_password_is_no_way_in() {
    let mut guarded = teams();
    guarded.broker.set("authorizer.class.name", "");
    guarded.broker.restart();
    assert_eq!(
        ask(&guarded.broker, "al", "GET /api/status", json!(null)).0,
        401
    );
    assert_mentions(
        guarded.broker.log(),
        &["has 4 ACLs, but authorizer.class.name is not set"],
    );
}
