//! Authentication, credentials and ACLs, on a listener that asks for none of them.

use bytes::Bytes;
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::*;

use crate::message::message;
use crate::session::Session;

pub const SHA_256: i8 = 1;
const SHA_512: i8 = 2;

/// In an ACL filter, the code that matches anything.
const ANY: i8 = 1;

pub fn handshake(session: &mut Session) {
    session.check(
        "an open listener",
        &message!(SaslHandshakeRequest { mechanism: "PLAIN" }),
    );
}

pub fn authenticate(session: &mut Session) {
    let request = message!(SaslAuthenticateRequest {
        auth_bytes: "\0alice\0secret"
    });
    session.check("an open listener", &request);
}

fn upsertion(user: &str, mechanism: i8, iterations: i32) -> ScramCredentialUpsertion {
    let length = if mechanism == SHA_512 { 64 } else { 32 };
    message!(ScramCredentialUpsertion {
        name: user,
        mechanism: mechanism,
        iterations: iterations,
        salt: "some salt",
        salted_password: Bytes::from(vec![7; length]),
    })
}

pub fn store(user: &str, mechanism: i8, iterations: i32) -> AlterUserScramCredentialsRequest {
    message!(AlterUserScramCredentialsRequest {
        upsertions: [upsertion(user, mechanism, iterations)]
    })
}

pub fn about(users: &[&str]) -> DescribeUserScramCredentialsRequest {
    let users = users.iter().map(|&name| message!(UserName { name: name }));
    DescribeUserScramCredentialsRequest::default().with_users(Some(users.collect()))
}

pub fn describe_credentials(session: &mut Session) {
    let user = session.name("user");
    for mechanism in [SHA_256, SHA_512] {
        session.check_at(0, "a scenario's user", &store(user, mechanism, 4096));
    }
    session.settle();
    session.check("a known and an unknown user", &about(&[user, "unknown"]));
    session.check("a user twice", &about(&[user, user]));
    for (case, request) in [
        ("an empty list", about(&[])),
        ("everyone", about(&[]).with_users(None)),
    ] {
        let is_mine = session.is_mine();
        session.check_edited(0, case, &request, |it| {
            it.results.retain(|it| is_mine(&it.user))
        });
    }
}

pub fn alter_credentials(session: &mut Session) {
    let user = session.name("user");
    let remove = |mechanism: i8| {
        let deletion = message!(ScramCredentialDeletion {
            name: user,
            mechanism: mechanism
        });
        message!(AlterUserScramCredentialsRequest {
            deletions: [deletion]
        })
    };
    let both_ways = remove(SHA_256).with_upsertions(vec![upsertion(user, SHA_256, 4096)]);
    for (case, request) in [
        ("a credential", store(user, SHA_256, 4096)),
        ("a replacement", store(user, SHA_256, 8192)),
        ("too few iterations", store(user, SHA_512, 1)),
        ("too many iterations", store(user, SHA_512, 1_000_000)),
        ("an unknown mechanism", store(user, 9, 4096)),
        ("an empty name", store("", SHA_256, 4096)),
        ("a user twice", both_ways),
        ("removing what is not there", remove(SHA_512)),
    ] {
        session.check(case, &request);
    }
    session.settle();
    session.check_at(0, "what was stored", &about(&[user]));
    session.check("removing", &remove(SHA_256));
    session.settle();
    session.check_at(0, "what was removed", &about(&[user]));
}

pub fn describe_acls(session: &mut Session) {
    let request = message!(DescribeAclsRequest {
        resource_type_filter: ANY,
        pattern_type_filter: ANY,
        operation: ANY,
        permission_type: ANY,
    });
    session.check("no authorizer", &request);
}

pub fn create_acls(session: &mut Session) {
    let allow_reading_a_topic = message!(AclCreation {
        resource_type: 2,
        resource_name: "topic",
        resource_pattern_type: 3,
        principal: "User:alice",
        host: "*",
        operation: 3,
        permission_type: 3,
    });
    let creations = vec![allow_reading_a_topic; 2];
    session.check(
        "no authorizer",
        &message!(CreateAclsRequest {
            creations: creations
        }),
    );
}

pub fn delete_acls(session: &mut Session) {
    let filter = message!(DeleteAclsFilter {
        resource_type_filter: ANY,
        pattern_type_filter: ANY,
        operation: ANY,
        permission_type: ANY,
    });
    session.check(
        "no authorizer",
        &message!(DeleteAclsRequest { filters: [filter] }),
    );
}
