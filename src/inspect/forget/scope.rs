//! Which topics a search covers, given its pattern and the rights of the one who asks.

use std::sync::Arc;

use super::order::{SCHEMAS_TOPIC, TopicPattern};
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
    /// Why the answer is not about all that was asked for.
    pub reasons: Vec<String>,
}

impl Inspector {
    /// Takes out of `topics` those on which the caller lacks `right`, and narrows the pattern to the
    /// rest, since a receipt's pattern is applied to backups too.
    ///
    /// A pattern ranges only over the topics that the user may describe, or it could be used to
    /// spell out the names of the others. Only a search of every topic says that there are others.
    pub(super) fn restrict(
        &self,
        topics: &mut Vec<Arc<Topic>>,
        pattern: &mut TopicPattern,
        right: Operation,
    ) -> Result<Withheld, InspectError> {
        let mut withheld = Withheld::default();
        if !self.caller.is_bound() {
            return Ok(withheld);
        }
        let has_hidden = topics
            .extract_if(.., |it| !self.caller.sees(&it.name))
            .count()
            > 0;
        let is_denied =
            |it: &mut Arc<Topic>| !self.caller.check(right, ResourceType::Topic, &it.name);
        let denied = topics.extract_if(.., is_denied);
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
        if has_hidden && pattern.text == EVERY_TOPIC {
            let reason = "there are topics that the user may not describe, which were not searched";
            withheld.reasons.push(reason.to_owned());
        }
        // Only a pattern that spells out the schemas' topic may change it.
        let underscore = if pattern.spares(SCHEMAS_TOPIC) {
            "[_]"
        } else {
            "_"
        };
        let names = topics.iter().map(|topic| regex_lite::escape(&topic.name));
        let names = Vec::from_iter(names.map(|name| name.replace('_', underscore)));
        *pattern = TopicPattern::new(&names.join("|")).map_err(|_| {
            InspectError::Invalid("too many topics match: name fewer with --topics".to_owned())
        })?;
        Ok(withheld)
    }
}
