//! The comparison of brokers that enforce ACLs.

use std::collections::BTreeSet;

use kafka_protocol::messages::ApiKey;

use crate::plan::{self, Outcome, Run, on_both};
use crate::scenarios::acls;
use crate::scenarios::rights::{self, ALLOWED, World};
use crate::support::{Broker, Kafka, Port, access, kafka};
use crate::tree::Tree;
use crate::{KAFKA_SETTINGS, allowed, report, setup, users};

/// The last version of Metadata that tells what a user may do with the cluster.
const TURNING_POINT: (ApiKey, i16) = (ApiKey::Metadata, 10);
/// The error codes that refuse a topic, a group, the cluster and a transactional id.
const REFUSALS: [&str; 4] = ["29", "30", "31", "53"];

#[test]
#[ignore = "needs Java"]
fn every_advertised_api_judges_users_as_kafka_does() {
    let (plan, outcomes) = play(&[], |run, is_newest| {
        let mut users = users::short_of(full(run));
        users.push(full(run));
        if is_newest || (run.api, run.version) == TURNING_POINT {
            users.extend(users::others());
        }
        users
    });
    assert_full_rights_are_the_least(&plan, &outcomes[0]);
    report::assert_alike(&plan, outcomes, allowed::WITH_ACLS);
}

#[test]
#[ignore = "needs Java"]
fn what_no_acl_covers_can_be_left_to_everyone_as_on_kafka() {
    let everyone = ["allow.everyone.if.no.acl.found=true"];
    let (plan, outcomes) = play(&everyone, |run, is_newest| match is_newest {
        true => vec!["nobody", full(run)],
        false => Vec::new(),
    });
    report::assert_alike(&plan, outcomes, &[]);
}

/// The user who has just the rights that an API needs.
fn full(run: Run) -> &'static str {
    rights::of(run.api, run.version).expect("a scenario").0
}

/// Runs each version of each API as the users that `cast` gives. It is told which version is the newest.
fn play(
    more_settings: &[&str],
    cast: impl Fn(Run, bool) -> Vec<&'static str>,
) -> (Vec<Run>, [Vec<Outcome>; 2]) {
    let versions = plan::chosen(&Broker::start());
    // Those on ACLs delete every one, so they come before the users get theirs.
    let (mut on_acls, mut plan) = (Vec::new(), Vec::new());
    for (index, &run) in versions.iter().enumerate() {
        let is_newest = versions.get(index + 1).is_none_or(|it| it.api != run.api);
        let users = BTreeSet::from_iter(cast(run, is_newest));
        plan.extend(users.into_iter().map(|user| Run { user, ..run }));
        on_acls.extend(acls::of(run.api).filter(|_| is_newest).map(|_| run));
    }
    let users = Vec::from_iter(BTreeSet::from_iter(plan.iter().map(|run| run.user)));

    let mut settings = access::settings(&users);
    settings.extend((more_settings.iter().chain(&["node.id=1"])).map(|it| it.to_string()));
    let (their_port, our_port) = (Port::reserve(), Port::reserve());
    let lastword = access::start_with_sasl(&our_port, &settings);
    settings.extend(KAFKA_SETTINGS.map(String::from));
    let kafka = Kafka::version(kafka::CURRENT).start_with_sasl(&their_port, &settings);

    let theirs = (kafka.address(), their_port.address());
    let ours = (lastword.address(), our_port.address());
    let outcomes = on_both(theirs, ours, |(address, sasl)| {
        setup::warm_up(&address);
        let outcomes = on_acls
            .iter()
            .map(|run| run.play(&address, acls::of(run.api)?));
        let mut outcomes = Vec::from_iter(outcomes);
        let world = World::new(&address, sasl, &users);
        outcomes.extend(
            plan.iter()
                .map(|run| run.play(&address, |it| world.try_out(run, it))),
        );
        outcomes
    });
    ([on_acls, plan].concat(), outcomes)
}

/// Holds the table of rights to Kafka: they must be enough, and each of them must make a difference.
fn assert_full_rights_are_the_least(plan: &[Run], outcomes: &[Outcome]) {
    let answer = |of: &Run, user| -> Option<&Tree> {
        let is_wanted = |it: &Run| (it.api, it.version, it.user) == (of.api, of.version, user);
        let answers = outcomes[plan.iter().position(is_wanted)?].as_ref()?;
        Some(&answers.iter().find(|it| it.case == ALLOWED)?.tree)
    };
    for run in plan.iter().filter(|run| run.user == full(**run)) {
        let enough = answer(run, run.user);
        if let Some(tree) = enough {
            tree.clone().visit_values("", &mut |field, value| {
                let is_refusal = ["error_code", "partition_error_code"].contains(&field)
                    && REFUSALS.contains(&&**value);
                assert!(!is_refusal, "{run:?} needs more rights");
            });
        }
        for user in users::short_of(run.user) {
            assert_ne!(answer(run, user), enough, "{run:?} needs only {user}");
        }
    }
}
