//! Which topics a search covers, given its pattern and the rights of the one who asks.

use std::sync::Arc;

use super::order::TopicPattern;
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::Topic;
use crate::inspect::{InspectError, Inspector};

/// The pattern of a request that names no topics.
pub(super) const EVERY_TOPIC: &str = ".*";

/// What ACLs have kept a search from.
#[derive(Default)]
pub(super) struct Withheld {
    /// Those that the user may describe.
    pub topics: Vec<String>,
    /// Those and the hidden ones.
    pub all: Vec<Arc<Topic>>,
    /// Why the answer is not about all that was asked for.
    pub reasons: Vec<String>,
}

impl Inspector {
    /// Takes out of `topics` those on which the caller lacks `right`.
    ///
    /// A pattern ranges only over the topics that the user may describe, or it could be used to
    /// spell out the names of the others. Only a search of every topic says that there are others.
    pub(super) fn restrict(
        &self,
        topics: &mut Vec<Arc<Topic>>,
        pattern: &TopicPattern,
        right: Operation,
    ) -> Result<Withheld, InspectError> {
        let mut withheld = Withheld::default();
        if !self.caller.is_bound() {
            return Ok(withheld);
        }
        (withheld.all).extend(topics.extract_if(.., |it| !self.caller.sees(&it.name)));
        let hidden = withheld.all.len();
        let is_denied =
            |it: &mut Arc<Topic>| !self.caller.check(right, ResourceType::Topic, &it.name);
        withheld.all.extend(topics.extract_if(.., is_denied));
        let denied = withheld.all[hidden..].iter();
        withheld.topics = denied.map(|topic| topic.name.to_string()).collect();
        if topics.is_empty() {
            if withheld.topics.is_empty() {
                (self.caller).deny(format_args!("{right:?} on every topic that it asked for"));
            }
            return Err(self.denied(format!("{right:?} on a topic that matches")));
        }
        let reason =
            |topic| format!("{topic} was not searched, since the user lacks {right:?} on it");
        withheld.reasons = withheld.topics.iter().map(reason).collect();
        if hidden > 0 && pattern.text == EVERY_TOPIC {
            let reason = "there are topics that the user may not describe, which were not searched";
            withheld.reasons.push(reason.to_owned());
        }
        Ok(withheld)
    }
}
