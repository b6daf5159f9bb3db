//! Groups of both protocols, and their offsets.

use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::*;

use super::trial::{ALLOWED, MISSING, SHARED, Trial, is_shared, merged};
use crate::message::message;
use crate::scenarios::classic_groups::{Member, leave_request};
use crate::scenarios::commits::{BATCHED, check_offsets, commit_request, fetch_request};
use crate::scenarios::consumer_groups;
use crate::setup::Topic;
use crate::support::{text, wait_until};

fn ids(names: &[&str]) -> Vec<GroupId> {
    names.iter().map(|it| text(it).into()).collect()
}

pub fn find_coordinator(trial: &mut Trial) {
    let version = trial.version;
    let find = |key_type: i8, key: &str| match version {
        ..4 => message!(FindCoordinatorRequest {
            key_type: key_type,
            key: key
        }),
        _ => message!(FindCoordinatorRequest {
            key_type: key_type,
            coordinator_keys: [key]
        }),
    };
    trial.ask(ALLOWED, &find(0, "open"));
    for (kind, key_type) in [("group", 0), ("transaction", 1)]
        .into_iter()
        .take(1 + version as usize)
    {
        for name in SHARED {
            trial.ask(&format!("the {kind} {name}"), &find(key_type, name));
        }
        let all = SHARED.map(|name| find(key_type, name));
        trial.ask(
            &format!("a mixture of {kind}s"),
            &merged(all, |it| &mut it.coordinator_keys),
        );
    }
}

pub fn join(trial: &mut Trial) {
    for (case, group) in trial.cases("group") {
        trial.ask(case, &Member::outside(group).join());
    }
    trial.ask("an empty group id", &Member::outside("").join());
}

pub fn sync(trial: &mut Trial) {
    for (case, group) in trial.cases("group") {
        let member = Member::outside(group).enter(trial.session);
        trial.ask(case, &member.sync(&[member]));
    }
}

pub fn heartbeat(trial: &mut Trial) {
    for (case, group) in trial.cases("group") {
        let member = Member::outside(group).enter(trial.session);
        trial.ask(case, &member.heartbeat());
    }
}

pub fn leave(trial: &mut Trial) {
    for (case, group) in trial.cases("group") {
        let member = Member::outside(group).enter(trial.session);
        trial.ask(case, &leave_request(trial.version, member));
        trial
            .session
            .check_at(3, "the member afterwards", &member.heartbeat());
    }
}

fn in_order(response: &mut ConsumerGroupHeartbeatResponse) {
    let topics = response
        .assignment
        .iter_mut()
        .flat_map(|it| &mut it.topic_partitions);
    topics.for_each(|it| it.partitions.sort_unstable());
}

pub fn subscribe(trial: &mut Trial) {
    let join = |group, topic| consumer_groups::join(group, "a", topic);
    for (index, (case, topics)) in trial.selections().into_iter().enumerate() {
        let group = trial.session.name(&index.to_string());
        let each = topics.iter().map(|it| join(group, it.name));
        let request = merged(each, |it| it.subscribed_topic_names.as_mut().unwrap());
        trial.ask_edited(case, &request, in_order);
    }
    let [open, _, shut] = trial.names("group");
    trial.ask_edited("a forbidden group", &join(shut, "seen"), in_order);
    trial.ask_edited("a missing topic", &join(open, "shut-missing"), in_order);
    trial.ask(
        "a bad request",
        &join(shut, "shut").with_rebalance_timeout_ms(-1),
    );

    // Without a subscription in it, a heartbeat asks for no topic.
    let group = trial.session.name("taken");
    let epoch = trial
        .session
        .client
        .call(1, &join(group, "shut"))
        .member_epoch;
    let beat = message!(ConsumerGroupHeartbeatRequest {
        group_id: group,
        member_id: "a",
        member_epoch: epoch
    });
    trial.ask_edited("another user's member", &beat, in_order);

    // Only users who are named after their rights are sure to have a topic that the pattern matches.
    if trial.version >= 1 && trial.user.contains("Group") {
        let request = join(trial.session.name("pattern"), "")
            .with_subscribed_topic_names(None)
            .with_subscribed_topic_regex(Some(text("open|seen|shut")));
        wait_until("the pattern to match", || {
            let response = trial.client.call(1, &request);
            response.error_code != 0
                || response
                    .assignment
                    .is_some_and(|it| !it.topic_partitions.is_empty())
        });
        trial.ask_edited("a pattern", &request, |it| {
            it.member_epoch = it.member_epoch.signum();
            in_order(it);
        });
    }
}

