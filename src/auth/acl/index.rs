//! The ACLs in force, arranged so that a verdict costs a few lookups however many there are.
//!
//! Of the ACLs that cover a resource and match the principal, the host and the operation, one that
//! denies wins. If none matches, the answer is no, unless no ACL at all covers the resource.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Bound;

use super::{Acl, EVERYONE, Effect, Operation, PatternType, ResourceType, WILDCARD};
use crate::config::AddressRange;

/// Who asks to do what.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    pub principal: &'a str,
    pub address: IpAddr,
    pub operation: Operation,
    pub resource_type: ResourceType,
}

/// By the pattern's name, then by principal. No map or list in it is empty.
type Patterns = BTreeMap<String, ByPrincipal>;
type ByPrincipal = BTreeMap<String, Vec<Acl>>;

#[derive(Default)]
pub struct Index {
    patterns: BTreeMap<(ResourceType, PatternType), Patterns>,
    len: usize,
}

impl Index {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        let pattern = self.of(acl.resource_type, acl.pattern_type).get(&acl.name);
        let acls = pattern.and_then(|it| it.get(&acl.principal));
        acls.is_some_and(|acls| acls.contains(acl))
    }

    pub fn insert(&mut self, acl: Acl) {
        if !self.contains(&acl) {
            let patterns = self.patterns.entry((acl.resource_type, acl.pattern_type));
            let pattern = patterns.or_default().entry(acl.name.clone()).or_default();
            let acls = pattern.entry(acl.principal.clone()).or_default();
            acls.reserve_exact(1);
            acls.push(acl);
            self.len += 1;
        }
    }

    pub fn remove(&mut self, acl: &Acl) {
        let key = (acl.resource_type, acl.pattern_type);
        if let Some(patterns) = self.patterns.get_mut(&key)
            && let Some(pattern) = patterns.get_mut(&acl.name)
            && let Some(acls) = pattern.get_mut(&acl.principal)
        {
            self.len -= acls.extract_if(.., |it| it == acl).count();
            if acls.is_empty() {
                pattern.remove(&acl.principal);
            }
            if pattern.is_empty() {
                patterns.remove(&acl.name);
            }
        }
    }

    /// Those of one pattern come together.
    pub fn iter(&self) -> impl Iterator<Item = &Acl> {
        let patterns = self.patterns.values().flat_map(Patterns::values);
        patterns.flat_map(ByPrincipal::values).flatten()
    }

    /// The verdict on one resource, or `None` if no ACL covers it.
    pub fn allows(&self, question: Question, name: &str) -> Option<bool> {
        let literal = self.of(question.resource_type, PatternType::Literal);
        question.judge(self.above(question, name).chain(literal.get(name)))
    }

    /// Whether the ACLs allow it on some resource of the type, be it one that does not exist.
    pub fn allows_any(&self, question: Question) -> bool {
        let granted = |pattern_type| {
            let patterns = self.of(question.resource_type, pattern_type).iter();
            patterns.filter(move |(_, pattern)| question.judge([*pattern]) == Some(true))
        };
        granted(PatternType::Literal)
            .chain(granted(PatternType::Prefixed))
            .any(|(name, own)| {
                // No prefix covers all that the wildcard does.
                let name = if name == WILDCARD { "" } else { name };
                question.judge(self.above(question, name).chain([own])) == Some(true)
            })
    }

    /// The wildcard, and the prefixes of `name`.
    fn above<'a>(
        &'a self,
        question: Question,
        name: &'a str,
    ) -> impl Iterator<Item = &'a ByPrincipal> + use<'a> {
        let of_type = |pattern_type| self.of(question.resource_type, pattern_type);
        prefixes(of_type(PatternType::Prefixed), name)
            .chain(of_type(PatternType::Literal).get(WILDCARD))
    }

    fn of(&self, resource_type: ResourceType, pattern_type: PatternType) -> &Patterns {
        static NONE: Patterns = Patterns::new();
        let patterns = self.patterns.get(&(resource_type, pattern_type));
        patterns.unwrap_or(&NONE)
    }
}

/// The patterns whose names begin `name`. The greatest name that is not above it is either such a
/// prefix, or shows how much of `name` the next one can have.
fn prefixes<'a>(patterns: &'a Patterns, name: &'a str) -> impl Iterator<Item = &'a ByPrincipal> {
    let mut limit = Bound::Included(name);
    std::iter::from_fn(move || {
        loop {
            let mut below = patterns.range::<str, _>((Bound::Unbounded, limit));
            let (nearest, pattern) = below.next_back()?;
            if name.starts_with(nearest) {
                limit = Bound::Excluded(nearest.as_str());
                return Some(pattern);
            }
            let pairs = name.bytes().zip(nearest.bytes());
            let shared = pairs.take_while(|(ours, its)| ours == its).count();
            limit = Bound::Included(&name[..name.floor_char_boundary(shared)]);
        }
    })
}

impl Question<'_> {
    /// `None` if there are no patterns.
    fn judge<'a>(self, patterns: impl IntoIterator<Item = &'a ByPrincipal>) -> Option<bool> {
        let mut verdict = None;
        for pattern in patterns {
            let is_allowed = verdict.get_or_insert(false);
            let own = [self.principal, EVERYONE].map(|it| pattern.get(it));
            for acl in own.into_iter().flatten().flatten() {
                match acl.effect {
                    _ if !self.matches(acl) => {}
                    Effect::Deny => return Some(false),
                    Effect::Allow => *is_allowed = true,
                }
            }
        }
        verdict
    }

    fn matches(self, acl: &Acl) -> bool {
        let is_here = |range: AddressRange| range.contains(self.address);
        let has_operation = [Operation::All, self.operation].contains(&acl.operation)
            || (acl.effect == Effect::Allow && acl.operation.implies(self.operation));
        has_operation
            && (acl.host == WILDCARD || AddressRange::parse(&acl.host).is_some_and(is_here))
    }
}
