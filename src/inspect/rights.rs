//! What ACLs keep from the one who asks.

use std::sync::Arc;

use super::text::quoted;
use super::{InspectError, Inspector};
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::Topic;
use crate::group::OffsetsTopic;

/// In the place of a group's name.
const HIDDEN_GROUP: &str = "(hidden by ACLs)";

impl Inspector {
    /// The topic, if the caller may do this to it. The right comes first, so that a refusal does
    /// not tell whether there is such a topic.
    pub(super) fn topic(&self, name: &str, right: Operation) -> Result<Arc<Topic>, InspectError> {
        self.check(right, ResourceType::Topic, name)?;
        self.existing(name)
    }

    pub(super) fn check(
        &self,
        right: Operation,
        of: ResourceType,
        name: &str,
    ) -> Result<(), InspectError> {
        if self.caller.check(right, of, name) {
            return Ok(());
        }
        let kind = format!("{of:?}").to_lowercase();
        Err(self.denied(format!("{right:?} on the {kind} {}", quoted(name))))
    }

    /// For a caller whose right has been checked.
    pub(super) fn existing(&self, name: &str) -> Result<Arc<Topic>, InspectError> {
        self.broker.catalog.topic(name).ok_or_else(|| {
            if name == OffsetsTopic::NAME {
                let why =
                    "only a Kafka client can read it, and `lastword groups` shows its offsets";
                return InspectError::NotFound(format!("{name} is a view: {why}"));
            }
            let is_alike = |topic: &Arc<Topic>| {
                topic.name.len().abs_diff(name.len()) <= 2
                    && strsim::damerau_levenshtein(&topic.name, name) <= 2
            };
            let seen = self.broker.topics_seen_by(&self.caller);
            let alike = seen.into_iter().find(is_alike);
            let hint = alike.map(|topic| format!("; did you mean {}?", topic.name));
            InspectError::NotFound(format!(
                "there is no topic {} in {}{}",
                quoted(name),
                self.broker.store.data_dir().display(),
                hint.unwrap_or_default()
            ))
        })
    }

    pub(super) fn may(&self, right: Operation, topic: &str) -> bool {
        self.caller.may(right, ResourceType::Topic, topic)
    }

    pub(super) fn sees_group(&self, group: &str) -> bool {
        (self.caller).may(Operation::Describe, ResourceType::Group, group)
    }

    /// For a group that an answer about a topic has to count.
    pub(super) fn group_name(&self, group: &Arc<str>) -> Arc<str> {
        match self.sees_group(group) {
            true => group.clone(),
            false => HIDDEN_GROUP.into(),
        }
    }

    /// The name to put on the caller's jobs and receipts, unless it has the token.
    pub(super) fn user(&self) -> Option<String> {
        self.caller.is_user().then(|| self.caller.user().to_owned())
    }

    /// Whether the caller may see a job or a receipt of this user's.
    pub(super) fn owns(&self, user: Option<&str>) -> bool {
        !self.caller.is_bound() || user == Some(self.caller.user())
    }

    /// For what reaches the broker's machine, which no ACL can grant.
    pub(super) fn check_operator(&self, command: &str) -> Result<(), InspectError> {
        if !self.caller.is_bound() {
            return Ok(());
        }
        self.caller.deny(format_args!("{command}"));
        Err(self.denied("http.token, or one of super.users".to_owned()))
    }

    pub(super) fn denied(&self, lacking: String) -> InspectError {
        let user = quoted(self.caller.user());
        InspectError::Denied(format!("{user} may not do that: it needs {lacking}"))
    }
}
