//! ACLs and quotas last, and a fault in their logs lets nobody in.

use std::fs;

use kafka_protocol::ResponseError::{PolicyViolation, TopicAuthorizationFailed};
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{DeleteAclsRequest, DescribeClientQuotasRequest, FetchRequest};

use crate::guarded::Guarded;
use crate::inspect::{assert_mentions, files};
use crate::support::access::{self, acl};
use crate::support::{Broker, Client, Port, run, s3, text};

const DENIED: i16 = TopicAuthorizationFailed.code();

fn reads(guarded: &Guarded, user: &str, topic: &str) -> i16 {
    guarded.client(user).fetch(topic, 0, 0).error_code
}

/// The error code of each ACL that the principal had.
fn remove_acls_of(broker: &Broker, principal: &str) -> Vec<i16> {
    let filter = DeleteAclsFilter::default()
        .with_principal_filter(Some(text(principal)))
        .with_resource_name_filter(None)
        .with_host_filter(None)
        .with_resource_type_filter(1)
        .with_pattern_type_filter(1)
        .with_operation(1)
        .with_permission_type(1);
    let request = DeleteAclsRequest::default().with_filters(vec![filter]);
    let result = broker.client().call(3, &request).filter_results.remove(0);
    assert_eq!(result.error_code, 0);
    Vec::from_iter(result.matching_acls.iter().map(|it| it.error_code))
}

fn with_topics(users: &[(&str, &[&str])]) -> Guarded {
    let guarded = Guarded::start(users);
    for topic in ["open", "payroll"] {
        guarded.broker.client().create_topic(topic, 1, &[]);
    }
    guarded
}

#[test]
fn a_change_applies_to_an_open_connection_and_to_a_parked_fetch_and_outlasts_a_kill() {
    let mut guarded = with_topics(&[("al", &[]), ("bo", &["Allow Read Topic *"])]);
    let (mut al, mut admin) = (guarded.client("al"), guarded.broker.client());
    assert_eq!(al.fetch("open", 0, 0).error_code, DENIED);
    admin.create_acls([acl("al", "Allow Read Topic open")]);
    assert_eq!(al.fetch("open", 0, 0).error_code, 0);

    let parked = Client::fetch_request("open", 0, 0).with_min_bytes(1);
    al.send(12, &parked.with_max_wait_ms(i32::MAX)).unwrap();
    assert_eq!(remove_acls_of(&guarded.broker, "User:al"), [0]);
    admin.put("open", "k", "after the removal");
    let (_, mut answer) = al.receive::<FetchRequest>(12).unwrap();
    let data = answer.responses.remove(0).partitions.remove(0);
    assert_eq!((data.error_code, data.records.unwrap().len()), (DENIED, 0));

    guarded.broker.restart();
    assert_eq!(
        ["al", "bo"].map(|it| reads(&guarded, it, "open")),
        [DENIED, 0]
    );
}

#[test]
fn declared_acls_hold_for_as_long_as_the_settings_have_them() {
    let mut guarded = with_topics(&[("al", &[])]);
    for (name, value) in [
        ("principals", "User:al"),
        ("allow", "read"),
        ("topics", "op*"),
    ] {
        guarded.broker.set(&format!("acls.readers.{name}"), value);
    }
    guarded.broker.restart();
    assert_eq!(
        remove_acls_of(&guarded.broker, "User:al"),
        [PolicyViolation.code()]
    );
    assert_eq!(
        ["open", "payroll"].map(|it| reads(&guarded, "al", it)),
        [0, DENIED]
    );
    guarded.broker.set("acls.readers.topics", "payroll");
    guarded.broker.restart();
    assert_eq!(
        ["open", "payroll"].map(|it| reads(&guarded, "al", it)),
        [DENIED, 0]
    );
}

