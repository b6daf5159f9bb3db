//! The ACLs that the settings declare.

use super::{Acl, CLUSTER, Effect, Operation, PatternType, ResourceType, WILDCARD};
use crate::config::DeclaredAcls;

/// An ACL for each of the table's resources, operations, principals and hosts.
pub fn expand(declared: &DeclaredAcls) -> Vec<Acl> {
    let cluster = Vec::from_iter(declared.cluster.then(|| CLUSTER.to_owned()));
    let resources = tagged([
        (ResourceType::Topic, &declared.topics),
        (ResourceType::Group, &declared.groups),
        (ResourceType::TransactionalId, &declared.transactional_ids),
        (ResourceType::Cluster, &cluster),
    ]);
    let operations = tagged([
        (Effect::Allow, &declared.allowed),
        (Effect::Deny, &declared.denied),
    ]);
    let mut acls = Vec::new();
    for (resource_type, name) in resources {
        let (pattern_type, name) = match name.strip_suffix(WILDCARD) {
            None | Some("") => (PatternType::Literal, name),
            Some(prefix) => (PatternType::Prefixed, prefix),
        };
        for &(effect, operation) in &operations {
            let operation = named(operation);
            for principal in &declared.principals {
                acls.extend(declared.hosts.iter().map(|host| Acl {
                    resource_type,
                    pattern_type,
                    name: name.to_owned(),
                    principal: principal.clone(),
                    host: host.clone(),
                    operation,
                    effect,
                }));
            }
        }
    }
    acls
}

fn tagged<T: Copy, const N: usize>(lists: [(T, &Vec<String>); N]) -> Vec<(T, &str)> {
    let each = lists.map(|(tag, list)| list.iter().map(move |item| (tag, item.as_str())));
    each.into_iter().flatten().collect()
}

fn named(name: &str) -> Operation {
    let mut operations = Operation::EACH.iter();
    *(operations.find(|it| format!("{it:?}") == name)).expect("the settings take only these names")
}
