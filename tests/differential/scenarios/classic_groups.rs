//! The classic group protocol: joining, syncing, heartbeats and leaving.

use bytes::{BufMut, Bytes};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Encodable, StrBytes};

use crate::message::message;
use crate::session::Session;
use crate::support::{Client, text, wait_until};

/// Long enough that no member expires while the test runs.
const TIMEOUT_MS: i32 = 1_200_000;
/// The last version at which a new member is admitted at its first attempt.
const DIRECT_JOIN: i16 = 3;

/// A member as the broker last described it. Cases copy it with one field changed.
#[derive(Clone, Copy)]
pub struct Member {
    pub group: &'static str,
    pub id: &'static str,
    pub instance: Option<&'static str>,
    pub generation: i32,
    pub topic: &'static str,
}

impl Member {
    pub fn outside(group: &'static str) -> Member {
        Member {
            group,
            id: "",
            instance: None,
            generation: -1,
            topic: "subscribed",
        }
    }

    /// The only member of a new group, which waits for its assignment.
    pub fn joined(session: &mut Session, group: &str) -> Member {
        Member::outside(session.name(group)).enter(session)
    }

    /// The only member of a new, stable group.
    pub fn stable(session: &mut Session, group: &str) -> Member {
        Member::joined(session, group).settle(session)
    }

    /// The same, with an instance id.
    pub fn stable_static(session: &mut Session, group: &str) -> Member {
        let mut member = Member::outside(session.name(group));
        member.instance = Some("instance");
        member.enter(session).settle(session)
    }

    pub fn enter(self, session: &mut Session) -> Member {
        let version = if self.instance.is_some() {
            5
        } else {
            DIRECT_JOIN
        };
        let response = session.check_at(version, "a scenario's member", &self.join());
        assert_eq!(response.error_code, 0, "{response:?}");
        self.after(&response)
    }

    pub fn settle(self, session: &mut Session) -> Member {
        session.check_at(3, "a scenario's assignment", &self.sync(&[self]));
        self
    }

    /// Starts a rebalance with a newcomer, whose JoinGroup stays parked on the connection returned.
    pub fn disturb(self, session: &mut Session) -> Client {
        let mut newcomer = session.connect();
        newcomer
            .send(DIRECT_JOIN, &Member::outside(self.group).join())
            .unwrap();
        wait_until("a rebalance", || {
            let code = session.client.call(3, &self.heartbeat()).error_code;
            code == ResponseError::RebalanceInProgress.code()
        });
        newcomer
    }

    pub fn leave(self, session: &mut Session) {
        session.check_at(2, "a scenario's departure", &leave_request(2, self));
    }

    fn after(self, response: &JoinGroupResponse) -> Member {
        Member {
            id: response.member_id.to_string().leak(),
            generation: response.generation_id,
            ..self
        }
    }

    pub fn instance_id(self) -> Option<StrBytes> {
        self.instance.map(text)
    }

    pub fn join(self) -> JoinGroupRequest {
        let mut subscription = Vec::new();
        subscription.put_i16(0);
        let topics = message!(ConsumerProtocolSubscription {
            topics: [self.topic]
        });
        topics.encode(&mut subscription, 0).unwrap();
        let protocol = message!(JoinGroupRequestProtocol {
            name: "range",
            metadata: Bytes::from(subscription)
        });
        message!(JoinGroupRequest {
            group_id: self.group,
            member_id: self.id,
            group_instance_id: self.instance_id(),
            session_timeout_ms: TIMEOUT_MS,
            rebalance_timeout_ms: TIMEOUT_MS,
            protocol_type: "consumer",
            protocols: [protocol],
        })
    }

    pub fn sync(self, members: &[Member]) -> SyncGroupRequest {
        let assignments = members.iter().enumerate().map(|(position, member)| {
            message!(SyncGroupRequestAssignment {
                member_id: member.id,
                assignment: format!("share {position}").as_str(),
            })
        });
        message!(SyncGroupRequest {
            group_id: self.group,
            member_id: self.id,
            group_instance_id: self.instance_id(),
            generation_id: self.generation,
            protocol_type: "consumer",
            protocol_name: "range",
            assignments: Vec::from_iter(assignments),
        })
    }

    pub fn heartbeat(self) -> HeartbeatRequest {
        message!(HeartbeatRequest {
            group_id: self.group,
            member_id: self.id,
            group_instance_id: self.instance_id(),
            generation_id: self.generation,
        })
    }

