//! Listing, describing and deleting groups.

use kafka_protocol::messages::*;

use super::classic_groups::Member;
use super::commits::check_offsets;
use super::consumer_groups;
use crate::message::message;
use crate::session::Session;

/// A group that has an offset and never had a member.
fn simple_group(session: &mut Session) -> &'static str {
    let (group, topic) = (session.name("simple"), session.topic("topic", 1, &[]));
    session.client.commit(group, topic.name, 0, 5);
    group
}

fn consumer_group(session: &mut Session) -> &'static str {
    let group = session.name("consumers");
    session
        .client
        .call(1, &consumer_groups::join(group, "a", "unknown"));
    group
}

pub fn describe(session: &mut Session) {
    let about = |group: &str| message!(DescribeGroupsRequest { groups: [group] });
    let (simple, consumers) = (simple_group(session), consumer_group(session));
    session.check("an unknown group", &about("unknown"));
    session.check("a group with only offsets", &about(simple));
    session.check("a consumer group", &about(consumers));
    let member = Member::stable_static(session, "static");
    session.check("a static member", &about(member.group));

    let member = Member::joined(session, "group");
    let request = about(member.group);
    session.check("before the assignment", &request);
    member.settle(session);
    session.check("a stable group", &request);
    if session.version >= 3 {
        for (case, group) in [
            ("authorized operations", member.group),
            ("those of an unknown group", "unknown"),
        ] {
            session.check(case, &about(group).with_include_authorized_operations(true));
        }
    }
    let _newcomer = member.disturb(session);
    session.check("during a rebalance", &request);
}

pub fn list(session: &mut Session) {
    simple_group(session);
    consumer_group(session);
    Member::joined(session, "waiting");
    Member::stable(session, "stable");
    Member::stable(session, "left").leave(session);
    let mut cases = vec![("everything", ListGroupsRequest::default())];
    if session.version >= 4 {
        cases.push((
            "by state",
            message!(ListGroupsRequest {
                states_filter: ["stable", "Empty"]
            }),
        ));
        cases.push((
            "an unknown state",
            message!(ListGroupsRequest {
                states_filter: ["unknown"]
            }),
        ));
    }
    if session.version >= 5 {
        cases.push((
            "by type",
            message!(ListGroupsRequest {
                types_filter: ["Consumer"]
            }),
        ));
        cases.push((
            "an unknown type",
            message!(ListGroupsRequest {
                types_filter: ["unknown"]
            }),
        ));
    }
    for (case, request) in cases {
        let is_mine = session.is_mine();
        session.check_edited(session.version, case, &request, |response| {
            response.groups.retain(|group| is_mine(&group.group_id));
        });
    }
}

pub fn delete(session: &mut Session) {
    let (simple, consumers) = (simple_group(session), consumer_group(session));
    let member = Member::stable(session, "group");
    let request = message!(DeleteGroupsRequest {
        groups_names: [simple, consumers, member.group, "unknown"]
    });
    session.check("idle, busy and unknown groups", &request);
    check_offsets(session, "a deleted group", simple);
    member.leave(session);
    session.check("after the member has left", &request);
}
