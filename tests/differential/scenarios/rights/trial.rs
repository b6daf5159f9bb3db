//! What the scenarios share, and how they ask as a user.

use std::mem;

use kafka_protocol::messages::InitProducerIdResponse;
use kafka_protocol::protocol::Request;
use uuid::Uuid;

use crate::plan::Run;
use crate::requests::{create_topics, new_topic};
use crate::scenarios::transactions::{Producer, init_request};
use crate::session::{Comparable, Session};
use crate::setup::{Topic, batch, wait_until_led};
use crate::support::Client;
use crate::tree::Tree;
use crate::users;

/// The case that full rights are just enough for.
pub const ALLOWED: &str = "what is allowed";

/// There is a topic, a group and a transaction of each of these names. See `users.rs`.
pub const SHARED: [&str; 3] = ["open", "seen", "shut"];
/// There is nothing of these.
pub const MISSING: [&str; 3] = ["open-missing", "seen-missing", "shut-missing"];
/// The partition of the shared topics that has one record, and never changes.
pub const STILL: i32 = 1;

/// What one broker holds for all scenarios.
pub struct World {
    sasl_address: String,
    /// The shared topics, the missing ones, and one for which `User:*` has ACLs.
    topics: Vec<Topic>,
}

impl World {
    pub fn new(address: &str, sasl_address: String, users: &[&str]) -> World {
        let mut session = Session::new(address, 0, "world".to_owned());
        let client = &mut session.client;
        let acls = users.iter().flat_map(|user| users::acls_of(user));
        client.create_acls(acls.chain(users::common_acls()));
        let mut topics = Vec::new();
        for name in SHARED.into_iter().chain(["public"]) {
            let request = create_topics([new_topic(name, 3, &[("retention.ms", "-1")])]);
            let id = client.call(7, &request).topics[0].topic_id;
            (0..3).for_each(|index| wait_until_led(client, name, index));
            client.produce(name, STILL, batch().put("k", name).build());
            topics.push(Topic { name, id });
        }
        let missing = MISSING.into_iter().zip(100..).map(|(name, id)| Topic {
            name,
            id: Uuid::from_u128(id),
        });
        topics.splice(3..3, missing);
        session.settle();
        for name in SHARED {
            let producer = producer(&mut session, name);
            for topic in SHARED {
                session.client.commit(name, topic, 0, 5);
                session.check_at(3, "", &producer.add_request(3, &[(topic, 2)]));
            }
        }
        World {
            sasl_address,
            topics,
        }
    }

    pub fn try_out(&self, run: &Run, session: &mut Session) {
        self.topics.iter().for_each(|it| session.introduce(it.id));
        let (_, scenario) = super::of(run.api, run.version).unwrap();
        scenario(&mut Trial {
            version: run.version,
            user: run.user,
            client: Client::log_in(&self.sasl_address, run.user),
            topics: &self.topics,
            sasl_address: &self.sasl_address,
            session,
        });
    }
}

/// A new producer of exactly this name.
pub fn producer(session: &mut Session, name: &'static str) -> Producer {
    let InitProducerIdResponse {
        producer_id,
        producer_epoch: epoch,
        ..
    } = session.check_at(4, "a scenario's producer", &init_request(name));
    Producer {
        name,
        id: producer_id.0,
        epoch,
    }
}

/// One user's turn at one version of an API.
pub struct Trial<'a> {
    pub version: i16,
    pub user: &'static str,
    /// The super user's, who prepares cases and looks at their effects.
    pub session: &'a mut Session,
    /// The user's, for requests whose answers are not compared.
    pub client: Client,
    pub topics: &'a [Topic],
    sasl_address: &'a str,
}

impl Trial<'_> {
    /// Sends a request as the user, and writes down the answer.
    pub fn ask<R: Request<Response: Comparable>>(
        &mut self,
        case: &str,
        request: &R,
    ) -> R::Response {
        self.ask_edited(case, request, |_| {})
    }

    pub fn ask_edited<R: Request<Response: Comparable>>(
        &mut self,
        case: &str,
        request: &R,
        edit: impl FnOnce(&mut R::Response),
    ) -> R::Response {
        mem::swap(&mut self.client, &mut self.session.client);
        let response = self.session.check_edited(self.version, case, request, edit);
        mem::swap(&mut self.client, &mut self.session.client);
        // After a closed connection, the session has made a new one as the super user.
        if matches!(self.session.answers.last().unwrap().tree, Tree::Value(_)) {
            self.client = Client::log_in(self.sasl_address, self.user);
        }
        response
    }

    /// Asks about an allowed topic, a forbidden one, and every kind at once. `one` makes the request
    /// for a topic, and `list` finds where such a request has its topics.
    pub fn ask_about_topics<R: Request<Response: Comparable>, T>(
        &mut self,
        one: impl Fn(Topic) -> R,
        list: impl Fn(&mut R) -> &mut Vec<T>,
    ) {
        for (case, topics) in self.selections() {
            self.ask(case, &merged(topics.into_iter().map(&one), &list));
        }
    }

    pub fn selections(&self) -> [(&'static str, Vec<Topic>); 3] {
        [
            (ALLOWED, vec![self.topics[0]]),
            ("what is forbidden", vec![self.topics[2]]),
            ("a mixture", self.topics.to_vec()),
        ]
    }

    /// Names that no other run uses, and that begin as the shared ones do.
    pub fn names(&self, name: &str) -> [&'static str; 3] {
        SHARED.map(|kind| &*format!("{kind}-{}", self.session.name(name)).leak())
    }

    /// The same, each with the name of its case.
    pub fn cases(&self, name: &str) -> [(&'static str, &'static str); 2] {
        let [open, _, shut] = self.names(name);
        [(ALLOWED, open), ("what is forbidden", shut)]
    }
}

/// The first request, with the items of all.
pub fn merged<R, T>(
    requests: impl IntoIterator<Item = R>,
    list: impl Fn(&mut R) -> &mut Vec<T>,
) -> R {
    let join = |mut all: R, mut next: R| {
        list(&mut all).append(list(&mut next));
        all
    };
    requests.into_iter().reduce(join).unwrap()
}

pub fn is_shared(name: &str) -> bool {
    SHARED.contains(&name) || name == "public"
}
