//! The log says who changed what, and who was denied what, and from where.

use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, DeleteGroupsRequest, IncrementalAlterConfigsRequest,
};
use serde_json::Value;

use crate::guarded::Guarded;
use crate::inspect::{HOSTILE, assert_defused};
use crate::requests::grow_topic;
use crate::support::access::acl;
use crate::support::text;

const EVERYTHING: &[&str] = &[
    "Allow All Topic *",
    "Allow All Group *",
    "Allow All Cluster",
];

#[test]
fn each_change_is_logged_with_its_user_and_address_at_any_level() {
    let mut guarded = Guarded::start(&[("al", EVERYTHING)]);
    guarded.broker.set("logging.level", "error");
    guarded.broker.set("logging.format", "json");
    guarded.broker.restart();
    let mut al = guarded.client("al");
    al.create_topic("t", 1, &[]);
    al.call(3, &grow_topic("t", 2));
    al.alter_topic("t", &[("retention.ms", "60000")]);
    al.put("t", "k", "v");
    al.commit("g", "t", 0, 1);
    for _ in 0..2 {
        al.delete_records("t", 1);
    }
    let secret = AlterableConfig::default()
        .with_name(text("my.reporter.password"))
        .with_value(Some(text("hunter2")));
    let brokers = AlterConfigsResource::default()
        .with_resource_type(4)
        .with_configs(vec![secret]);
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![brokers]);
    al.call(1, &request);
    al.call(
        2,
        &DeleteGroupsRequest::default().with_groups_names(vec![text("g").into()]),
    );
    al.create_acls([acl("bo", "Deny Read Topic pay*")]);
    al.set_quota(("user", "bo"), "producer_byte_rate", 5.0);
    let user = ScramCredentialUpsertion::default()
        .with_name(text("bo"))
        .with_mechanism(2)
        .with_iterations(4096)
        .with_salted_password("salted".into());
    al.call(
        0,
        &AlterUserScramCredentialsRequest::default().with_upsertions(vec![user]),
    );
    assert_ne!(al.delete_topic("missing"), 0);
    assert_eq!(al.delete_topic("t"), 0);

    guarded.broker.wait_for_log("deleted topic t");
    let log = guarded.broker.process().stdout();
    let lines = log
        .lines()
        .map(|it| serde_json::from_str::<Value>(it).unwrap());
    let changes = Vec::from_iter(lines.filter(|it| it["target"] == "audit").map(|line| {
        assert_eq!(
            (&line["user"], &line["address"]),
            (&"al".into(), &"127.0.0.1".into())
        );
        line["message"].as_str().unwrap().replace("audit: ", "")
    }));
    let expected = [
        "created topic t",
        "gave topic t 2 partitions",
        r#"changed the settings of topic "t": retention.ms="60000""#,
        "deleted the records of t-0 before 1",
        r#"changed the settings of broker "": my.reporter.password="[hidden]""#,
        r#"deleted group "g""#,
        r#"added the ACL: Deny "User:bo" at host "*" to Read Prefixed Topic "pay""#,
        r#"set the quota producer_byte_rate=5 for user "bo""#,
        r#"set the SCRAM-SHA-512 password of "bo""#,
        "deleted topic t",
    ];
    assert_eq!(changes, expected);
}

#[test]
fn denials_are_logged_as_text_and_a_flood_hides_no_other_user() {
    let mut guarded = Guarded::start(&[("al", &[]), ("bo", &[])]);
    let (mut al, began) = (guarded.client("al"), std::time::Instant::now());
    for _ in 0..500 {
        assert_ne!(al.delete_topic(HOSTILE), 0);
    }
    guarded.client("bo").fetch("payroll", 0, 0);
    let expected = r#"audit: denied Read on Topic "payroll" user="bo" address=127.0.0.1"#;
    guarded.broker.wait_for_log(expected);
    let (log, windows) = (
        guarded.broker.log(),
        2 + began.elapsed().as_secs() as usize / 10,
    );
    assert_defused(&log);
    assert!((20..=20 * windows).contains(&log.matches("denied Delete").count()));
    assert!(log.contains(r#"denials of this user go unlogged for up to 10 s user="al""#));
}