pub fn describe_consumers(trial: &mut Trial) {
    let [open, seen, shut] = trial.names("group");
    let [hidden, missing] = ["hidden", "waiting"].map(|it| trial.session.name(it));
    for (group, topic) in [
        (open, "open"),
        (seen, "open"),
        (hidden, "shut"),
        (missing, "shut-missing"),
    ] {
        trial
            .session
            .client
            .call(1, &consumer_groups::join(group, "a", topic));
    }
    for (case, groups) in [
        (ALLOWED, &[open][..]),
        ("a mixture", &[seen, shut, "open", "shut", "open-missing"]),
        ("a group with a forbidden topic", &[hidden]),
        ("a group that waits for a forbidden topic", &[missing]),
    ] {
        let request = message!(ConsumerGroupDescribeRequest {
            group_ids: ids(groups),
            include_authorized_operations: true
        });
        trial.ask_edited(case, &request, |response| {
            for member in response.groups.iter_mut().flat_map(|it| &mut it.members) {
                let topics = member.assignment.topic_partitions.iter_mut();
                let topics = topics.chain(&mut member.target_assignment.topic_partitions);
                topics.for_each(|it| it.partitions.sort_unstable());
            }
        });
    }
}

pub fn commit(trial: &mut Trial) {
    let [open, _, shut] = trial.names("group");
    let one = |group, topic: Topic| commit_request(Member::outside(group), topic.name, 0, 5);
    trial.ask_about_topics(|it| one(open, it), |it| &mut it.topics);
    trial.ask("a forbidden group", &one(shut, trial.topics[0]));
    check_offsets(trial.session, "what was committed", open);
}

pub fn fetch_offsets(trial: &mut Trial) {
    let version = trial.version;
    let one = |topic: Topic| fetch_request(version, "open", Some(topic.name));
    trial.ask(
        "a forbidden group",
        &fetch_request(version, "shut", Some("open")),
    );
    if version < BATCHED {
        trial.ask_about_topics(one, |it| it.topics.as_mut().unwrap());
    } else {
        trial.ask_about_topics(one, |it| it.groups[0].topics.as_mut().unwrap());
        let each = SHARED
            .iter()
            .chain(&MISSING)
            .map(|it| fetch_request(version, it, None));
        trial.ask("a mixture of groups", &merged(each, |it| &mut it.groups));
    }
    if version >= 2 {
        trial.ask("all topics", &fetch_request(version, "open", None));
    }
}

pub fn delete_offsets(trial: &mut Trial) {
    let group = trial.session.name("group");
    SHARED
        .iter()
        .for_each(|topic| trial.session.client.commit(group, topic, 0, 5));
    let one = |group: &str, topic: &str| {
        let partitions = vec![OffsetDeleteRequestPartition::default()];
        let topic = message!(OffsetDeleteRequestTopic {
            name: topic,
            partitions: partitions
        });
        message!(OffsetDeleteRequest {
            group_id: group,
            topics: [topic]
        })
    };
    trial.ask_about_topics(|it| one(group, it.name), |it| &mut it.topics);
    trial.ask("a forbidden group", &one("shut-missing", "open"));
    trial.ask("a missing group", &one("open-missing", "shut"));
    check_offsets(trial.session, "what is left", group);
}

pub fn describe(trial: &mut Trial) {
    let [plain, hidden] = ["public", "shut"].map(|topic| {
        let member = Member {
            topic,
            ..Member::outside(trial.session.name(topic))
        };
        member.enter(trial.session).settle(trial.session).group
    });
    for (case, groups) in [
        (ALLOWED, vec!["open"]),
        ("a mixture", [SHARED, MISSING].concat()),
        ("a member", vec![plain]),
        ("a member with a forbidden topic", vec![hidden]),
    ] {
        let request = message!(DescribeGroupsRequest {
            groups: ids(&groups),
            include_authorized_operations: trial.version >= 3
        });
        trial.ask(case, &request);
    }
}

pub fn list(trial: &mut Trial) {
    trial.ask_edited(ALLOWED, &ListGroupsRequest::default(), |it| {
        it.groups.retain(|it| is_shared(&it.group_id))
    });
}

pub fn delete(trial: &mut Trial) {
    let groups = trial.names("group");
    groups
        .iter()
        .for_each(|group| trial.session.client.commit(group, "shut", 0, 5));
    let request = |groups: &[&str]| {
        message!(DeleteGroupsRequest {
            groups_names: ids(groups)
        })
    };
    trial.ask(ALLOWED, &request(&groups[..1]));
    trial.ask("a mixture", &request(&[&groups[1..], &MISSING].concat()));
    check_offsets(trial.session, "a forbidden group afterwards", groups[2]);
}