#[test]
fn after_damage_to_their_log_only_super_users_get_in_until_one_has_looked() {
    let harms: [fn(&std::path::Path); 2] = [
        |log| fs::remove_dir_all(log).unwrap(),
        |log| {
            let segment = files(log).remove(0);
            let mut bytes = fs::read(&segment).unwrap();
            let place = bytes.windows(7).position(|it| it == b"payroll");
            bytes[place.unwrap()] ^= 1;
            fs::write(segment, bytes).unwrap();
        },
    ];
    for harm in harms {
        let mut guarded = with_topics(&[("al", &["Deny All Topic payroll"])]);
        guarded.broker.set("allow.everyone.if.no.acl.found", true);
        guarded.broker.restart();
        assert_eq!(
            ["open", "payroll"].map(|it| reads(&guarded, "al", it)),
            [0, DENIED]
        );
        guarded.broker.stop();
        harm(&guarded.broker.data_dir().join("acls.internal"));
        assert_mentions(
            run(&mut guarded.broker.serve_command()).failure(),
            &["acls.internal"],
        );

        assert_mentions(guarded.broker.repair(), &["deny everything to User:*"]);
        guarded.broker.wait_for_log("only super.users get in");
        assert_eq!(
            ["open", "payroll"].map(|it| reads(&guarded, "al", it)),
            [DENIED; 2]
        );
        assert_eq!(remove_acls_of(&guarded.broker, "User:*"), [0; 4]);
        assert_eq!(reads(&guarded, "al", "open"), 0);
    }
}

#[test]
fn losing_the_journal_brings_no_right_back() {
    let mut guarded = with_topics(&[("al", &["Allow Read Topic open"])]);
    guarded.broker.stop();
    guarded.broker.restart();
    let segment = files(&guarded.broker.data_dir().join("acls.internal")).remove(0);
    let before = fs::read(&segment).unwrap();
    remove_acls_of(&guarded.broker, "User:al");
    guarded.broker.kill();
    // As after a power cut that took the journal and all that no checkpoint had synced.
    fs::write(&segment, before).unwrap();
    let journals = files(guarded.broker.data_dir()).into_iter();
    (journals.filter(|it| it.to_string_lossy().contains("/journal")))
        .for_each(|it| fs::remove_file(it).unwrap());
    guarded.broker.repair();
    assert_eq!(reads(&guarded, "al", "open"), DENIED);
}

#[cfg(target_os = "linux")]
#[test]
fn an_acl_that_cannot_be_stored_is_refused_and_not_in_force() {
    use kafka_protocol::messages::CreateAclsRequest;
    let mut guarded = with_topics(&[("al", &["Allow Read Topic open"])]);
    guarded.broker.limit_file_size(Some(0));
    let creations = vec![acl("al", "Allow Read Topic payroll")];
    let request = CreateAclsRequest::default().with_creations(creations);
    assert_ne!(
        guarded.broker.client().call(3, &request).results[0].error_code,
        0
    );
    assert_eq!(
        ["open", "payroll"].map(|it| reads(&guarded, "al", it)),
        [0, DENIED]
    );
    assert!(
        !guarded
            .broker
            .log()
            .contains("Topic \"payroll\" user=\"ANONYMOUS\"")
    );
}

#[test]
#[ignore = "needs MinIO"]
fn acls_and_quotas_outlive_the_disk_in_a_bucket() {
    let (store, sasl) = (s3::S3::start(), Port::reserve());
    let broker = s3::broker(&store.address(), "p").build();
    let mut broker = access::restart_with_sasl(broker, &sasl, &access::settings(&["al"]));
    let mut admin = broker.client();
    admin.create_topic("open", 1, &[]);
    admin.create_topic("payroll", 1, &[]);
    admin.create_acls(["Allow Read Topic *", "Deny Read Topic payroll"].map(|it| acl("al", it)));
    admin.set_quota(("user", "al"), "producer_byte_rate", 1000.0);

    broker.lose_disk();
    broker.spawn(&["--take-over"]);
    broker.wait_until_ready();
    let mut al = Client::log_in(&sasl.address(), "al");
    assert_eq!(
        ["open", "payroll"].map(|it| al.fetch(it, 0, 0).error_code),
        [0, DENIED]
    );
    let quotas = broker
        .client()
        .call(1, &DescribeClientQuotasRequest::default());
    assert_eq!(quotas.entries.unwrap()[0].values[0].value, 1000.0);
}
