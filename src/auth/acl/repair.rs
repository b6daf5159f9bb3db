//! What a repair adds to the ACLs' log. A lost record may have denied something, or have removed an
//! ACL that is now back. So only super users get in until someone has looked.

use super::{Acl, EVERYONE, Effect, LOG_NAME, Operation, PatternType, ResourceType, WILDCARD};
use crate::store::offline::{Amendments, Offline};

/// Adds the ACLs' part to a repair, and to what the check found.
pub fn plan(offline: &mut Offline, plan: &mut Amendments) {
    if offline.records_lost_of(LOG_NAME).unwrap_or(0) == 0 {
        return;
    }
    let locks = locks().map(|acl| acl.entry(true));
    plan.records.insert(LOG_NAME, locks.into());
    offline.found.consequences.push(
        "The ACLs may now allow too much, so a repair adds four that deny everything to User:*. As \
         one of super.users, check the rest with `kafka-acls --list`, then remove those four with \
         `kafka-acls --remove --deny-principal 'User:*' --operation All --topic '*' --group '*' \
         --transactional-id '*' --cluster`."
            .to_owned(),
    );
}

/// Together these deny everything to everyone.
pub(super) fn locks() -> [Acl; 4] {
    let resources = [
        (ResourceType::Topic, WILDCARD),
        (ResourceType::Group, WILDCARD),
        (ResourceType::TransactionalId, WILDCARD),
        (ResourceType::Cluster, super::CLUSTER),
    ];
    resources.map(|(resource_type, name)| Acl {
        resource_type,
        pattern_type: PatternType::Literal,
        name: name.to_owned(),
        principal: EVERYONE.to_owned(),
        host: WILDCARD.to_owned(),
        operation: Operation::All,
        effect: Effect::Deny,
    })
}
