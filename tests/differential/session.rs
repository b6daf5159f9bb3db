//! One scenario's talk with one broker, written down for comparison.

use std::collections::HashMap;
use std::fmt::Debug;
use std::io::ErrorKind;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use kafka_protocol::protocol::Request;
use uuid::Uuid;

use crate::support::batch::now_ms;
use crate::support::{Client, wait_for};
use crate::tree::Tree;

/// Fields whose values each broker makes up. They are compared by order of first appearance, so a
/// broker must still give the same value wherever the other does.
const MADE_UP: [&str; 6] = [
    "cluster_id",
    "member_id",
    "port",
    "producer_id",
    "session_id",
    "topic_id",
];
/// What those fields hold when there is no value.
const NOTHING: [&str; 5] = [
    "-1",
    "0",
    "\"\"",
    "null",
    "00000000-0000-0000-0000-000000000000",
];
const CLOCK_READINGS: [&str; 4] = [
    "last_timestamp",
    "log_append_time_ms",
    "timestamp",
    "transaction_start_time_ms",
];

/// Kafka gives these while it works in the background, and every client asks again.
const ASK_AGAIN: [ResponseError; 2] = [
    ResponseError::CoordinatorLoadInProgress,
    ResponseError::ConcurrentTransactions,
];

/// What a broker said to one request.
pub struct Answer {
    pub api: ApiKey,
    pub version: i16,
    pub case: String,
    pub tree: Tree,
}

/// A response type that can be written down.
pub trait Comparable: Clone + Debug + Default {}
impl<T: Clone + Debug + Default> Comparable for T {}

pub struct Session {
    /// The version that the scenario is to exercise.
    pub version: i16,
    /// For requests whose answers are not compared.
    pub client: Client,
    pub answers: Vec<Answer>,
    address: String,
    /// Keeps this scenario's topics, groups and transactions apart from the others'.
    prefix: String,
    aliases: HashMap<String, Vec<String>>,
    started_ms: i64,
}

impl Session {
    pub fn new(address: &str, version: i16, prefix: String) -> Session {
        Session {
            version,
            client: Client::connect(address),
            answers: Vec::new(),
            address: address.to_owned(),
            prefix,
            aliases: HashMap::new(),
            started_ms: now_ms(),
        }
    }

    /// A name that no other scenario uses. Reports show it without its prefix.
    pub fn name(&self, name: &str) -> &'static str {
        format!("{}{name}", self.prefix).leak()
    }

    /// Tells this scenario's names from the others'.
    pub fn is_mine(&self) -> impl Fn(&str) -> bool + use<> {
        let prefix = self.prefix.clone();
        move |name| name.starts_with(&prefix)
    }

    /// Another connection, for a request that the broker will park.
    pub fn connect(&self) -> Client {
        Client::connect(&self.address)
    }

    /// Sends a request at the scenario's version, and writes down the answer.
    pub fn check<R: Request<Response: Comparable>>(
        &mut self,
        case: &str,
        request: &R,
    ) -> R::Response {
        self.check_at(self.version, case, request)
    }

    /// The same for another API, which prepares a case or shows its effect.
    pub fn check_at<R>(&mut self, version: i16, case: &str, request: &R) -> R::Response
    where
        R: Request<Response: Comparable>,
    {
        self.check_edited(version, case, request, |_| {})
    }

    /// The same, but `edit` first drops from the written copy what belongs to other scenarios, or
    /// makes it readable.
    pub fn check_edited<R>(
        &mut self,
        version: i16,
        case: &str,
        request: &R,
        edit: impl FnOnce(&mut R::Response),
    ) -> R::Response
    where
        R: Request<Response: Comparable>,
    {
        let answer = wait_for("a final answer", || {
            let answer = self.client.try_call(version, request);
            let has_timed_out = answer
                .as_ref()
                .is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
            assert!(!has_timed_out, "no answer to {}{case}", self.prefix);
            (!answer.as_ref().is_ok_and(asks_to_try_again)).then_some(answer)
        });
        let Ok(response) = answer else {
            self.note::<R>(version, case, &"the connection was closed");
            self.client = self.connect();
            return R::Response::default();
        };
        let mut written = response.clone();
        edit(&mut written);
        self.note::<R>(version, case, &written);
        response
    }

    /// Writes down an answer to `R` that the scenario fetched itself.
    pub fn note<R: Request>(&mut self, version: i16, case: &str, answer: &impl Debug) {
        let mut tree = Tree::of(answer);
        tree.visit_values("", &mut |field, value| self.normalise(field, value));
        self.answers.push(Answer {
            api: ApiKey::try_from(R::KEY).unwrap(),
            version,
            case: case.to_owned(),
            tree,
        });
    }

    /// Numbers a topic's id now, where an answer's order would number it differently on each broker.
    pub fn introduce(&mut self, topic_id: Uuid) {
        self.normalise("topic_id", &mut topic_id.to_string());
    }

    fn normalise(&mut self, field: &str, value: &mut String) {
        let field = if field == "leader" {
            "member_id"
        } else {
            field
        };
        // Kafka's first producer id is 0.
        let is_nothing =
            NOTHING.contains(&value.as_str()) && (field, &**value) != ("producer_id", "0");
        if MADE_UP.contains(&field) && !is_nothing {
            let seen = self.aliases.entry(field.to_owned()).or_default();
            if !seen.contains(value) {
                seen.push(value.clone());
            }
            let number = seen.iter().position(|it| it == value).unwrap() + 1;
            *value = format!("<{field} {number}>");
        } else if CLOCK_READINGS.contains(&field)
            && (value.parse()).is_ok_and(|ms| (self.started_ms..=now_ms()).contains(&ms))
        {
            *value = "<now>".to_owned();
        } else {
            *value = value
                .replace(&self.prefix, "")
                .replace(&self.address, "<address>");
        }
    }
}

fn asks_to_try_again(response: &impl Debug) -> bool {
    let text = format!("{response:?}");
    let has = |error: &ResponseError| text.contains(&format!("error_code: {},", error.code()));
    ASK_AGAIN.iter().any(has)
}
