//! Which ACLs to list or to delete.

use super::{Acl, Effect, Operation, PatternType, ResourceType};

/// `None` passes any value. A wildcard in a filter is only text: it finds the ACLs that have one.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub resource_type: Option<ResourceType>,
    pub patterns: Patterns,
    pub name: Option<String>,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub effect: Option<Effect>,
}

/// How a filter's name selects patterns.
#[derive(Clone, Copy, Debug, Default)]
pub enum Patterns {
    /// Those of either type that have the name.
    #[default]
    Any,
    Only(PatternType),
    /// All that cover a resource of that name.
    Covering,
}

impl Filter {
    pub(super) fn passes(&self, acl: &Acl) -> bool {
        let has_pattern = match self.patterns {
            Patterns::Any => passes(&self.name, &acl.name),
            Patterns::Only(only) => only == acl.pattern_type && passes(&self.name, &acl.name),
            Patterns::Covering => self.name.as_ref().is_none_or(|name| acl.covers(name)),
        };
        has_pattern
            && passes(&self.resource_type, &acl.resource_type)
            && passes(&self.principal, &acl.principal)
            && passes(&self.host, &acl.host)
            && passes(&self.operation, &acl.operation)
            && passes(&self.effect, &acl.effect)
    }
}

fn passes<T: PartialEq>(wanted: &Option<T>, value: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == value)
}