    /// The mistakes that every request from a member can make.
    pub fn impostors(self) -> [(&'static str, Member); 5] {
        [
            (
                "a stale generation",
                Member {
                    generation: self.generation - 1,
                    ..self
                },
            ),
            (
                "a future generation",
                Member {
                    generation: self.generation + 1,
                    ..self
                },
            ),
            (
                "an unknown member",
                Member {
                    id: "nobody",
                    ..self
                },
            ),
            (
                "an unknown group",
                Member {
                    group: "unknown",
                    ..self
                },
            ),
            ("an empty group id", Member { group: "", ..self }),
        ]
    }

    /// The same for a member with an instance id.
    pub fn static_impostors(self) -> [(&'static str, Member); 3] {
        [
            ("a static member", self),
            (
                "a fenced instance",
                Member {
                    id: "nobody",
                    ..self
                },
            ),
            (
                "an unknown instance",
                Member {
                    instance: Some("other"),
                    ..self
                },
            ),
        ]
    }
}

pub fn join(session: &mut Session) {
    let outsider = Member::outside(session.name("group"));
    let first = outsider.join();
    let of_type = |protocol_type| first.clone().with_protocol_type(text(protocol_type));
    for (case, request) in [
        ("an empty group id", Member::outside("").join()),
        ("a short session", first.clone().with_session_timeout_ms(1)),
        (
            "a long session",
            first.clone().with_session_timeout_ms(i32::MAX),
        ),
        (
            "a member of an unknown group",
            Member {
                id: "nobody",
                ..outsider
            }
            .join(),
        ),
        ("no protocols", first.clone().with_protocols(Vec::new())),
        ("no protocol type", of_type("")),
    ] {
        session.check(case, &request);
    }

    let mut leader = outsider.after(&session.check("a first join", &first));
    if session.version > DIRECT_JOIN {
        leader = leader.after(&session.check("a join with the id given", &leader.join()));
    }
    session.check("a repeated join", &leader.join());
    leader.settle(session);
    let mut other_protocol = first.clone();
    other_protocol.protocols[0].name = text("sticky");
    session.check("another protocol", &other_protocol);
    session.check("another protocol type", &of_type("connect"));
    session.check(
        "an unknown member",
        &Member {
            id: "nobody",
            ..leader
        }
        .join(),
    );

    let (leader, follower) = add_follower(session, leader, session.version);
    session.check_at(
        3,
        "an assignment for two",
        &leader.sync(&[leader, follower]),
    );
    session.check("a follower's needless join", &follower.join());
    if session.version >= 5 {
        join_static(session);
    }
}

/// Leaves the group waiting for the leader's assignment.
fn add_follower(session: &mut Session, leader: Member, version: i16) -> (Member, Member) {
    let mut newcomer = leader.disturb(session);
    let leader = leader.after(&session.check_at(version, "the leader's rejoin", &leader.join()));
    let (_, response) = newcomer.receive::<JoinGroupRequest>(DIRECT_JOIN).unwrap();
    session.note::<JoinGroupRequest>(DIRECT_JOIN, "a follower's join", &response);
    (leader, leader.after(&response))
}

fn join_static(session: &mut Session) {
    let old = Member::stable_static(session, "static");
    session.check("a static member's return", &Member { id: "", ..old }.join());
    session.check("its former self", &old.join());
    session.check(
        "an unknown instance",
        &Member {
            instance: Some("other"),
            ..old
        }
        .join(),
    );
}

pub fn sync(session: &mut Session) {
    let version = session.version;
    let leader = Member::joined(session, "group");
    for (case, impostor) in leader.impostors() {
        session.check(case, &impostor.sync(&[]));
    }
    if version >= 5 {
        let other = Some(text("other"));
        session.check(
            "another protocol",
            &leader.sync(&[]).with_protocol_name(other.clone()),
        );
        session.check(
            "another protocol type",
            &leader.sync(&[]).with_protocol_type(other),
        );
        session.check("no protocol", &leader.sync(&[]).with_protocol_name(None));
    }
    session.check("the leader", &leader.sync(&[leader]));
    session.check("again in a stable group", &leader.sync(&[]));

    let (leader, follower) = add_follower(session, leader, DIRECT_JOIN);
    let mut parked = session.connect();
    parked.send(version, &follower.sync(&[])).unwrap();
    session.check(
        "a leader that gives itself nothing",
        &leader.sync(&[follower]),
    );
    let (_, response) = parked.receive::<SyncGroupRequest>(version).unwrap();
    session.note::<SyncGroupRequest>(version, "a follower", &response);

    let _newcomer = leader.disturb(session);
    session.check("during a rebalance", &leader.sync(&[]));
    if version >= 3 {
        for (case, member) in Member::stable_static(session, "static").static_impostors() {
            session.check(case, &member.sync(&[]));
        }
    }
}

pub fn heartbeat(session: &mut Session) {
    let member = Member::joined(session, "group");
    session.check("before the assignment", &member.heartbeat());
    member.settle(session);
    session.check("in a stable group", &member.heartbeat());
    for (case, impostor) in member.impostors() {
        session.check(case, &impostor.heartbeat());
    }
    let _newcomer = member.disturb(session);
    session.check("during a rebalance", &member.heartbeat());
    member.leave(session);
    session.check("after leaving", &member.heartbeat());
    if session.version >= 3 {
        for (case, member) in Member::stable_static(session, "static").static_impostors() {
            session.check(case, &member.heartbeat());
        }
    }
}

pub fn leave_request(version: i16, member: Member) -> LeaveGroupRequest {
    if version < 3 {
        return message!(LeaveGroupRequest {
            group_id: member.group,
            member_id: member.id
        });
    }
    let identity = message!(MemberIdentity {
        member_id: member.id,
        group_instance_id: member.instance_id()
    });
    message!(LeaveGroupRequest {
        group_id: member.group,
        members: [identity]
    })
}

pub fn leave(session: &mut Session) {
    let version = session.version;
    let member = Member::stable(session, "group");
    let mut cases = member.impostors()[2..].to_vec();
    cases.extend([("a member", member), ("a member that has left", member)]);
    if version >= 3 {
        let member = Member::stable_static(session, "static");
        cases.extend(&member.static_impostors()[1..]);
        cases.push(("by instance id alone", Member { id: "", ..member }));
    }
    for (case, member) in cases {
        session.check(case, &leave_request(version, member));
    }
    let request = message!(DescribeGroupsRequest {
        groups: [member.group]
    });
    session.check_at(5, "a group that was left", &request);
}
